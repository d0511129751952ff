"""Moves that are made only to learn what they would have brought."""

import random

from handraise.episode.crew import Crew
from handraise.policy.base import options
from handraise.policy.state import State


async def finish_first_round(crew: Crew, state: State) -> State:
    """One agent a step, so that each draft's worth can be told apart."""
    for move in state.create(state.undrafted):
        state = await crew.step(state, [move])
    return state


async def revise(crew: Crew, state: State) -> State:
    return await crew.step(state, moves) if (moves := state.create()) else state


async def wander(crew: Crew, state: State, dice: random.Random) -> State:
    """A round of random actions short of DEFER, which reaches the states of later rounds."""
    agents = [agent for agent in state.standing if len(state.outputs(agent)) < state.rounds]
    moves = [dice.choice(options(state, agent)[:-1]) for agent in agents]
    return await crew.step(state, moves) if moves else state
