"""`advise`, `clarify` and `decide`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

import handraise
from handraise.cli.options import ASKING, HOME, MODELS, SCOPE, TEAM, Json, Limit, open_home, with_options

if TYPE_CHECKING:
    from handraise import Advice

ADVISING = {name: (TEAM | ASKING)[name] for name in ("agents", "expert", "budget", "daily_asks")}
Catalog = Annotated[Path | None, Option(help="The table of what may be recommended.", metavar="FILE")]
MARKS = {True: "met", False: "not met", None: "unknown"}


@with_options(HOME, SCOPE, MODELS, ADVISING)
def advise(
    request: Annotated[str | None, Argument(metavar="REQUEST")] = None,
    catalog: Catalog = None,
    require: Annotated[
        list[str] | None, Option(help="A hard constraint: 'price <= 100', or plain words.", metavar="TEXT")
    ] = None,
    prefer: Annotated[list[str] | None, Option(help="A soft constraint.", metavar="TEXT")] = None,
    person: Annotated[str | None, Option(help="Who asks, to learn how they decide.", metavar="NAME")] = None,
    file: Annotated[Path | None, Option(help="A table of requests, in place of one.", metavar="FILE")] = None,
    out: Annotated[Path, Option(help="Where the advice on --file goes.", metavar="FILE")] = Path(
        "advice.jsonl"
    ),
    method: Annotated[
        str, Option(help="handraise, or a baseline or ablation such as paper.", metavar="NAME")
    ] = "handraise",
    limit: Limit = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Recommend something that meets a person's constraints.

    Repeat --require and --prefer as needed. A file that is run again resumes, and picks up experts' answers.
    """
    from handraise.cli.display import print_json, progress_bar, say

    if (request is None) == (file is None) or (file and person):
        raise handraise.InputError("give one REQUEST, or --file with a table of them (and of their `person`)")
    given: dict[str, Any] = {
        "catalog": catalog,
        "require": require or (),
        "prefer": prefer or (),
        "method": method,
    }
    with handraise.Team(**options) as team:
        if file is None:
            return _show(team.advise(request or "", person=person, **given), as_json)
        with progress_bar(team.settings.expert != "terminal") as progress:
            advice = team.advise_all(file, out, limit=limit, progress=progress, **given)
    counts = Counter(each.status for each in advice)
    if as_json:
        print_json(
            {"requests": len(advice)}
            | {s: counts[s] for s in ("recommended", "none", "unsure", "waiting", "failed")}
        )
    else:
        say(
            ", ".join(f"{count:,} {status}" for status, count in counts.items())
            + f". The advice is in {out}."
        )
    raise Exit(int(counts["failed"] > 0))


@with_options(HOME, SCOPE, MODELS, ADVISING)
def clarify(
    advice: Annotated[str, Argument(metavar="ADVICE", help="Its id.")],
    answer: Annotated[
        str, Argument(metavar="ANSWER", help="An option or its number, a constraint, or other words.")
    ],
    catalog: Catalog = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Answer the question of advice that is unsure, and advise again."""
    with open_home(**options) as team:
        _show(team.clarify(advice, answer, catalog), as_json)


@with_options(HOME, SCOPE, MODELS, ADVISING)
def decide(
    advice: Annotated[str, Argument(metavar="ADVICE", help="Its id.")],
    accept: Annotated[bool, Option("--accept/--reject", help="What the person did.", show_default=False)],
    reason: Annotated[str, Option(help="Why, in their words.", metavar="TEXT", show_default=False)] = "",
    catalog: Catalog = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Record that a person accepted or rejected advice. After a rejection, advise again."""
    from handraise.cli.display import say

    with open_home(**options) as team:
        result = team.decide(advice, accept, reason, catalog=catalog)
    if accept and not as_json:
        say("Recorded.")
    else:
        _show(result, as_json)


def _show(advice: "Advice", as_json: bool) -> None:
    from handraise.cli.display import print_json, say

    if as_json:
        return print_json(advice.as_record())
    if advice.status == "waiting":
        say(f"Waiting on ticket {advice.ticket}; answer it with `handraise inbox`, then ask again.", "yellow")
    elif advice.clarify:
        say(advice.clarify.question, "bold")
        for number, option in enumerate(advice.clarify.options, 1):
            say(f"  {number}. {option}")
        say(f"Answer with `handraise clarify {advice.id} NUMBER`, or with a constraint in its place.", "dim")
    else:
        say(advice.recommendation or "Nothing to recommend.", "bold")
    if advice.source in ("expert", "memory"):
        say("This is the expert's answer.", "dim")
    for check in advice.constraints:
        need = "must" if check.hard else "prefer"
        mark = f"{MARKS[check.met]:<8}" if advice.recommendation else ""
        say(f"  {mark}{need}: {check.text}  ->  {check.understood or 'not read'}")
    for note in advice.notes:
        say(note, "yellow")
    if advice.relax:
        say(f"Relax: {'; '.join(advice.relax)}")
    for near in advice.nearest:
        say(f"  Nearest: {near.title or near.name}, which misses: {near.misses}")
    if advice.recommendation:
        prior = " (a prior, from a card-guessing study)" * advice.acceptance_is_prior
        say(f"Confidence: {advice.confidence:.0%}. Chance of acceptance: {advice.acceptance:.0%}{prior}.")
        say(f"Strength to show the person: {advice.shown_confidence:.2f} (not a probability).")
        say(
            f"Record their decision with `handraise decide {advice.id} --accept`, or --reject --reason TEXT.",
            "dim",
        )
    return say(f"Iterations: {advice.iterations}. Model calls: {advice.model_calls}.", "dim")
