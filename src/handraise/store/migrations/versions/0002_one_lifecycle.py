"""Real tables in place of named facts, one queue of jobs, one kind of hold, uploads by episode, and
approved answers."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op

from handraise.store.backends.sql import Integer, Json, OptionalJson, Text

revision = "0002"
down_revision = "0001"

AIM = ("defer_cost", "target_accuracy", "budget")
FLAGS = ("stream", "paper", "frozen", "memory", "has_expert", "student", "embeds", "recalls", "learns_policy")
AT_ONCE = 2000


def upgrade() -> None:
    facts = {row.name: row.value for row in _rows("facts", name=Text, value=Json)}
    _home(facts)
    _small_tables(facts)
    _caps(facts)
    _runs(facts)
    _questions()
    _episodes()
    _jobs()
    _uploads(facts)
    _holds_and_skips()
    for table in ("submissions", "tickets"):
        _add(table, sa.Column("traceparent", Text))
    _add("tokens", _required("one_party", sa.Boolean, server_default=sa.false()))
    _approved_answers()
    _schemas_and_tools()
    _routes_and_notices()
    _add(
        "lessons", sa.Column("correction", Text), sa.Column("label", Text), sa.Column("doubted", OptionalJson)
    )
    for table in ("home", "runs"):
        _add(table, *(sa.Column(name, OptionalJson) for name in ("target_recall", "error_cost")))
    _exports()
    op.drop_table("facts")


def _exports() -> None:
    _add("uploads", sa.Column("id_column", Text), _required("question_columns", Json, server_default="[]"))
    for table in ("uploads", "catalogues"):
        _add(table, _required("notes", Json, server_default="[]"))
    op.create_index("ix_submissions_caller", "submissions", ["caller", "created"])


def _schemas_and_tools() -> None:
    for table in ("home", "runs"):
        _add(table, *(_required(name, Json, server_default="[]") for name in ("always_ask", "never_ask")))
    _add("home", _required("currency", Text, server_default="USD"))
    _add("home", sa.Column("draft_column", Text), sa.Column("confidence_column", Text))
    _add("runs", _required("shadow", sa.Boolean, server_default=sa.false()))
    _add("tasks", _required("schema", Text, server_default=""))
    _add("questions", sa.Column("collector", Text))
    _add("episodes", sa.Column("must_ask", Text))


def _routes_and_notices() -> None:
    _add("tickets", sa.Column("released", Text))
    _add("hints", sa.Column("drafts", OptionalJson))
    _create(
        "routes", *(_required(name, Text, primary_key=True) for name in ("reviewer", "subject", "pattern"))
    )
    _create(
        "assignees",
        _question(primary_key=True),
        _required("reviewer", Text, primary_key=True),
        _required("since", sa.Float, index=True),
        *(sa.Column(name, Text) for name in ("passed_by", "note")),
    )
    _create(
        "channels",
        _required("id", Text, primary_key=True),
        _required("due", sa.Float),
        _required("failures", Integer),
    )
    _create(
        "announced",
        _question(primary_key=True),
        *(_required(name, Text, primary_key=True) for name in ("channel", "event")),
        _required("happened", sa.Float, primary_key=True),
    )


def _approved_answers() -> None:
    """The answers that are marked as general become approved ones when the home is next used."""
    counters = ("approved_revision", "followed_answer", "followed_general")
    _add("home", *(_required(name, Integer, server_default="0") for name in counters))
    op.execute("UPDATE home SET followed_answer = (SELECT coalesce(max(id), 0) FROM answers)")
    _add("episodes", sa.Column("wording", Text))
    op.create_index("ix_episodes_wording", "episodes", ["wording", "id"])
    _add("tickets", _required("sources", Json, server_default="[]"), sa.Column("withheld", Text))
    _add("submissions", sa.Column("collected", sa.Float))

    def approved(**options: Any) -> sa.Column[Any]:
        return _required("approved", Integer, sa.ForeignKey("approved.id", ondelete="CASCADE"), **options)

    _create(
        "approved",
        _required("id", Integer, primary_key=True),
        *(_required(name, Text) for name in ("text", "wording", "scope", "reach", "status")),
        *(_required(name, sa.Boolean) for name in ("by_hand", "compared")),
        *(_required(name, sa.Float) for name in ("created", "checked")),
        *(
            _required(name, Integer)
            for name in ("first_answer", "checked_answer", "checked_episode", "failures")
        ),
        sa.Column("ends", sa.Float),
        sa.Column("rival", Integer),
        _required("read_with", Json),
        sqlite_autoincrement=True,
    )
    _create(
        "wordings",
        approved(primary_key=True),
        _required("wording", Text, primary_key=True, index=True),
        _required("outdated", sa.Boolean),
    )
    _create(
        "approved_history",
        _required("id", Integer, primary_key=True),
        approved(index=True),
        *(_required(name, Text) for name in ("action", "author")),
        *(sa.Column(name, Text) for name in ("text", "copy_of")),
        _required("created", sa.Float),
        sqlite_autoincrement=True,
    )
    _create(
        "givings",
        _question(primary_key=True),
        _required("wording", Text, index=True),
        _required("answer", Integer),
        _required("scope", Text),
        _required("was_sure", sa.Boolean),
        sa.Column("proposed", Text, index=True),
    )
    _create("quotes", _question(primary_key=True), _required("wording", Text, primary_key=True, index=True))
    _create(
        "passages",
        *(_required(name, Text, primary_key=True) for name in ("key", "folder")),
        _required("embedding", sa.LargeBinary),
    )


def _home(facts: dict[str, Any]) -> None:
    last, columns = facts.get("last run", {}), facts.get("columns", {})
    home = _create(
        "home",
        _required("id", Integer, primary_key=True),
        *(sa.Column(name, Text) for name in ("encoder", "id_column", "address")),
        *(sa.Column(name, sa.Float) for name in (*AIM, "forgot", "webhook_cursor")),
        *(sa.Column(name, OptionalJson) for name in ("priced_models", "person_model")),
        *(_required(name, Json) for name in ("models", "question_columns")),
        *(_required(name, sa.Float) for name in ("input_price", "output_price")),
        *(_required(name, Integer) for name in ("epoch", "learned_through")),
        _required("scrub_due", sa.Boolean),
    )
    row = {
        "id": 1,
        "encoder": facts.get("encoder"),
        "models": facts.get("model") or [],
        **dict.fromkeys(AIM) | last.get("aim", {}),
        "priced_models": last.get("models"),
        **{"input_price": 0, "output_price": 0} | last.get("prices", {}),
        "id_column": columns.get("id"),
        "question_columns": columns.get("question", []),
        "address": facts.get("address"),
        "epoch": facts.get("epoch", 0),
        "learned_through": facts.get("learned through", 0),
        "forgot": facts.get("forgot"),
        "scrub_due": bool(facts.get("scrub due")),
        "webhook_cursor": facts.get("webhook cursor"),
        "person_model": facts.get("person model"),
    }
    _insert(home, [row])


def _small_tables(facts: dict[str, Any]) -> None:
    tasks = _create(
        "tasks",
        _required("name", Text, primary_key=True),
        *(_required(name, Text) for name in ("kind", "instructions")),
        *(_required(name, Json) for name in ("labels", "retired")),
        _required("position", Integer),
    )
    _insert(tasks, [task | {"position": n} for n, task in enumerate(facts.get("tasks", []))])

    outputs = _create("outputs", _required("path", Text, primary_key=True), _required("contents", Text))
    _insert(outputs, [{"path": path, "contents": contents} for path, contents in _named(facts, "written ")])

    _create("roles", _required("name", Text, primary_key=True), _required("worker", Text))

    served = _create(
        "served_adapters",
        *(_required(name, Text, primary_key=True) for name in ("name", "model", "url", "folder")),
    )
    _insert(served, facts.get("served adapters", []))

    _create(
        "fits",
        _required("team", Text, primary_key=True),
        _required("answer", Integer),
        _required("lesson", Integer),
    )
    op.execute(
        "INSERT INTO fits SELECT subject,"
        " (SELECT coalesce(max(id), 0) FROM answers WHERE answers.created <= latest.created),"
        " (SELECT coalesce(max(id), 0) FROM lessons)"
        " FROM (SELECT subject, max(created) AS created FROM versions"
        " WHERE kind = 'policy' AND status != 'retired' GROUP BY subject) AS latest"
    )


def _caps(facts: dict[str, Any]) -> None:
    """Asks were counted from the tickets, so that `forget` gave them back."""
    by_budget, by_day = Counter[float](), Counter[int]()
    for ticket in _rows("tickets", id=Text, budget=sa.Float, opened=sa.Float):
        by_budget[ticket.budget] += 1
        by_day[int(ticket.opened // 86_400)] += 1
    counts = (_required(name, Integer) for name in ("admitted", "asked"))
    budgets = _create(
        "budgets", _required("id", Integer, primary_key=True), _required("budget", sa.Float), *counts
    )
    admitted = {float(name): count for name, count in _named(facts, "admitted ")}
    _insert(budgets, [{"budget": b, "admitted": n, "asked": by_budget[b]} for b, n in admitted.items()])
    op.drop_index("ix_tickets_budget")
    _drop("tickets", "budget")

    days = {day: {"day": day, "tokens": 0, "money": 0} for day in by_day}
    days |= {row.day: row._asdict() for row in _rows("spending", day=Integer, tokens=Integer, money=sa.Float)}
    op.drop_table("spending")
    spending = _create(
        "spending",
        _required("id", Integer, primary_key=True),
        _required("day", Integer, index=True),
        _required("tokens", Integer),
        _required("money", sa.Float),
        _required("asked", Integer),
    )
    _insert(spending, [row | {"asked": by_day[day]} for day, row in days.items()])


def _runs(facts: dict[str, Any]) -> None:
    runs = _create(
        "runs",
        _required("id", Text, primary_key=True),
        *(_required(name, Text) for name in ("name", "scope", "team", "policy")),
        sa.Column("service_scope", Text),
        _required("contents", Text, server_default=""),
        _required("tasks", Json),
        *(_required(name, sa.Boolean) for name in FLAGS),
        *(sa.Column(name, sa.Float) for name in (*AIM, "audit_rate", "price")),
        *(
            sa.Column(name, Integer)
            for name in ("wave", "daily_asks", "outstanding", "open_tickets", "stopped_day")
        ),
        *(_required(name, Integer) for name in ("seed", "parts")),
        _required("used", Integer, index=True),
    )
    order, rows = facts.get("runs", []), {}
    for batch, terms in _named(facts, "batch "):
        id = batch.partition("/")[0]
        rows[id] = {
            **{"recalls": False, "parts": 1}
            | {name: value for name, value in terms.items() if name != "aim"},
            **terms["aim"],
            "id": id,
            "learns_policy": terms["policy"] == "value",
            "price": facts.get(f"price {id}"),
            "used": order.index(id) + 1 if id in order else 0,
        }
    _insert(runs, list(rows.values()))


def _questions() -> None:
    op.add_column("questions", _required("content", Text, server_default=""))
    op.execute("UPDATE questions SET content = key")
    contents = []
    for row in _rows("questions", key=Text, body=Text):
        if (asked := json.loads(row.body))["scope"]:
            parts = (asked["task"], asked["text"].strip(), asked["choices"], (asked["context"] or "").strip())
            contents.append({"of": row.key, "content": _digest("", *parts)})
    _update("questions", "key", contents, content=Text)
    op.create_index("ix_questions_content", "questions", ["content"])


def _episodes() -> None:
    _add("episodes", sa.Column("ticket", Text), sa.Column("error", Text), sa.Column("has_guess", sa.Boolean))
    _add("episodes", *(_required(name, sa.Float, server_default="0") for name in ("shift", "support")))
    answered = defaultdict[str, list[Any]](list)
    for answer in _rows("answers", id=Integer, question=Text, created=sa.Float):
        answered[answer.question].append(answer)
    submitted = {row.id: row.created for row in _rows("submissions", id=Text, created=sa.Float)}

    def converted(row: Any) -> dict[str, Any]:
        episode = json.loads(row.body)
        if row.stage != episode["stage"]:  # a run with another aim has taken its question over
            episode["stage"] = "superseded"
        began = submitted.get(row.key, float("inf"))
        episode["last_answer"] = max((a.id for a in answered[row.question] if a.created <= began), default=0)
        plan = episode["plan"]
        has_guess = bool(plan and not plan["moves"] and plan["take"] is not None)
        columns = {name: episode[name] for name in ("stage", "ticket", "error")}
        return {
            "of": row.key,
            "has_guess": has_guess,
            "body": json.dumps(episode, ensure_ascii=False),
            **columns,
        }

    changes = []
    types = {"stage": Text, "ticket": Text, "error": Text, "has_guess": sa.Boolean, "body": Text}
    for row in _rows("episodes", key=Text, question=Text, stage=Text, body=Text):
        changes.append(converted(row))
        if len(changes) == AT_ONCE:
            _update("episodes", "key", changes, **types)
            changes = []
    _update("episodes", "key", changes, **types)

    _create("news", _question(primary_key=True))
    op.execute(
        "INSERT INTO news SELECT DISTINCT question FROM episodes"
        " WHERE question IN (SELECT question FROM answers)"
        " OR (stage = 'waiting' AND question IN (SELECT question FROM tickets WHERE closed IS NOT NULL))"
    )


def _jobs() -> None:
    _create(
        "jobs",
        _required("id", Integer, primary_key=True),
        *(_required(name, Text) for name in ("kind", "subject", "queue", "caller")),
        sa.Column("question", Text, sa.ForeignKey("questions.key", ondelete="CASCADE"), index=True),
        sa.Column("due", sa.Float),
        _required("again", sa.Boolean),
        sa.Column("lease", Text, index=True),
        sa.Column("retries", Integer),
        sa.Column("error", Text),
        sa.UniqueConstraint("subject", "kind", name="uq_jobs"),
        sa.Index("ix_jobs_due", "queue", "kind", "due"),
        sqlite_autoincrement=True,
    )
    for rows in (
        "'submission', id, question, queue, caller, due, retries, error, FALSE FROM submissions"
        " WHERE due IS NOT NULL OR error IS NOT NULL",
        "'hint', CAST(id AS TEXT), question, 'serve', '', created, 0, NULL, FALSE FROM hints"
        " WHERE outcome IS NULL",
        "'upload', id, NULL, 'serve', '', coalesce(due, created), NULL, NULL, FALSE FROM uploads"
        " WHERE due IS NOT NULL OR error IS NOT NULL",
    ):
        columns = "kind, subject, question, queue, caller, due, retries, error, again"
        op.execute(f"INSERT INTO jobs ({columns}) SELECT {rows}")
    for index in ("content", "lease", "due"):
        op.drop_index(f"ix_submissions_{index}")
    _drop("submissions", "content", "due", "lease", "retries", "error")
    _drop("hints", "lease")


def _uploads(facts: dict[str, Any]) -> None:
    """A row gets the episode that gave its stored result: the latest of its item, its own upload's first."""
    op.add_column("uploads", _required("run", Text, server_default=""))
    op.add_column("upload_rows", sa.Column("episode", Text))
    terms = dict(_named(facts, "batch "))
    of_item = defaultdict[str, list[Any]](list)
    for episode in _rows("episodes", id=Integer, key=Text, item=Text, batch=Text):
        if not terms.get(episode.batch, {}).get("stream", True):
            of_item[episode.item].append(episode)

    bind = op.get_bind()
    for upload in list(_rows("uploads", id=Text)):
        own = {batch for batch, each in terms.items() if each["name"].endswith(f"upload {upload.id}")}
        query = sa.text("SELECT position, question, body FROM upload_rows WHERE upload = :id")
        chosen, unfinished = {}, False
        for row in bind.execute(query.columns(body=Text), {"id": upload.id}).all():
            stored = json.loads(row.body)
            about = (stored["question"][name] for name in ("kind", "topic", "hint"))
            item = _digest(
                row.question, *about, [(draft["model"], draft["text"]) for draft in stored["drafts"]]
            )
            if candidates := of_item[item]:
                chosen[row.position] = max(candidates, key=lambda e: (e.batch in own, e.id))
            unfinished |= not candidates
        latest = max((e for e in chosen.values() if e.batch in own), key=lambda e: e.id, default=None)
        run = latest.batch.partition("/")[0] if latest else upload.id
        bind.execute(sa.text("UPDATE uploads SET run = :run WHERE id = :id"), {"run": run, "id": upload.id})
        if chosen:
            bind.execute(
                sa.text("UPDATE upload_rows SET episode = :key WHERE upload = :id AND position = :at"),
                [{"key": episode.key, "id": upload.id, "at": at} for at, episode in chosen.items()],
            )
        if unfinished:
            bind.execute(
                sa.text(
                    "INSERT INTO jobs (kind, subject, queue, caller, due, again)"
                    " VALUES ('upload', :id, 'serve', '', 1, FALSE) ON CONFLICT DO NOTHING"
                ),
                {"id": upload.id},
            )
    op.create_index("ix_uploads_run", "uploads", ["run"])
    op.create_index("ix_upload_rows_episode", "upload_rows", ["episode"])
    op.drop_table("upload_results")
    _drop("uploads", "due", "seen", "rested", "lease", "summary", "error")


