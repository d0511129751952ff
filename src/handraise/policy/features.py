"""What the value policy reads in a state: named numbers for the question and for each draft."""

import math
from typing import NamedTuple

from handraise.policy.state import Draft, State
from handraise.questions.types import Question

Cues = dict[str, float]
MEMBER = "member "
SIGNAL = "signal "
TOPIC = "topic "


class Evidence(NamedTuple):
    question: Cues
    drafts: list[Cues]


def evidence(state: State) -> Evidence:
    """Each draft's cues depend on no other draft, so they also serve any part of the state."""
    if not state.memo:
        state.memo.append(Evidence(_question(state.question), [_draft(d) for d in state.drafts]))
    found: Evidence = state.memo[0]
    return found


def _question(question: Question) -> Cues:
    cues = {"question length": math.log1p(len(question.text))}
    if question.topic:
        cues[TOPIC + question.topic] = 1.0
    return cues


def _draft(draft: Draft) -> Cues:
    cues = {SIGNAL + name: value for name, value in draft.signals.items()}
    cues[MEMBER + draft.member] = 1.0
    cues["length"] = math.log1p(len(draft.text))
    return cues
