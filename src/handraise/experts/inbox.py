"""People who answer when they can."""

from handraise.experts.base import Ticket


class InboxExpert:
    name = "inbox"

    async def answer(self, ticket: Ticket) -> None:
        return None
