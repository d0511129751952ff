"""The person at the keyboard."""

import asyncio
import getpass
import re
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass

from rich.console import Console
from rich.text import Text

from handraise.errors import InputError
from handraise.inbox.answer_text import answer_text
from handraise.inbox.approved_search import Suggestion
from handraise.inbox.editor import Editor
from handraise.inbox.starting import start_of
from handraise.inbox.ticket import Ticket, objection_to
from handraise.inbox.ticket_text import numbered, ticket_lines, title_of
from handraise.inbox.typed import assignment
from handraise.questions.chat import TOOL

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
REUSE_HELP = (
    "It is for this person alone; put /reuse before it to approve it for reuse. "
    "? or ?WORDS lists approved answers, and /use ID gives one."
)
FORM_HELP = {
    "json": "FIELD=VALUE changes one field of draft 1, and /edit 2 begins from draft 2.",
    "tags": "Put commas between tags, or write none.",
    TOOL: "ARGUMENT=VALUE changes one argument of draft 1, and /edit 2 begins from draft 2. "
    "/reject WORDS gives the agent those words in place of the draft.",
}
Suggest = Callable[[str], Sequence[Suggestion]]
"""Gives a ticket's approved answers that match a search or, with none, the likeliest."""


@dataclass(frozen=True, slots=True)
class Entry:
    """What the person gave."""

    text: str
    general: bool = False
    approved: Suggestion | None = None
    """The approved answer that they picked, as it was shown."""
    pass_to: str | None = None
    """The reviewer who is to have the ticket instead. The text is then a note for them."""


def inert(text: str, style: str = "") -> Text:
    """Text that a terminal shows as it is: no markup and no escape sequences."""
    return Text(_CONTROLS.sub("", text), style)


def _help(ticket: Ticket, suggest: Suggest | None) -> str:
    """With `suggest`, the person is in `handraise inbox`, which can do more than a run's prompt."""
    can_reuse = suggest is not None and ticket.takes_approved
    keys = [f"/1 to {'approve' if ticket.question.chat else 'accept'} draft 1"] if ticket.drafts else []
    keys.append("? or ?WORD to list answers" if ticket.listed else "/more for several lines")
    keys += ["/pass NAME to pass it on"] if suggest else []
    more = REUSE_HELP if can_reuse else FORM_HELP.get(ticket.question.kind or "", "")
    return f"Type the answer, {', '.join(keys)}, nothing to skip, /quit to stop.\n{more}".strip()


