"""Options that several commands share. Each is a field of `Settings`, and is None unless given."""

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option

import handraise
from handraise import extras
from handraise.questions.types import Columns

if TYPE_CHECKING:
    from handraise.settings.team import Settings


def option(of: Any, help: str, metavar: str | None = None, *names: str) -> Any:
    return Annotated[of | None, Option(*names, help=help, metavar=metavar, show_default=False)]


HOME = {
    "home": option(Path, "Everything stored for one task. Default: .handraise", "DIR"),
    "database": option(str, "Store it in PostgreSQL instead, to share it between machines.", "URL"),
}
SCOPE = {"scope": option(str, "Whose questions these are. Answers never cross scopes.", "NAME")}
MODELS = {
    "model": option(
        list[str],
        "openai:NAME, anthropic:NAME, gemini:NAME, azure:DEPLOYMENT or bedrock:ID, each with an optional "
        "@URL; local:HUB_ID_OR_FOLDER; recorded; or none. Repeat for a mixed team.",
        "MODEL",
    ),
    "instructions": option(str, "The task's standing instructions.", "TEXT"),
    "max_tokens": option(int, "The limit of one reply. Default: by kind.", "N"),
    "seed": option(int, "The random seed. Default: 0.", "N"),
    "encoder": option(str, "A sentence-transformers model's hub id or folder, or none.", "ID"),
    "memory": option(bool, "Use remembered answers. Default: on, but off under the paper's protocol."),
    "memory_tokens": option(int, "The room for similar cases in a prompt. Default: 600.", "N"),
    "concurrency": option(int, "Requests at once to each API model. Default: 16.", "N"),
    "timeout": option(float, "For one API request, or a silent cluster. Default: 120.", "SECONDS"),
    "ray": option(str, "Run local: models on this Ray cluster: auto or HOST:PORT.", "ADDRESS"),
    "replicas": option(int, "Of each model on Ray. Default: one for each GPU, or by the CPUs.", "N"),
    "replica_size": option(float, "The part of a GPU, or else the CPUs, that a replica reserves.", "X"),
    "adapter_dir": option(str, "Where vLLM reads adapters; PATH is its name for DIR.", "DIR[=PATH]"),
    "daily_tokens": option(int, "The most model tokens in one UTC day.", "N"),
    "daily_spend": option(float, "The most money in one UTC day, at the two prices below.", "MONEY"),
    "input_price": option(float, "Of a million prompt tokens.", "MONEY"),
    "output_price": option(float, "Of a million reply tokens.", "MONEY"),
    "currency": option(str, "What the prices are in, as costs are shown. Default: USD.", "NAME"),
}
TEAM = {
    "kind": option(
        str, "number, math, choice, label, tags, json, text, code, open, or module:object.", "KIND"
    ),
    "schema": option(Path, "The JSON Schema of an answer. It implies --kind json.", "FILE"),
    "labels": option(
        Path, "The allowed labels: one a line, all on one line, or a table's column `label`.", "FILE"
    ),
    "policy": option(str, "value (default), margin, backbone, or module:object.", "POLICY"),
    "backbone": option(str, "The model that the backbone policy reads with. Default: the first.", "MODEL"),
    "agents": option(int, "The most agents. Default: 3.", "N"),
    "rounds": option(int, "The most rounds. Default: 3.", "N"),
    "defer_cost": option(float, "The price of one ask in wrong answers. Default: 0.3.", "COST"),
}
SOURCES = {
    "knowledge": option(Path, "A folder of Markdown, text or HTML articles that answers rest on.", "PATH"),
    "fit_answers": option(bool, "Let the model word an approved answer to fit.", None, "--fit-answers"),
}
ASKING = {
    "expert": option(str, "inbox (default), terminal, stored, none, or a model.", "EXPERT"),
    "target_accuracy": option(float, "The accuracy to deliver with the least asking.", "SHARE"),
    "target_recall": option(list[str], "The share of a label's questions to find. Repeat it.", "LABEL=SHARE"),
    "error_cost": option(list[str], "What missing a label costs, in wrong answers. Repeat it.", "LABEL=COST"),
    "budget": option(float, "The largest share of questions that may be asked.", "SHARE"),
    "daily_asks": option(int, "The most asks in one UTC day.", "N"),
    "wave": option(int, "Tickets opened at a time. Default: 25, growing with the answers.", "N"),
    "audit_rate": option(float, "The share of sure answers to audit. Default: as needed.", "SHARE"),
    "always_ask": option(
        list[str], "A tool whose every call a person sees. Repeat it; * is a wildcard.", "TOOL"
    ),
    "never_ask": option(list[str], "A tool whose calls go out unseen. Repeat it; * is a wildcard.", "TOOL"),
    "protocol": option(str, "team (default), or paper for HILA's rounds and vote as published.", "NAME"),
    "frozen": option(bool, "Fit nothing and audit nothing. Answers are still stored.", None, "--frozen"),
}
TRAINING = {
    "train_weights": option(
        bool, "Train a local: or vLLM model on the experts' answers as they come.", None, "--train-weights"
    ),
    "base_weights": option(str, "Of a model on vLLM. Default: those that it names.", "ID_OR_FOLDER"),
}
NOTICES = {
    "notify": option(
        list[str],
        "Tell reviewers of tickets at this Apprise URL (Slack, Teams, email); with names, of theirs alone. "
        "Repeat it, or keep the URLs secret in HANDRAISE_NOTIFY, with spaces between them.",
        "[NAME,...=]URL",
    ),
    "notify_every": option(float, "The least time between two digests. Default: 300.", "SECONDS"),
    "notify_questions": option(
        bool, "Put the start of each question in the digests.", None, "--notify-questions"
    ),
}
COLUMNS = {
    "id_column": option(str, "The column of ids, or none to number the rows.", "NAME"),
    "question_column": option(list[str], "The column of questions. Repeat to join several.", "NAME"),
    "gold_column": option(str, "The column of right answers, which only grade.", "NAME"),
    "expert_column": option(str, "The column of experts' answers.", "NAME"),
    "encoding": option(str, "Of a text file that is not Unicode, such as cp1252. Default: guessed.", "NAME"),
    "draft_column": option(str, "The column of your own answers, which are only checked.", "NAME"),
    "confidence_column": option(str, "The column of your confidence in those.", "NAME"),
}
Json = Annotated[bool, Option("--json", help="Print JSON for scripts.")]
Limit = Annotated[int | None, Option(help="Only the first N rows.", metavar="N")]


