"""A ticket as lines for a terminal, each with its style."""

from collections.abc import Iterator
from textwrap import indent

from handraise.inbox import drafts
from handraise.inbox.answer_text import answer_line, answer_text, value_text
from handraise.inbox.editor import Editor
from handraise.inbox.fields import FieldFacts, FieldView
from handraise.inbox.starting import start_of
from handraise.inbox.ticket import ShownDraft, Ticket
from handraise.inbox.turns import LATEST, LONG, turns_of

WHY = {"unsure": "the team is unsure", "audit": "a random check of a confident answer"}
Line = tuple[str, str]


def title_of(ticket: Ticket) -> str:
    why = "an agent's next step" if ticket.question.chat else WHY.get(ticket.reason, ticket.reason)
    return f"Ticket {ticket.id}" if ticket.note else f"Ticket {ticket.id}: {why}"


def numbered(ticket: Ticket) -> dict[int, ShownDraft]:
    """The drafts, by the numbers that accept them."""
    return dict(enumerate(drafts.distinct(ticket) if ticket.has_form else ticket.drafts, 1))


def ticket_lines(ticket: Ticket, whole: bool = False) -> Iterator[Line]:
    """Unless it is to be `whole`, a long conversation is cut to its last turns."""
    if ticket.note:
        yield ticket.note, "yellow"
    yield from _conversation(ticket, whole) if ticket.messages else [(ticket.question.full_text, "bold")]
    for passage in ticket.sources:
        yield f"\nFrom {passage}", "green"
        yield passage.text, "dim"
    for number, draft in numbered(ticket).items():
        head = f"\n/{number} {drafts.member_name(ticket, draft.member)}:"
        if not ticket.has_form:
            yield f"{head} {(draft.answer or 'no answer')[:80]}", "cyan"
            if draft.text.strip() != draft.answer or len(draft.text) > 80:
                yield draft.text.strip(), "dim"
        elif draft.answer is None:
            yield f"{head} no valid answer", "cyan"
            yield _indented(answer_text(draft.text, ticket.question.kind)), "dim"
        elif number == 1 and ticket.question.kind != "tags":
            yield head, "cyan"
            yield from _form(ticket)
        else:
            yield f"{head} {answer_line(draft.answer, ticket.question.kind)}", "cyan"
    if ticket.question.kind == "json" and not any(draft.answer for draft in ticket.drafts):
        yield "\nThe fields:", "cyan"
        yield from _form(ticket)


def _conversation(ticket: Ticket, whole: bool) -> Iterator[Line]:
    turns = turns_of(ticket.messages)
    if not whole and len(turns) > LATEST:
        yield f"({len(turns) - LATEST:,} earlier messages; /all shows them)", "dim"
    for turn in turns if whole else turns[-LATEST:]:
        text = f"{' '.join(turn.text[:LONG].split())} …" if turn.folded and not whole else turn.text
        yield f"{turn.speaker}:", "green"
        style = {"user": "bold", "assistant": ""}.get(turn.role, "dim")
        yield _indented("\n".join(filter(None, (text, *turn.calls)))), style


def _form(ticket: Ticket) -> Iterator[Line]:
    editor = Editor(ticket, start_of(ticket))
    evidence = FieldFacts(editor, (draft.answer for draft in ticket.drafts))
    names = {box.id: name for name, box in editor.boxes.items()}
    if ticket.question.chat and editor.start.get("content"):
        yield _indented(editor.start["content"]), ""
    for call in evidence.calls():
        yield _indented(f"calls {call.name}"), "bold"
        if call.description:
            yield _indented(call.description, 4), "dim"
        yield from (_field(names[field.id], field, 4) for field in call.fields if field.value != {})
    yield from (_field(names[field.id], field, 2) for field in evidence.fields())


def _field(name: str, field: FieldView, depth: int) -> Line:
    notes = [f"other drafts: {' | '.join(map(_value, (o.value for o in field.others)))}"] * bool(field.others)
    notes += ["not in the source"] * (field.in_source is False)
    if field.options and (field.doubtful or field.value is None):
        notes.append(f"one of {value_text([*map(value_text, field.options[:20])])}")
    text = f"{name} = {_value(field.value)}".replace("\n", "\n    ") + f"   ({'; '.join(notes)})" * bool(
        notes
    )
    return " " * (depth - 2) + ("? " if field.doubtful else "  ") + text, "yellow" * field.doubtful


def _value(value: object) -> str:
    return "(no value)" if value is None else value_text(value)


def _indented(text: str, depth: int = 2) -> str:
    """So that no line of it can pass for one of ours."""
    return indent(text.strip(), " " * depth)
