"""Questions that applications submit, their feedback, reviewers' hints, and general answers."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def _question() -> sa.Column[str]:
    return sa.Column(
        "question", sa.Text(), sa.ForeignKey("questions.key", ondelete="CASCADE"), nullable=False
    )


def upgrade() -> None:
    op.create_table(
        "submissions",
        sa.Column("id", sa.Text(), primary_key=True),
        _question(),
        sa.Column("content", sa.Text(), nullable=False),
        sa.Column("caller", sa.Text(), nullable=False),
        sa.Column("idempotency", sa.Text(), unique=True),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("created", sa.Float(), nullable=False),
        sa.Column("queue", sa.Text(), nullable=False),
        sa.Column("due", sa.Float()),
        sa.Column("lease", sa.Text()),
        sa.Column("retries", sa.Integer(), nullable=False),
        sa.Column("error", sa.Text()),
        sa.Column("overdue", sa.Boolean(), nullable=False),
    )
    for column in ("question", "content", "lease"):
        op.create_index(f"ix_submissions_{column}", "submissions", [column])
    op.create_index("ix_submissions_due", "submissions", ["queue", "due"])
    op.create_table(
        "feedback",
        sa.Column(
            "submission", sa.Text(), sa.ForeignKey("submissions.id", ondelete="CASCADE"), primary_key=True
        ),
        _question(),
        sa.Column("correct", sa.Boolean(), nullable=False),
        sa.Column("answer", sa.Text()),
        sa.Column("comment", sa.Text(), nullable=False),
        sa.Column("referred", sa.Boolean(), nullable=False),
        sa.Column("created", sa.Float(), nullable=False),
    )
    op.create_index("ix_feedback_question", "feedback", ["question", "referred"])
    op.create_table(
        "hints",
        sa.Column("id", sa.Integer(), primary_key=True),
        _question(),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created", sa.Float(), nullable=False),
        sa.Column("lease", sa.Text()),
        sa.Column("outcome", sa.Text()),
    )
    op.create_index("ix_hints_question", "hints", ["question", "outcome"])
    op.create_index("ix_hints_outcome", "hints", ["outcome"])
    op.create_table(
        "generals",
        sa.Column("id", sa.Integer(), primary_key=True),
        _question(),
        sa.Column("content", sa.Text(), nullable=False),
        sa.UniqueConstraint("question"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_generals_content", "generals", ["content"])
    op.add_column("answers", sa.Column("scope", sa.Text(), nullable=False, server_default=""))
    op.execute("UPDATE answers SET scope = (SELECT scope FROM questions WHERE key = answers.question)")
    op.create_index("ix_answers_scope", "answers", ["scope", "id"])
    op.create_index("ix_episodes_stage", "episodes", ["stage", "batch"])
    op.drop_index("ix_lessons_batch", "lessons")
    op.create_index("ix_lessons_batch", "lessons", ["batch", "checks"])
