"""Who may connect: tokens, and the sessions and sign-in links made from them. Only hashes are kept."""

from collections.abc import Sequence

from sqlalchemy import (
    Boolean,
    Column,
    Connection,
    Float,
    ForeignKey,
    Table,
    bindparam,
    delete,
    exists,
    false,
    insert,
    select,
    update,
)

from handraise import clock
from handraise.store.backends.sql import Text
from handraise.store.database import Stored
from handraise.store.tables import metadata

tokens = Table(
    "tokens",
    metadata,
    Column("name", Text, primary_key=True),
    Column("role", Text, nullable=False),
    Column("hash", Text, nullable=False, unique=True),
    Column("created", Float, nullable=False),
    Column(
        "one_party", Boolean, nullable=False, server_default=false()
    ),  # its calls may share what is learned
    Column("revoked", Float),  # the row stays, so that no stranger inherits the name's questions
)

sessions = Table(
    "sessions",
    metadata,
    Column("hash", Text, primary_key=True),
    Column("token", Text, ForeignKey("tokens.name", ondelete="CASCADE")),  # null for the built-in admin
    Column("is_link", Boolean, nullable=False),  # good for one sign-in, and for nothing else
    Column("expires", Float, nullable=False),
)

_BY_HASH = select(*tokens.c["name", "role", "one_party"]).where(
    tokens.c.hash == bindparam("hash"), tokens.c.revoked.is_(None)
)
_HOLDER = (
    select(sessions.c.hash, *tokens.c["name", "role", "one_party"])
    .select_from(sessions.outerjoin(tokens))
    .where(sessions.c.hash.in_(bindparam("hashes")))
    .where(sessions.c.is_link == bindparam("is_link"), sessions.c.expires > bindparam("now"))
)


def listed(connection: Connection) -> dict[str, Stored]:
    """By name, the oldest first, without their hashes."""
    query = select(*tokens.c["name", "role", "created", "revoked", "one_party"]).order_by(tokens.c.created)
    return {row.name: row for row in connection.execute(query)}


def by_hash(connection: Connection, hash: str) -> Stored | None:
    """A live token's `name` and `role`."""
    return connection.execute(_BY_HASH, {"hash": hash}).first()


def put(connection: Connection, name: str, role: str, hash: str) -> None:
    """An earlier token of this name ends, with its sessions."""
    values = {"role": role, "hash": hash, "created": clock.now(), "revoked": None}
    if not connection.execute(update(tokens).where(tokens.c.name == name).values(values)).rowcount:
        connection.execute(insert(tokens).values(name=name, **values))
    end_sessions_of(connection, name)


def set_one_party(connection: Connection, name: str, one_party: bool) -> None:
    connection.execute(update(tokens).where(tokens.c.name == name).values(one_party=one_party))


def revoke(connection: Connection, name: str) -> None:
    live = (tokens.c.name == name) & tokens.c.revoked.is_(None)
    connection.execute(update(tokens).where(live).values(revoked=clock.now()))
    end_sessions_of(connection, name)


def add_session(connection: Connection, hash: str, token: str | None, is_link: bool, seconds: float) -> None:
    now = clock.now()
    connection.execute(delete(sessions).where(sessions.c.expires < now))
    connection.execute(
        insert(sessions).values(hash=hash, token=token, is_link=is_link, expires=now + seconds)
    )


def session(connection: Connection, hashes: Sequence[str], is_link: bool) -> Stored | None:
    """The `name` and `role` of a live session's token. Both are None for the built-in admin."""
    return connection.execute(_HOLDER, {"hashes": hashes, "is_link": is_link, "now": clock.now()}).first()


def admin_is_signed_in(connection: Connection) -> bool:
    live = exists().where(sessions.c.token.is_(None), ~sessions.c.is_link, sessions.c.expires > clock.now())
    return bool(connection.scalar(select(live)))


def end_sessions(connection: Connection, hashes: Sequence[str]) -> None:
    connection.execute(delete(sessions).where(sessions.c.hash.in_(hashes)))


def end_sessions_of(connection: Connection, token: str | None) -> None:
    """None stands for the built-in admin."""
    connection.execute(delete(sessions).where(sessions.c.token == token))