def _holds_and_skips() -> None:
    """A skip in the terminal was a mark among a ticket's unreadable replies, with no reviewer's name."""
    _add("holds", sa.Column("worker", Text))
    _drop("tickets", "lease")
    skipped, changes = {row.question for row in _rows("skips", question=Text)}, []
    for ticket in list(_rows("tickets", question=Text, unreadable=Json)):
        replies = {
            name: text for name, text in ticket.unreadable.items() if name not in ("(skipped)", "stored")
        }
        if replies != ticket.unreadable:
            changes.append({"of": ticket.question, "unreadable": replies})
        if "(skipped)" in ticket.unreadable and ticket.question not in skipped:
            _insert(
                _table("skips", reviewer=Text, question=Text), [{"reviewer": "", "question": ticket.question}]
            )
    _update("tickets", "question", changes, unreadable=Json)


def _required(name: str, kind: Any, *more: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, *more, nullable=False, **options)


def _question(**options: Any) -> sa.Column[Any]:
    return _required("question", Text, sa.ForeignKey("questions.key", ondelete="CASCADE"), **options)


def _create(name: str, *parts: Any, **options: Any) -> sa.Table:
    table = op.create_table(name, *parts, **options)
    indexed = {column.name for index in table.indexes for column in index.columns}
    _keep_no_samples(name, [c for c in table.c if not (c.primary_key or c.name in indexed)])
    return table


