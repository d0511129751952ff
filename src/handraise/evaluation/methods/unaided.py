"""Methods that ask no one."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from string import ascii_uppercase

from handraise.evaluation.choosing import Unsupported
from handraise.evaluation.context import EvalContext
from handraise.evaluation.outcome import MethodOutcome
from handraise.models.base import Message, Model, Reply, Request
from handraise.policy.base import Plan, Policy
from handraise.policy.margin import MarginPolicy, by_vote
from handraise.policy.state import Move, State
from handraise.run.agents import Agents

THINK = "Let's think step by step. Write out your reasoning first, and only then the answer."
STATE_IT = ' End with "The answer is ...".'
THINKING_TOKENS = 512
RANK = "Which two of these solutions are the best? Reply with their two letters only, as in: A, B"


async def single(context: EvalContext) -> MethodOutcome:
    context.need_drafts()
    return await _alone(context, "single", lambda agents: agents)


async def chain_of_thought(context: EvalContext) -> MethodOutcome:
    context.need_live_models()

    def thinking(agents: Agents) -> Agents:
        room, first = agents.max_tokens or max(agents.kind.max_tokens, THINKING_TOKENS), agents.members[0]
        return replace(agents, members={0: _Thinking(first.name, first)}, max_tokens=room)

    return await _alone(context, "cot", thinking)


async def vote(context: EvalContext) -> MethodOutcome:
    """The first round, which most methods stand on."""
    context.need_drafts()
    return await context.play("first round", MarginPolicy())


async def self_consistency(context: EvalContext) -> MethodOutcome:
    need_team(context)
    return await context.once(vote)


async def debate(context: EvalContext) -> MethodOutcome:
    _need_rounds(context)
    return await context.play("debate", Debate())


async def dylan(context: EvalContext) -> MethodOutcome:
    _need_rounds(context)
    assert context.models.roster.backbone
    return await context.play("dylan", Dylan(context.models.kept(context.models.roster.backbone)))


def need_team(context: EvalContext) -> None:
    context.need_drafts()
    if all(len(context.models.seat(row)[0]) < 2 for row in context.rows):
        raise Unsupported("more than one agent is needed")


def _need_rounds(context: EvalContext) -> None:
    context.need_live_models()
    need_team(context)
    if context.setup.settings.rounds < 2:
        raise Unsupported("more than one round is needed")


async def _alone(context: EvalContext, name: str, adapt: Callable[[Agents], Agents]) -> MethodOutcome:
    """The first agent's draft. A vote of one says nothing of how sure it is, so it makes no forecast."""

    def start(place: int) -> tuple[Agents, State]:
        agents, state = context.start(place)
        return adapt(agents), replace(state, seats=state.seats[:1])

    return replace(await context.play(name, MarginPolicy(), start), forecasts=None)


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
