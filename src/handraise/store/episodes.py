"""Episodes as rows: claimed by lease, and saved as they change.

A batch is the episodes that one runner works on. It bears the id of its run, and a long file's further
batches are RUN/1, RUN/2 and so on.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, exists, func, insert, select, true, update

from handraise.store.backends.sql import unindexed
from handraise.store.database import Stored, chunks
from handraise.store.leases import is_held
from handraise.store.reviews import skips
from handraise.store.scopes import starting
from handraise.store.tables import episodes, lessons, runs, tickets
from handraise.store.tables import questions as question_table

UNDECIDED = ("drafting", "held")

# What runs for every question is built once.
_ADD = insert(episodes)
_SAVE = update(episodes).where(episodes.c.key == bindparam("of"))
_LEASES = select(*episodes.c["key", "lease", "body"]).where(episodes.c.key.in_(bindparam("keys")))
_NEXT_HELD = select(func.min(episodes.c.batch)).where(
    episodes.c.stage == "held", episodes.c.batch > bindparam("after")
)
_VERDICTS = (
    select(*episodes.c["question", "estimate", "gain", "shift", "support", "wording", "must_ask"])
    .where(episodes.c.batch == bindparam("batch"), episodes.c.gain.is_not(None), episodes.c.stage != "held")
    .order_by(episodes.c.id.desc())
    .limit(bindparam("count"))
)
_LAST = select(func.max(episodes.c.id))


class Totals(NamedTuple):
    """Of decided episodes: how many rows they stand for, and the errors to expect among those."""

    rows: float
    errors: float
    doubt: float
    variance: float
    most_wait: bool
    """Of all the rows, decided or not."""
    audits: Sequence[tuple[float, float, bool]]
    """The graded ones that were drawn from answers as they were released: confidence, chance and grade."""


def run_of(batch: str) -> str:
    return batch.partition("/")[0]


def in_run(batch: ColumnElement[str], run: str) -> ColumnElement[bool]:
    return (batch == run) | starting(batch, f"{run}/")


def claim(connection: Connection, keys: Sequence[str], worker: str) -> dict[str, str] | None:
    """Lease those of these episodes that exist and give their bodies, or None if any is in other hands."""
    rows = [row for part in chunks(keys) for row in connection.execute(_LEASES, {"keys": part})]
    if any(is_held(connection, lease) for lease in {row.lease for row in rows} - {worker}):
        return None
    save(connection, [{"of": row.key, "lease": worker} for row in rows])
    return {row.key: row.body for row in rows}


def add(connection: Connection, rows: Iterable[Mapping[str, Any]]) -> None:
    for part in chunks(rows):
        connection.execute(_ADD, part)


def save(connection: Connection, rows: Iterable[Mapping[str, Any]]) -> None:
    """Update columns of the episodes whose keys stand under "of"."""
    for part in chunks(rows):
        connection.execute(_SAVE, part)


def load(connection: Connection, keys: Iterable[str]) -> dict[str, Stored]:
    query = select(*episodes.c["key", "batch", "body"])
    found = (connection.execute(query.where(episodes.c.key.in_(part))) for part in chunks(keys))
    return {row.key: row for rows in found for row in rows}


def last_id(connection: Connection) -> int:
    return connection.scalar(_LAST) or 0


def of_questions(connection: Connection, questions: Iterable[str], *stages: str) -> list[Stored]:
    """These questions' episodes, at the given stages or at any. The oldest come first."""
    query = select(*episodes.c["question", "item", "key", "batch", "stage", "lease", "body"])
    query = query.where(unindexed(episodes.c.stage).in_(stages)) if stages else query
    found = (query.where(episodes.c.question.in_(part)).order_by(episodes.c.id) for part in chunks(questions))
    return [row for part in found for row in connection.execute(part)]


def items_of(connection: Connection, questions: Iterable[str]) -> set[str]:
    query = select(episodes.c.item)
    return {
        item
        for part in chunks(questions)
        for item in connection.scalars(query.where(episodes.c.question.in_(part)))
    }


