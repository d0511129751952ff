"""What a line typed at a terminal means for a record or a call."""

import re

from handraise.inbox.ticket import Ticket
from handraise.questions.chat import TOOL

_ASSIGNMENT = re.compile(r"([^\s={\[\"][^=\n]{0,200}?) ?= ?(.*)", re.S)


def assignment(ticket: Ticket, line: str) -> tuple[str, str] | None:
    """The two sides of `field=value`. Where words are an answer too, a name has no space in it."""
    found, kind = _ASSIGNMENT.fullmatch(line), ticket.question.kind
    is_meant = found and (kind == "json" or (kind == TOOL and " " not in found[1]))
    return (found[1], found[2]) if found and is_meant else None
