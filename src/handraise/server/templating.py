"""Pages from templates. Everything is escaped unless a filter here has made it inert."""

from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from typing import Any

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader
from markupsafe import Markup

from handraise import clock
from handraise.errors import UnavailableError
from handraise.inbox.answer_text import STRUCTURED, answer_line, answer_text
from handraise.inbox.drafts import describe_choice, is_students_choice
from handraise.inbox.reasons import ONLY_GRADED, describe_copy, remark_on, rule_behind
from handraise.inbox.turns import LATEST, turns_of
from handraise.questions.chat import chat_of
from handraise.questions.json_values import flatten
from handraise.questions.types import digest
from handraise.server.marking import Marker
from handraise.server.rendering import code, rich, written
from handraise.store.scopes import sender_of

UNITS = (("d", 86400), ("h", 3600), ("min", 60))


def page(request: Request, name: str, *, status_code: int = 200, **context: Any) -> HTMLResponse:
    shared = {key: getattr(request.state, key, None) for key in ("caller", "csrf")}
    if shared["caller"] and shared["caller"].may("reviewer") and name != "error.html":
        with suppress(UnavailableError):  # a page that holds typed text must still come back
            shared["contradicted"] = request.app.state.service.review.answers.counts()["contradicted"]
    text = templates.get_template(name).render({"request": request, **shared, **context})
    return HTMLResponse(text, status_code, {"Cache-Control": "no-store"})


def duration(seconds: float) -> str:
    unit, size = next((each for each in UNITS if seconds >= 2 * each[1]), ("s", 1))
    return f"{int(seconds // size)} {unit}"


def when(moment: float) -> Markup:
    """How long ago or ahead, with the exact time as its title."""
    exact, gap = datetime.fromtimestamp(moment, UTC), clock.now() - moment
    words = "just now" if abs(gap) < 10 else f"{duration(gap)} ago" if gap > 0 else f"in {duration(-gap)}"
    return Markup('<time datetime="{}" title="{}">{}</time>').format(
        exact.isoformat(timespec="seconds"), f"{exact:%Y-%m-%d %H:%M:%S} UTC", words
    )


@cache
def static(name: str) -> str:
    """A static file's address, which changes with its content."""
    return f"/static/{name}?v={digest((files(__package__) / 'static' / name).read_bytes().hex())[:8]}"


templates = Environment(
    loader=PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
templates.globals.update(
    static=static,
    describe_choice=describe_choice,
    is_students_choice=is_students_choice,
    remark_on=remark_on,
    rule_behind=rule_behind,
    describe_copy=describe_copy,
    chat_of=chat_of,
    turns_of=turns_of,
    written=written,
    Marker=Marker,
    LATEST_TURNS=LATEST,
    ONLY_GRADED=ONLY_GRADED,
    STRUCTURED=STRUCTURED,
)
templates.filters.update(
    sender=sender_of,
    rich=rich,
    written=written,
    code=code,
    flatten=flatten,
    answer_text=answer_text,
    answer_line=answer_line,
    when=when,
    duration=duration,
    thousands="{:,}".format,
    percent=lambda share, digits=0: "–" if share is None else f"{share:.{digits}%}",
)
