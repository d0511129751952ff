"""Advice, and people's decisions about it."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "advice",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("question", sa.Text(), sa.ForeignKey("questions.key", ondelete="CASCADE"), nullable=False),
        sa.Column("follows", sa.Text(), sa.ForeignKey("advice.id", ondelete="CASCADE")),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("catalogue", sa.Text()),
        sa.Column("budget", sa.Float()),
        sa.Column("wish", sa.JSON(), nullable=False),
        sa.Column("method", sa.JSON(), nullable=False),
        sa.Column("body", sa.JSON(), nullable=False),
        sa.Column("answer", sa.Text()),
        sa.Column("lesson", sa.Text(), nullable=False),
        sa.Column("created", sa.Float(), nullable=False),
    )
    for column in ("question", "follows", "subject", "budget"):
        op.create_index(f"ix_advice_{column}", "advice", [column])
    op.create_table(
        "decisions",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("advice", sa.Text(), sa.ForeignKey("advice.id", ondelete="CASCADE"), nullable=False),
        sa.Column("person", sa.Text()),
        sa.Column("shown", sa.Float(), nullable=False),
        sa.Column("agrees", sa.Boolean(), nullable=False),
        sa.Column("verified", sa.Boolean(), nullable=False),
        sa.Column("accepted", sa.Boolean(), nullable=False),
        sa.Column("traits", sa.JSON(none_as_null=True)),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("created", sa.Float(), nullable=False),
        sa.UniqueConstraint("advice"),
        sqlite_autoincrement=True,
    )
