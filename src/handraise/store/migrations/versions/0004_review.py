"""Reviewers at work on tickets."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def _question(**options: Any) -> sa.Column[str]:
    key = sa.ForeignKey("questions.key", ondelete="CASCADE")
    return sa.Column("question", sa.Text(), key, nullable=False, **options)


def upgrade() -> None:
    op.create_table(
        "holds",
        _question(primary_key=True),
        sa.Column("reviewer", sa.Text(), nullable=False),
        sa.Column("since", sa.Float(), nullable=False),
        sa.Column("until", sa.Float(), nullable=False),
    )
    op.create_index("ix_holds_reviewer", "holds", ["reviewer"])
    op.create_table("skips", sa.Column("reviewer", sa.Text(), primary_key=True), _question(primary_key=True))
    op.create_index("ix_skips_question", "skips", ["question"])
    op.create_table(
        "reviews",
        sa.Column("id", sa.Integer(), primary_key=True),
        _question(),
        sa.Column("reviewer", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("answer", sa.Integer()),
        sa.Column("met", sa.Integer()),
        sa.Column("agrees", sa.Boolean()),
        sa.Column("general", sa.Boolean(), nullable=False),
        sa.Column("wants_second", sa.Boolean(), nullable=False),
        sa.Column("disputed", sa.Boolean(), nullable=False),
        sa.Column("settled_by", sa.Text()),
        sa.Column("settled", sa.Float()),
        sa.Column("undone", sa.Float()),
        sa.Column("seconds", sa.Float()),
        sa.Column("created", sa.Float(), nullable=False),
        sqlite_autoincrement=True,
    )
    for column in ("question", "wants_second", "disputed"):
        op.create_index(f"ix_reviews_{column}", "reviews", [column])
    op.create_index("ix_reviews_role", "reviews", ["role", "id"])
    op.create_index("ix_tickets_queue", "tickets", ["closed", "worth", "opened", "question"])
