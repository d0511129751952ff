"""A job's episodes in the store: admitted whole, leased to one worker, and saved as they change."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import Connection, exists

from handraise.episode.episode import Episode
from handraise.policy.ledger import Ledger
from handraise.policy.state import State
from handraise.questions.types import Row, digest
from handraise.store import episodes, leases, lessons, questions, tables
from handraise.store.database import Database, get_fact, set_fact
from handraise.store.tickets import Caps
from handraise.team.running.job import RunConfig

EPISODE = TypeAdapter(Episode)
TERMS = TypeAdapter(RunConfig)
RUNS_LISTED = 5
STREAM_WINDOW = 10_000
"""A stream's target and estimate concern its latest so many questions."""


def item_of(row: Row) -> str:
    """Names all of a row that shapes its episode. Rows that share it share one episode."""
    question = row.question
    drafts = [(draft.model, draft.text) for draft in row.drafts]
    return digest(question.key, question.kind, question.topic, question.hint, drafts)


@dataclass(frozen=True, slots=True)
class Application:
    """The rows that ask one thing, with the state that they would start from."""

    rows: list[Row]
    state: State
    key: str | None = None
    """In a stream, the episode's name, by which it can be resumed."""


class Keys:
    """What a job's episodes are filed under. `settings` names what shapes the drafts."""

    def __init__(self, terms: RunConfig, settings: str) -> None:
        self._terms, self._settings = terms, settings
        self._aimed = digest(settings, repr(terms.aim), terms.frozen, terms.has_expert)

    def episode(self, item: str) -> str:
        return digest(self._aimed, item)

    def work(self, item: str) -> str:
        """Episodes that differ only in their aim share it."""
        return digest(self._settings, self._terms.team, item)

    def run(self, contents: str) -> str:
        return digest(self._aimed, self._terms.scope, self._terms.team if self._terms.stream else contents)


@dataclass(frozen=True, slots=True)
class Part:
    contents: str = ""
    """Names the whole file's items."""
    number: int = 0


@dataclass(slots=True)
class Batch:
    database: Database
    worker: str
    id: str
    episodes: list[Episode]
    changed: set[Episode] = field(default_factory=set)

    def at(self, *stages: str) -> list[Episode]:
        return [episode for episode in self.episodes if episode.stage in stages]

    def touch(self, episode: Episode) -> None:
        self.changed.add(episode)

    def save(self, connection: Connection | None = None) -> None:
        if self.changed and connection is None:
            delivers = any(episode.stage in ("answered", "waiting") for episode in self.changed)
            with self.database.write(durable=delivers) as connection:
                self.save(connection)
        elif connection is not None:
            if self.worker:
                leases.confirm(connection, self.worker)
            changed, self.changed = self.changed, set()
            episodes.save(connection, ({"of": episode.key, **_columns(episode)} for episode in changed))
            recalls = ((e.state.question.key, key) for e in changed if e.recalled for key in e.recalled)
            questions.add_recalls(connection, recalls)


