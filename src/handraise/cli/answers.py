"""`answers`: looking after the approved answers."""

import sys
from dataclasses import asdict
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Context, Option, Typer

import handraise
from handraise.cli.options import HOME, SOURCES, Json, home_options, open_home, with_options

if TYPE_CHECKING:
    from handraise import ApprovedAnswer

app = Typer(rich_markup_mode=None)
Id = Annotated[int, Argument(metavar="ID")]
Text = Annotated[str, Argument(metavar="TEXT", help="The answer, or - to read it from standard input.")]
Author = Annotated[str | None, Option(help="Who does it. Default: your login name.", metavar="NAME")]
TEXT_MAY_START_WITH_A_DASH = {"ignore_unknown_options": True}


@app.callback(invoke_without_command=True)
@with_options(HOME)
def answers(context: Context, as_json: Json = False, **options: Any) -> None:
    """List, edit, merge and retire the approved answers."""
    if not context.invoked_subcommand:
        list_(context=context, as_json=as_json, **options)


@app.command("list")
@with_options(HOME)
def list_(
    context: Context,
    search: Annotated[str, Argument(metavar="[WORDS]", help="Words of an answer, or a question.")] = "",
    view: Annotated[Literal["current", "contradicted", "retired", "all"], Option()] = "current",
    as_json: Json = False,
    **options: Any,
) -> None:
    """List them: the best matches first, or else the contradicted and then the most used."""
    from handraise.cli.display import print_json, say

    with open_home(**home_options(context, options)) as team:
        found = team.answers.list(search, view)
    if as_json:
        return print_json([asdict(answer) for answer in found])
    for each in found:
        state = f"until {each.last_day}" if each.state == "active" and each.last_day else each.state
        state = "own scope only" if state == "active" and each.reach == "scope" else state
        say(f"{each.id:>4}  {state:<16} {each.uses:>6,} uses  {_line(each.text)}")
    return say(f"{len(found):,} listed.")


@app.command()
@with_options(HOME)
def show(context: Context, id: Id, as_json: Json = False, **options: Any) -> None:
    """Show one, with its use, its history and questions that it was given for."""
    with open_home(**home_options(context, options)) as team:
        _show(team.answers.get(id), as_json)


@app.command(context_settings=TEXT_MAY_START_WITH_A_DASH)
@with_options(HOME)
def add(
    context: Context,
    text: Text,
    ends: Annotated[str | None, Option(help="Its last day, in UTC.", metavar="DATE")] = None,
    author: Author = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Approve an answer for everyone."""
    with handraise.Team(**home_options(context, options)) as team:  # it may be a home's first command
        _show(team.answers.add(_read(text), author, ends=ends), as_json)


@app.command(context_settings=TEXT_MAY_START_WITH_A_DASH)
@with_options(HOME)
def edit(
    context: Context,
    id: Id,
    text: Text,
    revision: Annotated[
        str | None, Option(help="As you read it. An edit made since is then not overwritten.", metavar="HASH")
    ] = None,
    author: Author = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Change its text. From now on only the new one goes out."""
    with open_home(**home_options(context, options)) as team:
        _show(team.answers.edit(id, _read(text), author, revision=revision), as_json)


@app.command()
@with_options(HOME)
def approve(
    context: Context,
    ids: Annotated[list[int], Argument(metavar="ID...")],
    author: Author = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Let answers that recur in one scope serve everyone."""
    from handraise.cli.display import print_json, say

    with open_home(**home_options(context, options)) as team:
        done = [team.answers.approve(id, author) for id in ids]
    print_json([*map(asdict, done)]) if as_json else say(f"Approved for everyone: {len(done):,}.")


@app.command()
@with_options(HOME)
def merge(
    context: Context,
    id: Id,
    into: Annotated[int, Argument(metavar="INTO")],
    author: Author = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Let the answer INTO take its place, with its questions and history."""
    with open_home(**home_options(context, options)) as team:
        _show(team.answers.merge(id, into, author), as_json)


@app.command()
@with_options(HOME)
def end(
    context: Context,
    id: Id,
    day: Annotated[str, Argument(metavar="DATE", help="Its last day in UTC, such as 2027-01-31, or never.")],
    author: Author = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Set or remove its end date."""
    with open_home(**home_options(context, options)) as team:
        _show(team.answers.set_end(id, None if day == "never" else day, author), as_json)


@app.command()
@with_options(HOME)
def retire(context: Context, id: Id, author: Author = None, as_json: Json = False, **options: Any) -> None:
    """Stop it from going out."""
    with open_home(**home_options(context, options)) as team:
        _show(team.answers.retire(id, author), as_json)


@app.command()
@with_options(HOME)
def keep(context: Context, id: Id, author: Author = None, as_json: Json = False, **options: Any) -> None:
    """Stand by it: end a contradiction, or bring it back."""
    with open_home(**home_options(context, options)) as team:
        _show(team.answers.keep(id, author), as_json)


@app.command()
@with_options(HOME, {"knowledge": SOURCES["knowledge"]})
def gaps(
    context: Context,
    limit: Annotated[int, Option(help="The most groups.", metavar="N", min=1)] = 20,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Group the questions that people keep being asked: the articles to write."""
    from handraise.cli.display import print_json, say

    with open_home(**home_options(context, options)) as team:
        found = team.answers.gaps(limit)
    if as_json:
        return print_json([asdict(gap) for gap in found])
    for gap in found:
        covers = [gap.approved and f"approved answer {gap.approved}", gap.article]
        cover = " and ".join(str(each) for each in covers if each)
        note = f"may be covered by {cover}" if cover else "no answer or article found"
        say(f"{gap.size:,} tickets, {gap.waiting:,} waiting; {note}", "bold")
        for each in gap.questions:
            say(f"  {each.ticket}  {_line(each.question)}")
    return None if found else say("People are not being asked any free-text question again and again.")


def _read(text: str) -> str:
    from handraise.inbox.ticket import MAX_ANSWER_CHARACTERS

    return sys.stdin.read(MAX_ANSWER_CHARACTERS + 1) if text == "-" else text


def _show(answer: "ApprovedAnswer", as_json: bool) -> None:
    from handraise.cli.display import print_json, say

    if as_json:
        return print_json(asdict(answer))
    rival = f" by answer {answer.rival}" if answer.rival and answer.state == "contradicted" else ""
    ends = f", last day {answer.last_day}" if answer.last_day else ""
    scope = "" if answer.reach == "everyone" else f", for {answer.scope or 'this home'} alone"
    say(f"Approved answer {answer.id}: {answer.state}{rival}{ends}{scope}", "bold")
    say(f"{answer.text}\n")
    say(f"Uses: {answer.uses:,}. Last checked: {_time(answer.checked)}. Revision: {answer.revision}.")
    for other in answer.instead:
        say(f"On ticket {other.ticket}, {other.author} answered instead: {_line(other.text)}", "yellow")
    for example in answer.examples:
        say(f"Given for {example.ticket}  {_line(example.question)}", "dim")
    for entry in answer.history:
        text = f": {_line(entry.text)}" if entry.text and entry.text != answer.text else ""
        say(f"{_time(entry.created)}  {entry.action} ({entry.author}){text}", "dim")
    return None


def _line(text: str) -> str:
    return " ".join(text.split())[:80]


def _time(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment):%Y-%m-%d %H:%M}"
