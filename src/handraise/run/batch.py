"""The episodes that one runner works on: leased together, and saved as they change."""

import asyncio
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

from handraise.gathering import gathered
from handraise.home import Home
from handraise.policy.state import State
from handraise.run.approved import quoted_in
from handraise.run.config import RunConfig
from handraise.run.episode import EPISODE, Episode, Stage
from handraise.run.events import Event, Held, Judged, SentBack
from handraise.run.spans import QuestionSpans
from handraise.run.transitions import transition
from handraise.store import episodes, givings, home_state, leases, questions, runs, tickets
from handraise.store.database import COMMON, Connection, chunks

EMBEDDED_AT_ONCE = 512


def save_episodes(connection: Connection, changed: Collection[Episode]) -> None:
    episodes.save(connection, ({"of": episode.key, **columns_of(episode)} for episode in changed))
    questions.add_recalls(connection, ((e.question.key, key) for e in changed for key in e.recalled))
    givings.add_quotes(connection, {(e.question.key, each) for e in changed for each in quoted_in(e.state)})


def _with_stored_rows(connection: Connection, changed: Sequence[Episode]) -> list[Episode]:
    """`forget` hands a file's shared episodes to other rows, and no save may bring that file's name back."""
    stored = episodes.load(connection, [episode.key for episode in changed])
    rows = {key: EPISODE.validate_json(row.body).row for key, row in stored.items()}
    return [replace(episode, row=rows.get(episode.key, episode.row)) for episode in changed]


def columns_of(episode: Episode) -> dict[str, Any]:
    """`confidence` and `doubt` are what it counts for in its run's estimate."""
    # Whoever reports errors chooses which, so a later correction does not improve the estimate.
    is_corrected = episode.source == "expert" and episode.ticket is None and episode.confidence is not None
    verdict = None if episode.reason == "never_ask" else episode.verdict
    by_team = episode.source == "team" or is_corrected
    return {
        "copies": episode.copies,
        "stage": episode.stage,
        "reason": episode.reason,
        "ticket": episode.ticket,
        "error": episode.error,
        "has_guess": verdict is not None and episode.taken is not None and not episode.must_ask,
        "must_ask": episode.must_ask,
        "estimate": verdict and verdict.confidence,
        "gain": verdict and verdict.gain,
        "wording": episode.wording,
        "shift": episode.shift,
        "support": episode.support,
        "confidence": episode.confidence if by_team else verdict.expert if verdict else 1.0,
        "doubt": episode.doubt if by_team else 0.0,
        "body": EPISODE.dump_json(episode).decode(),
    }


class Batch:
    def __init__(
        self,
        home: Home,
        worker: str,
        config: RunConfig,
        id: str,
        admitted: Iterable[Episode],
        price: float | None,
        epoch: int,
    ) -> None:
        """`epoch` is the home's, as it was when the episodes were read."""
        self.home, self.worker, self.config, self.id, self._epoch = home, worker, config, id, epoch
        self.episodes = {episode.key: episode for episode in admitted}
        self.question_keys = {key: episode.question.key for key, episode in self.episodes.items()}
        self.price = self._saved_price = price
        """Of an ask, as the gate last set it."""
        self.spans = QuestionSpans(self.episodes.values())
        self._unsaved: set[str] = set()
        self.has_changed = asyncio.Event()
        """Set by every event, and cleared by whoever waits for it."""

    def at(self, *stages: Stage) -> list[Episode]:
        return [episode for episode in self.episodes.values() if episode.stage in stages]

    def apply(self, key: str, event: Event) -> None:
        """A held episode's new plan can be worked out again, so that alone waits for the last save."""
        before = self.episodes[key]
        self.episodes[key] = after = transition(before, event)
        self.has_changed.set()
        if not (before.stage == after.stage and isinstance(event, Judged | SentBack | Held)):
            self._unsaved.add(key)

    async def embed(
        self, wanted: Sequence[Episode], progress: Callable[[int, int], None] | None = None
    ) -> None:
        """Give these episodes their questions' vectors, if the run uses any, and their passages."""
        missing = [episode for episode in wanted if episode.state.embedding is None and self.config.embeds]
        for number, part in enumerate(chunks(missing, EMBEDDED_AT_ONCE)):
            if progress and len(missing) > EMBEDDED_AT_ONCE:
                progress(number * EMBEDDED_AT_ONCE, len(missing))
            states = await gathered(self.home.prepare, self._prepare, [episode.state for episode in part])
            for episode, state in zip(part, states, strict=True):
                self.episodes[episode.key] = replace(episode, state=state)

    async def _prepare(self, states: Sequence[State]) -> Sequence[State]:
        return await asyncio.to_thread(self.home.prepare, states)

    async def save(self, *, held_too: bool = False) -> None:
        if held_too:
            self._unsaved.update(episode.key for episode in self.at("held"))
        if self._unsaved or self.price != self._saved_price:
            delivers = any(self.episodes[key].stage in ("answered", "waiting") for key in self._unsaved)
            await self.write(lambda connection: (), (), durable=delivers)

    async def write(
        self,
        work: Callable[[Connection], Iterable[Episode]],
        ticketed: Iterable[str],
        *,
        durable: bool = True,
    ) -> None:
        """Save what has changed, in one transaction with `work`, which gives the episodes that it changes.

        `ticketed` has the keys of the episodes that it may change, or whose tickets it may.
        """
        unsaved, self._unsaved = self._unsaved, set()
        pending, price = [self.episodes[key] for key in sorted(unsaved)], self.price
        locks = {self.question_keys[key] for key in unsaved}
        if asked := [self.episodes[key].question for key in ticketed]:
            locks |= tickets.locks_of(*asked) | ({COMMON} if self.config.caps.are_set else set())

        def write(connection: Connection) -> list[Episode]:
            leases.confirm(connection, self.worker)
            self._store(connection, pending)
            if price != self._saved_price:
                runs.change(connection, self.config.id, price=price)
            self._store(connection, changed := list(work(connection)))
            return changed

        def written(task: asyncio.Task[list[Episode]]) -> None:
            if task.cancelled() or task.exception():
                self._unsaved |= unsaved
            else:
                self.episodes.update((episode.key, episode) for episode in task.result())
                self._saved_price = price

        # Shielded, so that after an interrupt the episodes in memory are still those on disk.
        task = asyncio.create_task(self.home.write(write, locks=locks, durable=durable))
        task.add_done_callback(written)
        try:
            await asyncio.shield(task)
        except asyncio.CancelledError:
            await asyncio.wait([task])
            raise

    def _store(self, connection: Connection, changed: Sequence[Episode]) -> None:
        if changed and home_state.epoch(connection) != self._epoch:
            changed = _with_stored_rows(connection, changed)
        save_episodes(connection, changed)
