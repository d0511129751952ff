"""What a home recalls of its last `run`, so that the next command need not repeat it."""

from typing import Any

from handraise.questions.types import Columns
from handraise.settings.team import AIMS, LABEL_AIMS, Settings
from handraise.store.database import Database

AIM = (*AIMS, *LABEL_AIMS, "budget")
"""Recalled as one. Naming any of them states a new aim, and so drops a budget that is not named again."""
TOOL_RULES = ("always_ask", "never_ask")
PRICES = ("input_price", "output_price")


def recall(database: Database, settings: Settings, models: list[Any]) -> Settings:
    """With the remembered aim and rules for tools, and the prices unless `models` names other models."""
    last, names = database.state(), list[str]()
    if settings.protocol != "paper" and not settings.names_aim:
        names += AIM
    if settings.model_fields_set.isdisjoint(PRICES) and last.priced_models == (models or last.models):
        names += PRICES
    if "currency" not in settings.model_fields_set:
        names.append("currency")
    rules = {name: tuple(getattr(last, name)) for name in TOOL_RULES if getattr(settings, name) is None}
    return settings.model_copy(update={name: getattr(last, name) for name in names} | rules)


def remember_run(database: Database, settings: Settings, models: list[str]) -> None:
    if settings.protocol != "paper":
        rules = {name: [*filter(None, getattr(settings, name) or ())] for name in TOOL_RULES}
        database.remember(
            priced_models=models, **settings.model_dump(include={*AIM, *PRICES, "currency"}), **rules
        )


def usual_columns(database: Database) -> Columns:
    last = database.state()
    return Columns(
        last.id_column,
        tuple(last.question_columns),
        draft=last.draft_column,
        confidence=last.confidence_column,
    )


def remember_columns(database: Database, columns: Columns) -> None:
    """Never those of experts' answers: in another export, they may hold what nobody has checked."""
    named = {"id_column": columns.id != "none" and columns.id, "question_columns": list(columns.question)}
    named |= {"draft_column": columns.draft or "", "confidence_column": columns.confidence or ""}
    database.remember(**{field: name for field, name in named.items() if name})
