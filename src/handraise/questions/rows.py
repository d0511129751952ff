"""One row from its cells, once those have their standard names. Anything malformed is refused."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import Any

from handraise.errors import InputError
from handraise.questions.cells import is_blank, text_of
from handraise.questions.chat import TOOL, Chat, whole_call
from handraise.questions.conversation import TOPIC, fold
from handraise.questions.json_values import JsonText, dump
from handraise.questions.messages import is_all_text
from handraise.questions.messages import text_of as message_text
from handraise.questions.types import CALLER, Question, RecordedDraft, Row

MAX_QUESTION_CHARS = 200_000
MAX_NAME_CHARS = 200
MAX_CHOICES = 26
MISSING = "the question is missing"
QUESTION_FIELDS = frozenset(
    {
        "kind",
        "choices",
        "context",
        "topic",
        "hint",
        "drafts",
        "messages",
        "tools",
        "options",
        "draft",
        "confidence",
    }
)
"""What may come with a question, besides its id and its right answers."""


def row_from(fields: Mapping[str, object], position: int, may_be_blank: bool = False) -> Row:
    question = _question(fields)
    if question.is_blank and not may_be_blank:
        raise InputError(MISSING)
    if len(question.full_text) + len(question.hint or "") > MAX_QUESTION_CHARS:
        raise InputError(f"the question has more than {MAX_QUESTION_CHARS:,} characters")
    return Row(
        name_in("id", fields.get("id")) or str(position),
        question,
        gold=_answer("gold answer", fields.get("gold")),
        expert=_answer("expert answer", fields.get("expert")),
        drafts=tuple(map(_recorded, _list("drafts", fields.get("drafts")))),
        draft=own_draft(fields, bool(question.chat)),
    )


@contextmanager
def errors_at(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def text_in_cell(what: str, cell: object) -> str | None:
    try:
        return text_of(cell)
    except ValueError as error:
        raise InputError(f"the {what} {error}") from None


def name_in(what: str, cell: object) -> str | None:
    name = (text_in_cell(what, cell) or "").strip()
    if len(name) > MAX_NAME_CHARS:
        raise InputError(f"the {what} has more than {MAX_NAME_CHARS} characters")
    return name or None


def _question(fields: Mapping[str, object]) -> Question:
    text = (
        None if isinstance(fields.get("question"), bool) else text_in_cell("question", fields.get("question"))
    )
    question = Question(
        text or "",
        kind=name_in("kind", fields.get("kind")),
        choices=_choices(fields.get("choices")),
        context=text_in_cell("context", fields.get("context")),
        topic=name_in("topic", fields.get("topic")),
        hint=text_in_cell("hint", fields.get("hint")),
    )
    if text is None:
        if not (messages := _list("messages", fields.get("messages"))):
            return question
        tools = _list("tools", fields.get("tools"))
    elif tools := _tools_beside_a_question(fields.get("tools")):
        messages = [{"role": "user", "content": question.full_text}]
    else:
        return question
    options = fields.get("options")
    (chat := Chat(messages, tools, options if isinstance(options, Mapping) else {})).check()
    if chat.uses_tools or question.kind == TOOL:
        return Question(chat.summary, TOOL, topic=question.topic, hint=question.hint, chat=chat.as_text())
    return _with_conversation(question, chat)


def _tools_beside_a_question(cell: object) -> list[Any]:
    """A column `tools` may be one of the user's own."""
    try:
        tools = _list("tools", cell)
    except InputError:
        return []
    return tools if any(isinstance(tool, Mapping) for tool in tools) else []


def _with_conversation(question: Question, chat: Chat) -> Question:
    for place, message in enumerate(chat.messages):
        if not is_all_text(message):
            raise InputError(f"messages[{place}].content must be text")
    turns = [message for message in chat.messages if message["role"] in ("user", "assistant")]
    if not turns or turns[-1]["role"] != "user":
        raise InputError("the conversation must end with a message from the user")
    if (text := text_in_cell("question", message_text(turns[-1]))) is None:
        raise InputError(MISSING)
    context = text_in_cell("conversation", fold([each for each in chat.messages if each is not turns[-1]]))
    if context and question.context:
        raise InputError("give `context` or earlier `messages`, not both")
    return (
        replace(question, text=text, context=context, topic=TOPIC)
        if context
        else replace(question, text=text)
    )


def _answer(what: str, cell: object) -> str | None:
    if not isinstance(cell, Mapping | list):
        return cell if isinstance(cell, JsonText) else text_in_cell(what, cell)
    try:
        return JsonText(text_in_cell(what, json.dumps(cell, ensure_ascii=False, default=text_of)))
    except (TypeError, ValueError, RecursionError):
        raise InputError(f"the {what} is not plain JSON") from None


