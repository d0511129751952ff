"""Methods that ask no one."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from string import ascii_uppercase

from handraise.episode.crew import Crew
from handraise.evaluation.bench import Bench
from handraise.evaluation.choosing import Unsupported
from handraise.evaluation.outcome import Outcome
from handraise.models.base import Message, Model, Reply, Request
from handraise.policy.base import Plan, Policy
from handraise.policy.margin import MarginPolicy, by_vote
from handraise.policy.state import Move, State

THINK = "Let's think step by step. Write out your reasoning first, and only then the answer."
STATE_IT = ' End with "The answer is ...".'
THINKING_TOKENS = 512
RANK = "Which two of these solutions are the best? Reply with their two letters only, as in: A, B"


async def single(bench: Bench) -> Outcome:
    bench.need_drafts()
    return await _alone(bench, "single", lambda crew: crew)


async def chain_of_thought(bench: Bench) -> Outcome:
    bench.need_live_models()

    def thinking(crew: Crew) -> Crew:
        room, first = crew.max_tokens or max(crew.kind.max_tokens, THINKING_TOKENS), crew.members[0]
        return replace(crew, members={0: _Thinking(first.name, first)}, max_tokens=room)

    return await _alone(bench, "cot", thinking)


async def vote(bench: Bench) -> Outcome:
    """The first round, which most methods stand on."""
    bench.need_drafts()
    return await bench.play("first round", MarginPolicy())


async def self_consistency(bench: Bench) -> Outcome:
    need_team(bench)
    return await bench.once(vote)


async def debate(bench: Bench) -> Outcome:
    _need_rounds(bench)
    return await bench.play("debate", Debate())


async def dylan(bench: Bench) -> Outcome:
    _need_rounds(bench)
    assert bench.cast.roster.backbone
    return await bench.play("dylan", Dylan(bench.cast.kept(bench.cast.roster.backbone)))


def need_team(bench: Bench) -> None:
    bench.need_drafts()
    if all(len(bench.cast.seat(row)[0]) < 2 for row in bench.rows):
        raise Unsupported("more than one agent is needed")


def _need_rounds(bench: Bench) -> None:
    bench.need_live_models()
    need_team(bench)
    if bench.setup.settings.rounds < 2:
        raise Unsupported("more than one round is needed")


async def _alone(bench: Bench, name: str, adapt: Callable[[Crew], Crew]) -> Outcome:
    """The first agent's draft. A vote of one says nothing of how sure it is, so it makes no forecast."""

    def start(place: int) -> tuple[Crew, State]:
        crew, state = bench.start(place)
        return adapt(crew), replace(state, seats=state.seats[:1])

    return replace(await bench.play(name, MarginPolicy(), start), forecasts=None)


@dataclass(slots=True)
class _Thinking:
    """Is told to reason, and is not held to a bare answer where the answers can be listed."""

    name: str
    model: Model

    async def reply(self, request: Request) -> Reply:
        *earlier, last = request.messages
        told = Message(role="user", content=f"{last['content']}\n\n{THINK}{STATE_IT * bool(request.allowed)}")
        return await self.model.reply(replace(request, messages=(*earlier, told), allowed=()))


class Debate(Policy):
    """LLM-Debate (Du et al. 2023): in every round each agent writes anew, with the others in view."""

    name = "debate"

    async def plan(self, state: State, price: float) -> Plan:
        return Plan(moves) if (moves := state.create()) else by_vote(state)


class Dylan(Policy):
    """DyLAN (Liu et al. 2023): a debate that stops once over two thirds agree, and keeps the best two agents
    after the second round."""

    name = "dylan"

    def __init__(self, ranker: Model) -> None:
        self._ranker = ranker

    async def plan(self, state: State, price: float) -> Plan:
        if first_round := state.create(state.undrafted):
            return Plan(first_round)
        retired = {move.agent for step in state.history for move in step if move.action == "eval"}
        active = {agent: draft for agent, draft in sorted(state.standing.items()) if agent not in retired}
        votes = Counter(
            group for draft in active.values() if (group := state.drafts[draft].group) is not None
        )
        group, count = next(iter(votes.most_common(1)), (None, 0))
        if 3 * count > 2 * len(active) or not (moves := state.create(active)):
            take = next(
                (draft for draft in active.values() if count and state.drafts[draft].group == group), None
            )
            return replace(by_vote(state), take=take)
        if state.round == 2 and len(active) > 2:
            # The others endorse the best, which takes their own drafts out of view.
            best = await self._best_two(state, list(active))
            return Plan(tuple(Move(agent, "eval", active[best[0]]) for agent in active if agent not in best))
        return Plan(moves)

    async def _best_two(self, state: State, agents: Sequence[int]) -> list[int]:
        lettered = dict(zip(ascii_uppercase, agents, strict=False))
        shown = [
            f"Solution {x}:\n{state.drafts[state.standing[agent]].text}" for x, agent in lettered.items()
        ]
        prompt = Message(role="user", content="\n\n".join([state.question.full_text, *shown, RANK]))
        pairs = tuple(map(", ".join, combinations(lettered, 2)))
        reply = await self._ranker.reply(Request((prompt,), state.question, 16, temperature=0, allowed=pairs))
        named = [lettered[x] for x in re.findall(r"\b[A-Z]\b", reply.text) if x in lettered]
        return list(dict.fromkeys([*named, *agents]))[:2]
