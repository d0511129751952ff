"""Options that several commands share. Each is a field of `Settings`, and is None unless given."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import handraise
from handraise.questions.types import Columns


def _option(of: Any, help: str, metavar: str | None = None, *names: str) -> Any:
    return Annotated[of | None, Option(*names, help=help, metavar=metavar, show_default=False)]


HOME = {
    "home": _option(Path, "Everything stored for one task. Default: .handraise", "DIR"),
    "database": _option(str, "Store it in PostgreSQL instead, to share it between machines.", "URL"),
}
SCOPE = {"scope": _option(str, "Whose questions these are. Answers never cross scopes.", "NAME")}
MODELS = {
    "model": _option(
        list[str],
        "local:HUB_ID_OR_FOLDER, openai:NAME, openai:NAME@URL, recorded or none. Repeat for a mixed team.",
        "MODEL",
    ),
    "instructions": _option(str, "The task's standing instructions.", "TEXT"),
    "max_tokens": _option(int, "The limit of one reply. Default: by kind.", "N"),
    "seed": _option(int, "The random seed. Default: 0.", "N"),
    "encoder": _option(str, "The ONNX sentence encoder's hub id or folder, or none.", "ID"),
    "memory": _option(bool, "Use remembered answers. Default: on, but off under the paper's protocol."),
    "memory_tokens": _option(int, "The room for similar cases in a prompt. Default: 600.", "N"),
    "concurrency": _option(int, "Requests at once to each API model. Default: 16.", "N"),
    "timeout": _option(float, "For one API request, or a silent cluster. Default: 120.", "SECONDS"),
    "ray": _option(str, "Run local: models on this Ray cluster: auto or HOST:PORT.", "ADDRESS"),
    "replicas": _option(int, "Of each model on Ray. Default: one for each GPU, or by the CPUs.", "N"),
    "replica_size": _option(float, "The part of a GPU, or else the CPUs, that a replica reserves.", "X"),
    "adapter_dir": _option(str, "Where vLLM reads adapters; PATH is its name for DIR.", "DIR[=PATH]"),
    "daily_tokens": _option(int, "The most model tokens in one UTC day.", "N"),
    "daily_spend": _option(float, "The most money in one UTC day, at the two prices below.", "MONEY"),
    "input_price": _option(float, "Of a million prompt tokens.", "MONEY"),
    "output_price": _option(float, "Of a million reply tokens.", "MONEY"),
}
TEAM = {
    "kind": _option(str, "number, math, choice, label, text, code, open, or module:object.", "KIND"),
    "labels": _option(Path, "The allowed labels: one a line, or a table's column `label`.", "FILE"),
    "policy": _option(str, "value (default), margin, backbone, or module:object.", "POLICY"),
    "backbone": _option(str, "The model that the backbone policy reads with. Default: the first.", "MODEL"),
    "agents": _option(int, "The most agents. Default: 3.", "N"),
    "rounds": _option(int, "The most rounds. Default: 3.", "N"),
    "defer_cost": _option(float, "The price of one ask in wrong answers. Default: 0.3.", "COST"),
}
ASKING = {
    "expert": _option(str, "inbox (default), terminal, stored, none, or a model.", "EXPERT"),
    "target_accuracy": _option(float, "The accuracy to deliver with the least asking.", "SHARE"),
    "budget": _option(float, "The largest share of questions that may be asked.", "SHARE"),
    "daily_asks": _option(int, "The most asks in one UTC day.", "N"),
    "wave": _option(int, "Tickets opened at a time. Default: 25, growing with the answers.", "N"),
    "audit_rate": _option(float, "The share of sure answers to audit. Default: as needed.", "SHARE"),
    "protocol": _option(str, "team (default), or paper for HILA's rounds and vote as published.", "NAME"),
    "frozen": _option(bool, "Fit nothing and audit nothing. Answers are still stored.", None, "--frozen"),
}
COLUMNS = {
    "id_column": _option(str, "The column of ids, or none to number the rows.", "NAME"),
    "question_column": _option(list[str], "The column of questions. Repeat to join several.", "NAME"),
    "gold_column": _option(str, "The column of right answers, which only grade.", "NAME"),
    "expert_column": _option(str, "The column of experts' answers.", "NAME"),
    "encoding": _option(str, "Of a text file that is not Unicode, such as cp1252.", "NAME"),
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
    id, question, gold, expert, encoding = (options.pop(name) for name in COLUMNS)
    return Columns(id, tuple(question or ()), gold, expert, encoding)


def open_home(**options: Any) -> "handraise.Team":
    """The team of a home that exists, so that a mistyped one is not taken for an empty one."""
    from handraise.team.settings import load_settings

    if not ((settings := load_settings(**options)).database or settings.home.is_dir()):
        raise handraise.InputError(
            f"there is no home at {settings.home}; `run` or `ask` makes one, and --home names another"
        )
    return handraise.Team(**options)