def _list(what: str, cell: object) -> list[Any]:
    if is_blank(cell):
        return []
    try:
        items = json.loads(cell) if isinstance(cell, str) else cell
    except (ValueError, RecursionError):
        items = None
    if not isinstance(items, Iterable) or isinstance(items, str | bytes | Mapping | set):
        raise InputError(
            f"the {what} must be a list; in a cell, write it as JSON, with [ ] and double quotes"
        )
    return list(items)


def _choices(cell: object) -> tuple[str, ...]:
    items = _list("choices", cell)
    if len(items) > MAX_CHOICES:
        raise InputError(f"there are {len(items)} choices, and at most {MAX_CHOICES} fit; use --labels")
    choices = tuple(filter(None, (text_in_cell("choice", item) for item in items)))
    if len(choices) < len(items):
        raise InputError("one of the choices is blank")
    return choices


def _recorded(item: object) -> RecordedDraft:
    if isinstance(item, RecordedDraft):
        item = asdict(item)
    is_draft = isinstance(item, Mapping) and item.keys() & {"text", "message"}
    if not (
        isinstance(item, Mapping) and is_draft and (model := name_in("draft's model", item.get("model")))
    ):
        raise InputError('each of the drafts must be an object with "model" and "text"')
    logprobs = tuple(_list("draft's logprobs", item.get("logprobs")))
    numbers = tuple(x for x in logprobs if isinstance(x, int | float) and -math.inf < x <= 0)
    if numbers != logprobs:
        raise InputError("a draft's logprobs must be finite numbers, none above 0")
    text, calls = _said(
        item.get("message") or {"content": item.get("text"), "tool_calls": item.get("tool_calls")}
    )
    confidence, probabilities = _confidence(item.get("confidence")), _probabilities(item.get("probabilities"))
    return RecordedDraft(model, text, item.get("cut_off") is True, numbers, confidence, calls, probabilities)


def _probabilities(cell: object) -> dict[str, float] | None:
    if cell is None:
        return None
    if not isinstance(cell, Mapping):
        raise InputError('a draft\'s probabilities must be an object such as {"yes": 0.9, "no": 0.1}')
    given = {str(label): chance for label in cell if (chance := _confidence(cell[label])) is not None}
    if (total := sum(given.values())) > 1.02:  # they may be rounded
        raise InputError(f"a draft's probabilities add up to {total:.3g}, which is more than 1")
    return given


def own_draft(fields: Mapping[str, object], in_chat: bool) -> RecordedDraft | None:
    cell, confidence = fields.get("draft"), fields.get("confidence")
    if isinstance(cell, RecordedDraft):
        return cell
    if is_blank(cell):
        return None
    if in_chat and isinstance(cell, str) and cell.lstrip().startswith(("{", "[")):
        [cell] = _list("draft", f"[{cell}]")
    is_message = in_chat and isinstance(cell, Mapping | list)
    text, calls = _said(cell) if is_message else (str(_answer("draft", cell)), ())
    return RecordedDraft(CALLER, text, confidence=_confidence(confidence), tool_calls=calls)


def _said(given: Any) -> tuple[str, tuple[Mapping[str, Any], ...]]:
    """The text and the calls of an assistant's message, a bare call, or a list of calls."""
    is_message = isinstance(given, Mapping) and given.keys() & {"content", "tool_calls"}
    calls = (
        _list("tool_calls", given.get("tool_calls"))
        if is_message
        else given
        if isinstance(given, list)
        else [given]
    )
    try:
        whole = tuple(whole_call(call, place, dump(call)) for place, call in enumerate(calls))
    except (TypeError, ValueError) as error:
        raise InputError(f"the draft cannot be read: {error}") from None
    return str(_answer("draft", given.get("content")) or "") if is_message else "", whole


def _confidence(cell: object) -> float | None:
    if (text := text_in_cell("confidence", cell)) is None:
        return None
    try:
        share = float(text.replace(",", ".").rstrip("% ")) / (100 if text.rstrip().endswith("%") else 1)
    except ValueError:
        share = math.nan
    if not 0 <= share <= 1:
        raise InputError(f"the confidence {text[:40]!r} must be from 0 to 1, or a percentage such as 85%")
    return share


def single_row(fields: Mapping[str, object]) -> Row:
    """Of one call. Its fields are not columns, so none may be passed over in silence."""
    if not is_blank(fields.get("question")) and fields.get("messages"):
        raise InputError("give a `question` or `messages`, not both")
    if "draft" in fields and is_blank(fields["draft"]):
        raise InputError("the draft is missing")
    if fields.get("confidence") is not None and "draft" not in fields:
        raise InputError("a `confidence` needs a `draft`")
    Chat(tools=_list("tools", fields.get("tools"))).check()
    return row_from(fields, 1)
