"""What a model's draft rests on: an approved answer, a remembered record, or passages of the documents."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from handraise.kinds.open_details import details
from handraise.learning.learner import Snapshot
from handraise.learning.tasks import task_of
from handraise.policy.state import AMISS, CONTRADICTED, Draft, State
from handraise.questions.types import Question, wording_of
from handraise.run.prompts import Solved
from handraise.run.records import read_record

LIKE_THE_REPLY = 0.5


@dataclass(frozen=True, slots=True)
class DraftReader:
    """Finds what a model's draft rests on. It may call the judge."""

    snapshot: Snapshot
    fits: bool
    """A draft's own wording of an approved answer may go out."""

    def __call__(self, draft: Draft, state: State, solved: Sequence[Solved]) -> Draft:
        if state.seats[draft.agent].proposes and self._is_contradicted(draft, state.question):
            draft = replace(draft, signals={**draft.signals, CONTRADICTED: 1.0, AMISS: 1.0})
        if model := self.snapshot.field_models.get(task_of(state.question)):
            draft = read_record(draft, state, () if state.seats[draft.agent].proposes else solved, model)
        may_choose = state.question.kind == "open" and state.proposal is None
        offered = [each.answer for each in solved if each.is_approved and may_choose]
        draft, support = replace(draft, offered=tuple(map(wording_of, offered))), self.snapshot.support
        if (reply := draft.answer) is None:
            return draft
        given = self._given(reply, state, offered)
        if given and not answers_more(reply, given, state):
            says_no_more = support.kind.states(given, reply, state.question, ask=self.fits)
            signals = {**draft.signals, "approved": 1.0, "adds_to_approved": float(not says_no_more)}
            draft = replace(
                draft, answer=given, approved=True, fitted=self.fits and says_no_more, signals=signals
            )
        if not state.passages:
            return draft
        if state.question.kind != "open":
            return replace(draft, cites=tuple(range(len(state.passages))))
        cues = {} if draft.approved else support.signals(reply, state.passages, state.question)
        return replace(
            draft,
            cites=support.cited(draft.answer or reply, state.passages),
            signals={**draft.signals, **cues},
        )

    def _is_contradicted(self, draft: Draft, question: Question) -> bool:
        if (
            draft.answer is None
            or question.chat
            or not (said := self.snapshot.answer_to_another_draft(question))
        ):
            return False
        kind = self.snapshot.kind(question)
        answer = kind.extract_trusted(said, question)
        return answer is not None and not kind.confirms(answer, draft.answer, question)

    def _given(self, reply: str, state: State, offered: Sequence[str]) -> str | None:
        """The one approved answer that the reply states. One that combines several is the model's own."""
        if not offered:
            return None
        kind, question = self.snapshot.support.kind, state.question
        if stated := [each for each in offered if kind.states(reply, each, question, ask=False)]:
            fullest = max(stated, key=len)
            return (
                fullest if all(kind.states(fullest, each, question, ask=False) for each in stated) else None
            )
        own, *vectors = self.snapshot.embeddings.of_texts([reply, *offered])
        similarity = np.array(vectors) @ own
        nearest = offered[int(similarity.argmax())]
        return (
            nearest if similarity.max() >= LIKE_THE_REPLY and kind.states(reply, nearest, question) else None
        )


def answers_more(reply: str, approved: str, state: State) -> bool:
    """Whether it has a figure or an address of its own, which the approved text would leave out."""
    return not details(reply) <= details(f"{approved} {state.question.full_text}")
