"""What a home recalls of its last `run`, so that the next command need not repeat it."""

from typing import Any

from handraise.questions.types import Columns
from handraise.store.database import Database
from handraise.team.settings import AIMS, Settings

AIM = (*AIMS, "budget")
"""Recalled as one. Naming any of them states a new aim, and so drops a budget that is not named again."""
PRICES = ("input_price", "output_price")


def recall(database: Database, settings: Settings, models: list[Any]) -> Settings:
    """The settings with the remembered aim, and with the prices unless `models` names other models."""
    last = database.fact("last run", {})
    recalled: dict[str, Any] = {}
    if settings.protocol != "paper" and not settings.names_aim:
        recalled |= last.get("aim", {})
    if settings.model_fields_set.isdisjoint(PRICES) and last.get("models") == (
        models or database.fact("model")
    ):
        recalled |= last.get("prices", {})
    return settings.model_copy(update=recalled)


def remember_run(database: Database, settings: Settings, models: list[str]) -> None:
    if settings.protocol != "paper":
        aim, prices = (settings.model_dump(include=set(names)) for names in (AIM, PRICES))
        database.remember("last run", {"aim": aim, "prices": prices, "models": models})


def usual_columns(database: Database) -> Columns:
    usual = database.fact("columns", {})
    return Columns(usual.get("id"), tuple(usual.get("question", ())))


def remember_columns(database: Database, columns: Columns) -> None:
    """Never those of answers: in another export, the same column may hold what nobody has checked."""
    named = {"id": columns.id != "none" and columns.id, "question": list(columns.question)}
    if given := {field: name for field, name in named.items() if name}:
        database.remember("columns", database.fact("columns", {}) | given)
