"""Moves that are made only to learn what they would have brought."""

import random
from contextlib import suppress

from handraise.errors import QuestionError
from handraise.policy.base import options
from handraise.policy.state import State
from handraise.run.agents import Agents


async def explore(agents: Agents, state: State, lessons: int, dice: random.Random) -> State:
    """An answer grades every draft, so write those that the policy skipped: at first always, then less."""
    if dice.random() < max(0.2, 100 / (lessons + 1)):
        with suppress(QuestionError):  # the ticket stands without them
            for move in state.create(state.undrafted):
                state = state if move.agent in state.needless else await agents.step(state, [move])
            if state.margin < 1 and not state.needless and dice.random() < 0.2:
                state = await revise(agents, state)
    return state


async def finish_first_round(agents: Agents, state: State) -> State:
    """One agent a step, so that each draft's worth can be told apart."""
    for move in state.create(state.undrafted):
        state = await agents.step(state, [move])
    return state


async def revise(agents: Agents, state: State) -> State:
    return await agents.step(state, moves) if (moves := state.create()) else state


async def wander(agents: Agents, state: State, dice: random.Random) -> State:
    """A round of random actions short of DEFER, which reaches the states of later rounds."""
    movers = [agent for agent in state.standing if len(state.outputs(agent)) < state.rounds]
    moves = [dice.choice(options(state, agent)[:-1]) for agent in movers]
    return await agents.step(state, moves) if moves else state
