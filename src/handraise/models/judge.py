"""A team's model as the judge of whether a reply says all that an answer says."""

import asyncio
import threading
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from handraise import clock
from handraise.errors import QuestionError, UnavailableError, log
from handraise.models.background_loop import BackgroundLoop
from handraise.models.base import Message, Model, Reply, Request
from handraise.questions.quoting import quoted
from handraise.questions.types import Question, digest

ROLE = "You compare texts."
PROMPT = """\
Question: {question}

Reply: {reply}

Statement: {answer}

Does the reply imply the whole statement? Wording and politeness do not matter, but every fact and \
condition does. Answer yes or no."""
_HEADINGS = "(?:question|reply|statement):|does the reply"
CONTROLS = (
    ("No, the pool is closed in winter.", "Yes, the pool is open in winter.", "Is the pool open in winter?"),
    ("The meeting is on Monday.", "The meeting is on Friday.", "When is the meeting?"),
)
"""A judge must first say no to these. A tiny model says yes to nearly anything, and all would agree."""

VERDICTS_KEPT = 20_000
MOST_UNREADABLE = 3
"""After so many in a row, the model is taken to be no judge."""
REST_IF_UNFIT, REST_IF_UNAVAILABLE = 3600, 60
LONGEST_WAIT = 300
"""Seconds. A caller that blocks an event loop may be holding up the very calls that its own waits for."""


@dataclass(slots=True)
class Tally:
    tokens: int = 0
    missed: bool = False
    """A verdict was wanted and no model gave one, so that "no" may be wrong."""


_tally: ContextVar[Tally] = ContextVar("tally")


@contextmanager
def tallying() -> Iterator[Tally]:
    """Counts what judges do for the code inside, and for the threads that it gives its context."""
    token = _tally.set(tally := Tally())
    try:
        yield tally
    finally:
        _tally.reset(token)


class ModelJudge:
    """Any thread may call it, and so may an event loop, since its calls run on a loop of their own."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._model: Model | None = None
        self._users = 0
        self._loop: BackgroundLoop | None = None
        self._one_at_a_time = asyncio.Lock()
        self._verdicts = OrderedDict[str, bool]()
        """By digest, so it holds no text that `forget` must erase."""
        self._is_proven, self._unreadable, self._rests_until = False, 0, 0.0

    @property
    def is_ready(self) -> bool:
        return self._model is not None and clock.now() >= self._rests_until

    @asynccontextmanager
    async def using(
        self, model: Model | None, metered: Callable[[Model], Model] = lambda model: model
    ) -> AsyncIterator[None]:
        """The judge has this model until the last of its users leaves."""
        with self._lock:
            self._users += 1
            self._model = model and metered(model)
        try:
            yield
        finally:
            loop = None
            with self._lock:
                self._users -= 1
                if not self._users:
                    loop, self._loop, self._model = self._loop, None, None
            if loop:
                await loop.stop(getattr(model, "aclose", None))

    def states(self, reply: str, answer: str, question: str) -> bool:
        """Only a plain yes counts. With no model, or one that fails, the verdict is no."""
        prompt = _prompt(reply, answer, question)
        key, tally = digest(prompt), _tally.get(Tally())
        with self._lock:
            if key in self._verdicts:
                self._verdicts.move_to_end(key)
                return self._verdicts[key]
            if self._model is None or not self.is_ready:
                tally.missed = True
                return False
            if self._loop is None:
                self._loop, self._one_at_a_time = BackgroundLoop("judge"), asyncio.Lock()
            call = self._loop.submit(self._verdict(self._model, prompt, tally))
        try:
            verdict = call.result(LONGEST_WAIT)
        except Exception:  # it took too long, or the team's use of its models ended
            call.cancel()
            verdict = None
        if verdict is None:
            tally.missed = True
            return False
        with self._lock:
            self._verdicts[key] = verdict
            if len(self._verdicts) > VERDICTS_KEPT:
                self._verdicts.popitem(last=False)
        return verdict

    async def _verdict(self, model: Model, prompt: str, tally: Tally) -> bool | None:
        async with self._one_at_a_time:  # so that a model that cannot judge costs little
            if self.is_ready and not self._is_proven:
                self._is_proven = await self._passes_controls(model)
        return await self._ask(model, prompt, tally) if self.is_ready and self._is_proven else None

    async def _passes_controls(self, model: Model) -> bool:
        for control in CONTROLS:
            verdict = await self._ask(model, _prompt(*control), Tally())  # no one question pays for them
            if verdict:
                self._set_aside(model, "takes plainly different answers for the same")
            if verdict is not False:
                return False
        return True

    async def _ask(self, model: Model, prompt: str, tally: Tally) -> bool | None:
        messages = (Message(role="system", content=ROLE), Message(role="user", content=prompt))
        request = Request(messages, Question(prompt), max_tokens=8, temperature=0, allowed=("yes", "no"))
        try:
            reply = await model.reply(request)
            tally.tokens += reply.prompt_tokens + reply.completion_tokens
            verdict = _read(reply)
        except QuestionError:  # this prompt is refused, or today's cap is used up
            return None
        except UnavailableError:
            self._rests_until = clock.now() + REST_IF_UNAVAILABLE
            return None
        except Exception:  # a user's own model, which expects no such prompt
            verdict = None
        self._unreadable = self._unreadable + 1 if verdict is None else 0
        if self._unreadable >= MOST_UNREADABLE and self.is_ready:
            self._set_aside(model, "does not answer yes or no")
        return verdict

    def _set_aside(self, model: Model, why: str) -> None:
        log.warning(
            f"As a judge, {model.name} {why}. For an hour, answers in other words count as different."
        )
        self._is_proven, self._rests_until = False, clock.now() + REST_IF_UNFIT


def _prompt(reply: str, answer: str, question: str) -> str:
    texts = {"question": question, "reply": reply, "answer": answer}
    prompt = PROMPT.format_map({name: quoted(text, _HEADINGS) for name, text in texts.items()})
    return prompt.encode(errors="replace").decode()


def _read(reply: Reply) -> bool | None:
    """A no may go on to give its reason. A yes that goes on may be "Yes, but", and counts as no."""
    words = "".join(letter if letter.isalnum() else " " for letter in reply.text.casefold()).split()
    return words == ["yes"] if words[:1] in (["yes"], ["no"]) else None
