"""Whose question it is. An API key's scope lies beside the home's own, and its end users' lie under it."""

from dataclasses import dataclass, replace
from urllib.parse import quote, unquote

from sqlalchemy import ColumnElement

from handraise.questions.types import Question

_STRANGER = "~call "


def scope_of(home: str, caller: str = "", user: str | None = None) -> str:
    """`@shop` for the key named shop and `@shop/alice` for one of its users, after the home's own scope."""
    if user:
        return f"{users_of(home, caller)}{user}"
    return f"{home}@{quote(caller, safe=' ')}" if caller else home


def stranger(call: str) -> str:
    """A call that names no user may be anyone's, so it is an end user of its own."""
    return f"{_STRANGER}{call}"


def sender_of(scope: str) -> str:
    """The scope as a reviewer reads it. A stranger's id tells them nothing, so only the key is named."""
    key, is_stranger, _ = scope.partition(f"/{_STRANGER}")
    return key.removesuffix("@") if is_stranger else scope


def users_of(home: str, caller: str) -> str:
    """What the scopes of a key's end users start with."""
    return f"{home}@{quote(caller, safe=' ')}/"


def is_end_user(scope: str) -> bool:
    return "/" in scope.partition("@")[2]


def lies_under(scope: str, other: str) -> bool:
    """Whether it is that scope, one of its keys', or one of their end users'."""
    return scope == other or scope.startswith(f"{other}/" if "@" in other else f"{other}@")


def starting(column: ColumnElement[str], prefix: str) -> ColumnElement[bool]:
    """A range, since LIKE would ignore case and pass the index by."""
    return (column >= prefix) & (column < prefix[:-1] + chr(ord(prefix[-1]) + 1))


def covers(column: ColumnElement[str], scope: str) -> ColumnElement[bool]:
    """The scope and, if it is a key's, those of its end users."""
    is_key = "@" in scope and not is_end_user(scope)
    return (column == scope) | starting(column, f"{scope}/") if is_key else column == scope


def content_of(question: Question) -> str:
    """Names what is asked, whoever asks it."""
    return replace(question, scope="").key


@dataclass(frozen=True, slots=True)
class Sources:
    """The answers that something learns from."""

    scopes: tuple[str, ...] = ()
    general: bool = False
    """Also those that reviewers have marked as general."""
    users: str | None = None
    """Also those of the scopes that start with this, if they only pick a label that is known already."""

    def include(self, scope: str) -> bool:
        return scope in self.scopes or bool(self.users and scope.startswith(self.users))


GENERAL = Sources(general=True)


def students_sources(home: str, scope: str) -> Sources:
    """A student gives only a label, so one serves all of a key's users, and knows the home's files."""
    if scope != home and not scope.startswith(f"{home}@"):
        return Sources((scope,), general=True)
    caller = unquote(scope[len(home) + 1 :].partition("/")[0])
    return Sources((home, scope_of(home, caller)), general=True, users=users_of(home, caller))
