"""`mcp`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import handraise
from handraise import extras
from handraise.cli.options import ASKING, HOME, MODELS, SCOPE, SOURCES, TEAM, serving_team, with_options


@with_options(HOME, SCOPE, MODELS, TEAM, SOURCES, ASKING)
def mcp(
    catalog: Annotated[Path | None, Option(help="What advice may recommend.", metavar="FILE")] = None,
    wait: Annotated[
        float | None, Option(help="After which a call returns a ticket. Default: 20.", metavar="SECONDS")
    ] = None,
    **options: Any,
) -> None:
    """Offer asking and advice to other agents, over MCP on standard input and output."""
    extras.require("mcp", "`mcp`")
    from handraise.server.mcp_tools import create_server
    from handraise.settings.service import load_service_settings

    settings = load_service_settings(http=False, wait=wait, catalog=catalog)
    with serving_team(**options) as team:
        create_server(handraise.Service(team, settings, queue="mcp")).run()
