"""`@team.approval`: a function runs only once the gate or a person has let that call through."""

import asyncio
import functools
import hashlib
import inspect
import pickle
import time
import uuid
from collections.abc import Awaitable, Callable, Collection, Iterator
from typing import Any, get_type_hints

import jsonschema_rs
from pydantic import PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import to_json, to_jsonable_python

from handraise.errors import InputError, QuestionError, RejectedError, WaitingError
from handraise.home import Home
from handraise.kinds.calls import calls_in
from handraise.questions.chat import SUMMARY_CHARACTERS, TOOL, Chat
from handraise.questions.json_values import dump, parse
from handraise.questions.types import Question, Result, digest
from handraise.run.lapsing import TAKEN
from handraise.store import tickets
from handraise.team.blocking import run_blocking

WAIT = 20.0
LOOK_AGAIN = 0.2
PROCESS = uuid.uuid4().hex

Check = Callable[[Question, Any], Awaitable[Result]]


class GuardedFunction:
    """One function as a tool. A reviewer sees its name, its docstring and the arguments of the call."""

    def __init__(
        self,
        function: Callable[..., Any],
        home: Home,
        check: Check,
        wait: float | None,
        hide: Collection[str],
        user: Callable[[dict[str, Any]], object] | None,
    ) -> None:
        self._function, self._home, self._check, self._wait = function, home, check, wait
        self._name, self._signature = function.__name__, inspect.signature(function)
        self._user = user
        self._hidden = {hide} if isinstance(hide, str) else set(hide)
        if unknown := self._hidden - self._signature.parameters.keys():
            raise InputError(f"{self._name} has no parameter {min(unknown)!r} to hide")

    def wrapped(self, as_text: bool) -> Callable[..., Any]:
        """With `as_text`, a wait or a rejection is returned as its message, which an agent can read."""
        told = (RejectedError, WaitingError) if as_text else ()

        @functools.wraps(self._function)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            try:
                call = run_blocking(self._approved(args, kwargs))
            except told as refusal:
                return str(refusal)
            return self._function(*call.args, **call.kwargs)

        @functools.wraps(self._function)
        async def guarded_async(*args: Any, **kwargs: Any) -> Any:
            try:
                call = await self._approved(args, kwargs)
            except told as refusal:
                return str(refusal)
            return await self._function(*call.args, **call.kwargs)

        return guarded_async if inspect.iscoroutinefunction(self._function) else guarded

    async def _approved(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> inspect.BoundArguments:
        call = self._signature.bind(*args, **kwargs)
        call.apply_defaults()
        shown = {name: _as_json(value) for name, value in call.arguments.items() if name not in self._hidden}
        question = self._question(shown, call.arguments)
        result = await self._decided(question, {"name": self._name, "arguments": shown})
        approved = calls_in(result.answer)
        if len(approved) != 1:
            raise RejectedError(f"A reviewer rejected this call of {self._name}: {result.solution}", result)
        for name, value in approved[0].arguments.items():
            if name in shown and value != shown[name]:
                call.arguments[name] = self._edited(name, value)
        return call

    async def _decided(self, question: Question, draft: Any) -> Result:
        give_up = time.monotonic() + (float("inf") if self._wait is None else self._wait)
        while (result := await self._check(question, draft)).status != "answered":
            if result.status == "failed" and not (result.error or "").startswith(TAKEN):
                raise QuestionError(f"{self._name} was not run: {result.error}")
            while result.status == "waiting" and await asyncio.to_thread(self._is_open, result.ticket or ""):
                if time.monotonic() >= give_up:
                    again = f"call it again with the same arguments once ticket {result.ticket} is answered"
                    raise WaitingError(
                        f"{self._name} was not run: it awaits a person's approval; {again}.", result
                    )
                await asyncio.sleep(LOOK_AGAIN)
        return result

    def _is_open(self, ticket: str) -> bool:
        with self._home.database.read() as connection:
            return (stored := tickets.get(connection, ticket)) is not None and stored.closed is None

    def _question(self, shown: dict[str, Any], arguments: dict[str, Any]) -> Question:
        """An approval is for all that a call was given, shown or not. A `user` stands for what is hidden."""
        properties = {name: self._schema(name, value) for name, value in shown.items()}
        parameters = {
            "type": "object",
            "properties": properties,
            "required": [*shown],
            "additionalProperties": False,
        }
        function = {
            "name": self._name,
            "description": inspect.getdoc(self._function) or "",
            "parameters": parameters,
        }
        chat = Chat(tools=[{"type": "function", "function": function}])
        text = f"{self._name}({', '.join(f'{name}={dump(value)}' for name, value in shown.items())})"
        user = str(self._user(arguments)) if self._user else None
        counted = {name: arguments[name] for name in shown} if self._user else arguments
        counted = {name: _fingerprint(v) if isinstance(v, Iterator) else v for name, v in counted.items()}
        identity = digest(user, to_jsonable_python(counted, fallback=_fingerprint, bytes_mode="base64"))
        text = text if user is None else f"For {user}: {text}"
        return Question(text[:SUMMARY_CHARACTERS], TOOL, proposal=identity, chat=chat.as_text())

    def _schema(self, name: str, value: Any) -> dict[str, Any]:
        """Its annotation's, if this call keeps to that. A value that is no data cannot be edited."""
        if (reader := self._readers[name]) is None:
            return {"const": value}
        schema: dict[str, Any] = jsonschema_rs.dereference(reader.json_schema(), offline=True)
        return schema if jsonschema_rs.is_valid(schema, value, offline=True) else {}

    def _edited(self, name: str, value: Any) -> Any:
        reader = self._readers[name]
        assert reader
        try:
            return reader.validate_python(value)
        except ValidationError as error:
            problem = error.errors()[0]["msg"]
            raise QuestionError(
                f"{self._name} was not run: the reviewer's {name} is not valid: {problem}"
            ) from None

    @functools.cached_property
    def _readers(self) -> dict[str, TypeAdapter[Any] | None]:
        try:
            hints = get_type_hints(self._function, include_extras=True)
        except NameError:  # a type that is imported only for type checkers
            hints = {}
        collecting = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
        return {
            name: _reader(Any if parameter.kind in collecting else hints.get(name, Any))
            for name, parameter in self._signature.parameters.items()
        }


def _reader(annotation: Any) -> TypeAdapter[Any] | None:
    try:
        (reader := TypeAdapter(annotation)).json_schema()
    except PydanticUserError:
        return None
    return reader


def _as_json(value: Any) -> Any:
    if isinstance(value, Iterator):  # which reading would use up
        return repr(value)
    return parse(to_json(value, fallback=repr, inf_nan_mode="strings", bytes_mode="base64").decode())


def _fingerprint(value: object) -> str:
    """Of an object that is no data: its whole state or, if that cannot be had, this very object."""
    try:
        return hashlib.sha256(pickle.dumps(value)).hexdigest()
    except Exception:  # an object may refuse in any way
        return f"{PROCESS} {id(value)} {value!r}"
