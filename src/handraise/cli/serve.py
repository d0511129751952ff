"""`serve`."""

from pathlib import Path
from typing import Any, Literal

from handraise.cli.options import (
    ASKING,
    HOME,
    MODELS,
    NOTICES,
    SCOPE,
    SOURCES,
    TEAM,
    TRAINING,
    option,
    serving_team,
    with_options,
)

SERVING = {
    "port": option(int, "Default: 8000. With 0, any free one.", "N"),
    "host": option(str, "The address to listen on. Default: 127.0.0.1.", "ADDRESS"),
    "url": option(str, "Where people reach it, if by a proxy or a host name.", "URL"),
    "catalog": option(Path, "The table of what advice may recommend.", "FILE"),
    "webhook": option(str, "Announce new and resolved tickets here.", "URL"),
    "wait": option(float, "For which a chat call waits for a person. Default: 20.", "SECONDS"),
    "waiting_message": option(str, "What a waiting customer reads; may hold {ticket} and {id}.", "TEXT"),
    "deadline": option(float, "After which a ticket is overdue. Default: none.", "SECONDS"),
    "on_overdue": option(Literal["keep", "release"], "Keep waiting (default), or release the team's guess."),
    "second_review": option(float, "The share of tickets that a second person answers.", "SHARE"),
    "rate": option(int, "Requests a minute for each token. Default: 30,000.", "N"),
} | NOTICES

SHADOW = {"shadow": option(bool, "Pass the model's replies on, and only measure the gate.", None, "--shadow")}


@with_options(SERVING, SHADOW, HOME, SCOPE, MODELS, TEAM, SOURCES, ASKING, TRAINING)
def serve(**options: Any) -> None:
    """Start the review inbox, the dashboard and the APIs.

    It needs a token even on loopback: follow the link that it prints, or set HANDRAISE_TOKEN.
    """
    from handraise.server.listening import listen
    from handraise.settings.service import load_service_settings

    settings = load_service_settings(**{name: options.pop(name) for name in SERVING})

    with listen(settings.host, settings.port) as listener, serving_team(**options) as team:
        from handraise.server.running import run
        from handraise.settings.remembering import remember_run
        from handraise.team.service import check_aim
        from handraise.training.trainee import base_weights, check_train_weights

        if team.settings.train_weights:
            model = check_train_weights(team.settings, team.roster)
            base_weights(team.pipeline(), model)
        if team.has_model:
            check_aim(team)
            # So that a restart keeps the aim and the prices, as it keeps the model.
            remember_run(team.home.database, team.settings, team.roster.names)
        run(team, settings, listener)
