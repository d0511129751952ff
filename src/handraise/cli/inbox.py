"""`inbox`: answering tickets."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option, Typer

from handraise.cli import routing
from handraise.cli.options import HOME, Json, home_options, open_home, with_options
from handraise.errors import InputError, UnavailableError

if TYPE_CHECKING:
    from handraise import Team
    from handraise.inbox.answering import Given
    from handraise.inbox.experts.terminal import Entry, TerminalExpert
    from handraise.inbox.lists import Line
    from handraise.inbox.ticket import Ticket

app = Typer(rich_markup_mode=None)
for command in (routing.route, routing.routes, routing.notify):
    app.command()(command)
Author = Annotated[str | None, Option(help="Who answers. Default: your login name.", metavar="NAME")]


@app.callback(invoke_without_command=True)
@with_options(HOME)
def review(
    context: Context,
    author: Author = None,
    others: Annotated[bool, Option("--others", help="Also the tickets that are assigned to others.")] = False,
    **options: Any,
) -> None:
    """Answer waiting questions in the terminal."""
    if context.invoked_subcommand:
        return
    from handraise.cli.display import console, say
    from handraise.inbox.experts.terminal import TerminalExpert
    from handraise.inbox.reasons import with_note
    from handraise.team.inbox import describe

    person, answered = TerminalExpert(console), 0
    with open_home(**home_options(context, options)) as team:
        for ticket in team.inbox.review(author, others=others):
            if given := _work_on(team, person, with_note(team.home.database, ticket), author):
                say(describe(given, ticket.question.kind), "yellow" if given.conflict else "green")
                answered += 1
            if person.left:
                break
        left = team.inbox.list()
        say(f"\n{answered} answered, {len(left)} still open.")
        if not others and (people := sorted({name for ticket in left for name in ticket.assigned_to})):
            say(f"Some are assigned to {', '.join(people)}. With --others you are offered everyone's.")
    if answered:
        say("Run the file again to complete its results.")


def _work_on(team: "Team", person: "TerminalExpert", ticket: "Ticket", author: str | None) -> "Given | None":
    """None if it is skipped or passed on. An approved answer or a label may be gone once it is picked."""
    from handraise.cli.display import say

    while entry := person.prompt(ticket, partial(team.inbox.suggest, ticket)):
        try:
            if entry.pass_to:
                team.inbox.pass_on(ticket, entry.pass_to, author, note=entry.text)
                say(f"Passed on to {entry.pass_to}.", "green")
                return None
            return _insist(team, ticket, entry, author)
        except InputError as error:
            say(f"Nothing was stored: {error}", "yellow")
    return None


def _insist(team: "Team", ticket: "Ticket", entry: "Entry", author: str | None) -> "Given":
    """Hold on to an answer until it is stored, or the person gives up."""
    from handraise.cli.display import console, say
    from handraise.inbox.consulting import hand_back

    text = None if entry.approved else entry.text
    while True:
        try:  # the prompt has had a new label confirmed
            return team.inbox.give(
                ticket, text, author, new_label=True, general=entry.general, approved=entry.approved
            )
        except UnavailableError as error:
            say(f"Not stored yet: {error}", "red")
            with suppress(EOFError, KeyboardInterrupt):
                if console.input("Press Enter to try again, or type /quit. ").strip() != "/quit":
                    continue
            hand_back(ticket.id, entry.text)
            raise


@app.command("list")
@with_options(HOME)
def list_(context: Context, as_json: Json = False, **options: Any) -> None:
    """List the open tickets, the most valuable first."""
    from handraise.cli.display import print_json, say

    with open_home(**home_options(context, options)) as team:
        tickets = team.inbox.list()
    if as_json:
        print_json([*map(_as_record, tickets)])
        return
    for ticket in tickets:
        tools = f"[{', '.join(_tools(ticket))}] " * bool(_tools(ticket))
        text = " ".join(f"{tools}{ticket.question.text}".split())[:80]
        say(f"{ticket.id}  {ticket.reason:<7} {text}{_for(ticket.assigned_to)}")
    say(f"{len(tickets)} open.")


@app.command()
@with_options(HOME)
def search(
    context: Context,
    words: Annotated[
        list[str] | None, Argument(metavar="[WORDS]...", help="Of the question, or a ticket's or a row's id.")
    ] = None,
    answer: Annotated[str, Option(help="Words of the answer.", metavar="WORDS", show_default=False)] = "",
    reviewer: Annotated[
        str, Option(help="Who has answered it, or has it now.", metavar="NAME", show_default=False)
    ] = "",
    limit: Annotated[int, Option(help="The most tickets to show.", metavar="N", max=100_000)] = 50,
    author: Author = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Find tickets, open or closed, and show their answers. With no search, the latest closed ones."""
    from handraise.cli.display import print_json, say

    with open_home(**home_options(context, options)) as team:
        found = team.inbox.search(
            " ".join(words or ()), answer=answer, reviewer=reviewer, limit=limit, author=author
        )
    if as_json:
        print_json([*map(asdict, found)])
        return
    for line in found:
        say(f"{line.id}  {line.question[:80]}")
        say(f"{'':14}{_state(line)}")
    say(f"{len(found)} found" + ("; --limit shows more." if len(found) == limit else "."))


