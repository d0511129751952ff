"""Who may connect: tokens, and the sessions and sign-in links made from them. Only hashes are kept."""

from sqlalchemy import Boolean, Column, Float, ForeignKey, Table

from handraise.store.backends.sql import Text
from handraise.store.tables import metadata

tokens = Table(
    "tokens",
    metadata,
    Column("name", Text, primary_key=True),
    Column("role", Text, nullable=False),
    Column("hash", Text, nullable=False, unique=True),
    Column("created", Float, nullable=False),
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
