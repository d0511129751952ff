"""The person at the keyboard."""

import asyncio
import getpass
import re
import threading
from concurrent.futures import Future

from rich.console import Console
from rich.text import Text

from handraise.errors import InputError
from handraise.inbox.ticket import Ticket, objection_to

WHY = {"unsure": "the team is unsure", "audit": "a random check of a confident answer"}
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def inert(text: str, style: str = "") -> Text:
    """Text that a terminal shows as it is: no markup and no escape sequences."""
    return Text(_CONTROLS.sub("", text), style)


def _help(ticket: Ticket) -> str:
    keys = ["/1 to accept draft 1"] if ticket.drafts else []
    keys.append(
        "? or ?WORD to list answers" if ticket.kind.allowed(ticket.question) else "/more for several lines"
    )
    return f"Type the answer, {', '.join(keys)}, nothing to skip, /quit to stop."


class TerminalExpert:
    at_once = 1

    def __init__(self, console: Console | None = None) -> None:
        self.name = getpass.getuser()
        self.console = console or Console(stderr=True)
        self.left = False
        """The person has quit, so further tickets stay in the inbox."""
        self._turn = threading.Lock()

    async def answer(self, ticket: Ticket) -> str | None:
        """Prompts on a daemon thread, so that the team works on and Ctrl-C does not wait for a line."""
        given: Future[str | None] = Future()

        def take_turn() -> None:
            with self._turn:
                if given.set_running_or_notify_cancel():
                    try:
                        given.set_result(self.prompt(ticket))
                    except Exception as error:
                        given.set_exception(error)

        threading.Thread(target=take_turn, daemon=True).start()
        return await asyncio.wrap_future(given)

    def prompt(self, ticket: Ticket) -> str | None:
        """Show a ticket and read a valid answer, or None if the person skips it."""
        if self.left:
            return None
        self._show(ticket)
        while True:
            try:
                text = self._read(ticket)
                if not text or self._confirm(ticket, ticket.read(text)):
                    return text or None
            except InputError as error:
                self.console.print(inert(str(error), "yellow"))
            except EOFError:
                self.left = True
                return None

    def _show(self, ticket: Ticket) -> None:
        self.console.rule(f"Ticket {ticket.id}: {WHY.get(ticket.reason, ticket.reason)}")
        self.console.print(inert(ticket.question.full_text, "bold"))
        for number, draft in enumerate(ticket.drafts, 1):
            self.console.print(
                inert(f"\n/{number} {draft.member}: {(draft.answer or 'no answer')[:80]}", "cyan")
            )
            if draft.text.strip() != draft.answer or len(draft.text) > 80:
                self.console.print(inert(draft.text.strip(), "dim"))
        self.console.print(inert(f"\n{_help(ticket)}", "dim"))

    def _read(self, ticket: Ticket) -> str:
        line = self.console.input("answer> ").strip()
        if line == "/quit":
            raise EOFError
        if line == "/more":
            self.console.print("End with a line that holds only a full stop.", style="dim")
            return "\n".join(iter(self.console.input, "."))
        if accepted := re.fullmatch(r"/(\d{1,3})", line):
            drafts = dict(enumerate(ticket.drafts, 1))
            if (draft := drafts.get(int(accepted[1]))) is None or draft.answer is None:
                raise InputError(f"there is no draft {accepted[1]} with an answer")
            return draft.text
        if line.startswith("?") and (listed := ticket.kind.allowed(ticket.question)):
            found = [answer for answer in listed if line[1:].strip().lower() in answer.lower()]
            raise InputError(", ".join(found) or "none of the answers has those letters")
        if line in ("?", "/help"):
            raise InputError(_help(ticket))
        return line

    def _confirm(self, ticket: Ticket, answer: str) -> bool:

        if not (objection := objection_to(ticket, answer)):
            return True
        self.console.print(inert(objection))
        return self.console.input("Add it as a new label? (y/N) ").strip().lower() in ("y", "yes")
