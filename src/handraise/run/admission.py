"""Taking questions in: each gets an episode, a new one or the one that it had, under a worker's lease."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

from handraise.errors import UnavailableError
from handraise.home import Home
from handraise.questions.rows import MISSING
from handraise.questions.types import OWN_DRAFT, Row, digest
from handraise.run.apprentice import reseated
from handraise.run.batch import Batch, columns_of, save_episodes
from handraise.run.config import RunConfig, load_config
from handraise.run.episode import EPISODE, Episode
from handraise.run.events import Failed, Resumed, Superseded
from handraise.run.lapsing import on_this_occasion
from handraise.run.pipeline import Pipeline
from handraise.run.transitions import transition
from handraise.store import episodes, home_state, leases, origins, questions, runs, uploads
from handraise.store.database import Connection, Database
from handraise.store.tasks import Task


def item_of(row: Row) -> str:
    """A hash of the fields that affect the answer. Rows with the same hash share one episode."""
    question = row.question
    drafts: list[object] = [(draft.model, draft.content) for draft in row.drafts]
    drafts += [row.draft.confidence] if row.draft else []
    return digest(question.key, question.kind, question.topic, question.hint, drafts)


def as_asked(
    home: Home, rows: Iterable[Row], tasks: Mapping[str, Task], replays: bool, origin: str | None = None
) -> Iterator[Row]:
    """The rows, as the questions that they are now. `origin` is their file, and None for a single one."""
    return on_this_occasion(home, with_proposals(home.database, rows, replays, origin), tasks, origin)


def with_proposals(
    database: Database, rows: Iterable[Row], replays: bool, origin: str | None
) -> Iterator[Row]:
    """The same words with other drafts become another question, and so does each row's call of a tool."""
    for row in _with_replayed(database, rows) if replays else rows:
        proposal = row.question.proposal
        if row.question.chat and origin is not None:
            proposal = digest(proposal, origin, row.id)
        if row.draft:
            proposal = OWN_DRAFT + digest(proposal, row.draft.content, row.passed_on and row.id)
        yield replace(row, question=replace(row.question, proposal=proposal)) if proposal else row


def _with_replayed(database: Database, rows: Iterable[Row]) -> Iterator[Row]:
    """A row that format 0001 stored with no hash of its drafts stays the question that it was."""
    rows = iter(rows)
    while part := list(islice(rows, 1000)):
        with database.read() as connection:
            stored = episodes.items_of(connection, (row.question.key for row in part))
        for row in part:
            is_plain = not row.drafts or (stored and item_of(row) in stored)
            proposal = "" if is_plain else digest(sorted({draft.content for draft in row.drafts}))
            yield replace(row, question=replace(row.question, proposal=proposal))


@dataclass(frozen=True, slots=True)
class Entry:
    """The rows that share an episode."""

    item: str
    rows: list[Row]


