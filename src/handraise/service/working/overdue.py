"""Under `--on-overdue release`, a ticket's deadline releases its provisional answer."""

import time

from sqlalchemy import select

from handraise.service.settings import ServiceSettings
from handraise.service.working.releasing import release, waiting_on
from handraise.store import episodes, submissions
from handraise.store.database import Database, unindexed
from handraise.store.tables import tickets
from handraise.team.running.batch import EPISODE

AT_ONCE = 100
LATE_WRITE = 5.0
"""A ticket may reach the disk this many seconds after the time that it bears."""


class Overdue:
    def __init__(self, database: Database, settings: ServiceSettings) -> None:
        self._database = database
        self._deadline = settings.deadline if settings.on_overdue == "release" else None
        self._looked_until = 0.0
        self._pending: set[str] = set()

    def consider(self, question: str) -> None:
        """A repeat has joined a ticket that may be overdue already."""
        if self._deadline is not None:
            self._pending.add(question)

    def release_some(self) -> list[str]:
        """Returns the keys of the questions that it has answered."""
        if self._deadline is None:
            return []
        limit, is_open = time.time() - self._deadline, unindexed(tickets.c.closed).is_(None)
        overdue = select(tickets.c.question, tickets.c.reason).where(is_open, tickets.c.opened <= limit)
        with self._database.read() as connection:
            self._pending.update(connection.scalars(overdue.where(tickets.c.opened > self._looked_until)))
        self._looked_until = min(limit, time.time() - LATE_WRITE)
        if not (keys := [self._pending.pop() for _ in range(min(AT_ONCE, len(self._pending)))]):
            return []
        released, busy = [], []
        try:
            with self._database.write() as connection:
                reasons = dict(connection.execute(overdue.where(tickets.c.question.in_(keys))).all())
                for key, stored in episodes.leads(connection, reasons).items():
                    if (lead := EPISODE.validate_json(stored.body)).taken is None:
                        continue
                    if (waiting := waiting_on(connection, self._database, lead)) is None:
                        busy.append(key)
                    elif waiting.episodes:
                        release(connection, waiting, lead, "audit" if reasons[key] == "audit" else "unsure")
                        submissions.change(connection, [e.key for e in waiting.episodes], overdue=True)
                        released.append(key)
            keys = busy
        finally:
            self._pending.update(keys)
        return released
