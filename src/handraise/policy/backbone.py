"""The paper's policy: the model reads the state and picks the action."""

import re
from collections.abc import Sequence
from dataclasses import replace
from string import ascii_uppercase

from handraise.models.base import Message, Model, Request
from handraise.policy.base import Odds, Plan, Policy, options
from handraise.policy.cues import CUE_GROUPS
from handraise.policy.margin import by_vote
from handraise.policy.state import Move, State

SHOWN_CHARACTERS = 400
"""Of each solution. Its end is shown, where the conclusion is."""


def action_prompt(
    state: State, agent: int, price: float, cues: Sequence[str] = tuple(CUE_GROUPS)
) -> tuple[tuple[Message, ...], dict[str, Move]]:
    """The state as one agent reads it, and its moves by letter. Training and inference both call this."""
    own = state.standing[agent]
    moves = dict(zip(ascii_uppercase, options(state, agent), strict=False))
    lines = [f"Question: {state.question.full_text}", ""]
    for index in sorted(set(state.standing.values())):
        text = " ".join(state.drafts[index].text.split())
        shown = text if len(text) <= SHOWN_CHARACTERS else "..." + text[-SHOWN_CHARACTERS:]
        lines.append(f"Solution {index + 1}{' (yours)' if index == own else ''}: {shown}")
    lines.append("")
    for group in cues:
        values = CUE_GROUPS[group](state, own)
        lines.append(f"{group.title()}: " + ", ".join(f"{name}: {value}" for name, value in values.items()))
    lines += ["", "Choose one action and reply with its letter only."]
    lines += [f"{letter}. {_describe(move, state, price)}" for letter, move in moves.items()]
    return ({"role": "user", "content": "\n".join(lines)},), moves


def deciding_agent(state: State) -> int:
    """The seat from which one decision is made for the whole team: that of the vote's winner."""
    return state.drafts[state.leader or 0].agent


def _describe(move: Move, state: State, price: float) -> str:
    if move.draft is not None:
        answer = " ".join((state.drafts[move.draft].answer or "none").split())[:40]
        return f"EVAL: keep solution {move.draft + 1} (answer: {answer})"
    if move.action == "create":
        return "CREATE: write a new solution"
    return f"DEFER: ask the expert, at a cost of {price:.2f}"


class BackbonePolicy(Policy):
    name = "backbone"

    def __init__(self, model: Model, cues: Sequence[str] = tuple(CUE_GROUPS)) -> None:
        self.model = model
        self.cues = tuple(cues)

    async def weigh(self, state: State, agent: int, price: float) -> Odds:
        messages, moves = action_prompt(state, agent, price, self.cues)
        request = Request(messages, state.question, 16, temperature=0, allowed=tuple(moves), score=True)
        reply = await self.model.reply(request)
        chances = reply.probabilities or {_spoken_letter(reply.text, moves): 1.0}
        tokens = reply.prompt_tokens + reply.completion_tokens
        return Odds({moves[letter]: chance for letter, chance in chances.items()}, tokens)

    async def plan(self, state: State, price: float) -> Plan:
        if first_round := state.create(state.undrafted):
            return Plan(first_round)
        if not state.drafts:
            return Plan()
        odds = await self.weigh(state, deciding_agent(state), price)
        if max(odds.moves, key=odds.moves.__getitem__).action == "create":
            return Plan(state.create(), tokens=odds.tokens)
        return replace(_verdict(state, odds, price), tokens=odds.tokens)


def _spoken_letter(text: str, moves: dict[str, Move]) -> str:
    """The action in a reply without probabilities. One that cannot be read defers."""
    if (found := re.match(r"\W*(?:(?i:action|answer)\W+)?([A-Z])\b", text)) and found[1] in moves:
        return found[1]
    named = [letter for letter, move in moves.items() if move.action.upper() in text]
    return named[0] if len(named) == 1 else list(moves)[-1]


def _verdict(state: State, odds: Odds, price: float) -> Plan:
    """Take the most endorsed answer. The gain exceeds the price exactly where DEFER is likelier than it."""
    vote = by_vote(state)
    if vote.take is None:
        return vote
    support: dict[int | None, float] = {}
    for move, chance in odds.moves.items():
        if move.draft is not None and (group := state.drafts[move.draft].group) is not None:
            support[group] = support.get(group, 0.0) + chance
    best = max(support, key=support.__getitem__, default=state.drafts[vote.take].group)
    take, votes = next((i, count) for i, count in state.votes() if state.drafts[i].group == best)
    cost = min(max(price, 0.01), 0.99)
    ask = cost * (sum(chance for move, chance in odds.moves.items() if move.action == "defer") + 1e-9)
    keep = (1 - cost) * support.get(best, 0.0)
    confidence = vote.confidence if take == vote.take else min(vote.confidence, votes / len(state.standing))
    return Plan(take=take, confidence=confidence, gain=ask / (ask + keep))
