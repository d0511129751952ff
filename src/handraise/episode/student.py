"""The student's seat. Its draft is free, so it is written again whenever the student has learned."""

from dataclasses import replace
from typing import TYPE_CHECKING

from handraise.episode.agents import group_of
from handraise.kinds.base import Kind
from handraise.policy.state import Draft, Move, Seat, State

if TYPE_CHECKING:
    from handraise.memory.student import Guess

STUDENT = Seat("student", tries=1, free=True)
FIRST_STEP = ((Move(0, "create", 0),),)


def with_guess(state: State, guess: "Guess | None", kind: Kind) -> State:
    """The state with this guess as its first draft. A student that knows no label yet has none."""
    if guess is None or not guess.label:
        drafts = [Draft(0, STUDENT.member, "", None, None)]
    else:
        drafts = [Draft(0, STUDENT.member, guess.label, guess.label, 0, confidence=guess.confidence)]
    for draft in state.drafts[1:]:
        drafts.append(replace(draft, group=group_of(draft.answer, drafts, kind, state.question)))
    history = state.history or FIRST_STEP
    return State(
        state.question, state.seats, state.rounds, tuple(drafts), history, state.tokens, state.embedding
    )
