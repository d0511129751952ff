"""The agents that work on one question, and the step that plays their moves."""

import asyncio
import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

from handraise.errors import QuestionError
from handraise.kinds.base import Kind
from handraise.learning.apprentice import BARE_KINDS, Sureness
from handraise.models.base import Model, Reply, Request
from handraise.models.judge import tallying
from handraise.models.passing_on import request_of, text_of_reply
from handraise.policy.correction import listed_probabilities
from handraise.policy.state import AMISS, EXPERT, Draft, Move, State
from handraise.questions.chat import chat_of
from handraise.questions.json_values import is_mostly_json
from handraise.questions.types import Question, digest
from handraise.run.draft_reading import DraftReader
from handraise.run.prompts import Solved, note_for, solve_prompt
from handraise.run.shortlist import reply_from

TEMPERATURE = 0.7
LONGEST_REFUSAL = 300
"""Characters. A longer reply has more to say than that it cannot."""
FREE_KINDS = ("open", "text")
"""Any reply reads as an answer of theirs."""
T = TypeVar("T")
_COMPARING = ThreadPoolExecutor(256, "comparing")
"""Its threads mostly wait for a model, which would fill the few of asyncio's own executor."""


async def judge(kind: Kind, work: Callable[[], T]) -> T:
    """Run a kind's comparisons, off the event loop if they may block."""
    if not kind.slow:
        return work()
    return await asyncio.wrap_future(_COMPARING.submit(copy_context().run, work))