def with_options(*groups: dict[str, Any]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these options. It receives them in its `**options`."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def wrapper(**options: Any) -> None:
            command(**options)

        own = [p for p in inspect.signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]
        shared = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
            for group in groups
            for name, annotation in group.items()
        ]
        wrapper.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
        wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in [*own, *shared]}
        return wrapper

    return decorate


def pop_columns(options: dict[str, Any]) -> Columns:
    id, question, *others = (options.pop(name) for name in COLUMNS)
    return Columns(id, tuple(question or ()), *others)


def existing_home(**options: Any) -> "Settings":
    """The settings of a home that exists, so that a mistyped one is not taken for an empty one."""
    from handraise.settings.team import load_settings

    if not ((settings := load_settings(**options)).database or settings.home.is_dir()):
        raise handraise.InputError(
            f"there is no home at {settings.home}; `run` or `serve` makes one, and --home names another"
        )
    return settings


def home_options(context: Context, options: dict[str, Any]) -> dict[str, Any]:
    """`--home` and `--database` may stand before a subcommand or after it."""
    before = context.parent.params if context.parent else {}
    return options | {name: before.get(name) for name in HOME if options[name] is None}


def open_home(**options: Any) -> "handraise.Team":
    existing_home(**options)
    return handraise.Team(**options)


@contextmanager
def serving_team(**options: Any) -> Iterator["handraise.Team"]:
    """A team for `serve` or `mcp`. What would fail every question is refused now, in one line."""
    from handraise.models.local import LocalModel

    with handraise.Team(**options) as team:
        if team.settings.expert == "terminal":
            raise handraise.InputError("a service cannot ask at the terminal; its people use the inbox")
        if team.settings.shadow and team.has_model:
            team.roster.first_member  # noqa: B018
        if team.has_model:
            for model in team.pipeline().roster.used.values():
                if isinstance(model, LocalModel):
                    extras.require("local", model.name)
        yield team