def _state(line: "Line") -> str:
    if line.closed is None:
        return f"Open{_for(line.assigned_to)}"
    return f"{line.outcome}: {line.answer}" if line.answer else line.outcome


def _for(people: Sequence[str]) -> str:
    return f"  (for {', '.join(people)})" if people else ""


@app.command()
@with_options(HOME)
def show(
    context: Context,
    ticket: Annotated[str, Argument(metavar="TICKET")],
    as_json: Json = False,
    **options: Any,
) -> None:
    """Show one ticket, with its drafts, all of its conversation and, if it is closed, its answer."""
    from handraise.cli.display import console, print_json, say
    from handraise.inbox.experts.terminal import TerminalExpert
    from handraise.inbox.reasons import with_note

    with open_home(**home_options(context, options)) as team:
        found = with_note(team.home.database, team.inbox.get(ticket))
        line = next((line for line in team.inbox.search(found.id) if line.id == found.id), None)
    if as_json:
        print_json(
            _as_record(found) | {name: line and getattr(line, name) for name in ("answer", "answered_by")}
        )
    else:
        TerminalExpert(console).show(found, whole=True)
        if line and (line.closed or line.assigned_to):
            say(f"\n{_state(line)}")


def _tools(ticket: "Ticket") -> tuple[str, ...]:
    from handraise.policy.tools import tools_in

    return tools_in(ticket.question, ticket.drafts[0].answer) if ticket.drafts else ()


def _as_record(ticket: "Ticket") -> dict[str, Any]:
    from handraise.inbox.ticket_text import numbered
    from handraise.questions.chat import chat_of

    question = ticket.question
    record = {
        "ticket": ticket.id,
        "id": ticket.id,
        "question": question.text,
        **{name: getattr(question, name) for name in ("kind", "choices", "context", "scope")},
        "allowed": ticket.listed,
        "reason": ticket.reason,
        "drafts": [asdict(draft) for draft in numbered(ticket).values()],
        "sources": [asdict(passage) for passage in ticket.sources],
        "opened": ticket.opened,
        "assigned_to": ticket.assigned_to,
    }
    if question.chat:
        return record | {"messages": ticket.messages, "tools": chat_of(question).tools}
    return record | {"schema": ticket.kind.schema(question)} if question.kind == "json" else record


