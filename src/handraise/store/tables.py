"""The tables. A change here needs a new file in migrations/versions."""

from typing import Any

from sqlalchemy import (
    Boolean,
    Column,
    Float,
    ForeignKey,
    Index,
    LargeBinary,
    MetaData,
    Table,
    UniqueConstraint,
    false,
)

from handraise.store.backends.sql import Integer, Json, OptionalJson, Text

metadata = MetaData()


def _serial() -> Column[int]:
    return Column("id", Integer, primary_key=True)


def _tool_rules() -> list[Column[Any]]:
    return [Column(name, Json, nullable=False, server_default="[]") for name in ("always_ask", "never_ask")]


def _label_aims() -> list[Column[Any]]:
    return [Column(name, OptionalJson) for name in ("target_recall", "error_cost")]


def question_column(name: str = "question", **options: Any) -> Column[str]:
    """Forgetting a question deletes every row that points to it."""
    return Column(name, Text, ForeignKey("questions.key", ondelete="CASCADE"), nullable=False, **options)


# One row. `HomeState` says what the columns mean.
home = Table(
    "home",
    metadata,
    _serial(),
    Column("encoder", Text),
    Column("models", Json, nullable=False),
    Column("defer_cost", Float),
    Column("target_accuracy", Float),
    Column("budget", Float),
    Column("priced_models", OptionalJson),
    Column("input_price", Float, nullable=False),
    Column("output_price", Float, nullable=False),
    Column("currency", Text, nullable=False, server_default="USD"),
    Column("id_column", Text),
    Column("question_columns", Json, nullable=False),
    Column("address", Text),
    Column("epoch", Integer, nullable=False),
    Column("learned_through", Integer, nullable=False),
    Column("forgot", Float),
    Column("scrub_due", Boolean, nullable=False),
    Column("webhook_cursor", Float),
    Column("person_model", OptionalJson),
    Column("approved_revision", Integer, nullable=False, server_default="0"),
    Column("followed_answer", Integer, nullable=False, server_default="0"),
    Column("followed_general", Integer, nullable=False, server_default="0"),
    Column("draft_column", Text),
    Column("confidence_column", Text),
    *_tool_rules(),
    *_label_aims(),
)