def latest_asked(connection: Connection, question: str, count: int) -> Sequence[str]:
    """The bodies of a question's latest episodes that wait or are answered."""
    asked = unindexed(episodes.c.stage).in_(["waiting", "answered"])
    query = select(episodes.c.body).where(episodes.c.question == question, asked)
    return connection.scalars(query.order_by(episodes.c.id.desc()).limit(count)).all()


def is_shadowed(connection: Connection, question: str) -> bool:
    """Whether it was asked in shadow mode."""
    in_shadow = exists().where(episodes.c.question == question, runs.c.id == episodes.c.batch, runs.c.shadow)
    return bool(connection.scalar(select(in_shadow)))


def latest_questions(connection: Connection, batch: str, count: int) -> Sequence[str]:
    """The bodies of the questions of a batch's latest episodes."""
    query = select(question_table.c.body).join_from(episodes, question_table).where(episodes.c.batch == batch)
    return connection.scalars(query.order_by(episodes.c.id.desc()).limit(count)).all()


def last_with_wording(connection: Connection, question: str) -> Stored | None:
    """The `wording` and the `estimate` of the question's last episode that had an approved answer."""
    own = (episodes.c.question == question, unindexed(episodes.c.wording).is_not(None))
    query = select(*episodes.c["wording", "estimate"]).where(*own).order_by(episodes.c.id.desc())
    return connection.execute(query.limit(1)).first()


def rows_waiting_on(connection: Connection, question: str) -> int:
    waiting = (episodes.c.question == question, unindexed(episodes.c.stage) == "waiting")
    return connection.scalar(select(func.sum(episodes.c.copies)).where(*waiting)) or 0


def rows_held(connection: Connection) -> int:
    return connection.scalar(select(func.sum(episodes.c.copies)).where(episodes.c.stage == "held")) or 0


def same_work(connection: Connection, works: Iterable[str]) -> dict[str, str]:
    """The bodies of episodes that differ from new ones only in their aim. Their drafts serve again."""
    query = select(*episodes.c["work", "body"]).where(episodes.c.stage != "failed").order_by(episodes.c.id)
    found = (connection.execute(query.where(episodes.c.work.in_(part))) for part in chunks(works))
    return {work: body for rows in found for work, body in rows}


def judged_keys(connection: Connection, batch: str) -> list[str]:
    """The batch's episodes that have come as far as a verdict."""
    judged = episodes.c.stage.not_in(["drafting", "superseded"])
    query = select(episodes.c.key).where(episodes.c.batch == batch, judged)
    return list(connection.scalars(query.order_by(episodes.c.id)))


def sample(connection: Connection, batch: str, count: int) -> Sequence[str]:
    """The bodies of episodes that have a verdict. Keys are hashes, so their order gives a fair sample."""
    judged = episodes.c.stage.in_(["held", "waiting", "answered"])
    query = select(episodes.c.body).where(episodes.c.batch == batch, judged)
    return connection.scalars(query.order_by(episodes.c.key).limit(count)).all()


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


def open_tickets(connection: Connection, run: str) -> dict[str, bool]:
    """The questions on whose tickets a run's episodes wait, each with whether a reviewer has skipped it."""
    waiting = (episodes.c.stage == "waiting", in_run(episodes.c.batch, run))
    query = select(episodes.c.question, exists().where(skips.c.question == episodes.c.question))
    return dict(connection.execute(query.where(*waiting)).all())


def count_earlier_audits(connection: Connection, run: str) -> int:
    """The answered audits of other runs of the very same file and team."""
    if (own := connection.execute(select(runs).where(runs.c.id == run)).first()) is None or not own.contents:
        return 0
    same = select(runs.c.id).where(runs.c.contents == own.contents, runs.c.team == own.team, runs.c.id != run)
    audited = select(func.count()).where(
        episodes.c.reason == "audit", unindexed(episodes.c.stage) == "answered"
    )
    others = connection.scalars(same).all()
    return sum(connection.scalar(audited.where(in_run(episodes.c.batch, other))) or 0 for other in others)


