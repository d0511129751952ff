"""Where in the inbox a reviewer is. A ticket's address carries it, so that they can be taken back there."""

from typing import Annotated
from urllib.parse import urlencode

from pydantic import BaseModel, Field

from handraise.store.ticket_lists import TicketSearch, View


class Place(BaseModel):
    view: View | None = None
    words: str = ""
    answer: str = ""
    reviewer: str = ""
    page: Annotated[int, Field(ge=1, lt=2**24)] = 1

    @property
    def search(self) -> TicketSearch:
        return TicketSearch(self.words, self.answer, self.reviewer)

    @property
    def is_queue(self) -> bool:
        """Whether its tickets are those that are offered in turn. In another list, one chooses each."""
        return not self.search and self.view in (None, "waiting", "overdue", "second")

    def query(self, page: int | None = None) -> str:
        """The end of an address."""
        fields = self.model_copy(update={"page": page or self.page}).model_dump(exclude_defaults=True)
        return f"?{urlencode(fields)}" if fields else ""
