"""`train`, and the commands that show and manage what was learned."""

from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

import handraise
from handraise.cli.options import (
    COLUMNS,
    HOME,
    MODELS,
    SCOPE,
    SOURCES,
    TEAM,
    Json,
    Limit,
    open_home,
    pop_columns,
    with_options,
)

VERSIONS_SHOWN = 12
UNLISTED_SHOWN = 20


@with_options(COLUMNS, HOME, SCOPE, MODELS, TEAM, SOURCES)
def train(
    file: Annotated[Path | None, Argument(metavar="[FILE]")] = None,
    general: Annotated[
        bool, Option("--general", help="Approve every answer of FILE for reuse, as those of a FAQ are.")
    ] = False,
    weights: Annotated[
        bool, Option("--weights", help="Also train a LoRA adapter for a local: or vLLM model.")
    ] = False,
    loop: Annotated[
        Literal["both", "inner", "outer"], Option(help="inner is GRPO alone, outer the demonstrations alone.")
    ] = "both",
    sft_weight: Annotated[float | None, Option(help="λ in the joint loss.", metavar="X")] = None,
    epochs: Annotated[int | None, Option(help="Passes over the examples.", metavar="N")] = None,
    learning_rate: Annotated[float | None, Option(help="Default: by the model's width.", metavar="X")] = None,
    batch_size: Annotated[int | None, Option(help="Examples in one step.", metavar="N")] = None,
    groups: Annotated[int | None, Option(help="The most GRPO groups to train on.", metavar="N")] = None,
    processes: Annotated[
        int | None, Option(help="Processes to train in, one for each GPU.", metavar="N")
    ] = None,
    base_weights: Annotated[
        str | None, Option(help="Of a model on vLLM. Default: those that it names.", metavar="ID_OR_FOLDER")
    ] = None,
    limit: Limit = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Learn from the stored history, or from FILE.

    FILE's gold grades drafts, and its experts' answers are imported without counting as asking.
    """
    from handraise.cli.display import print_json, progress_bar, say

    given = {
        "sft_weight": sft_weight,
        "epochs": epochs,
        "learning_rate": learning_rate,
        "batch_size": batch_size,
        "groups": groups,
        "processes": processes,
    }
    columns = pop_columns(options)
    with handraise.Team(base_weights=base_weights, **options) as team, progress_bar() as progress:
        chosen: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
        recipe = handraise.Recipe(seed=team.settings.seed, **chosen)
        trained = team.train(
            file,
            columns=columns,
            limit=limit,
            general=general,
            weights=weights,
            loop=loop,
            recipe=recipe,
            progress=progress,
        )
    if as_json:
        print_json(asdict(trained))
        return
    say(f"Imported {trained.imported:,} answers. The policy has {trained.lessons:,} graded questions.")
    if trained.approved and general:
        say(f"{trained.approved:,} answers are approved for everyone; `handraise answers` lists them.")
    elif trained.approved:
        say(
            f"{trained.approved:,} answers recur, and are reused for files and `ask`. See `handraise "
            "answers`: each reaches a service's callers once you `approve` it, or a reviewer picks it."
        )
    if trained.one_off:
        say(f"{trained.one_off:,} answers came once, and are not reused. A FAQ needs --general.")
    if trained.unreadable:
        say(
            f"No answer found in {len(trained.unreadable):,} experts' texts, "
            f"first in row {trained.unreadable[0]}: {trained.cause}.",
            "yellow",
        )
    if trained.unlisted:
        count = sum(len(answer.rows) for answer in trained.unlisted)
        say(f"Answers left out: {count:,}. Correct them, or add their labels to --labels:", "yellow")
        for answer in trained.unlisted[:UNLISTED_SHOWN]:
            say(f"  {answer}", "yellow")
        if len(trained.unlisted) > UNLISTED_SHOWN:
            say("  --json lists them all.", "yellow")
    for version in trained.versions:
        say(describe_version(asdict(version)))


@with_options(HOME)
def status(as_json: Json = False, **options: Any) -> None:
    """Show what waits, the accuracy and the versions."""
    from handraise.cli.display import describe_estimate, print_json, say, show_shadow
    from handraise.policy.gate import Aim
    from handraise.run.outlook import Estimate
    from handraise.settings.words import describe_aim

    with open_home(**options) as team:
        now = team.status()
    if as_json:
        print_json(now)
        return
    say(f"Home        {now['home']}")
    if team.settings.database:
        say(f"Database    {now['database']}")
    say(f"Model       {', '.join(now['model']) or 'not remembered'}")
    for task in now["tasks"]:
        say(f"Task        {task['kind']}" + f", {len(task['labels'])} labels" * bool(task["labels"]))
    say(f"Questions   {now['questions']:,}, of which {now['expert_answers']:,} have an expert's answer")
    say(
        f"Tickets     {now['asked']:,}, {now['open_tickets']:,} open; {now['held']:,} more questions are held"
    )
    if now["contradicted"]:
        say(
            f"Answers     {now['contradicted']:,} approved ones are contradicted, and wait for a reviewer",
            "yellow",
        )
    say(f"Tokens      {now['tokens']:,}, of which {now['today']['tokens']:,} today")
    if now["training"]:
        say("Training    an adapter is being trained")
    for run in (run for run in now["runs"] if not run.get("shadow")):
        aim = describe_aim(Aim(**run["aim"]))
        say(f"\n{run['name']} ({aim}): {run['decided']:,} of {run['questions']:,} answered or asked", "bold")
        if run["estimate"]:
            say(f"  {describe_estimate(Estimate(**run['estimate']))}")
        for note in run["notes"]:
            say(f"  {note}", "yellow")
    for report in now.get("shadow", ()):
        show_shadow(report)
    if now["versions"]:
        say("\nVersions", "bold")
        say(
            "  Higher is better. A policy goes live unless it is worse than the last by more than chance.",
            "dim",
        )
    for version in now["versions"]:
        if version["status"] == "live" or version in now["versions"][-VERSIONS_SHOWN:]:
            say(f"  {describe_version(version)}")


@with_options(HOME)
def rollback(
    version: Annotated[int | None, Argument(metavar="[VERSION]")] = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Put an earlier policy or adapter live. Without VERSION, undo the newest."""
    from handraise.cli.display import print_json, say

    with open_home(**options) as team:
        old, new = team.rollback(version)
    if as_json:
        print_json({"rolled_back": old and old.id, "live": new and new.id})
    else:
        say(f"Version {new.id} ({new.kind}) is live." if new else "The untrained starting point is live.")


@with_options(HOME, SCOPE)
def export(
    out: Annotated[
        Path, Argument(metavar="OUT", help="A .jsonl file for the answers, or a folder for weights.")
    ],
    merged: Annotated[bool, Option("--merged", help="The whole model with the adapter merged in.")] = False,
    version: Annotated[int | None, Option(help="Default: the live adapter.", metavar="N")] = None,
    **options: Any,
) -> None:
    """Write the answers as chat JSONL, or the adapter."""
    from handraise.cli.display import say

    with open_home(**options) as team:
        written = team.export(out, merged=merged, version=version)
    say(
        f"Wrote version {written} to {out}."
        if out.is_dir()
        else f"Wrote {written:,} demonstrations to {out}."
    )


@with_options(HOME)
def forget(
    ids: Annotated[list[str] | None, Argument(metavar="[ID]...", help="Ids of questions or tickets.")] = None,
    file: Annotated[Path | None, Option(help="Only this file's questions.", metavar="FILE")] = None,
    scope: Annotated[str | None, Option(help="Only this scope's questions.", metavar="NAME")] = None,
    older_than: Annotated[
        str | None, Option(help="Only those older than this: 90d, 12h.", metavar="AGE")
    ] = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Erase questions and all that was learned from them."""
    from handraise.cli.display import print_json, say

    with open_home(**options) as team:
        forgotten = team.forget(ids or (), file=file, scope=scope, older_than=older_than)
    if as_json:
        print_json(asdict(forgotten))
    else:
        say(f"Questions forgotten: {forgotten.questions:,}. Versions retired: {len(forgotten.retired)}.")
        if forgotten.approved:
            say(f"Approved answers erased: {forgotten.approved:,}. `handraise answers add` puts one back.")
        if forgotten.shared:
            say(
                f"Questions that stay: {forgotten.shared:,}, since other files, uploads or submissions have "
                "them too. Forgetting by id, scope or age erases a question everywhere."
            )
        if team.settings.database:
            say("Their bytes may remain in PostgreSQL's files, logs and backups; see docs/serving.md.")


def describe_version(version: dict[str, Any]) -> str:
    from handraise.learning.version_words import describe_exam

    exam, made = describe_exam(version["report"]), datetime.fromtimestamp(version["created"])
    return f"Version {version['id']}: {version['kind']}, {version['status']}, {made:%Y-%m-%d %H:%M}, {exam}"
