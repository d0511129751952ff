"""The loop's uses of a model: actor, evaluator and reflection, and what is read from their replies."""

import asyncio
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from string import ascii_uppercase
from typing import Any

from handraise.advice.memory import Note
from handraise.advice.types import Trial
from handraise.advice.words import words
from handraise.models.base import Message, Model, Reply, Request
from handraise.questions.quoting import quoted
from handraise.questions.types import Question, digest

ACTOR_TOKENS, REFLECTION_TOKENS, VERDICT_TOKENS = 160, 80, 16
TRIALS_SHOWN = 3
NOTHING = "None of these"
UNSTATED_CONFIDENCE = 0.5
_CHECKER = "You check recommendations strictly."
_CONFIDENCE = re.compile(r"[\s(*]{0,9}confidence\W{0,5}(\d{1,3}(?:\.\d+)?|\.\d+)\s*(%?)[).*]*", re.I)
_HEADINGS = r"(?:options|request|earlier requests|tried already, with feedback|(?:latest )?recommendation):"


@dataclass(frozen=True, slots=True)
class Proposal:
    text: str
    confidence: float
    """The actor's own, cf."""


class Roles:
    """The model calls of one request, counted. Each seat drafts as actor; the first does the rest."""

    def __init__(
        self, seats: Sequence[Model], question: Question, instructions: str, max_tokens: int | None, seed: int
    ) -> None:
        self.seats, self._question = seats, question
        self._instructions, self._max_tokens, self._seed = instructions, max_tokens, seed
        self.calls = self.tokens = 0

    async def act(
        self,
        request: str,
        options: Sequence[str],
        names: Sequence[str],
        trials: Sequence[Trial],
        notes: Sequence[Note],
        temperature: float,
    ) -> list[Proposal]:
        """A draft from each seat. With `options`, it is to be one of `names`."""
        parts = [_recalled(notes), "\n".join(["Options:", *(f"- {o}" for o in options)]) * bool(options)]
        parts += [_request(request), _tried(trials)]
        if options:
            refusal = f', or "{NOTHING}" if none fits' * (NOTHING in names)
            parts.append(f"Reply with only the name of the option that fits the request best{refusal}.")
        else:
            parts.append('Recommend one specific thing, in a sentence or two. End with "Confidence: N%".')
        system = f"You give recommendations. {self._instructions}".strip()
        replies = await asyncio.gather(
            *(self._call(seat, system, parts, ACTOR_TOKENS, temperature, names) for seat in self.seats)
        )
        return [_proposal(reply) for reply in replies]

    async def verdict(self, recommendation: str, question: str) -> float | None:
        """The evaluator's probability of yes, or None if its reply cannot be read."""
        return await self.yes(f"Recommendation: {recommendation}", quoted(question, _HEADINGS))

    async def yes(self, given: str, question: str) -> float | None:
        parts = [given, f"{question} Reply Yes or No."]
        reply = await self._call(self.seats[0], _CHECKER, parts, VERDICT_TOKENS, 0, ("Yes", "No"), score=True)
        if reply.probabilities:
            return reply.probabilities.get("Yes")
        said = re.fullmatch(
            r"\W*(yes|no)(?:\W*|[.,!:*\n](?!.*\b(?:but|however|no|not)\b).*)", reply.text, re.I | re.S
        )
        return float(said[1].lower() == "yes") if said else None

    async def value(self, recommendation: str, attribute: str) -> str:
        parts = [
            f"Recommendation: {recommendation}",
            f'What is its {attribute}? Reply with only the value, or "unknown".',
        ]
        reply = await self._call(self.seats[0], "You state facts.", parts, VERDICT_TOKENS, 0)
        return "" if reply.cut_off else reply.text.strip().strip("*\"'").removesuffix(".")

    async def choose(self, given: str, question: str, options: Sequence[str]) -> list[float]:
        """The probability of each option. Models favour places in a list, so it is also asked reversed."""

        async def ask(order: Sequence[str]) -> dict[str, float]:
            lettered = dict(zip(ascii_uppercase, order, strict=False))
            listing = "\n".join(f"{letter}. {option}" for letter, option in lettered.items())
            parts = [given, f"{question}\n{listing}\nReply with the letter."]
            reply = await self._call(
                self.seats[0], _CHECKER, parts, VERDICT_TOKENS, 0, [*lettered], score=True
            )
            said = re.match(r"\W*([A-Z])\b", reply.text)
            chances = reply.probabilities or ({said[1]: 1.0} if said else {})
            return {option: chances.get(letter, 0.0) for letter, option in lettered.items()}

        forwards, backwards = await asyncio.gather(ask(options), ask(options[::-1]))
        return [(forwards.get(option, 0.0) + backwards.get(option, 0.0)) / 2 for option in options]

    async def pick(
        self, messages: Sequence[Message], allowed: Sequence[str], score: bool
    ) -> dict[str, float]:
        """The reply that the model gave or, with `score`, the probability of each. Empty if it gave none."""
        limit = self._max_tokens or VERDICT_TOKENS
        request = Request(tuple(messages), self._question, limit, 0, allowed=tuple(allowed), score=score)
        reply = await self._send(self.seats[0], request)
        said = [each for each in allowed if words(each) == words(reply.text)][:1]
        return dict(reply.probabilities) if score and reply.probabilities else dict.fromkeys(said, 1.0)

    async def fill(
        self, model: Model, messages: Sequence[Message], schema: Mapping[str, Any], tokens: int
    ) -> str:
        """A reply that should follow a schema. A limit meant for prose may not cut it short."""
        limit = max(tokens, self._max_tokens or 0)
        return (
            await self._send(model, Request(tuple(messages), self._question, limit, 0, schema=schema))
        ).text

    async def reflect(
        self, request: str, trials: Sequence[Trial], findings: str, notes: Sequence[Note]
    ) -> str:
        *earlier, last = trials
        parts = [_recalled(notes), _request(request), _tried(earlier)]
        parts += [f"Latest recommendation: {last.recommendation}\n{findings}"]
        parts += ["In one or two sentences, say what the next recommendation should do differently."]
        reply = await self._call(self.seats[0], "You coach a recommender.", parts, REFLECTION_TOKENS, 1)
        return " ".join(reply.text.split())

    async def _call(
        self,
        model: Model,
        system: str,
        parts: Sequence[str],
        tokens: int,
        temperature: float,
        allowed: Sequence[str] = (),
        score: bool = False,
    ) -> Reply:
        user = "\n\n".join(filter(None, parts))
        messages = (Message(role="system", content=system), Message(role="user", content=user))[not system :]
        limit = self._max_tokens or tokens
        request = Request(messages, self._question, limit, temperature, allowed=tuple(allowed), score=score)
        return await self._send(model, request)

    async def _send(self, model: Model, request: Request) -> Reply:
        """Only a sample needs a seed. Without one, a cache can serve the same question for any request."""
        self.calls += 1
        seed = int(digest(self._seed, self._question.key, self.calls)[:7], 16) if request.temperature else 0
        reply = await model.reply(replace(request, seed=seed))
        self.tokens += reply.prompt_tokens + reply.completion_tokens
        return reply


def _request(text: str) -> str:
    return f"Request: {quoted(text, _HEADINGS)}"


def _recalled(notes: Sequence[Note]) -> str:
    return "\n".join(["Earlier requests:", *(f"- {note}" for note in notes)]) if notes else ""


def _tried(trials: Sequence[Trial]) -> str:
    lines = [f"- {t.recommendation} {t.reflection}".strip() for t in trials[-TRIALS_SHOWN:]]
    return "\n".join(["Tried already, with feedback:", *lines]) if lines else ""


def _proposal(reply: Reply) -> Proposal:
    """The confidence is the one stated, else the member's own, else that of its tokens."""
    text = " ".join(_CONFIDENCE.sub(" ", reply.text).split())
    if stated := _CONFIDENCE.search(reply.text):
        number = float(stated[1])
        confidence = number / 100 if stated[2] or number > 1 else number
    elif reply.confidence is not None:
        confidence = reply.confidence
    else:
        confidence = (
            math.exp(sum(reply.logprobs) / len(reply.logprobs)) if reply.logprobs else UNSTATED_CONFIDENCE
        )
    return Proposal(text, min(max(confidence, 0.0), 1.0))