def _add(table: str, *columns: sa.Column[Any]) -> None:
    for column in columns:
        op.add_column(table, column)
    _keep_no_samples(table, list(columns))


def _keep_no_samples(table: str, columns: list[Any]) -> None:
    """PostgreSQL keeps samples of each column, which could outlast `forget`."""
    for column in columns if op.get_bind().dialect.name == "postgresql" else ():
        if isinstance(column.type, sa.Text | sa.JSON):
            op.execute(f'ALTER TABLE {table} ALTER "{column.name}" SET STATISTICS 0')


def _drop(table: str, *columns: str) -> None:
    for column in columns:
        op.execute(f"ALTER TABLE {table} DROP COLUMN {column}")


def _table(table: str, /, **types: Any) -> sa.TableClause:
    return sa.table(table, *(sa.column(name, kind) for name, kind in types.items()))


def _rows(table: str, /, **types: Any) -> Iterator[Any]:
    """Page by page, in the order of the first column, so that a large table takes little memory."""
    query = sa.select(_table(table, **types))
    first, query = query.selected_columns[0], query.order_by(query.selected_columns[0]).limit(AT_ONCE)
    page = op.get_bind().execute(query).all()
    while page:
        yield from page
        page = op.get_bind().execute(query.where(first > page[-1][0])).all()


def _insert(table: sa.TableClause, rows: list[Any]) -> None:
    if rows:
        op.get_bind().execute(sa.insert(table), rows)


def _update(table: str, key: str, rows: list[Any], /, **types: Any) -> None:
    """Each row has its key under "of"."""
    if rows:
        changed = _table(table, **{key: Text}, **types)
        op.get_bind().execute(sa.update(changed).where(changed.c[key] == sa.bindparam("of")), rows)


def _named(facts: dict[str, Any], prefix: str) -> list[tuple[str, Any]]:
    return [(name.removeprefix(prefix), value) for name, value in facts.items() if name.startswith(prefix)]


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]
