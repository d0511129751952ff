"""LLM agents that know when to ask a person, and need to ask less every week."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from handraise.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    """The public names load on first use, so that `handraise --help` is quick."""
    if not name[0].isupper() and name != "__all__":
        raise AttributeError(f"module 'handraise' has no attribute {name!r}")
    return getattr(import_module("handraise.api"), name)


def __dir__() -> list[str]:
    return list(__getattr__("__all__"))
