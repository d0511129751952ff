"""`serve`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

import handraise
from handraise.cli.options import ASKING, HOME, MODELS, SCOPE, TEAM, with_options


def _serving(of: Any, help: str, metavar: str | None = None) -> Any:
    return Annotated[of | None, Option(help=help, metavar=metavar, show_default=False)]


SERVING = {
    "port": _serving(int, "Default: 8000. With 0, any free one.", "N"),
    "host": _serving(str, "The address to listen on. Default: 127.0.0.1.", "ADDRESS"),
    "url": _serving(str, "Where people reach it, if by a proxy or a host name.", "URL"),
    "catalog": _serving(Path, "The table of what advice may recommend.", "FILE"),
    "webhook": _serving(str, "Announce new and resolved tickets here.", "URL"),
    "wait": _serving(float, "For which a chat call waits for a person. Default: 20.", "SECONDS"),
    "deadline": _serving(float, "After which a ticket is overdue. Default: none.", "SECONDS"),
    "on_overdue": _serving(
        Literal["keep", "release"], "Keep waiting (default), or release the team's guess."
    ),
    "second_review": _serving(float, "The share of tickets that a second person answers.", "SHARE"),
    "rate": _serving(int, "Requests a minute for each token. Default: 30,000.", "N"),
}


@with_options(SERVING, HOME, SCOPE, MODELS, TEAM, ASKING)
def serve(**options: Any) -> None:
    """Start the review inbox, the dashboard and the APIs.

    It needs a token even on loopback: follow the link that it prints, or set HANDRAISE_TOKEN.
    """
    from handraise.server.listening import listen
    from handraise.service.settings import load_service_settings

    settings = load_service_settings(**{name: options.pop(name) for name in SERVING})

    with listen(settings.host, settings.port) as listener, handraise.Team(**options) as team:
        from handraise.server.running import run

        if team.settings.expert == "terminal":
            raise handraise.InputError("`serve` cannot ask at the terminal; its people use the inbox")
        run(team, settings, listener)
