"""The paper's policy: the model reads the state and picks the action."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from string import ascii_uppercase

from handraise.models.base import Message, Model, Request
from handraise.policy.base import Odds, Plan, Policy, options
from handraise.policy.cues import CUE_GROUPS
from handraise.policy.margin import by_vote
from handraise.policy.state import Move, State
from handraise.questions.quoting import quoted

ROLE = "Choose the team's next action. Reply with its letter only."
SHOWN_CHARACTERS = 200
"""Of each solution. Its end is shown, where the conclusion is."""
CONCLUDING_TOKENS = 16
CERTAINTY = {"certain": 0.97, "likely": 0.7, "doubtful": 0.0}
"""By the least probability that the writer gave to the concluding tokens."""
_HEADINGS = rf"[A-Z]\W{{1,9}}(?-i:EVAL|CREATE|DEFER)\b|(?:{'|'.join(CUE_GROUPS)}|in short)\W{{0,3}}:"


def action_prompt(
    state: State, agent: int, price: float, cues: Sequence[str] = tuple(CUE_GROUPS)
) -> tuple[tuple[Message, ...], dict[str, Move]]:
    """The state as one agent reads it, and its moves by letter. Training and inference both call this.

    Solutions are listed by their votes, so that a letter means much the same in every state, and the cues
    come last, next to the decision. DEFER is always the last letter.
    """
    own = state.standing[agent]
    moves = dict(zip(ascii_uppercase, _ranked_options(state, agent), strict=False))
    question = quoted(state.question.full_text, _HEADINGS)
    lines = [f"Question: {question}", "", *_menu(state, moves, own, price), ""]
    for group in reversed(cues):
        values = CUE_GROUPS[group](state, own)
        lines.append(f"{group.title()}: " + ", ".join(f"{name}: {value}" for name, value in values.items()))
    if words := ", ".join(_in_short(state, own, cues)):
        lines.append(f"In short: {words}")
    return ({"role": "system", "content": ROLE}, {"role": "user", "content": "\n".join(lines).strip()}), moves


def deciding_agent(state: State) -> int:
    """The seat from which one decision is made for the whole team: that of the vote's winner."""
    return state.drafts[state.leader or 0].agent


def _ranked_options(state: State, agent: int) -> list[Move]:
    groups = [*(state.drafts[speaker].group for speaker, _ in state.votes()), None]
    ranked = sorted(
        options(state, agent),
        key=lambda move: len(groups) if move.draft is None else groups.index(state.drafts[move.draft].group),
    )
    del ranked[len(ascii_uppercase) - 2 : -2]  # a huge team leaves letters for CREATE and DEFER
    return ranked


def _menu(state: State, moves: dict[str, Move], own: int, price: float) -> Iterator[str]:
    """One line for each action. Of the solutions that agree, only the first is spelled out."""
    first_letters: dict[int, str] = {}
    for letter, move in moves.items():
        if move.draft is not None:
            draft = state.drafts[move.draft]
            first = letter if draft.group is None else first_letters.setdefault(draft.group, letter)
            text = " ".join(draft.text.split()) if first == letter else f"agrees with {first}"
            shown = text if len(text) <= SHOWN_CHARACTERS else "..." + text[-SHOWN_CHARACTERS:]
            yield f"{letter}. EVAL, keep {'yours' if move.draft == own else 'this'}: {shown}"
        elif move.action == "create":
            yield f"{letter}. CREATE a new solution"
        else:
            yield f"{letter}. DEFER to the expert, at a cost of {price:.2f}"


def _in_short(state: State, own: int, cues: Sequence[str]) -> Iterator[str]:
    """The strongest cues as single words, which a small model tells apart sooner than numbers."""
    if "monitoring" in cues and (logprobs := state.drafts[own].logprobs):
        chance = math.exp(sum(logprobs[-CONCLUDING_TOKENS:]))
        yield next(word for word, least in CERTAINTY.items() if chance >= least)
    if "consensus" in cues:
        yield {0.0: "deadlock", 1.0: "unanimous"}.get(state.margin, "majority")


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
