"""Handraise's own options. Those about waiting are headers too, since some clients cannot add to the body."""

import re
from typing import Annotated, Literal, Self

from fastapi import Depends, Header

from handraise.server.rest_bodies import LONGEST_WAIT, Body, Texts, Wait

OnWait = Literal["error", "message"]


class Options(Body):
    wait: Wait | None = None
    """Seconds to wait for a person. By default the service's --wait."""
    on_wait: OnWait | None = None
    """How a wait is told. By default `error` for labels, tags, JSON and tools, and otherwise `message`."""
    resume: str | None = None
    """The id of a request that waited. If this is the same request, it is taken up and not asked anew."""
    kind: str | None = None
    """The kind of answer. By default the home's."""
    choices: Texts | None = None
    """The options of a multiple-choice question."""
    hint: str | None = None
    """A note for the team."""

    def overridden_by(self, other: Self) -> Self:
        return self.model_copy(update=other.model_dump(exclude_none=True))


async def _from_headers(
    handraise_wait: Annotated[
        float | None, Header(ge=0, le=LONGEST_WAIT, description="As `handraise.wait`.")
    ] = None,
    handraise_on_wait: Annotated[OnWait | None, Header(description="As `handraise.on_wait`.")] = None,
    handraise_resume: Annotated[str | None, Header(description="As `handraise.resume`.")] = None,
) -> Options:
    return Options(wait=handraise_wait, on_wait=handraise_on_wait, resume=handraise_resume or None)


HeaderOptions = Annotated[Options, Depends(_from_headers)]


def submission_id(id: str) -> str:
    """The id of a completion, a response or an item ends with its submission's."""
    return re.split("[-_]", id)[-1]