@app.command(context_settings={"ignore_unknown_options": True})  # an answer such as -4 is no option
@with_options(HOME)
def answer(
    context: Context,
    ticket: Annotated[str, Argument(metavar="TICKET")],
    words: Annotated[
        list[str] | None,
        Argument(
            metavar="[TEXT | FIELD=VALUE...]",
            help="The answer, or - to read it from standard input, or changes to a record or a call.",
        ),
    ] = None,
    draft: Annotated[
        int | None, Option(help="Accept or approve this draft, with any changes.", metavar="N")
    ] = None,
    reject: Annotated[
        str | None, Option(help="Give the agent this in place of its call.", metavar="MESSAGE")
    ] = None,
    author: Author = None,
    new_label: Annotated[bool, Option("--new-label", help="A label outside the list is meant.")] = False,
    general: Annotated[bool, Option("--general", help="Approve it for reuse, for anyone who asks.")] = False,
    approved: Annotated[
        int | None, Option(help="Give this approved answer, with no TEXT.", metavar="ID")
    ] = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Answer a ticket, or correct any answer by its ticket's or its row's id."""
    from handraise.cli.display import print_json, say
    from handraise.inbox.consulting import hand_back
    from handraise.inbox.ticket import MAX_ANSWER_CHARACTERS
    from handraise.team.inbox import describe

    piped = None
    try:
        with open_home(**home_options(context, options)) as team:
            found = team.inbox.get(ticket)
            piped = sys.stdin.read(MAX_ANSWER_CHARACTERS + 1) if words == ["-"] else None
            text = _meant(team, found, words or [], draft, reject)
            text = text if piped is None else piped
            found.check_is_explicit(text or "", "give --draft 1", "give --reject and your words")
            given = team.inbox.give(
                found,
                text,
                author,
                new_label=new_label or draft is not None,
                general=general,
                approved=approved,
            )
    except UnavailableError:
        if words == ["-"] and (piped or not sys.stdin.isatty()):
            hand_back(ticket, piped or sys.stdin.read(MAX_ANSWER_CHARACTERS))
        raise

    if as_json:
        print_json(
            {
                "ticket": found.id,
                "answer": found.kind.present(given.answer, found.question),
                "stands": given.stands,
            }
        )
    else:
        say(describe(given, found.question.kind))


def _meant(
    team: "Team", ticket: "Ticket", words: list[str], draft: int | None, reject: str | None
) -> str | None:
    """The answer that the arguments of `answer` make."""
    from handraise.inbox.drafts import NO_SUCH_DRAFT, accepted, id_of
    from handraise.inbox.starting import open_editor
    from handraise.inbox.ticket_text import numbered
    from handraise.inbox.typed import assignment

    if reject is not None:
        if words or draft is not None:
            raise InputError("give --reject alone, without a text or a draft")
        return ticket.rejection(reject)
    if draft is not None and draft not in numbered(ticket):
        raise InputError(NO_SUCH_DRAFT)
    which = None if draft is None else id_of(numbered(ticket)[draft])
    changes = [change for word in words if (change := assignment(ticket, word))]
    if changes and len(changes) == len(words):
        editor = open_editor(team.home.database, ticket, which)
        return editor.filled(editor.typed(dict(changes)))
    if len(words) + (draft is not None) > 1:
        raise InputError("give one TEXT in quotes, or --draft, or each change as FIELD=VALUE")
    if not words:
        return accepted(ticket, which) if which else None
    return words[0]


@app.command()
@with_options(HOME)
def skip(
    context: Context,
    ticket: Annotated[str, Argument(metavar="TICKET")],
    author: Author = None,
    **options: Any,
) -> None:
    """Leave a ticket open without holding back the next wave."""
    with open_home(**home_options(context, options)) as team:
        team.inbox.skip(ticket, author)


@app.command("pass")
@with_options(HOME)
def pass_on(
    context: Context,
    ticket: Annotated[str, Argument(metavar="TICKET")],
    to: Annotated[str | None, Argument(metavar="[NAME]", help="With none, to everyone else.")] = None,
    note: Annotated[str, Option(help="Shown with the ticket.", metavar="TEXT", show_default=False)] = "",
    author: Author = None,
    **options: Any,
) -> None:
    """Give a waiting ticket to another reviewer."""
    from handraise.cli.display import say

    with open_home(**home_options(context, options)) as team:
        team.inbox.pass_on(ticket, to, author, note=note)
    say(f"Passed on to {to or 'everyone else'}.")