class TerminalExpert:
    at_once = 1

    def __init__(self, console: Console | None = None) -> None:
        self.name = getpass.getuser()
        self.console = console or Console(stderr=True)
        self.left = False
        """The person has quit, so further tickets stay in the inbox."""
        self._turn = threading.Lock()
        self._listed: dict[int, Suggestion] = {}
        """The approved answers that have been shown for the present ticket."""

    async def answer(self, ticket: Ticket) -> str | None:
        """Prompts on a daemon thread, so that the team works on and Ctrl-C does not wait for a line."""
        given: Future[str | None] = Future()

        def take_turn() -> None:
            with self._turn:
                if given.set_running_or_notify_cancel():
                    try:
                        entry = self.prompt(ticket)
                        given.set_result(entry.text if entry else None)
                    except Exception as error:
                        given.set_exception(error)

        threading.Thread(target=take_turn, daemon=True).start()
        return await asyncio.wrap_future(given)

    def prompt(self, ticket: Ticket, suggest: Suggest | None = None) -> Entry | None:
        """Show a ticket and read a valid answer, or None if the person skips it.

        With `suggest`, they can pick an approved answer for a free-text ticket, or approve their own, and
        they can pass any ticket on.
        """
        if self.left:
            return None
        self._listed = {}
        self.show(ticket)
        self.console.print(inert(f"\n{_help(ticket, suggest)}", "dim"))
        while True:
            try:
                entry = self._read(ticket, suggest)
                if entry.pass_to:
                    return entry
                ticket.check_is_explicit(entry.text, "type /1", "type /reject and your words")
                if not entry.text or self._confirm(ticket, ticket.read(entry.text)):
                    return entry if entry.text else None
            except InputError as error:
                self.console.print(inert(str(error), "yellow"))
            except EOFError:
                self.left = True
                return None

    def show(self, ticket: Ticket, whole: bool = False) -> None:
        self.console.rule(title_of(ticket))
        for text, style in ticket_lines(ticket, whole):
            self.console.print(inert(text, style))

    def _read(self, ticket: Ticket, suggest: Suggest | None) -> Entry:
        approved = suggest if ticket.takes_approved else None
        while (line := self.console.input("answer> ").strip()).startswith("?") and approved:
            self._list(approved(line[1:]))
        command, _, rest = line.partition(" ")
        if line == "/help" or (line == "?" and not ticket.listed) or line == "/reuse":
            raise InputError(_help(ticket, suggest))
        if command == "/pass":
            name, _, note = rest.strip().partition(" ")
            if not (suggest and name):
                raise InputError("/pass works in `handraise inbox`, with a name and then any note")
            return Entry(note, pass_to=name)
        if command in ("/use", "/reuse") and approved is None:
            raise InputError(f"{command} works for free-text tickets in `handraise inbox`")
        if line == "/all":
            self.show(ticket, whole=True)
            raise InputError(_help(ticket, suggest))
        if command == "/reject":
            return Entry(ticket.rejection(rest))
        if command == "/edit" and ticket.has_form:
            start = start_of(ticket, which=int(rest) if re.fullmatch(r"\d{1,3}", rest) else rest or None)
            return Entry(self._edit(Editor(ticket, start), self.console.input("change> ").strip()))
        if assignment(ticket, line):
            return Entry(self._edit(Editor(ticket, start_of(ticket)), line))
        if command == "/use":
            if not (picked := {str(id): each for id, each in self._listed.items()}.get(rest.strip())):
                raise InputError("/use takes the id of an approved answer that ? or ?WORDS has listed")
            return Entry(picked.text, approved=picked)
        general = command == "/reuse"
        return Entry(self._text(ticket, rest.strip() if general else line), general)

    def _edit(self, editor: Editor, line: str) -> str:
        """Takes `field=value` lines, until an empty one sends the answer that they make."""
        ticket, typed = editor.ticket, dict[str, str]()
        while line != "/cancel":
            if line == "/quit":
                raise EOFError
            try:
                if line and not (change := assignment(ticket, line)):
                    raise InputError("write FIELD=VALUE, nothing to send the answer, or /cancel")
                typed |= editor.typed(dict([change])) if line and change else {}
                answer = editor.filled(typed)
                ticket.read(answer)
                if not line:
                    return answer
                self.console.print(inert(answer_text(answer, ticket.question.kind), "cyan"))
                self.console.print("Enter sends this. Or change another field, or /cancel.", style="dim")
            except InputError as error:
                self.console.print(inert(str(error), "yellow"))
            line = self.console.input("change> ").strip()
        raise InputError("nothing was changed")

    def _list(self, found: Sequence[Suggestion]) -> None:
        for each in found:
            self._listed[each.id] = each
            self.console.print(
                inert(
                    f"/use {each.id}"
                    + " (contradicted)" * each.contradicted
                    + " (this approves it for everyone)" * each.widens,
                    "cyan",
                )
            )
            self.console.print(inert(each.text))
        if not found:
            self.console.print("No approved answer matches.", style="yellow")

    def _text(self, ticket: Ticket, line: str) -> str:
        if line == "/quit":
            raise EOFError
        if line == "/more":
            self.console.print("End with a line that holds only a full stop.", style="dim")
            return "\n".join(iter(self.console.input, "."))
        if accepted := re.fullmatch(r"/(\d{1,3})", line):
            if (draft := numbered(ticket).get(int(accepted[1]))) is None or draft.answer is None:
                raise InputError(f"there is no draft {accepted[1]} with an answer")
            return draft.answer if ticket.has_form else draft.text
        if line.startswith("?") and ticket.listed:
            found = [answer for answer in ticket.listed if line[1:].strip().lower() in answer.lower()]
            raise InputError(", ".join(found) or "none of the answers has those letters")
        if line.startswith("/") and ticket.question.chat:  # a mistyped command must not reach the agent
            raise InputError(_help(ticket, None))
        return line

    def _confirm(self, ticket: Ticket, answer: str) -> bool:
        if not (objection := objection_to(ticket, answer)):
            return True
        self.console.print(inert(objection))
        return self.console.input("Add it as a new label? (y/N) ").strip().lower() in ("y", "yes")
