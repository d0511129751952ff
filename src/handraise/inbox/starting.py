"""The answer that a ticket's form begins from."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from handraise.errors import InputError
from handraise.inbox import drafts
from handraise.inbox.asker import latest_asker
from handraise.inbox.editor import Editor
from handraise.inbox.form import Form, put
from handraise.inbox.ticket import ShownDraft, Ticket
from handraise.kinds.calls import calls_in
from handraise.kinds.quoting import SourceText
from handraise.kinds.schema import schema_from
from handraise.learning.fields import CASES_SHOWN
from handraise.policy.state import Draft
from handraise.questions.chat import TOOL, Chat, chat_of, message_of, whole_call
from handraise.questions.json_values import dump, find_json, parse, scalars
from handraise.store import questions
from handraise.store.database import Database


def start_of(
    ticket: Ticket, written: Sequence[Draft] = (), standing: str | None = None, which: int | str | None = None
) -> Any:
    """The draft that `which` names, or else the answer that stands, or else the best draft. None if blank.

    `written` has the drafts as their episode holds them.
    """
    if which is None and standing and (answer := ticket.kind.extract_trusted(standing, ticket.question)):
        return parse(answer)
    candidates = drafts.distinct(ticket) if which is None else [drafts.named(ticket, which)]
    starts = (_read(ticket, draft, written) for draft in candidates)
    return next((start for start in starts if start is not None), None)


def open_editor(database: Database, ticket: Ticket, which: int | str | None = None) -> Editor:
    """On a draft or, if the ticket corrects an answer, on that. It may be one that the team gave unasked."""
    if not ticket.has_form:
        raise InputError("only a record or a call has fields to change; give the whole answer")
    with database.read() as connection:
        asker = None if drafts.is_blind(ticket) else latest_asker(connection, ticket.question.key)
        known = questions.history(connection, ticket.question.key)
    given = next((answer.text for answer in known if answer.id == ticket.replaces), None)
    if asker and asker.taken and not (given or ticket.drafts):
        given = asker.taken.answer
    return Editor(ticket, start_of(ticket, asker.state.drafts if asker else (), given, which))


def sent_back(ticket: Ticket, text: str) -> Any:
    """A start that a page has carried as text."""
    try:
        start = parse(text)
        if ticket.question.kind == TOOL and start is not None:
            Chat([start]).check()
            calls_in(start)
    except ValueError as error:
        raise InputError(f"the form is damaged, so open the ticket again: {error}") from None
    return start


def blank_call(ticket: Ticket, number: int) -> dict[str, Any]:
    """A message that calls the tool of that number, from 1."""
    if (name := dict(enumerate(chat_of(ticket.question).functions, 1)).get(number)) is None:
        raise InputError("this conversation has no such tool")
    return message_of("", [whole_call({"name": name}, ticket.question.key, name)])


def _read(ticket: Ticket, draft: ShownDraft, written: Sequence[Draft]) -> Any:
    if ticket.question.kind == "tags":  # some may have left the list since
        answer = ticket.kind.extract_trusted(draft.answer or "", ticket.question)
        return None if answer is None else parse(answer)
    if draft.answer is not None:
        return parse(draft.answer)
    if ticket.question.kind == TOOL:
        return _salvaged_calls(ticket, draft.text)
    return _salvaged_record(ticket, draft.text, next((d for d in written if d.text == draft.text), None))


def _salvaged_calls(ticket: Ticket, text: str) -> dict[str, Any] | None:
    message = _partial(text)
    try:
        Chat([message]).check()
    except InputError:
        return None
    calls = []
    for call in message.get("tool_calls") or ():
        if (function := call["function"])["name"] in chat_of(ticket.question).functions:
            given = function.get("arguments")
            read = _partial(given) if isinstance(given, str) else given
            arguments = dump(read if isinstance(read, dict) else {})
            calls.append({**call, "function": {**function, "arguments": arguments}})
    return {**message, "tool_calls": calls} if calls else None


def _salvaged_record(ticket: Ticket, text: str, draft: Draft | None) -> dict[str, Any] | None:
    """Nobody checked an invalid draft for copying, so if it saw cases, only values in the question stay."""
    if not isinstance(record := _partial(text), dict):
        return None
    schema = schema_from(dump(ticket.kind.schema(ticket.question)))
    source, copied = SourceText(ticket.question.full_text), draft.fields if draft else ()
    is_unchecked = draft is None or (not copied and draft.signals.get(CASES_SHOWN))
    for box in Form(record, schema).boxes:
        field = box.field
        is_suspect = is_unchecked or any(f"{name}.".startswith(f"{field.name}.") for name in copied)
        is_quoted = all(value in field.options or source.holds(value) for value in scalars(box.value))
        if not field.path:
            return None if copied or (is_unchecked and not is_quoted) else record
        if is_suspect and not is_quoted:
            put(record, field.path, None)
        elif isinstance(box.value, str) and field.name in schema.fields:
            put(record, field.path, field.from_text(box.value) if box.value.strip() else None)
    return record or None


def _partial(text: str) -> Any:
    """As much as can be read of JSON that may break off. None if nothing can."""
    with suppress(ValueError):
        return find_json(text)
    with suppress(ValueError):
        body = text[text.index("{") :].split("```")[0]
        return parse(dump(from_json(body, allow_partial=True, allow_inf_nan=False)))
    return None
