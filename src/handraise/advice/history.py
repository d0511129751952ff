"""What a home keeps of its advice, and what later requests draw from it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from handraise.advice.memory import Note, nearest
from handraise.advice.person import Decision, PersonModel, home_model
from handraise.advice.reading.parts import Explanation
from handraise.advice.types import Advice, Wish
from handraise.errors import InputError
from handraise.home import Home
from handraise.questions.names import check_name
from handraise.questions.types import Question, Row
from handraise.store import advice as store
from handraise.store import home_state, questions
from handraise.store.database import COMMON, Stored
from handraise.store.tickets import Caps

ADVICE, WISH = TypeAdapter(Advice), TypeAdapter(Wish)
NOTES_SEARCHED, DECISIONS_USED = 1_000, 5_000
REMEMBERED_CHARACTERS = 400


@dataclass(frozen=True, slots=True)
class FiledRequest:
    """A request as it is filed."""

    id: str
    wish: Wish
    question: Question
    follows: str | None = None


class History:
    """Within one subject: a scope, a catalogue, and one of the two loops."""

    def __init__(self, home: Home, subject: str, path: str | None) -> None:
        """`path` is that of the catalogue, if it is a file."""
        self._path = path
        self._home, self._database, self._subject = home, home.database, subject
        self._people: dict[str | None, PersonModel] = {}

    @cached_property
    def _decisions(self) -> Sequence[Stored]:
        with self._database.read() as connection:
            return store.latest_decisions(connection, DECISIONS_USED)

    @cached_property
    def _fitted(self) -> PersonModel:
        """`fit-people` writes to a shared database, and otherwise to a file in the home."""
        with self._database.read() as connection:
            stored = home_state.person_model(connection)
        return PersonModel.from_json(stored) if stored else home_model(self._home.path)

    def person(self, name: str | None) -> PersonModel:
        if name is not None and all(d.person != name for d in self._decisions):
            name = None
        if name not in self._people:
            decisions = [Decision(d.person, d.shown, d.agrees, d.accepted, d.traits) for d in self._decisions]
            self._people[name] = self._fitted.adapted(decisions, name)
        return self._people[name]

    @cached_property
    def trust(self) -> float:
        """How often unverified advice has been accepted here, by Laplace's rule: one half at first."""
        accepted = [decision.accepted for decision in self._decisions if not decision.verified]
        return float(sum(accepted) + 1) / (len(accepted) + 2)

    @cached_property
    def _explained(self) -> list[Wish]:
        with self._database.read() as connection:
            wishes = store.later_wishes(connection, self._subject, self._path, NOTES_SEARCHED)
        return [WISH.validate_python(wish) for wish in wishes if wish.get("explanations")]

    def explanations(self, person: str | None) -> list[Explanation]:
        """What this person has said of their words over this catalogue, the latest first."""
        return [e for wish in self._explained if wish.person == person for e in reversed(wish.explanations)]

    def notes(self, asked: Sequence[Question], tokens: int | None) -> list[list[Note]]:
        """For each question, the nearest that fit in `tokens`; with None, all of them, as in the paper."""
        with self._database.read() as connection:
            rows = {
                row.question: row for row in reversed(store.latest(connection, self._subject, NOTES_SEARCHED))
            }
        earlier = [questions.QUESTION.validate_json(row.body) for row in rows.values()]
        notes = [_note(question, row) for question, row in zip(earlier, rows.values(), strict=True)]
        if tokens is None or not notes or not self._home.embeddings.encoder:
            return [notes if tokens is None else []] * len(asked)
        vectors = self._home.embeddings.of([*earlier, *asked])
        known = np.array([vectors[key] for key in rows])
        return [nearest(notes, known, vectors[question.key], tokens) for question in asked]

    def admit(
        self, entries: Sequence[FiledRequest], origin: str, budget: float | None, **shared: Any
    ) -> None:
        """File requests before any is worked on, so that the budget counts them all."""
        with self._database.write(locks=[*(entry.question.key for entry in entries), COMMON]) as connection:
            for entry in entries:
                names = filter(None, (entry.id, entry.wish.id))
                questions.add_questions(connection, [Row(name, entry.question) for name in names], origin)
                if budget is not None and not store.was_admitted(connection, entry.question.key, budget):
                    Caps(budget).admit(connection, 1)
                failed = Advice("failed", id=entry.id, request=entry.wish.request, notes=("Interrupted.",))
                store.add(
                    connection,
                    id=entry.id,
                    question=entry.question.key,
                    follows=entry.follows,
                    subject=self._subject,
                    wish=WISH.dump_python(entry.wish, mode="json"),
                    body=asdict(failed),
                    lesson="",
                    budget=budget,
                    **shared,
                )

    def keep(self, entry: FiledRequest, advice: Advice, recalled: Sequence[Note]) -> None:
        """A text that a model wrote with notes in view may repeat them, so it is forgotten with them."""
        lesson = next((trial.reflection for trial in reversed(advice.trials) if trial.reflection), "")
        answer = advice.recommendation or (
            "none that passed." if advice.trials and not advice.clarify else None
        )
        with self._database.write(locks=[entry.question.key, COMMON]) as connection:
            store.change(
                connection,
                entry.id,
                body=ADVICE.dump_python(advice, mode="json"),
                answer=answer,
                lesson=lesson,
            )
            if not advice.verified:
                questions.add_recalls(connection, [(entry.question.key, note.key) for note in recalled])


def find(home: Home, scope: str, id: str) -> Stored:
    check_name("id", id.strip())
    with home.database.read() as connection:
        row = store.get(connection, id.strip().lower())
    if row is None or row.scope != scope:
        raise InputError(
            f"there is no advice {id!r} in {home.database.place}"
            + f" under the scope {scope!r}" * bool(scope)
        )
    return row


def record_decision(home: Home, row: Stored, accepted: bool, reason: str) -> None:
    advice, wish = ADVICE.validate_python(row.body), WISH.validate_python(row.wish)
    if advice.status != "recommended":
        raise InputError(f"the advice {row.id} recommends nothing, so there is nothing to accept or reject")
    with home.database.write(locks=[COMMON]) as connection:
        stored = store.get(connection, row.id)
        if stored and stored.accepted not in (None, accepted):
            raise InputError(
                f"the advice {row.id} has already been {'accepted' if stored.accepted else 'rejected'}"
            )
        store.add_decision(
            connection,
            advice=row.id,
            person=wish.person,
            shown=advice.shown_confidence,
            agrees=all(check.met for check in advice.constraints),
            verified=advice.verified,
            accepted=accepted,
            traits=wish.traits,
            reason=reason,
        )


def _note(question: Question, row: Stored) -> Note:
    decision = {None: "", True: "The person accepted it.", False: "The person turned it down."}[row.accepted]
    lesson = f"{decision} {row.reason or ''} {row.lesson}"
    return Note(row.question, *(text[:REMEMBERED_CHARACTERS] for text in (question.text, row.answer, lesson)))
