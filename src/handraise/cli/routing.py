"""`inbox route`, `routes` and `notify`: who gets which tickets, and how they hear of them."""

from dataclasses import asdict
from typing import Annotated, Any

from typer import Argument, Context, Option

from handraise.cli.options import HOME, NOTICES, Json, home_options, open_home, option, with_options
from handraise.errors import InputError, UnavailableError

SUBJECTS = {
    "topic": option(list[str], "A question's `topic`. Repeat it; * is a wildcard.", "TOPIC"),
    "label": option(
        list[str], "A label or tag of the team's best draft. Repeat it; * is a wildcard.", "LABEL"
    ),
    "tool": option(list[str], "A tool that the best draft calls. Repeat it; * is a wildcard.", "TOOL"),
}


@with_options(SUBJECTS, HOME)
def route(
    context: Context,
    name: Annotated[str, Argument(metavar="NAME", help="A reviewer's token name, or their login name.")],
    clear: Annotated[bool, Option("--clear", help="Remove their route.")] = False,
    **options: Any,
) -> None:
    """Send a reviewer the tickets with these topics, labels or tools. It replaces their earlier route."""
    from handraise.cli.display import say
    from handraise.server.tokens import ADMIN, Tokens

    wanted = {f"{subject}s": options.pop(subject) or () for subject in SUBJECTS}
    if clear == any(wanted.values()):
        raise InputError("give --topic, --label or --tool, or else --clear")
    with open_home(**home_options(context, options)) as team:
        team.inbox.route(name, **wanted)
        names = {token.name for token in Tokens(team.home.database).list()}
    say(f"{name} has no route now." if clear else f"Those tickets now go to {name}.")
    if not clear and name not in {*names, ADMIN.name}:
        say(
            f"For the web inbox they need a token: `handraise token create {name} --role reviewer`.", "yellow"
        )


@with_options(HOME)
def routes(context: Context, as_json: Json = False, **options: Any) -> None:
    """Show who gets which tickets."""
    from handraise.cli.display import print_json, say

    with open_home(**home_options(context, options)) as team:
        found = [*map(asdict, team.inbox.routes())]
    if as_json:
        print_json(found)
        return
    for each in found:
        name = each.pop("reviewer")
        say(
            f"{name}  "
            + "; ".join(f"{subject}: {', '.join(texts)}" for subject, texts in each.items() if texts)
        )
    say(
        "All other tickets are for everyone."
        if found
        else "There are no routes, so all tickets are for everyone."
    )


@with_options(NOTICES, HOME)
def notify(
    context: Context,
    test: Annotated[bool, Option("--test", help="Send each channel a test message instead.")] = False,
    **options: Any,
) -> None:
    """Send the digests that are due, as `serve --notify` does by itself."""
    from handraise.cli.display import say
    from handraise.inbox.channels import WHY
    from handraise.inbox.notices import Notifier
    from handraise.settings.service import load_service_settings

    settings = load_service_settings(http=False, **{name: options.pop(name) for name in NOTICES})
    if not settings.notify:
        raise InputError("say where notices go, with --notify or HANDRAISE_NOTIFY")
    with open_home(**home_options(context, options)) as team:
        database = team.home.database
        notifier = Notifier(database, settings, database.state().address or settings.address)
        if test:
            failed = [channel for channel in notifier.channels if not notifier.send_test(channel)]
            sent = len(notifier.channels) - len(failed)
        else:
            sent, failed = notifier.send_due(), notifier.failing()
    say(f"{sent} sent.")
    if failed:
        names = ", ".join(channel.name for channel in failed)
        raise UnavailableError(f"{names} did not take the notice; {WHY}")
