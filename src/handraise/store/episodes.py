"""Episodes as rows: claimed by lease, saved after every step."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, bindparam, exists, func, insert, select, update

from handraise.store.database import chunks, unindexed
from handraise.store.leases import is_held
from handraise.store.scopes import starting
from handraise.store.tables import episodes, tickets

# What runs for every question is built once.
_SAVE = update(episodes).where(episodes.c.key == bindparam("of"))
_LEASES = select(episodes.c.key, episodes.c.lease, episodes.c.body).where(
    episodes.c.key.in_(bindparam("keys"))
)
_NEXT_HELD = select(func.min(episodes.c.batch)).where(
    episodes.c.stage == "held", episodes.c.batch > bindparam("after")
)
_VERDICTS = (
    select(episodes.c.estimate, episodes.c.gain)
    .where(episodes.c.batch == bindparam("batch"), episodes.c.gain.is_not(None), episodes.c.stage != "held")
    .order_by(episodes.c.id.desc())
    .limit(bindparam("count"))
)


def claim(connection: Connection, keys: Sequence[str], worker: str) -> dict[str, str] | None:
    """Lease those of these episodes that exist and give their bodies, or None if any is in other hands."""
    rows = [row for part in chunks(keys) for row in connection.execute(_LEASES, {"keys": part})]
    if any(is_held(connection, lease) for lease in {row.lease for row in rows} - {worker}):
        return None
    save(connection, [{"of": row.key, "lease": worker} for row in rows])
    return {row.key: row.body for row in rows}


def add(connection: Connection, rows: Iterable[Mapping[str, Any]]) -> None:
    for part in chunks(rows):
        connection.execute(insert(episodes), part)


def save(connection: Connection, rows: Iterable[Mapping[str, Any]]) -> None:
    """Update columns of the episodes whose keys stand under "of"."""
    for part in chunks(rows):
        connection.execute(_SAVE, part)


def same_work(connection: Connection, works: Iterable[str]) -> dict[str, str]:
    """The bodies of episodes that differ from new ones only in their aim. Their drafts serve again."""
    query = (
        select(episodes.c.work, episodes.c.body).where(episodes.c.stage != "failed").order_by(episodes.c.id)
    )
    return {
        work: body
        for part in chunks(works)
        for work, body in connection.execute(query.where(episodes.c.work.in_(part)))
    }


def supersede(connection: Connection, batch: str, keys: Iterable[str]) -> None:
    """Withdraw these questions from other batches that hold them, so that an abandoned aim asks no more."""
    others = update(episodes).where(episodes.c.batch != batch, episodes.c.stage == "held")
    for part in chunks(keys):
        connection.execute(others.where(episodes.c.question.in_(part)).values(stage="drafting"))


def run_of(batch: str) -> str:
    """A long file's batches are RUN, RUN/1, RUN/2 and so on."""
    return batch.partition("/")[0]


def in_run(batch: ColumnElement[str], run: str) -> ColumnElement[bool]:
    return (batch == run) | starting(batch, f"{run}/")


def ticketed(connection: Connection, run: str) -> Sequence[str]:
    """The questions of any part of a file that have an open ticket."""
    own = exists().where(episodes.c.question == tickets.c.question, in_run(unindexed(episodes.c.batch), run))
    return connection.scalars(select(tickets.c.question).where(tickets.c.closed.is_(None), own)).all()


def keys_of(connection: Connection, batch: str) -> list[str]:
    """The batch's episodes that have come as far as a verdict."""
    query = select(episodes.c.key).where(episodes.c.batch == batch, episodes.c.stage != "drafting")
    return list(connection.scalars(query.order_by(episodes.c.id)))


def batches_with_held(connection: Connection) -> list[str]:
    """One step through the index for each, however many they hold."""
    found = [""]
    while batch := connection.scalar(_NEXT_HELD, {"after": found[-1]}):
        found.append(batch)
    return found[1:]


def is_leased(connection: Connection, batch: str) -> bool:
    """Whether a live worker has the batch, going by one of its held episodes."""
    query = select(episodes.c.lease).where(episodes.c.stage == "held", episodes.c.batch == batch)
    return is_held(connection, connection.scalar(query.limit(1)))


def unfinished(connection: Connection, question: str) -> Sequence[Row[str, str | None, str]]:
    """A question's episodes that are neither answered nor failed."""
    query = select(episodes.c.stage, episodes.c.lease, episodes.c.body).where(episodes.c.question == question)
    stages = unindexed(episodes.c.stage).in_(["drafting", "held", "waiting"])
    return connection.execute(query.where(stages).order_by(episodes.c.id)).all()


def leads(connection: Connection, questions: Iterable[str]) -> dict[str, Row[Any]]:
    """For each question, the last episode that brought a verdict to its ticket. Repeats only join that."""
    asked = episodes.c.estimate.is_not(None) & episodes.c.reason.in_(["unsure", "audit"])
    last = select(func.max(episodes.c.id)).where(asked).group_by(episodes.c.question)
    query = select(episodes.c.question, episodes.c.batch, episodes.c.stage, episodes.c.body)
    return {
        row.question: row
        for part in chunks(questions)
        for row in connection.execute(
            query.where(episodes.c.id.in_(last.where(episodes.c.question.in_(part))))
        )
    }


def newly_admitted(connection: Connection, budget: float, copies: Mapping[str, int]) -> int:
    """How many of these items' copies have not yet come in under this budget."""
    query = (
        select(episodes.c.item, func.max(episodes.c.copies))
        .where(episodes.c.budget == budget)
        .group_by(episodes.c.item)
    )
    before = {
        item: count
        for part in chunks(copies)
        for item, count in connection.execute(query.where(episodes.c.item.in_(part)))
    }
    return sum(max(0, count - before.get(item, 0)) for item, count in copies.items())


def latest(connection: Connection, batch: str, count: int) -> ColumnElement[bool]:
    """Selects a batch's latest episodes."""
    query = select(episodes.c.id).where(episodes.c.batch == batch).order_by(episodes.c.id.desc())
    return (episodes.c.batch == batch) & (
        episodes.c.id > (connection.scalar(query.offset(count).limit(1)) or 0)
    )


def recent_verdicts(connection: Connection, batch: str, count: int) -> list[tuple[float, float]]:
    """The policy's confidence and gain in a stream's latest episodes."""
    return [tuple(row) for row in connection.execute(_VERDICTS, {"batch": batch, "count": count}).all()]


def totals(connection: Connection, where: ColumnElement[bool]) -> Row[Any]:
    """Sums over the decided episodes: their count, expected errors, and the errors' doubt and variance."""
    copies, wrong = episodes.c.copies, 1 - episodes.c.confidence
    sums = {
        "count_": copies,
        "errors": copies * wrong,
        "doubt": copies * episodes.c.doubt,
        "variance": copies * copies * wrong * episodes.c.confidence,
    }
    columns = [func.coalesce(func.sum(term), 0).label(name) for name, term in sums.items()]
    return connection.execute(
        select(*columns).where(where, episodes.c.stage.in_(["answered", "waiting"]))
    ).one()