tasks = Table(
    "tasks",
    metadata,
    Column("name", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("labels", Json, nullable=False),
    Column("instructions", Text, nullable=False),
    Column("retired", Json, nullable=False),
    Column("position", Integer, nullable=False),  # the highest is the home's default
    Column("schema", Text, nullable=False, server_default=""),
)

# A file, or a stream of single questions, under one set of settings. `RunConfig` says what most columns mean.
runs = Table(
    "runs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("contents", Text, nullable=False, server_default=""),
    Column("stream", Boolean, nullable=False),
    Column("scope", Text, nullable=False),
    Column("service_scope", Text),
    Column("tasks", Json, nullable=False),
    Column("team", Text, nullable=False),
    Column("policy", Text, nullable=False),
    Column("learns_policy", Boolean, nullable=False),
    Column("defer_cost", Float),
    Column("target_accuracy", Float),
    Column("budget", Float),
    Column("audit_rate", Float),
    Column("paper", Boolean, nullable=False),
    Column("frozen", Boolean, nullable=False),
    Column("memory", Boolean, nullable=False),
    Column("has_expert", Boolean, nullable=False),
    Column("student", Boolean, nullable=False),
    Column("embeds", Boolean, nullable=False),
    Column("recalls", Boolean, nullable=False),
    Column("wave", Integer),
    Column("daily_asks", Integer),
    Column("seed", Integer, nullable=False),
    Column("parts", Integer, nullable=False),
    Column("used", Integer, nullable=False, index=True),  # higher for a later use
    Column("price", Float),  # of an ask, as the gate last set it
    Column("outstanding", Integer),  # the tickets that held the next wave back when a runner last stopped
    Column("open_tickets", Integer),  # those, and the skipped ones
    Column("stopped_day", Integer),
    Column("shadow", Boolean, nullable=False, server_default=false()),
    *_tool_rules(),
    *_label_aims(),
)

# A budget's counts are the sums over its rows, as are a day's in `spending`.
budgets = Table(
    "budgets",
    metadata,
    _serial(),
    Column("budget", Float, nullable=False),
    Column("admitted", Integer, nullable=False),  # questions, each of which adds its share to the budget
    Column("asked", Integer, nullable=False),  # tickets, of which `forget` gives none back
)

# Work that only one worker at a time may do, such as training.
roles = Table(
    "roles",
    metadata,
    Column("name", Text, primary_key=True),
    Column("worker", Text, nullable=False),
)

questions = Table(
    "questions",
    metadata,
    Column("key", Text, primary_key=True),
    Column("scope", Text, nullable=False),
    Column("task", Text, nullable=False),
    Column("body", Text, nullable=False),
    Column("created", Float, nullable=False),
    Column("encoder", Text),
    Column("embedding", LargeBinary),
    Column("content", Text, nullable=False, server_default="", index=True),  # its key, less its scope
    Column("collector", Text),  # the one episode that has received a person's answer to a call of tools
)

# The ids that a question came under, for `forget`.
aliases = Table(
    "aliases",
    metadata,
    Column("id", Text, primary_key=True),
    Column("origin", Text, primary_key=True),
    question_column(primary_key=True, index=True),
)

# Which remembered cases went into which question's prompts: its drafts may repeat them.
recalls = Table(
    "recalls",
    metadata,
    question_column(primary_key=True),
    question_column("solved", primary_key=True, index=True),
)

episodes = Table(
    "episodes",
    metadata,
    _serial(),
    Column("key", Text, nullable=False, unique=True),
    question_column(index=True),
    Column("item", Text, nullable=False),  # the same under any settings
    Column("work", Text, nullable=False, index=True),  # the same under any aim
    Column("batch", Text, nullable=False),
    Column("budget", Float),
    Column("copies", Integer, nullable=False),
    Column("lease", Text, index=True),
    Column("stage", Text, nullable=False),
    Column("reason", Text),
    Column("estimate", Float),  # the policy's confidence
    Column("gain", Float),
    Column("shift", Float, nullable=False, server_default="0"),  # what checks of similar questions said
    Column("support", Float, nullable=False, server_default="0"),
    Column("confidence", Float),  # after calibration
    Column("doubt", Float),
    Column("ticket", Text),
    Column("error", Text),
    Column("has_guess", Boolean),  # the team has an answer of its own
    Column("wording", Text),  # of the approved answer that it gives, or would
    Column("must_ask", Text),  # why its call of a tool may not go out unseen
    Column("body", Text, nullable=False),
    Index("ix_episodes_batch", "batch", "id"),
    Index("ix_episodes_wording", "wording", "id"),
    Index("ix_episodes_stage", "stage", "batch"),
    Index("ix_episodes_budget", "budget", "item", "copies"),
)

tickets = Table(
    "tickets",
    metadata,
    Column("id", Text, primary_key=True),
    question_column(unique=True),
    Column("kind", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("worth", Float, nullable=False),
    Column("drafts", Json, nullable=False),
    Column("sources", Json, nullable=False, server_default="[]"),
    Column("withheld", Text),  # the wording of an approved answer that seemed to fit, but is in doubt
    Column("released", Text),  # the team's own answer, if that closed it
    Column("opened", Float, nullable=False, index=True),
    Column("closed", Float, index=True),
    Column("unreadable", Json, nullable=False),  # replies without an answer in them, by expert
    Column("traceparent", Text),  # the span of the question that opened it
)

answers = Table(
    "answers",
    metadata,
    _serial(),
    question_column(index=True),
    Column("kind", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("author", Text, nullable=False),
    Column("created", Float, nullable=False),
    Column("scope", Text, nullable=False, server_default=""),  # its question's, to find a scope's new answers
    Index("ix_answers_scope", "scope", "id"),
    sqlite_autoincrement=True,
)

# The questions whose answers serve every scope.
generals = Table(
    "generals",
    metadata,
    _serial(),
    question_column(unique=True),
    Column("content", Text, nullable=False, index=True),  # the question's key, less its scope
    sqlite_autoincrement=True,
)

lessons = Table(
    "lessons",
    metadata,
    _serial(),
    question_column(index=True),
    Column("team", Text, nullable=False),
    Column("batch", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("decided_at", Integer),
    Column("probability", Float, nullable=False),
    Column("policy", Text, nullable=False),
    Column("estimate", Float, nullable=False),
    Column("take", Integer),
    Column("checks", Float),  # the confidence of the released answers that this audit stands for
    Column("by_gold", Boolean, nullable=False),
    Column("expert_right", Boolean),
    Column("grades", OptionalJson),
    Column("graded_by", Integer),  # the answer; a correction makes the grades stale
    Column("took_right", Boolean),
    Column("correction", Text),  # a listed answer that the team would have given, though no draft did
    Column("label", Text),  # the listed answer that is right
    Column("doubted", OptionalJson),  # the id and label of each answer that was asked again
    UniqueConstraint("team", "question", "by_gold", name="uq_lessons"),
    Index("ix_lessons_batch", "batch", "checks"),
    sqlite_autoincrement=True,
)

versions = Table(
    "versions",
    metadata,
    _serial(),
    Column("kind", Text, nullable=False),
    Column("subject", Text, nullable=False),  # a policy's team, or an adapter's model
    Column("status", Text, nullable=False),
    Column("created", Float, nullable=False),
    Column("report", Json, nullable=False),
    Column("seen", Json, nullable=False),  # by the key of each question that shaped it
    Column("payload", LargeBinary, nullable=False),
    sqlite_autoincrement=True,
)

# The last answer and lesson that a team's latest policy fit saw, whether it went live or not.
fits = Table(
    "fits",
    metadata,
    Column("team", Text, primary_key=True),
    Column("answer", Integer, nullable=False),
    Column("lesson", Integer, nullable=False),
)

# The adapters that have been copied for a vLLM server, by which `forget` finds them.
served_adapters = Table(
    "served_adapters",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("name", "model", "url", "folder")),
)

spending = Table(
    "spending",
    metadata,
    _serial(),
    Column("day", Integer, nullable=False, index=True),
    Column("tokens", Integer, nullable=False),
    Column("money", Float, nullable=False),
    Column("asked", Integer, nullable=False),
)
