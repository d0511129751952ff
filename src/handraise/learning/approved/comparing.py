"""Finds duplicates and contradictions among new answers and the approved ones. It may call the judge."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from handraise.kinds.open import Open
from handraise.learning.approved.following import confirm
from handraise.learning.approved.library import Approved, Library
from handraise.learning.embeddings import Embeddings
from handraise.questions.types import Question
from handraise.store import approved, givings, questions
from handraise.store.database import COMMON, Connection, Database, Stored
from handraise.store.questions import FROM_FILES

ALIKE = 0.8
"""Two answers this similar that do not agree contradict each other, if their questions are alike too."""
RELATED = 0.6
QUESTIONS_ALIKE = 0.7
FAILURES_TO_REPLACE = 3
AUTHOR = "the team"
EXAMPLES = 50


@dataclass(frozen=True, slots=True)
class Comparer:
    database: Database
    embeddings: Embeddings
    kind: Open

    def compare_new(self, library: Library) -> None:
        """Each effect is written with the mark that it is done, so processes may do this side by side."""
        if not library.by_id:
            return
        answers = list(library.by_id.values())
        if new := [each for each in answers if not each.compared]:
            vectors = self._vectors([each.text for each in answers])
            place = {each.id: i for i, each in enumerate(answers)}
            for each in new:
                older = place[each.id]
                self._with_older(each, answers[:older], vectors[:older] @ vectors[older])
        with self.database.read() as connection:
            waiting = givings.uncompared_givings(connection)
        for given in waiting:
            self._with_proposal(given)

    def _with_older(self, new: Approved, older: Sequence[Approved], similarity: np.ndarray) -> None:
        twin = contradicted = None
        near = (i for i in np.argsort(-similarity, kind="stable")[:3] if similarity[i] >= RELATED)
        for i in near:
            other = older[i]
            if not (other.is_live and other.reaches_as_far_as(new)):
                continue
            if self.kind.same(other.text, new.text, Question("")):
                twin = other
                break
            is_newer = new.first_answer > other.checked_answer and not self._came_together(new, other)
            if not contradicted and is_newer and similarity[i] >= ALIKE and self._serve_alike(new, other):
                contradicted = other

        with self.database.write(locks=[COMMON], durable=False) as connection:
            if (row := approved.get(connection, new.id)) is None or row.compared:
                return
            approved.change(connection, new.id, compared=True)
            if twin and (now := _unchanged(connection, twin)) and row.wording == new.wording:
                checked = {"read_with": list(dict.fromkeys([*row.read_with, *now.read_with]))}
                approved.merge(connection, new.id, twin.id)
                approved.change(connection, twin.id, **checked, **approved.checked_now(connection))
            elif contradicted and (now := _unchanged(connection, contradicted)) and not now.failures:
                _contradict(connection, now, new.id, None)

    def _with_proposal(self, given: Stored) -> None:
        """A person has answered otherwise than with the approved answer that the team had in mind."""
        with self.database.read() as connection:
            proposed, chosen = (_serving(connection, w, given.scope) for w in (given.proposed, given.wording))
            question = questions.load(connection, given.question)
        agrees, includes, similarity = False, False, 0.0
        if proposed and proposed.is_live and proposed != chosen:
            similarity = float(np.dot(*self._vectors([proposed.text, given.text])))
            agrees = chosen is None and self.kind.same(proposed.text, given.text.strip(), question)
            # Joined to another answer it still stands, but a newer approved one may have added a condition.
            includes = chosen is None and self.kind.states(given.text, proposed.text, question, ask=False)

        with self.database.write(locks=[COMMON], durable=False) as connection:
            if not (givings.mark_compared(connection, given) and proposed and proposed.is_live):
                return
            if (now := _unchanged(connection, proposed)) is None or now.checked_answer >= given.answer:
                return
            if agrees:
                approved.add_wording(connection, now.id, given.wording)
                confirm(connection, now, questions.get_answer(connection, given.answer))
                return
            # To choose an answer that people knew when they last gave this one only corrects the student.
            is_news = chosen is None or chosen.first_answer > now.checked_answer
            if is_news and not includes and (given.was_sure or similarity >= ALIKE):
                _contradict(
                    connection, now, chosen.id if chosen and similarity >= RELATED else None, given.author
                )

    def _came_together(self, new: Approved, other: Approved) -> bool:
        """In one import, whose order says nothing of which is newer."""
        with self.database.read() as connection:
            first, last = (
                questions.find_answer(connection, id) for id in (new.first_answer, other.checked_answer)
            )
        return bool(first and last and first.author in FROM_FILES and first.created == last.created)

    def _serve_alike(self, first: Approved, second: Approved) -> bool:
        with self.database.read() as connection:
            keys = [
                [row.question for row in givings.examples(connection, EXAMPLES, each.id)]
                for each in (first, second)
            ]
            asked = [[questions.load(connection, key) for key in part] for part in keys]
        ours, theirs = (np.array(list(self.embeddings.of(part).values())) for part in asked)
        return not (len(ours) and len(theirs)) or float((ours @ theirs.T).max()) >= QUESTIONS_ALIKE

    def _vectors(self, texts: Sequence[str]) -> np.ndarray:
        """With no encoder, no two are alike."""
        return (
            np.array(self.embeddings.of_texts(texts))
            if self.embeddings.encoder
            else np.zeros((len(texts), 1))
        )


def _serving(connection: Connection, wording: str, scope: str) -> Approved | None:
    found = (Approved.of(row) for row in approved.with_wording(connection, wording) if not row.outdated)
    return next((each for each in found if each.serves(scope)), None)


def _unchanged(connection: Connection, answer: Approved) -> Approved | None:
    """As it is now, unless its text has changed while it was being compared."""
    row = approved.get(connection, answer.id)
    return Approved.of(row) if row and row.wording == answer.wording else None


def _contradict(connection: Connection, answer: Approved, rival: int | None, author: str | None) -> None:
    """It stops going out. If people go on giving a rival in its place, it has been replaced."""
    failures = answer.failures + 1
    if not answer.failures:
        approved.note(connection, answer.id, "contradicted", author or AUTHOR)
    if rival is not None and rival == answer.rival and failures >= FAILURES_TO_REPLACE:
        approved.note(connection, answer.id, "replaced", AUTHOR)
        approved.change(connection, answer.id, status="replaced")
    approved.change(connection, answer.id, failures=failures, rival=rival or answer.rival)
