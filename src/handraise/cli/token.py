"""`token`: who may connect to `serve`."""

import sys
from dataclasses import asdict
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option, Typer

from handraise.cli.options import HOME, Json, existing_home, with_options

if TYPE_CHECKING:
    from handraise.server.tokens import Tokens

app = Typer(help="Create, list and revoke the tokens for `serve`.", no_args_is_help=True)
Name = Annotated[str, Argument(metavar="NAME", help="A person or an application.")]


@app.command()
@with_options(HOME)
def create(
    name: Name,
    role: Annotated[Literal["application", "reviewer", "admin"], Option()] = "application",
    replace: Annotated[
        bool, Option("--replace", help="End the name's old token, and keep its questions.")
    ] = False,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Print a new token. Only its hash is kept."""
    from handraise.cli.display import print_json

    secret = _open(options, create=True).create(name, role, replace=replace)
    if as_json:
        print_json({"name": name, "role": role, "token": secret})
    else:
        print(secret)
        print(f"This is the {role} token of {name}. It is not shown again.", file=sys.stderr)


@app.command("list")
@with_options(HOME)
def list_tokens(as_json: Json = False, **options: Any) -> None:
    """Show the tokens' names and roles."""
    from handraise.cli.display import print_json, say

    tokens = _open(options).list()
    if as_json:
        return print_json([asdict(token) for token in tokens])
    width = max((len(token.name) for token in tokens), default=0)
    for token in tokens:
        state, since = ("revoked", token.revoked) if token.revoked else ("created", token.created)
        when, party = (
            f"{datetime.fromtimestamp(since):%Y-%m-%d %H:%M}",
            "  one party" if token.one_party else "",
        )
        say(f"{token.name:<{width}}  {token.role:<11}  {state} {when}{party}")
    return None if tokens else say("There are no tokens; `handraise token create NAME` makes one.")


@app.command()
@with_options(HOME)
def revoke(name: Name, **options: Any) -> None:
    """End a token and its browser sessions, at once."""
    _open(options).revoke(name)
    print(f"Revoked {name}." + " HANDRAISE_TOKEN works until you change it." * (name == "admin"))


@app.command("one-party")
@with_options(HOME)
def one_party(
    name: Name,
    off: Annotated[bool, Option("--off", help="Make them strangers again.")] = False,
    **options: Any,
) -> None:
    """Declare that all of a token's calls are one party's, so that they share answers without a `user`."""
    _open(options).set_one_party(name, not off)
    print(f"Calls of {name} that name no user {'are strangers' if off else 'share their answers'}.")


@app.command()
@with_options(HOME)
def link(name: Name = "admin", **options: Any) -> None:
    """Print a link that signs one browser in, once, within a day."""
    print(_open(options).link(name))


def _open(options: dict[str, Any], create: bool = False) -> "Tokens":
    from handraise.server.tokens import Tokens
    from handraise.settings.team import load_settings
    from handraise.store.database import Database

    settings = (load_settings if create else existing_home)(**options)
    return Tokens(Database(settings.home.resolve(), settings.database))