@dataclass(frozen=True, slots=True)
class Agents:
    members: Mapping[int, Model]
    """By seat."""
    kind: Kind
    instructions: str = ""
    max_tokens: int | None = None
    seed: int = 0
    recall: Callable[[State], Sequence[Solved]] = lambda state: ()
    is_refusal: Callable[[str], bool] = lambda text: False
    reader: DraftReader | None = None
    shortlist: Callable[[State, Sequence[Solved]], Sequence[str]] = lambda state, solved: ()
    recalled: set[str] = field(default_factory=set)
    """The keys of the remembered cases that they have been shown."""
    sureness: Sureness | None = None
    """The apprentice's."""

    async def step(self, state: State, moves: Sequence[Move], expert: str | None = None) -> State:
        """Play simultaneous moves: each sees the state before any of them. DEFER outputs `expert`."""
        for move in moves:
            _check(state, move)
        writers = [move.agent for move in moves if move.action == "create"]
        is_aided = any(self._is_aided(state, agent) for agent in writers)
        solved = await judge(self.kind, lambda: self.recall(state)) if is_aided else ()
        self.recalled.update(case.key for case in solved if case.key)
        labels = self.shortlist(state, solved) if writers else ()
        replies = await asyncio.gather(
            *(self._reply(state, a, solved, labels) for a in writers), return_exceptions=True
        )
        written: dict[int, Reply] = {}
        for agent, reply in zip(writers, replies, strict=True):
            if isinstance(reply, BaseException):
                raise reply
            written[agent] = reply
        with tallying() as judged:
            after = await judge(self.kind, lambda: self._record(state, moves, written, expert, solved))
        return replace(after, tokens=after.tokens + judged.tokens) if judged.tokens else after

    def _is_aided(self, state: State, agent: int) -> bool:
        """The apprentice was trained without cases. But approved answers may have changed since then."""
        return not state.seats[agent].is_apprentice or self.kind.name == "open"

    async def _reply(
        self, state: State, agent: int, solved: Sequence[Solved], labels: Sequence[str]
    ) -> Reply:
        ask = partial(self._write, state, agent, solved if self._is_aided(state, agent) else ())
        if labels and not (state.seats[agent].proposes or state.seats[agent].is_apprentice):
            return await reply_from(labels, self.kind, state.question, ask)
        return await ask(self.kind)

    async def _write(self, state: State, agent: int, solved: Sequence[Solved], kind: Kind) -> Reply:
        question, fits = state.question, bool(self.reader and self.reader.fits)
        note, passages = note_for(state, agent), state.passages or ()
        sampler = sum(not seat.free for seat in state.seats[:agent])  # the same with or without the student
        seed = int(digest(self.seed, question.key, sampler, len(state.outputs(agent)))[:7], 16)
        limit = self.max_tokens or kind.max_tokens
        if question.chat:
            request = request_of(chat_of(question), question, limit, TEMPERATURE, seed)
        else:
            messages = solve_prompt(question, kind, self.instructions, solved, note, passages, fits)
            allowed, schema = kind.replies(question), kind.schema(question)
            # Sampling garbles values that are copied, and one draft of a label may be the only one.
            is_greedy = kind.name in ("json", "label") and not (sampler or state.outputs(agent))
            is_greedy |= state.seats[agent].is_apprentice
            request = Request(
                messages, question, limit, 0 if is_greedy else TEMPERATURE, seed, allowed, schema=schema
            )
        return await self.members[agent].reply(request)

    def _record(
        self,
        state: State,
        moves: Sequence[Move],
        written: dict[int, Reply],
        expert: str | None,
        solved: Sequence[Solved],
    ) -> State:
        question, drafts, played = state.question, list(state.drafts), []
        for move in moves:
            output = move.draft
            if move.action == "create":
                output = len(drafts)
                draft = self._draft(state, move.agent, written[move.agent])
                shown = solved if self._is_aided(state, move.agent) else ()
                draft = self.reader(draft, state, shown) if self.reader else draft
                group = group_of(draft.answer, drafts, self.kind, question, is_approved=draft.approved)
                drafts.append(replace(draft, group=group))
            elif move.action == "defer":
                output = next((i for i, draft in enumerate(drafts) if draft.member == EXPERT), len(drafts))
                if expert is None:
                    output = state.standing[move.agent]
                elif output == len(drafts):
                    answer = self.kind.extract_trusted(expert, question)
                    group = group_of(answer, drafts, self.kind, question)
                    drafts.append(Draft(move.agent, EXPERT, expert, answer, group))
            played.append(replace(move, draft=output))
        tokens = state.tokens + sum(draft.tokens for draft in drafts[len(state.drafts) :])
        return replace(state, drafts=tuple(drafts), history=(*state.history, tuple(played)), tokens=tokens)

    def _draft(self, state: State, agent: int, reply: Reply) -> Draft:
        question, text = state.question, text_of_reply(reply, state.question)
        answer = self.kind.extract(text, question, cut_off=reply.cut_off) if text else None
        signals = {**reply.signals}
        if answer is not None and self._may_be_refusal(text, answer) and self.is_refusal(text):
            if state.seats[agent].proposes:  # a caller's own answer is kept, for a person to approve
                signals[AMISS] = 1.0
            else:
                answer = None
        member = state.seats[agent].member
        if self.sureness and state.seats[agent].is_apprentice:
            chance = math.exp(sum(reply.logprobs)) if self.kind.name in BARE_KINDS else 1.0
            reply = replace(reply, confidence=self.sureness.of(chance), probabilities=None)
        probabilities = {} if answer is None else self._probabilities(reply, answer, question)
        return Draft(
            agent,
            f"{member} (a model)" if member == EXPERT else member,  # That name marks the expert's own answer.
            text,
            answer,
            None,
            revision=agent in state.standing,
            cut_off=reply.cut_off,
            tokens=reply.prompt_tokens + reply.completion_tokens,
            logprobs=tuple(round(logprob, 3) for logprob in reply.logprobs),
            confidence=reply.confidence,
            signals=signals | ({} if answer is None else self.kind.signals(answer, question)),
            probabilities=probabilities,
            scored=bool(probabilities and len(reply.probabilities or ()) > 1 and not question.choices),
        )

    def _probabilities(self, reply: Reply, answer: str, question: Question) -> dict[str, float]:
        """A label means the same in every question, so even a bare one has some. A bare letter has none."""
        allowed = self.kind.allowed(question)
        if answer not in allowed or (question.choices and not reply.probabilities):
            return {}
        given = {
            label: chance
            for text, chance in (reply.probabilities or {}).items()
            if (label := self.kind.extract(text, question)) in allowed and label and 0 <= chance <= 1
        }
        confidence = reply.confidence
        if confidence is None and reply.logprobs and reply.text.strip() == answer:
            confidence = math.exp(sum(reply.logprobs))
        return listed_probabilities(answer, allowed, given, confidence)

    def _may_be_refusal(self, text: str, answer: str) -> bool:
        """Other kinds find no answer in a refusal, unless a short one happens to hold a number or a label."""
        if self.kind.structured or is_mostly_json(text):
            return False
        if self.kind.name in FREE_KINDS:
            return len(text) <= LONGEST_REFUSAL
        return len(text) <= LONGEST_REFUSAL // 3 and text.strip() != answer


def group_of(
    answer: str | None, others: Sequence[Draft], kind: Kind, question: Question, *, is_approved: bool = False
) -> int | None:
    """The group of the first draft that agrees with this answer, or a new one.

    Each draft has been compared with the approved answers already, so those agree only with themselves.
    """
    if answer is None:
        return None

    def agrees(other: Draft) -> bool:
        if is_approved or other.approved:
            return other.answer == answer
        return kind.same(other.answer or "", answer, question)

    speakers = {d.group: d for d in reversed(others) if d.group is not None and d.answer is not None}
    agreeing = (group for group in sorted(speakers) if agrees(speakers[group]))
    return next(agreeing, max(speakers, default=-1) + 1)


def _check(state: State, move: Move) -> None:
    """Refuse what a policy may not do, which also bounds every episode."""
    seated = 0 <= move.agent < len(state.seats) and len(state.outputs(move.agent)) < state.rounds
    if move.action == "create":
        allowed = seated and state.can_create(move.agent)
    elif move.action == "eval":
        allowed = seated and move.draft in range(len(state.drafts))
    else:
        allowed = seated and move.agent in state.standing
    if not allowed:
        raise QuestionError(f"the policy chose a move that is not open: {move}")
