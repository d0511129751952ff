"""The first tables."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from handraise.store.backends.sql import Integer, Json, Text

revision = "0001"
down_revision = None


def _required(name: str, kind: Any, *more: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, *more, nullable=False, **options)


def _of(column: str) -> sa.ForeignKey:
    return sa.ForeignKey(column, ondelete="CASCADE")


def _question(name: str = "question", **options: Any) -> sa.Column[Any]:
    return _required(name, Text, _of("questions.key"), **options)


def _create(table: str, *parts: Any, **options: Any) -> None:
    """PostgreSQL keeps samples of each column, which could outlast `forget`. It needs only the keys'."""
    created = op.create_table(table, *parts, **options)
    keys = {column.name for index in created.indexes for column in index.columns}
    for column in created.c if op.get_bind().dialect.name == "postgresql" else ():
        is_key = column.name in keys or column.primary_key or column.unique or column.foreign_keys
        if not is_key and isinstance(column.type, sa.Text | sa.JSON | sa.LargeBinary):
            op.execute(f'ALTER TABLE {table} ALTER "{column.name}" SET STATISTICS 0')


def upgrade() -> None:
    _create(
        "catalogues",
        _required("id", Text, primary_key=True),
        _required("owner", Text),
        _required("name", Text),
        _required("rows", Integer),
        _required("attributes", Json),
        _required("created", sa.Float),
        _required("content", sa.LargeBinary),
    )
    _create("facts", _required("name", Text, primary_key=True), _required("value", Json))
    _create(
        "questions",
        _required("key", Text, primary_key=True),
        _required("scope", Text),
        _required("task", Text),
        _required("body", Text),
        _required("created", sa.Float),
        sa.Column("encoder", Text),
        sa.Column("embedding", sa.LargeBinary),
    )
    _create(
        "spending",
        _required("day", Integer, primary_key=True),
        _required("tokens", Integer),
        _required("money", sa.Float),
    )
    _create(
        "tokens",
        _required("name", Text, primary_key=True),
        _required("role", Text),
        _required("hash", Text, unique=True),
        _required("created", sa.Float),
        sa.Column("revoked", sa.Float),
    )
    _create(
        "uploads",
        _required("id", Text, primary_key=True),
        _required("owner", Text),
        _required("created", sa.Float),
        sa.Column("due", sa.Float),
        _required("seen", sa.Float),
        _required("rested", sa.Float),
        sa.Column("lease", Text),
        sa.Column("summary", Json),
        sa.Column("error", Text),
    )
    _create(
        "versions",
        _required("id", Integer, primary_key=True),
        _required("kind", Text),
        _required("subject", Text),
        _required("status", Text),
        _required("created", sa.Float),
        _required("report", Json),
        _required("seen", Json),
        _required("payload", sa.LargeBinary),
        sqlite_autoincrement=True,
    )
    _create(
        "advice",
        _required("id", Text, primary_key=True),
        _question(index=True),
        sa.Column("follows", Text, _of("advice.id"), index=True),
        _required("subject", Text, index=True),
        sa.Column("catalogue", Text),
        sa.Column("budget", sa.Float, index=True),
        _required("wish", Json),
        _required("method", Json),
        _required("body", Json),
        sa.Column("answer", Text),
        _required("lesson", Text),
        _required("created", sa.Float),
    )
    _create(
        "aliases",
        _required("id", Text, primary_key=True),
        _required("origin", Text, primary_key=True),
        _question(primary_key=True, index=True),
    )
    _create(
        "answers",
        _required("id", Integer, primary_key=True),
        _question(index=True),
        _required("kind", Text),
        _required("text", Text),
        _required("author", Text),
        _required("created", sa.Float),
        _required("scope", Text, server_default=""),
        sa.Index("ix_answers_scope", "scope", "id"),
        sqlite_autoincrement=True,
    )
    _create(
        "deliveries",
        _required("id", Text, primary_key=True),
        _question(),
        _required("event", Text),
        _required("happened", sa.Float),
        _required("body", Text),
        _required("attempts", Integer),
        sa.Column("due", sa.Float, index=True),
        sa.Column("error", Text),
        sa.UniqueConstraint("question", "event", "happened", name="uq_deliveries"),
    )
    _create(
        "episodes",
        _required("id", Integer, primary_key=True),
        _required("key", Text, unique=True),
        _question(index=True),
        _required("item", Text),
        _required("work", Text, index=True),
        _required("batch", Text),
        sa.Column("budget", sa.Float),
        _required("copies", Integer),
        sa.Column("lease", Text, index=True),
        _required("stage", Text),
        sa.Column("reason", Text),
        sa.Column("estimate", sa.Float),
        sa.Column("gain", sa.Float),
        sa.Column("confidence", sa.Float),
        sa.Column("doubt", sa.Float),
        _required("body", Text),
        sa.Index("ix_episodes_batch", "batch", "id"),
        sa.Index("ix_episodes_budget", "budget", "item", "copies"),
        sa.Index("ix_episodes_stage", "stage", "batch"),
    )
    _create(
        "generals",
        _required("id", Integer, primary_key=True),
        _question(unique=True),
        _required("content", Text, index=True),
        sqlite_autoincrement=True,
    )
    _create(
        "hints",
        _required("id", Integer, primary_key=True),
        _question(),
        _required("text", Text),
        _required("author", Text),
        _required("created", sa.Float),
        sa.Column("lease", Text),
        sa.Column("outcome", Text, index=True),
        sa.Index("ix_hints_question", "question", "outcome"),
    )
    _create(
        "holds",
        _question(primary_key=True),
        _required("reviewer", Text, index=True),
        _required("since", sa.Float),
        _required("until", sa.Float),
    )
    _create(
        "lessons",
        _required("id", Integer, primary_key=True),
        _question(index=True),
        _required("team", Text),
        _required("batch", Text),
        _required("state", Text),
        sa.Column("decided_at", Integer),
        _required("probability", sa.Float),
        _required("policy", Text),
        _required("estimate", sa.Float),
        sa.Column("take", Integer),
        sa.Column("checks", sa.Float),
        _required("by_gold", sa.Boolean),
        sa.Column("expert_right", sa.Boolean),
        sa.Column("grades", Json),
        sa.Column("graded_by", Integer),
        sa.Column("took_right", sa.Boolean),
        sa.UniqueConstraint("team", "question", "by_gold", name="uq_lessons"),
        sa.Index("ix_lessons_batch", "batch", "checks"),
        sqlite_autoincrement=True,
    )
    _create("recalls", _question(primary_key=True), _question("solved", primary_key=True, index=True))
    _create(
        "reviews",
        _required("id", Integer, primary_key=True),
        _question(index=True),
        _required("reviewer", Text),
        _required("action", Text),
        _required("text", Text),
        _required("role", Text),
        sa.Column("answer", Integer),
        sa.Column("met", Integer),
        sa.Column("agrees", sa.Boolean),
        _required("general", sa.Boolean),
        _required("wants_second", sa.Boolean, index=True),
        _required("disputed", sa.Boolean, index=True),
        sa.Column("settled_by", Text),
        sa.Column("settled", sa.Float),
        sa.Column("undone", sa.Float),
        sa.Column("seconds", sa.Float),
        _required("created", sa.Float),
        sa.Index("ix_reviews_role", "role", "id"),
        sqlite_autoincrement=True,
    )
    _create(
        "sessions",
        _required("hash", Text, primary_key=True),
        sa.Column("token", Text, _of("tokens.name")),
        _required("is_link", sa.Boolean),
        _required("expires", sa.Float),
    )
    _create("skips", _required("reviewer", Text, primary_key=True), _question(primary_key=True, index=True))
    _create(
        "submissions",
        _required("id", Text, primary_key=True),
        _question(index=True),
        _required("content", Text, index=True),
        _required("caller", Text),
        sa.Column("idempotency", Text, unique=True),
        _required("body", Text),
        _required("created", sa.Float),
        _required("queue", Text),
        sa.Column("due", sa.Float),
        sa.Column("lease", Text, index=True),
        _required("retries", Integer),
        sa.Column("error", Text),
        _required("overdue", sa.Boolean),
        sa.Index("ix_submissions_due", "queue", "due"),
    )
    _create(
        "tickets",
        _required("id", Text, primary_key=True),
        _question(unique=True),
        _required("kind", Text),
        _required("reason", Text),
        _required("worth", sa.Float),
        _required("drafts", Json),
        sa.Column("budget", sa.Float, index=True),
        _required("opened", sa.Float, index=True),
        sa.Column("closed", sa.Float, index=True),
        sa.Column("lease", Text),
        _required("unreadable", Json),
        sa.Index("ix_tickets_queue", "closed", "worth", "opened", "question"),
    )
    _create(
        "upload_rows",
        _required("upload", Text, _of("uploads.id"), primary_key=True),
        _required("position", Integer, primary_key=True),
        _question(index=True),
        _required("file", Text),
        _required("body", Text),
    )
    _create(
        "decisions",
        _required("id", Integer, primary_key=True),
        _required("advice", Text, _of("advice.id"), unique=True),
        sa.Column("person", Text),
        _required("shown", sa.Float),
        _required("agrees", sa.Boolean),
        _required("verified", sa.Boolean),
        _required("accepted", sa.Boolean),
        sa.Column("traits", Json),
        _required("reason", Text),
        _required("created", sa.Float),
        sqlite_autoincrement=True,
    )
    _create(
        "feedback",
        _required("submission", Text, _of("submissions.id"), primary_key=True),
        _question(),
        _required("correct", sa.Boolean),
        sa.Column("answer", Text),
        _required("comment", Text),
        _required("referred", sa.Boolean),
        _required("created", sa.Float),
        sa.Index("ix_feedback_question", "question", "referred"),
    )
    _create(
        "upload_results",
        _required("upload", Text, _of("uploads.id"), primary_key=True),
        _required("position", Integer, primary_key=True),
        _required("episode", Integer, _of("episodes.id"), index=True),
        _required("body", Json),
    )
