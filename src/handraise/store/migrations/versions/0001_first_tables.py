"""The first tables."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _required(name: str, kind: Any, *more: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, *more, nullable=False, **options)


def _of(column: str) -> sa.ForeignKey:
    return sa.ForeignKey(column, ondelete="CASCADE")


def _question(name: str = "question", **options: Any) -> sa.Column[Any]:
    return _required(name, sa.Text, _of("questions.key"), **options)


def upgrade() -> None:
    op.create_table(
        "catalogues",
        _required("id", sa.Text, primary_key=True),
        _required("owner", sa.Text),
        _required("name", sa.Text),
        _required("rows", sa.Integer),
        _required("attributes", sa.JSON),
        _required("created", sa.Float),
        _required("content", sa.LargeBinary),
    )
    op.create_table("facts", _required("name", sa.Text, primary_key=True), _required("value", sa.JSON))
    op.create_table(
        "questions",
        _required("key", sa.Text, primary_key=True),
        _required("scope", sa.Text),
        _required("task", sa.Text),
        _required("body", sa.Text),
        _required("created", sa.Float),
        sa.Column("encoder", sa.Text),
        sa.Column("embedding", sa.LargeBinary),
    )
    op.create_table(
        "spending",
        _required("day", sa.Integer, primary_key=True),
        _required("tokens", sa.Integer),
        _required("money", sa.Float),
    )
    op.create_table(
        "tokens",
        _required("name", sa.Text, primary_key=True),
        _required("role", sa.Text),
        _required("hash", sa.Text, unique=True),
        _required("created", sa.Float),
        sa.Column("revoked", sa.Float),
    )
    op.create_table(
        "uploads",
        _required("id", sa.Text, primary_key=True),
        _required("owner", sa.Text),
        _required("created", sa.Float),
        sa.Column("due", sa.Float),
        _required("seen", sa.Float),
        _required("rested", sa.Float),
        sa.Column("lease", sa.Text),
        sa.Column("summary", sa.JSON),
        sa.Column("error", sa.Text),
    )
    op.create_table(
        "versions",
        _required("id", sa.Integer, primary_key=True),
        _required("kind", sa.Text),
        _required("subject", sa.Text),
        _required("status", sa.Text),
        _required("created", sa.Float),
        _required("report", sa.JSON),
        _required("seen", sa.JSON),
        _required("payload", sa.LargeBinary),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "advice",
        _required("id", sa.Text, primary_key=True),
        _question(index=True),
        sa.Column("follows", sa.Text, _of("advice.id"), index=True),
        _required("subject", sa.Text, index=True),
        sa.Column("catalogue", sa.Text),
        sa.Column("budget", sa.Float, index=True),
        _required("wish", sa.JSON),
        _required("method", sa.JSON),
        _required("body", sa.JSON),
        sa.Column("answer", sa.Text),
        _required("lesson", sa.Text),
        _required("created", sa.Float),
    )
    op.create_table(
        "aliases",
        _required("id", sa.Text, primary_key=True),
        _required("origin", sa.Text, primary_key=True),
        _question(primary_key=True, index=True),
    )
    op.create_table(
        "answers",
        _required("id", sa.Integer, primary_key=True),
        _question(index=True),
        _required("kind", sa.Text),
        _required("text", sa.Text),
        _required("author", sa.Text),
        _required("created", sa.Float),
        _required("scope", sa.Text, server_default=""),
        sa.Index("ix_answers_scope", "scope", "id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "deliveries",
        _required("id", sa.Text, primary_key=True),
        _question(),
        _required("event", sa.Text),
        _required("happened", sa.Float),
        _required("body", sa.Text),
        _required("attempts", sa.Integer),
        sa.Column("due", sa.Float, index=True),
        sa.Column("error", sa.Text),
        sa.UniqueConstraint("question", "event", "happened", name="uq_deliveries"),
    )
    op.create_table(
        "episodes",
        _required("id", sa.Integer, primary_key=True),
        _required("key", sa.Text, unique=True),
        _question(index=True),
        _required("item", sa.Text),
        _required("work", sa.Text, index=True),
        _required("batch", sa.Text),
        sa.Column("budget", sa.Float),
        _required("copies", sa.Integer),
        sa.Column("lease", sa.Text, index=True),
        _required("stage", sa.Text),
        sa.Column("reason", sa.Text),
        sa.Column("estimate", sa.Float),
        sa.Column("gain", sa.Float),
        sa.Column("confidence", sa.Float),
        sa.Column("doubt", sa.Float),
        _required("body", sa.Text),
        sa.Index("ix_episodes_batch", "batch", "id"),
        sa.Index("ix_episodes_budget", "budget", "item", "copies"),
        sa.Index("ix_episodes_stage", "stage", "batch"),
    )
    op.create_table(
        "generals",
        _required("id", sa.Integer, primary_key=True),
        _question(unique=True),
        _required("content", sa.Text, index=True),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "hints",
        _required("id", sa.Integer, primary_key=True),
        _question(),
        _required("text", sa.Text),
        _required("author", sa.Text),
        _required("created", sa.Float),
        sa.Column("lease", sa.Text),
        sa.Column("outcome", sa.Text, index=True),
        sa.Index("ix_hints_question", "question", "outcome"),
    )
    op.create_table(
        "holds",
        _question(primary_key=True),
        _required("reviewer", sa.Text, index=True),
        _required("since", sa.Float),
        _required("until", sa.Float),
    )
    op.create_table(
        "lessons",
        _required("id", sa.Integer, primary_key=True),
        _question(index=True),
        _required("team", sa.Text),
        _required("batch", sa.Text),
        _required("state", sa.Text),
        sa.Column("decided_at", sa.Integer),
        _required("probability", sa.Float),
        _required("policy", sa.Text),
        _required("estimate", sa.Float),
        sa.Column("take", sa.Integer),
        sa.Column("checks", sa.Float),
        _required("by_gold", sa.Boolean),
        sa.Column("expert_right", sa.Boolean),
        sa.Column("grades", sa.JSON),
        sa.Column("graded_by", sa.Integer),
        sa.Column("took_right", sa.Boolean),
        sa.UniqueConstraint("team", "question", "by_gold", name="uq_lessons"),
        sa.Index("ix_lessons_batch", "batch", "checks"),
        sqlite_autoincrement=True,
    )
    op.create_table("recalls", _question(primary_key=True), _question("solved", primary_key=True, index=True))
    op.create_table(
        "reviews",
        _required("id", sa.Integer, primary_key=True),
        _question(index=True),
        _required("reviewer", sa.Text),
        _required("action", sa.Text),
        _required("text", sa.Text),
        _required("role", sa.Text),
        sa.Column("answer", sa.Integer),
        sa.Column("met", sa.Integer),
        sa.Column("agrees", sa.Boolean),
        _required("general", sa.Boolean),
        _required("wants_second", sa.Boolean, index=True),
        _required("disputed", sa.Boolean, index=True),
        sa.Column("settled_by", sa.Text),
        sa.Column("settled", sa.Float),
        sa.Column("undone", sa.Float),
        sa.Column("seconds", sa.Float),
        _required("created", sa.Float),
        sa.Index("ix_reviews_role", "role", "id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "sessions",
        _required("hash", sa.Text, primary_key=True),
        sa.Column("token", sa.Text, _of("tokens.name")),
        _required("is_link", sa.Boolean),
        _required("expires", sa.Float),
    )
    op.create_table(
        "skips", _required("reviewer", sa.Text, primary_key=True), _question(primary_key=True, index=True)
    )
    op.create_table(
        "submissions",
        _required("id", sa.Text, primary_key=True),
        _question(index=True),
        _required("content", sa.Text, index=True),
        _required("caller", sa.Text),
        sa.Column("idempotency", sa.Text, unique=True),
        _required("body", sa.Text),
        _required("created", sa.Float),
        _required("queue", sa.Text),
        sa.Column("due", sa.Float),
        sa.Column("lease", sa.Text, index=True),
        _required("retries", sa.Integer),
        sa.Column("error", sa.Text),
        _required("overdue", sa.Boolean),
        sa.Index("ix_submissions_due", "queue", "due"),
    )
    op.create_table(
        "tickets",
        _required("id", sa.Text, primary_key=True),
        _question(unique=True),
        _required("kind", sa.Text),
        _required("reason", sa.Text),
        _required("worth", sa.Float),
        _required("drafts", sa.JSON),
        sa.Column("budget", sa.Float, index=True),
        _required("opened", sa.Float, index=True),
        sa.Column("closed", sa.Float, index=True),
        sa.Column("lease", sa.Text),
        _required("unreadable", sa.JSON),
        sa.Index("ix_tickets_queue", "closed", "worth", "opened", "question"),
    )
    op.create_table(
        "upload_rows",
        _required("upload", sa.Text, _of("uploads.id"), primary_key=True),
        _required("position", sa.Integer, primary_key=True),
        _question(index=True),
        _required("file", sa.Text),
        _required("body", sa.Text),
    )
    op.create_table(
        "decisions",
        _required("id", sa.Integer, primary_key=True),
        _required("advice", sa.Text, _of("advice.id"), unique=True),
        sa.Column("person", sa.Text),
        _required("shown", sa.Float),
        _required("agrees", sa.Boolean),
        _required("verified", sa.Boolean),
        _required("accepted", sa.Boolean),
        sa.Column("traits", sa.JSON),
        _required("reason", sa.Text),
        _required("created", sa.Float),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "feedback",
        _required("submission", sa.Text, _of("submissions.id"), primary_key=True),
        _question(),
        _required("correct", sa.Boolean),
        sa.Column("answer", sa.Text),
        _required("comment", sa.Text),
        _required("referred", sa.Boolean),
        _required("created", sa.Float),
        sa.Index("ix_feedback_question", "question", "referred"),
    )
    op.create_table(
        "upload_results",
        _required("upload", sa.Text, _of("uploads.id"), primary_key=True),
        _required("position", sa.Integer, primary_key=True),
        _required("episode", sa.Integer, _of("episodes.id"), index=True),
        _required("body", sa.JSON),
    )