@dataclass(frozen=True, slots=True)
class Admission:
    pipeline: Pipeline
    config: RunConfig
    entries: Mapping[str, Entry]
    """By their episodes' keys, in their order."""
    part: int = 0
    is_stored: bool = False
    """Their questions were stored when they were queued. If one has been forgotten since, it stays so."""

    @property
    def batch_id(self) -> str:
        return f"{self.config.id}/{self.part}" if self.part else self.config.id

    async def admit(self, worker: str) -> Batch | None:
        """None if another run has any of the episodes."""
        locks = [each.rows[0].question.key for each in self.entries.values()] if self.config.stream else None
        return await self.pipeline.home.write(partial(self._admit, worker), locks=locks, durable=False)

    def resumption(self, episode: Episode) -> Resumed:
        """Other agents begin it anew. A new adapter replaces only its own drafts."""
        first = self.pipeline.first_state(self.config, self.entries[episode.key].rows[0])
        if episode.team != self.config.team:
            return Resumed(first)
        return Resumed(None if episode.state.seats == first.seats else reseated(episode.state, first))

    def _admit(self, worker: str, connection: Connection) -> Batch | None:
        config, entries = self.config, self.entries
        if self.part and not origins.is_known(connection, config.name):
            raise UnavailableError("the file was forgotten while it ran, so the rest of it was left out")
        if (stored := episodes.claim(connection, list(entries), worker)) is None:
            return None
        if not self.is_stored:
            questions.add_questions(
                connection, [row for each in entries.values() for row in each.rows], config.name
            )
        if config.aim.budget is not None:
            config.caps.admit(connection, self._arrivals(connection, config.aim.budget, stored))
        price = runs.use(connection, config.columns())
        if not config.stream:
            runs.change(connection, config.id, outstanding=None)
            self._supersede_others(connection)

        admitted = self._resume(connection, stored) | self._create(connection, worker, stored)
        in_order, epoch = map(admitted.__getitem__, entries), home_state.epoch(connection)
        return Batch(self.pipeline.home, worker, config, self.batch_id, in_order, price, epoch)

    def _arrivals(self, connection: Connection, budget: float, stored: Collection[str]) -> int:
        """A question that is run again adds nothing to the budget."""
        if self.config.stream:
            return len(self.entries) - len(stored)
        copies = {entry.item: len(entry.rows) for entry in self.entries.values()}
        return episodes.newly_admitted(connection, budget, copies)

    def _resume(self, connection: Connection, stored: Mapping[str, str]) -> dict[str, Episode]:
        resumed, moved, changed = {}, [], []
        for key, body in stored.items():
            before, rows = EPISODE.validate_json(body), self.entries[key].rows
            episode = _failed_if_blank(transition(before, self.resumption(before)))
            if (episode.copies, episode.team) != (len(rows), self.config.team):
                episode = replace(episode, copies=len(rows), team=self.config.team)
            resumed[key] = episode
            if episode is not before:
                changed.append(episode)
            if not (self.config.stream and episode.ticket):  # which stays with the stream that asked
                moved.append({"of": key, "batch": self.batch_id, "budget": self.config.aim.budget})
        episodes.save(connection, moved)
        save_episodes(connection, changed)
        return resumed

    def _create(self, connection: Connection, worker: str, stored: Collection[str]) -> dict[str, Episode]:
        """A file's new episode starts from the drafts of one that differs only in its aim."""
        config, keys = self.config, self.pipeline.keys(self.config)
        works = {key: keys.work(entry.item) for key, entry in self.entries.items() if key not in stored}
        earlier = {} if config.paper or config.stream else episodes.same_work(connection, works.values())
        last_answer, created = questions.last_answer(connection), {}
        answered = (
            set() if config.stream else _answered_rows(connection, [self.entries[key] for key in works])
        )
        for key, work in works.items():
            rows = self.entries[key].rows
            state, recalled = self.pipeline.first_state(config, rows[0]), frozenset[str]()
            if work in earlier and (other := EPISODE.validate_json(earlier[work])).state.seats == state.seats:
                state, recalled = other.state, other.recalled
            origin = (config.name, rows[0].id)
            episode = Episode(
                key,
                state,
                origin,
                len(rows),
                config.team,
                last_answer,
                was_answered=(state.question.key, origin) in answered,
                recalled=recalled,
            )
            created[key] = _failed_if_blank(episode)

        shared = {"batch": self.batch_id, "budget": config.aim.budget, "lease": worker}
        episodes.add(
            connection,
            (
                {"key": key, "question": new.question.key, "item": self.entries[key].item, "work": works[key]}
                | shared
                | columns_of(new)
                for key, new in created.items()
            ),
        )
        return created

    def _supersede_others(self, connection: Connection) -> None:
        """End other settings' unfinished episodes of these rows, so that an abandoned aim asks no more."""
        items = {entry.item: entry.rows[0].question.key for entry in self.entries.values()}
        found = episodes.of_questions(connection, items.values(), "drafting", "held", "failed")
        others = [row for row in found if row.item in items and row.key not in self.entries]
        configs = {batch: load_config(connection, batch) for batch in {row.batch for row in others}}
        of_files = {batch for batch, config in configs.items() if config and not config.stream}
        live = {lease for lease in {row.lease for row in others} if leases.is_held(connection, lease)}
        ended = [row for row in others if row.batch in of_files and row.lease not in live]
        save_episodes(
            connection, [transition(EPISODE.validate_json(row.body), Superseded()) for row in ended]
        )
        uploads.enqueue_users_of(connection, [row.key for row in ended], but_run=self.config.id)


def _failed_if_blank(episode: Episode) -> Episode:
    """No model and no person is asked about a row that has no question."""
    is_blank = episode.question.is_blank and episode.stage == "drafting"
    return transition(episode, Failed(MISSING)) if is_blank else episode


def _answered_rows(connection: Connection, entries: Iterable[Entry]) -> set[tuple[str, tuple[str, str]]]:
    """These entries' questions that an expert has answered, each with a row that the answer was for."""
    keys = questions.standing(connection, (entry.rows[0].question for entry in entries))
    stored = episodes.of_questions(connection, keys, "waiting", "answered")
    earlier = ((row.question, EPISODE.validate_json(row.body)) for row in stored)
    return {(key, each.row) for key, each in earlier if each.stage == "waiting" or each.source == "expert"}


def reopen(home: Home, worker: str, config: RunConfig, batch: str) -> Batch | None:
    """Lease the episodes of a stored batch that have a verdict, unless a run has them."""
    with home.database.write(durable=False) as connection:
        keys, run = episodes.judged_keys(connection, batch), runs.get(connection, config.id)
        if run is None or not (stored := episodes.claim(connection, keys, worker)):
            return None
        epoch = home_state.epoch(connection)
    judged = (EPISODE.validate_json(stored[key]) for key in keys)
    return Batch(home, worker, config, batch, judged, run.price, epoch)