def admit(
    database: Database,
    worker: str,
    terms: RunConfig,
    named: Keys,
    applications: Mapping[str, Application],
    part: Part,
) -> Batch | None:
    """Lease an episode for each item, in their order, making those that are new. None if a run has any."""
    run = named.run(part.contents)
    batch = f"{run}/{part.number}" if part.number else run
    keys = {
        item: (application.key or uuid.uuid4().hex) if terms.stream else named.episode(item)
        for item, application in applications.items()
    }
    works = {item: named.work(item) for item in applications}
    with database.write(durable=False) as connection:
        stored = episodes.claim(connection, list(keys.values()), worker)
        if stored is None:
            return None
        questions.add_questions(
            connection, [row for each in applications.values() for row in each.rows], terms.name
        )
        if terms.aim.budget is not None:
            copies = {item: len(application.rows) for item, application in applications.items()}
            if terms.stream:
                arrived = len(keys) - len(stored)
            else:
                arrived = episodes.newly_admitted(connection, terms.aim.budget, copies)
            Caps(terms.aim.budget).admit(connection, arrived)
        if not terms.stream:
            episodes.supersede(connection, batch, (each.state.question.key for each in applications.values()))
        new = [item for item in applications if keys[item] not in stored]
        drafted = (
            {} if terms.paper or terms.stream else episodes.same_work(connection, (works[i] for i in new))
        )
        admitted = {}
        for item, application in applications.items():
            if keys[item] in stored:
                episode = EPISODE.validate_json(stored[keys[item]])
                # A new adapter, or a service that has restarted with other agents.
                other = episode.team != terms.team or episode.state.seats != application.state.seats
                if other and episode.stage in ("drafting", "held", *["failed"] * terms.stream):
                    episode.state, episode.stage, episode.plan = application.state, "drafting", None
            else:
                episode = Episode(keys[item], application.state, (terms.name, application.rows[0].id))
                if works[item] in drafted:
                    earlier = EPISODE.validate_json(drafted[works[item]])
                    if earlier.state.seats == episode.state.seats:  # a hint may have gone to another team
                        episode.state, episode.recalled = earlier.state, earlier.recalled
            episode.copies, episode.team = len(application.rows), terms.team
            admitted[item] = episode
        shared = {"batch": batch, "budget": terms.aim.budget, "lease": worker}
        episodes.add(
            connection,
            (
                {"key": keys[i], "question": admitted[i].state.question.key, "item": i, "work": works[i]}
                | shared
                | _columns(admitted[i])
                for i in new
            ),
        )
        moved = (e for e in admitted.values() if e.key in stored and not (terms.stream and e.ticket))
        episodes.save(connection, ({"of": e.key, "batch": batch, "copies": e.copies} for e in moved))
        set_fact(connection, f"batch {batch}", TERMS.dump_python(terms, mode="json"))
        if new or not terms.stream:
            others = [other for other in get_fact(connection, "runs", []) if other != run]
            set_fact(connection, "runs", [*others, run][-RUNS_LISTED:])
    return Batch(database, worker, batch, list(admitted.values()))


def reopen(database: Database, worker: str, batch: str) -> Batch | None:
    """Lease a stored batch, unless a run has it."""
    with database.write() as connection:
        keys = episodes.keys_of(connection, batch)
        stored = episodes.claim(connection, keys, worker)
    if not stored:
        return None
    return Batch(database, worker, batch, [EPISODE.validate_json(stored[key]) for key in keys])


def terms_of(database: Database, batch: str) -> RunConfig:
    return TERMS.validate_python(database.fact(f"batch {batch}"))


def ledger_of(database: Database, batch: str, stream: bool, whole_run: bool = False) -> Ledger:
    """The errors expected among a batch's decided episodes. An expert's answer counts before it comes."""
    with database.read() as connection:
        counted, audited = (
            episodes.in_run(column, batch) if whole_run and not stream else column == batch
            for column in (tables.episodes.c.batch, tables.lessons.c.batch)
        )
        if stream:
            counted = episodes.latest(connection, batch, STREAM_WINDOW)
            audited &= exists().where(counted, tables.episodes.c.question == tables.lessons.c.question)
        sums, audits = episodes.totals(connection, counted), lessons.checks(connection, audited)
    return Ledger(sums.count_, sums.errors, sums.doubt, sums.variance).audited(audits)


def _columns(episode: Episode) -> dict[str, Any]:
    verdict = episode.plan if episode.plan and not episode.plan.moves else None
    by_team = episode.source == "team"
    return {
        "copies": episode.copies,
        "stage": episode.stage,
        "reason": episode.reason,
        "estimate": verdict and verdict.confidence,
        "gain": verdict and verdict.gain,
        "confidence": episode.confidence if by_team else verdict.expert if verdict else 1.0,
        "doubt": episode.doubt if by_team else 0.0,
        "body": EPISODE.dump_json(episode).decode(),
    }
