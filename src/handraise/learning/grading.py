"""An expert's answer, or the gold, grades every draft of its question."""

from collections.abc import Callable
from dataclasses import replace

from handraise.kinds.base import Kind
from handraise.policy.state import State


def by_expert(state: State, answer: str, kind: Kind) -> tuple[bool, ...]:
    """A slow kind compares one draft of each group: the one that the expert accepted, or else the first."""
    if kind.slow:
        speakers = {d.group: d for d in reversed(state.drafts)}
        speakers |= {d.group: d for d in state.drafts if d.answer == answer}
        state = replace(
            state, drafts=tuple(d if d.group is None else speakers[d.group] for d in state.drafts)
        )
    return _grades(state, lambda drafted: kind.confirms(answer, drafted, state.question))


def by_gold(state: State, gold: str, kind: Kind) -> tuple[bool, ...]:
    return _grades(state, lambda drafted: kind.grade(drafted, gold, state.question))


def _grades(state: State, is_right: Callable[[str], bool]) -> tuple[bool, ...]:
    verdicts = {answer: is_right(answer) for answer in {d.answer for d in state.drafts} if answer is not None}
    return tuple(draft.answer is not None and verdicts[draft.answer] for draft in state.drafts)


def label_in(text: str | None, state: State, kind: Kind) -> str | None:
    """The answer in the gold or an expert's text, if the drafts have probabilities to learn it against."""
    is_listed = any(draft.probabilities for draft in state.drafts)
    return kind.extract_trusted(text, state.question) if text and is_listed else None
