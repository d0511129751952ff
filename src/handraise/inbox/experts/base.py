"""The protocol of an expert."""

from typing import Any, Protocol

from handraise.inbox.ticket import Ticket
from handraise.models.base import Reply


class Expert(Protocol):
    """It counts as a person, unless it has the attribute `automatic = True`.

    An attribute `at_once` limits how many tickets it is given at a time. With `repeats = True` it is known
    to give the same answer every time, and so is not asked again about a likely slip.
    """

    name: str
    """Recorded as the author of its answers."""

    async def answer(self, ticket: Ticket) -> str | dict[str, Any] | list[Any] | Reply | None:
        """The expert's answer, or None to leave the ticket in the inbox. A `Reply` also counts tokens."""
        ...


def is_person(expert: Expert | None) -> bool:
    """People's waves are capped, and their answers are never dropped. None stands for the inbox's people."""
    return not getattr(expert, "automatic", False)
