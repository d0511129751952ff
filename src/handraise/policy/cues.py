"""HILA's three groups of rule-based cues."""

from collections.abc import Callable

from handraise.policy.state import State

Cues = dict[str, bool | int | float]


def consensus(state: State, draft: int) -> Cues:
    """How far the team agrees, seen from one draft."""
    group = state.drafts[draft].group
    votes = {state.drafts[speaker].group: count for speaker, count in state.votes()}
    return {"agreeing": votes.get(group, 0), "distinct answers": len(votes), "margin": round(state.margin, 2)}


def monitoring(state: State, draft: int) -> Cues:
    """Whether one draft looks sound by itself."""
    own = state.drafts[draft]
    earlier = state.outputs(own.agent)[-2:]
    return {
        "answer found": own.answer is not None,
        "complete": bool(own.text) and not own.cut_off,
        "changed": len(earlier) == 2 and state.drafts[earlier[0]].group != state.drafts[earlier[1]].group,
    }


def control(state: State, draft: int) -> Cues:
    """Whether more work inside the team is likely to help, or outside help is."""
    rounds_left = state.rounds - state.round
    unsettled = state.margin < 1
    revised_in_vain = unsettled and any(d.revision for d in state.drafts)
    return {
        "rounds left": rounds_left,
        "another try may help": unsettled and not revised_in_vain and bool(state.create()),
        "outside help may be needed": state.margin == 0 or revised_in_vain,
    }


CUE_GROUPS: dict[str, Callable[[State, int], Cues]] = {
    "consensus": consensus,
    "monitoring": monitoring,
    "control": control,
}
