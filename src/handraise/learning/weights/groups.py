"""From a graded episode to the groups that the inner loop trains on."""

import random
from collections.abc import Sequence

from handraise.learning.lesson import Lesson
from handraise.learning.weights.types import Group
from handraise.policy.backbone import action_prompt, deciding_agent
from handraise.policy.cues import CUE_GROUPS
from handraise.policy.rewards import Costs
from handraise.policy.state import Move, State

OTHER_SEAT_SHARE = 0.1
"""Of the states, those also seen from a second seat. Under the paper's protocol every agent decides."""


def groups_from(lesson: Lesson, costs: Costs, cues: Sequence[str] = tuple(CUE_GROUPS)) -> list[Group]:
    """A group for each state after the first round in which the outcome of every action is known."""
    groups = []
    dice = random.Random(lesson.state.question.key)
    for steps in range(1, len(lesson.state.history) + 1):
        state = lesson.state.after(steps)
        if not state.drafts or state.create(state.undrafted):
            continue
        for agent in _seats(state, dice):
            messages, moves = action_prompt(state, agent, costs.defer, cues)
            rewards = [_reward(move, lesson, steps, costs) for move in moves.values()]
            known = tuple(reward for reward in rewards if reward is not None)
            if len(known) == len(moves):
                groups.append(Group(messages, tuple(moves), known))
    return groups


def _seats(state: State, dice: random.Random) -> list[int]:
    decider = deciding_agent(state)
    others = sorted(state.standing.keys() - {decider})
    return [decider, dice.choice(others)] if others and dice.random() < OTHER_SEAT_SHARE else [decider]


def _reward(move: Move, lesson: Lesson, steps: int, costs: Costs) -> float | None:
    if move.action == "defer":
        return costs.reward("defer", lesson.expert_right is not False)
    draft = move.draft if move.action == "eval" else _next_draft(lesson.state, steps, move.agent)
    return None if draft is None else costs.reward(move.action, lesson.right[draft])


def _next_draft(episode: State, steps: int, agent: int) -> int | None:
    """What the agent wrote next, unless the expert was asked first: that help is not CREATE's merit."""
    for step in episode.history[steps:]:
        for move in step:
            if move.agent == agent and move.action == "create":
                return move.draft
        if any(move.action == "defer" for move in step):
            break
    return None
