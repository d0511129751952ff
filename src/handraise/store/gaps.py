"""The latest free-text questions: those that people were asked, and those that an approved answer took."""

from collections.abc import Sequence

from sqlalchemy import Connection, select

from handraise.store.backends.sql import unindexed
from handraise.store.database import Stored
from handraise.store.givings import givings
from handraise.store.tables import episodes, questions, tickets

_ABOUT = questions.c["key", "scope", "created"]


def asked(connection: Connection, count: int) -> Sequence[Stored]:
    """Each with the `wording` of its answer, if it has one. Audits and withdrawn tickets are left out."""
    query = select(*_ABOUT, givings.c.wording, tickets.c.closed.is_(None).label("waits"))
    query = query.select_from(tickets.join(questions).outerjoin(givings)).where(
        tickets.c.kind == "open",
        tickets.c.reason != "audit",
        questions.c.task == "",
        unindexed(tickets.c.closed).is_(None) | givings.c.wording.is_not(None),
    )
    return connection.execute(query.order_by(tickets.c.opened.desc(), tickets.c.id).limit(count)).all()


def spared(connection: Connection, count: int) -> Sequence[Stored]:
    """Each with the `wording` of the approved answer that the team was sure of."""
    query = select(*_ABOUT, episodes.c.wording).join_from(episodes, questions)
    query = query.where(
        unindexed(episodes.c.wording).is_not(None),
        unindexed(episodes.c.stage) == "answered",
        episodes.c.reason == "sure",
    )
    return connection.execute(query.order_by(episodes.c.id.desc()).limit(count)).all()
