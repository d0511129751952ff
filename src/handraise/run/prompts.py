"""What an agent reads. What all questions share comes first, so that prefix caches hit."""

from collections.abc import Sequence
from typing import NamedTuple

from handraise.kinds.base import Kind
from handraise.models.base import Message
from handraise.models.conversation import unfold
from handraise.policy.state import State
from handraise.questions.quoting import quoted
from handraise.questions.types import Question


class Solved(NamedTuple):
    """A remembered question as it is shown, with the expert's answer."""

    key: str
    question: Question
    answer: str


_HEADINGS = r"(?:(?:your|another) solution|hint from a person)\W{0,3}:|these may be wrong"


def solve_prompt(
    question: Question, kind: Kind, instructions: str = "", solved: Sequence[Solved] = (), note: str = ""
) -> tuple[Message, ...]:
    """With no solved cases and no note, this is the unaided prompt that demonstrations train."""
    standing, turns, last = unfold(question)
    system = "\n\n".join(part for part in (instructions, standing, kind.instruction(question)) if part)
    messages: list[Message] = [{"role": "system", "content": system}] if system else []
    for _, earlier, answer in solved:
        asked = quoted(earlier.full_text, _HEADINGS)
        messages += [{"role": "user", "content": asked}, {"role": "assistant", "content": answer}]
    return (*messages, *turns, {"role": "user", "content": f"{quoted(last, _HEADINGS)}\n\n{note}".strip()})


def note_for(state: State, agent: int) -> str:
    """A person's hint in an agent's first round, and the team's standing solutions in later ones."""
    standing = state.standing
    if agent not in standing:
        hint = state.question.hint
        return f"Hint from a person: {quoted(hint, _HEADINGS)}" if hint else ""
    solutions = [
        f"{'Your' if index == standing[agent] else 'Another'} solution:\n"
        + quoted(state.drafts[index].text, _HEADINGS)
        for index in sorted(set(standing.values()))
    ]
    return "\n\n".join([*solutions, "These may be wrong. Check them, then write your own solution."])
