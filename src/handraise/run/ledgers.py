"""The errors that a run's answers are expected to hold, from its stored episodes."""

from handraise.policy.ledger import Ledger
from handraise.run.config import RunConfig
from handraise.store import episodes
from handraise.store.database import Connection
from handraise.store.episodes import Totals

STREAM_WINDOW = 10_000
"""A stream's target and estimate concern its latest so many questions."""


def ledger_of(totals: Totals) -> Ledger:
    return Ledger(totals.rows, totals.errors, totals.doubt, totals.variance).audited(totals.audits)


def totals_of(connection: Connection, config: RunConfig) -> Totals:
    if config.stream:
        return episodes.totals_of_latest(connection, STREAM_WINDOW, config.id)
    return episodes.totals_of_run(connection, config.id)
