"""What a home holds, as plain data."""

from dataclasses import asdict
from typing import Any

from sqlalchemy import func, select

from handraise.store import questions, spending, tables, tickets, versions
from handraise.store.database import Database
from handraise.store.episodes import in_run
from handraise.team.results import estimate_of, shortfalls
from handraise.team.running.batch import ledger_of, terms_of
from handraise.team.tasks import known_tasks


def status(database: Database) -> dict[str, Any]:
    def count(*columns: Any, where: Any = True) -> Any:
        return connection.scalar(select(func.coalesce(*columns, 0)).where(where))

    runs = [run for batch in database.fact("runs", []) if (run := _run(database, batch))]
    with database.read() as connection:
        return {
            "home": str(database.home),
            "database": database.backend.name,
            "model": database.fact("model", []),
            "tasks": [asdict(task) for task in known_tasks(database).values()],
            "questions": count(func.count(tables.questions.c.key)),
            "expert_answers": questions.count_answered(connection),
            "asked": tickets.count(connection),
            "open_tickets": tickets.count(connection, tickets.IS_OPEN),
            "held": count(func.sum(tables.episodes.c.copies), where=tables.episodes.c.stage == "held"),
            "tokens": count(func.sum(tables.spending.c.tokens)),
            "today": {
                "asked": tickets.count(connection, tables.tickets.c.opened >= spending.today() * tickets.DAY),
                "tokens": count(
                    func.sum(tables.spending.c.tokens), where=tables.spending.c.day == spending.today()
                ),
                "spend": count(
                    func.sum(tables.spending.c.money), where=tables.spending.c.day == spending.today()
                ),
            },
            "runs": runs,
            "versions": [asdict(version) for version in versions.find(connection)],
        }


def _run(database: Database, batch: str) -> dict[str, Any] | None:
    """One file, or the stream of single questions, under one set of settings."""
    episodes = tables.episodes.c
    with database.read() as connection:
        query = (
            select(episodes.reason, func.sum(episodes.copies))
            .where(in_run(episodes.batch, batch))
            .group_by(episodes.reason)
        )
        reasons = dict(connection.execute(query).all())
        if not reasons:
            return None
        terms = terms_of(database, batch)
        live = versions.live(connection, "policy", terms.team)
    by_gold = terms.policy == "value" and live is not None and live.report["by_gold"]
    ledger = ledger_of(database, batch, terms.stream, whole_run=True)
    estimate = estimate_of(ledger, by_gold)
    return {
        "name": terms.name or ("single questions" if terms.stream else "a list of questions"),
        "aim": {name: value for name, value in asdict(terms.aim).items() if value is not None},
        "questions": sum(reasons.values()),
        "decided": ledger.count,
        "estimate": estimate and asdict(estimate),
        "notes": shortfalls(terms.aim, estimate, reasons, terms.has_expert),
    }
