"""What a home has done, in figures. They read whole tables, so `Dashboard` keeps them ready."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from pydantic_core import from_json

from handraise import clock
from handraise.clock import DAY
from handraise.home import Home
from handraise.inbox.figures import Agreement, Pace, agreement, seconds_per_ticket
from handraise.inbox.gaps import Gap, find_gaps
from handraise.numerics.probability import wilson_interval
from handraise.run.ledgers import STREAM_WINDOW
from handraise.run.outlook import Estimate, estimate_of
from handraise.run.status import status
from handraise.server.reports.served import Served, served
from handraise.store import episodes, figures, spending
from handraise.store.database import Connection

STEPS = (60, 300, 900, 3600, 6 * 3600, DAY, 7 * DAY, 28 * DAY)
PERIODS, DAYS, LESSONS = 45, 30, 2_000
LEAST_TIMED, GAPS = 20, 10
BANDS = (0.0, 0.2, 0.4, 0.6, 0.8, 0.9, 0.95)
"""Where the bands of confidence begin. Most answers are confident, so the top ones are narrow."""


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
    gaps: list[Gap]


def measure(home: Home) -> Figures:
    taken, now = clock.now(), status(home)
    by_gold = [run["estimate"]["meaning"] == "accuracy" for run in now["runs"] if run["estimate"]]
    days = range(clock.today() - DAYS + 1, clock.today() + 1)
    gaps = find_gaps(home, GAPS)
    with home.database.read() as connection:
        for run in now["runs"]:
            run["name"] = PurePath(run["name"]).name
        step, periods, total = _arrivals(connection)
        totals = episodes.totals_of_latest(connection, STREAM_WINDOW)
        spent = spending.by_day(connection)
        return Figures(
            taken,
            now,
            total,
            step,
            periods,
            estimate_of(totals, bool(by_gold) and all(by_gold)),
            int(totals.rows),
            calibration(_checked(connection)),
            {day: spent[day].tokens if day in spent else 0 for day in days},
            sum(day.money for day in spent.values()),
            agreement(connection),
            pace if (pace := seconds_per_ticket(connection)) and pace.tickets >= LEAST_TIMED else None,
            served(connection),
            figures.count_overruled(connection),
            gaps,
        )


def _arrivals(connection: Connection) -> tuple[int, list[Period], Period]:
    """The length of a period in seconds, the latest periods, and the sum of all."""
    if not (rows := figures.arrivals(connection)):
        return DAY, [], Period(0)
    first, last = rows[0].minute * 60, rows[-1].minute * 60
    step = next((step for step in STEPS if last // step - first // step < PERIODS), STEPS[-1])
    grouped = defaultdict[int, list[Any]](list)
    for row in rows:
        grouped[row.minute * 60 // step].append(row[1:])
    shown = range(first // step, last // step + 1)[-PERIODS:]
    periods = [Period(n * step, *map(sum, zip(*grouped[n], strict=True))) for n in shown]
    return step, periods, Period(first, *map(sum, zip(*(row[1:] for row in rows), strict=True)))


def _checked(connection: Connection) -> list[tuple[float, float, bool]]:
    """The confidence that each of the latest graded questions had when it was asked, its weight and grade."""
    stated = (
        (checks if checks is not None else body and from_json(body)["confidence"], 1 / chance, right)
        for checks, body, chance, right in figures.latest_graded(connection, LESSONS)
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
        effective = total**2 / sum(weight**2 for _, weight, _ in members)
        found.append(Band(len(members), confidence, right, *wilson_interval(right, effective)))
    return found