def count_ticketed(connection: Connection, batch: str) -> int:
    """How many of a batch's questions have a ticket, from any run."""
    ticketed = exists().where(tickets.c.question == episodes.c.question)
    query = select(func.count(episodes.c.question.distinct())).where(episodes.c.batch == batch, ticketed)
    return connection.scalar(query) or 0


def leads(connection: Connection, questions: Iterable[str]) -> dict[str, Stored]:
    """For each question, the last episode that brought a verdict to its ticket. Repeats only join that."""
    asked = episodes.c.estimate.is_not(None) & episodes.c.reason.in_(["unsure", "audit"])
    last = select(func.max(episodes.c.id)).where(asked, episodes.c.ticket.is_not(None))
    query = select(*episodes.c["question", "batch", "stage", "body"])
    found: dict[str, Stored] = {}
    for part in chunks(questions):
        ids = last.where(episodes.c.question.in_(part)).group_by(episodes.c.question)
        found |= {row.question: row for row in connection.execute(query.where(episodes.c.id.in_(ids)))}
    return found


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


def recent_verdicts(connection: Connection, batch: str, count: int) -> Sequence[Stored]:
    """Of a stream's latest episodes."""
    return connection.execute(_VERDICTS, {"batch": batch, "count": count}).all()


def rows_by_reason(connection: Connection, run: str) -> dict[str | None, int]:
    own = (in_run(episodes.c.batch, run), unindexed(episodes.c.stage) != "superseded")
    query = select(episodes.c.reason, func.sum(episodes.c.copies)).where(*own).group_by(episodes.c.reason)
    return dict(connection.execute(query).all())


def count_unseen(connection: Connection, run: str) -> int:
    """The episodes whose answer the team gave by itself."""
    alone = (
        unindexed(episodes.c.stage) == "answered",
        episodes.c.ticket.is_(None),
        episodes.c.confidence < 1,
    )
    return connection.scalar(select(func.count()).where(in_run(episodes.c.batch, run), *alone)) or 0


def totals_of_batch(connection: Connection, batch: str) -> Totals:
    return _totals(connection, episodes.c.batch == batch, lessons.c.batch == batch)


def totals_of_run(connection: Connection, run: str) -> Totals:
    return _totals(connection, in_run(episodes.c.batch, run), in_run(lessons.c.batch, run))


def totals_of_latest(connection: Connection, count: int, batch: str | None = None) -> Totals:
    """Of one batch's latest episodes, or of the home's."""
    own = true() if batch is None else episodes.c.batch == batch
    older = select(episodes.c.id).where(own).order_by(episodes.c.id.desc()).offset(count).limit(1)
    counted = own & (episodes.c.id > (connection.scalar(older) or 0))
    audited = lessons.c.question.in_(select(episodes.c.question).where(counted))
    return _totals(connection, counted, audited if batch is None else audited & (lessons.c.batch == batch))


def _totals(connection: Connection, counted: ColumnElement[bool], audited: ColumnElement[bool]) -> Totals:
    """An expert's answer counts before it comes. Calls that are never asked about do not count."""
    counted &= episodes.c.reason.is_distinct_from("never_ask")
    copies, wrong = episodes.c.copies, 1 - episodes.c.confidence
    terms = (copies, copies * wrong, copies * episodes.c.doubt, copies * copies * wrong * (1 - wrong))
    decided = episodes.c.stage.in_(["answered", "waiting"])
    sums = [func.sum(term).filter(decided) for term in terms]
    sums += [
        func.sum(copies).filter(episodes.c.stage.in_(stages))
        for stages in (["answered"], [*UNDECIDED, "waiting"])
    ]
    found = connection.execute(select(*sums).where(counted)).one()
    rows, errors, doubt, variance, answered, waiting = (each or 0 for each in found)
    graded = (lessons.c.checks.is_not(None), lessons.c.took_right.is_not(None))
    audits = select(*lessons.c["checks", "probability", "took_right"]).where(audited, *graded)
    return Totals(
        rows, errors, doubt, variance, waiting > answered, [tuple(row) for row in connection.execute(audits)]
    )
