"""Tokens and sessions, webhook deliveries, and uploads."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "tokens",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("hash", sa.Text(), nullable=False, unique=True),
        sa.Column("created", sa.Float(), nullable=False),
        sa.Column("revoked", sa.Float()),
    )
    op.create_table(
        "sessions",
        sa.Column("hash", sa.Text(), primary_key=True),
        sa.Column("token", sa.Text(), sa.ForeignKey("tokens.name", ondelete="CASCADE")),
        sa.Column("is_link", sa.Boolean(), nullable=False),
        sa.Column("expires", sa.Float(), nullable=False),
    )
