"""The dashboard, and rolling a version back from it."""

import math
from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse

from handraise.learning.version_words import describe_exam
from handraise.policy.gate import Aim
from handraise.run.shadow import LEAST_GRADED
from handraise.server.access import Admin, Reviewer, TheService
from handraise.server.reports.served import REQUESTS
from handraise.server.templating import page, templates
from handraise.settings.words import describe_aim, describe_money
from handraise.store import tickets, versions, webhooks

router = APIRouter(prefix="/dashboard", include_in_schema=False)
VERSIONS_SHOWN = 5
UNITS = ((1e9, "B"), (1e6, "M"), (1e3, "k"))


def round_up(value: float) -> float:
    """A round top for a chart's axis, whose half is round too."""
    power = 10.0 ** math.floor(math.log10(max(value, 0.1)))
    return next(step * power for step in (1, 2, 3, 4, 6, 8, 10) if step * power >= value - 1e-9)


def compact(count: float) -> str:
    size, unit = next((each for each in UNITS if count >= 0.9995 * each[0]), (1, ""))
    return f"{count / size:.3g}{unit}"


templates.filters.update(
    round_up=round_up,
    exam=describe_exam,
    money=describe_money,
    aim=lambda fields: describe_aim(Aim(**fields)),
)


@router.get("")
def dashboard(request: Request, service: TheService, _: Reviewer) -> Response:
    """What a click may just have changed is read now. The rest may be some seconds old."""
    with service.home.database.read() as connection:
        learned = versions.find(connection)[::-1]
        waiting = tickets.count_open(connection)
        webhook = webhooks.backlog(connection) if service.settings.webhook else None
    return page(
        request,
        "dashboard.html",
        figures=request.app.state.dashboard.figures(),
        waiting=waiting,
        versions=[v for n, v in enumerate(learned) if n < VERSIONS_SHOWN or v.status == "live"],
        webhook=webhook,
        silent_channels=notifier.failing() if (notifier := request.app.state.notifier) else [],
        currency=service.team.settings.currency,
        in_shadow=service.team.settings.shadow,
        least_graded=LEAST_GRADED,
        assumed_seconds=service.settings.ticket_seconds,
        most_requests=REQUESTS,
        compact=compact,
        utc=lambda moment: datetime.fromtimestamp(moment, UTC),
    )


@router.post("/rollback")
def roll_back(
    service: TheService, _: Admin, version: Annotated[int | None, Form(ge=1, lt=2**31)] = None
) -> Response:
    service.team.rollback(version)
    service.wake()
    return RedirectResponse("/dashboard#versions", 303)
