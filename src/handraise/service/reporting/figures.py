"""What a home has done, in figures. They read whole tables, so `Dashboard` keeps them ready."""

import math
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from pydantic_core import from_json
from sqlalchemy import Connection, case, exists, func, select

from handraise.policy.ledger import Ledger
from handraise.service.reporting.served import Served, served
from handraise.service.review.figures import Agreement, Pace, agreement, seconds_per_ticket
from handraise.store import episodes as stored_episodes
from handraise.store import lessons as stored_lessons
from handraise.store import uploads
from handraise.store.backends.sql import Floor
from handraise.store.database import Database, unindexed
from handraise.store.spending import today
from handraise.store.tables import episodes, lessons, questions, spending, tickets
from handraise.store.tickets import DAY
from handraise.team.results import Estimate, estimate_of
from handraise.team.running.batch import STREAM_WINDOW
from handraise.team.status import status

STEPS = (60, 300, 900, 3600, 6 * 3600, DAY, 7 * DAY, 28 * DAY)
PERIODS, DAYS, LESSONS = 45, 30, 2_000
LEAST_TIMED = 20
BANDS = (0.0, 0.2, 0.4, 0.6, 0.8, 0.9, 0.95)
"""Where the bands of confidence begin. Most answers are confident, so the top ones are narrow."""
OVERRULED = ~lessons.c.took_right & lessons.c.take.is_not(None) & ~lessons.c.by_gold


@dataclass(frozen=True, slots=True)
class Period:
    """The distinct questions that first came in it."""

    start: float
    questions: int = 0
    asked: int = 0
    """With the audits."""
    audits: int = 0
    alone: int = 0
    """Answered, and never put to a person."""


@dataclass(frozen=True, slots=True)
class Band:
    """Checked answers of like confidence. Each weighs the inverse of its chance of being checked."""

    count: int
    confidence: float
    right: float
    low: float
    high: float


@dataclass(frozen=True, slots=True)
class Figures:
    taken: float
    status: dict[str, Any]
    total: Period
    step: int
    periods: list[Period]
    estimate: Estimate | None
    estimated: int
    """How many answers the estimate concerns."""
    calibration: list[Band]
    tokens: dict[int, int]
    """By UTC day."""
    money: float
    agreement: Agreement | None
    pace: Pace | None
    served: Served
    caught: int
    """Questions on which a person overruled the draft that the team would have given."""


def measure(database: Database) -> Figures:
    taken, now = time.time(), status(database)
    by_gold = [run["estimate"]["meaning"] == "accuracy" for run in now["runs"] if run["estimate"]]
    days = range(today() - DAYS + 1, today() + 1)
    with database.read() as connection:
        for run in now["runs"]:
            run["name"] = _short_name(connection, run["name"])
        step, periods, total = _arrivals(connection)
        ledger = _ledger(connection)
        spent = dict(connection.execute(select(spending.c.day, spending.c.tokens)).all())
        return Figures(
            taken,
            now,
            total,
            step,
            periods,
            estimate_of(ledger, bool(by_gold) and all(by_gold)),
            int(ledger.count),
            calibration(_checked(connection)),
            {day: spent.get(day, 0) for day in days},
            connection.scalar(select(func.sum(spending.c.money))) or 0,
            agreement(connection),
            pace if (pace := seconds_per_ticket(connection)) and pace.tickets >= LEAST_TIMED else None,
            served(connection),
            connection.scalar(select(func.count(lessons.c.question.distinct())).where(OVERRULED)) or 0,
        )


def _short_name(connection: Connection, origin: str) -> str:
    """A file's name without its folder, and an upload's as it was sent."""
    name = PurePath(origin).name
    sent = uploads.find(connection, uploads.uploads.c.id == name.removeprefix("upload "))
    return sent[0].name if sent else name


def _arrivals(connection: Connection) -> tuple[int, list[Period], Period]:
    """The length of a period in seconds, the latest periods, and the sum of all."""
    minute = Floor(questions.c.created / 60).label("minute")
    answered = func.max(case((episodes.c.stage == "answered", 1), else_=0)).label("answered")
    worked = select(episodes.c.question, answered).group_by(episodes.c.question).subquery()
    query = select(
        minute,
        func.count(),
        func.count(tickets.c.id),
        func.count(case((tickets.c.reason == "audit", 1))),
        func.sum(case((tickets.c.id.is_(None), worked.c.answered), else_=0)),
    ).select_from(worked.join(questions).outerjoin(tickets))
    rows = connection.execute(query.group_by(minute).order_by(minute)).all()
    if not rows:
        return DAY, [], Period(0)
    first, last = rows[0].minute * 60, rows[-1].minute * 60
    step = next((step for step in STEPS if last // step - first // step < PERIODS), STEPS[-1])
    grouped = defaultdict[int, list[Any]](list)
    for row in rows:
        grouped[row.minute * 60 // step].append(row[1:])
    shown = range(first // step, last // step + 1)[-PERIODS:]
    periods = [Period(n * step, *map(sum, zip(*grouped[n], strict=True))) for n in shown]
    return step, periods, Period(first, *map(sum, zip(*(row[1:] for row in rows), strict=True)))


def _ledger(connection: Connection) -> Ledger:
    """Of the latest episodes, whatever their run."""
    newest = select(episodes.c.id).order_by(episodes.c.id.desc())
    counted = episodes.c.id > (connection.scalar(newest.offset(STREAM_WINDOW).limit(1)) or 0)
    audited = exists().where(counted, episodes.c.question == lessons.c.question)
    sums, audits = stored_episodes.totals(connection, counted), stored_lessons.checks(connection, audited)
    return Ledger(sums.count_, sums.errors, sums.doubt, sums.variance).audited(audits)


def _checked(connection: Connection) -> list[tuple[float, float, bool]]:
    """The confidence that each of the latest graded questions had when it was asked, its weight and grade."""
    own = select(episodes.c.body).where(episodes.c.question == lessons.c.question)
    first = own.where(unindexed(episodes.c.batch) == lessons.c.batch).order_by(episodes.c.id).limit(1)
    query = (
        select(lessons.c.checks, first.scalar_subquery(), lessons.c.probability, lessons.c.took_right)
        .where(lessons.c.took_right.is_not(None), lessons.c.take.is_not(None), ~lessons.c.by_gold)
        .order_by(lessons.c.id.desc())
    )
    stated = (
        (checks if checks is not None else body and from_json(body)["confidence"], 1 / chance, right)
        for checks, body, chance, right in connection.execute(query.limit(LESSONS))
    )
    return [each for each in stated if each[0] is not None]


def calibration(checked: list[tuple[float, float, bool]]) -> list[Band]:
    """Each band's share right, with Wilson's 95% interval on its effective sample."""
    bands = defaultdict[float, list[tuple[float, float, bool]]](list)
    for each in checked:
        bands[max(start for start in BANDS if start <= max(0, each[0]))].append(each)
    found = []
    for _, members in sorted(bands.items()):
        total = sum(weight for _, weight, _ in members)
        confidence = sum(stated * weight for stated, weight, _ in members) / total
        right = sum(weight for _, weight, is_right in members if is_right) / total
        pull = 1.96**2 * sum(weight**2 for _, weight, _ in members) / total**2
        centre, half = right + pull / 2, math.sqrt(max(0, pull * right * (1 - right)) + pull**2 / 4)
        low, high = max(0, (centre - half) / (1 + pull)), min(1, (centre + half) / (1 + pull))
        found.append(Band(len(members), confidence, right, low, high))
    return found
