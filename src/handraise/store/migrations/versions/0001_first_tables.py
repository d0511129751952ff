"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "facts",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "questions",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("scope", sa.Text(), nullable=False),
        sa.Column("task", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("created", sa.Float(), nullable=False),
        sa.Column("encoder", sa.Text()),
        sa.Column("embedding", sa.LargeBinary()),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_table(
        "spending",
        sa.Column("day", sa.Integer(), nullable=False),
        sa.Column("tokens", sa.Integer(), nullable=False),
        sa.Column("money", sa.Float(), nullable=False),
        sa.PrimaryKeyConstraint("day"),
    )
    op.create_table(
        "versions",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("created", sa.Float(), nullable=False),
        sa.Column("report", sa.JSON(), nullable=False),
        sa.Column("seen", sa.JSON(), nullable=False),
        sa.Column("payload", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "aliases",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("question", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["question"], ["questions.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", "origin", "question"),
    )
    op.create_index("ix_aliases_question", "aliases", ["question"])
    op.create_table(
        "answers",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("question", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created", sa.Float(), nullable=False),
        sa.ForeignKeyConstraint(["question"], ["questions.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_answers_question", "answers", ["question"])
    op.create_table(
        "episodes",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("question", sa.Text(), nullable=False),
        sa.Column("item", sa.Text(), nullable=False),
        sa.Column("work", sa.Text(), nullable=False),
        sa.Column("batch", sa.Text(), nullable=False),
        sa.Column("budget", sa.Float()),
        sa.Column("copies", sa.Integer(), nullable=False),
        sa.Column("lease", sa.Text()),
        sa.Column("stage", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text()),
        sa.Column("estimate", sa.Float()),
        sa.Column("gain", sa.Float()),
        sa.Column("confidence", sa.Float()),
        sa.Column("doubt", sa.Float()),
        sa.Column("body", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["question"], ["questions.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("key"),
    )
    op.create_index("ix_episodes_batch", "episodes", ["batch", "id"])
    op.create_index("ix_episodes_budget", "episodes", ["budget", "item", "copies"])
    op.create_index("ix_episodes_lease", "episodes", ["lease"])
    op.create_index("ix_episodes_question", "episodes", ["question"])
    op.create_index("ix_episodes_work", "episodes", ["work"])
    op.create_table(
        "lessons",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("question", sa.Text(), nullable=False),
        sa.Column("team", sa.Text(), nullable=False),
        sa.Column("batch", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("decided_at", sa.Integer()),
        sa.Column("probability", sa.Float(), nullable=False),
        sa.Column("policy", sa.Text(), nullable=False),
        sa.Column("estimate", sa.Float(), nullable=False),
        sa.Column("take", sa.Integer()),
        sa.Column("checks", sa.Float()),
        sa.Column("by_gold", sa.Boolean(), nullable=False),
        sa.Column("expert_right", sa.Boolean()),
        sa.Column("grades", sa.JSON(none_as_null=True)),
        sa.Column("graded_by", sa.Integer()),
        sa.Column("took_right", sa.Boolean()),
        sa.ForeignKeyConstraint(["question"], ["questions.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("team", "question", "by_gold", name="uq_lessons"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_lessons_batch", "lessons", ["batch"])
    op.create_index("ix_lessons_question", "lessons", ["question"])
    op.create_table(
        "recalls",
        sa.Column("question", sa.Text(), nullable=False),
        sa.Column("solved", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["question"], ["questions.key"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["solved"], ["questions.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("question", "solved"),
    )
    op.create_index("ix_recalls_solved", "recalls", ["solved"])
    op.create_table(
        "tickets",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("question", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("worth", sa.Float(), nullable=False),
        sa.Column("drafts", sa.JSON(), nullable=False),
        sa.Column("budget", sa.Float()),
        sa.Column("opened", sa.Float(), nullable=False),
        sa.Column("closed", sa.Float()),
        sa.Column("lease", sa.Text()),
        sa.Column("unreadable", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["question"], ["questions.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("question"),
    )
    op.create_index("ix_tickets_budget", "tickets", ["budget"])
    op.create_index("ix_tickets_closed", "tickets", ["closed"])
    op.create_index("ix_tickets_opened", "tickets", ["opened"])
