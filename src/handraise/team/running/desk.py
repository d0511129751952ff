"""Where a batch's episodes meet tickets: asking once, sharing, and taking the answers up."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from sqlalchemy import Connection

from handraise.episode.episode import Episode
from handraise.experts.base import Expert, ShownDraft
from handraise.kinds.base import Kind
from handraise.policy.margin import by_vote
from handraise.policy.state import EXPERT
from handraise.store import episodes, lessons, questions, tickets
from handraise.store.episodes import run_of
from handraise.store.tickets import Caps, ticket_id
from handraise.team.knowing.learner import STATE
from handraise.team.running.batch import Batch
from handraise.team.running.consulting import consult
from handraise.team.running.grouping import GroupWriter
from handraise.team.running.job import Job, Snapshot
from handraise.team.tasks import task_of


def shown_drafts(episode: Episode) -> list[dict[str, Any]]:
    """The distinct drafts, the team's best first. An audit of a label or choice shows none, to stay blind."""
    if tickets.is_blind(episode.reason, episode.state.question.kind):
        return []
    drafts = [draft for draft in (episode.taken, *episode.state.drafts) if draft and draft.text]
    distinct = {draft.text: draft for draft in reversed(drafts)}
    return [
        asdict(ShownDraft(distinct[text].member, text, distinct[text].answer))
        for text in dict.fromkeys(d.text for d in drafts)
    ]


class TicketOpener:
    def __init__(self, job: Job, batch: Batch) -> None:
        self._job, self._batch, self._terms = job, batch, job.terms
        self._database, self._write = batch.database, GroupWriter(batch.database)
        self.caps = Caps(job.terms.aim.budget, job.terms.daily_asks)
        self.key = {episode: episode.state.question.key for episode in batch.episodes}
        self.answers: dict[str, str] = {}
        """The experts' texts, by question."""
        self.ticketed: set[str] = set()
        """The questions that have a ticket, from any run."""
        self.just_asked: set[Episode] = set()
        self._questions = {key: episode.state.question for episode, key in self.key.items()}
        self._last_answer = 0
        self._unreadable: set[str] = set()
        with self._database.read() as connection:
            found = tickets.existing(connection, self._questions)
        self.ticketed.update(found)
        self._open = {key for key, ticket in found.items() if ticket.closed is None}

    def take_up(self, busy: Container[Episode] = ()) -> None:
        """Give episodes the answers and the open tickets that exist for them."""
        with self._database.read() as connection:
            self._read_answers(connection, self._job.kinds())
        for episode, key in self.key.items():
            if episode in busy:
                continue
            if key in self.answers:
                self._answered(episode, self.answers[key])
            elif key in self._unreadable and (episode.ticket or episode.source == "memory"):
                self._ask_again(episode)
            elif key in self._open and self._joins(episode):
                episode.stage, episode.ticket, episode.reason = "waiting", ticket_id(key), "unsure"
                self._batch.touch(episode)

    def _read_answers(self, connection: Connection, kinds: Mapping[str, Kind]) -> None:
        """Catch up with new answers and corrections."""
        last, keys = questions.last_answer(connection), self._questions.keys()
        if last == self._last_answer:
            return
        news = keys & questions.answered_since(connection, self._last_answer) if self._last_answer else keys
        self._last_answer = last
        for key, given in questions.last_word(connection, [self._questions[key] for key in news]).items():
            question = self._questions[key]
            if kinds[task_of(question)].extract_trusted(given.text, question) is not None:
                self.answers[key] = given.text
                self._open.discard(key)
                self._unreadable.discard(key)
            elif given.kind == question.kind:
                self.answers.pop(key, None)
                self._unreadable.add(key)

    def _ask_again(self, episode: Episode) -> None:
        """This kind cannot read the standing answer, as when the inbox lacked the user's own kind."""
        key = self.key[episode]
        if episode.ticket and key not in self._open:
            with self._database.write() as connection:
                if questions.last_answer(connection) == self._last_answer:
                    tickets.reopen(connection, episode.ticket)
                    self._open.add(key)
        episode.stage, episode.source = "waiting" if episode.ticket else "drafting", None
        self._batch.touch(episode)

    def _joins(self, episode: Episode) -> bool:
        return self._terms.has_expert and not self._terms.paper and episode.stage in ("drafting", "held")

    def _answered(self, episode: Episode, text: str) -> None:
        if self._terms.paper and (episode.ticket or episode.state.drafts or not self._terms.memory):
            corrected = any(draft.member == EXPERT and draft.text != text for draft in episode.state.drafts)
            if corrected:  # the rounds after the first were played on an answer that no longer stands
                episode.state, episode.plan = episode.state.after(1), None
            if corrected or episode.stage == "waiting":
                episode.stage, episode.error = "drafting", None
        elif episode.source not in ("expert", "memory") and (episode.ticket or self._terms.memory):
            episode.stage, episode.error = "answered", None
            episode.source, episode.reason = (
                ("expert", episode.reason) if episode.ticket else ("memory", "sure")
            )
            self._batch.changed.add(episode)

    def ask(self, wanted: Sequence[Episode], *, checks: bool = False) -> list[Episode]:
        """Open tickets as far as the caps allow, in the transaction that counts them, and return the refused.

        With `checks`, the audits among them stand for answers that are released unseen.
        """
        if not wanted:
            return []
        first = {self.key[episode]: episode for episode in reversed(wanted)}
        kinds = self._job.kinds()
        with self._database.write() as connection:
            self._read_answers(connection, kinds)
            unanswered = [key for key in first if key not in self.answers]
            tickets.drop_closed(connection, unanswered)  # their answers are none of this kind
            existing = tickets.existing(connection, unanswered)
            new = [
                e
                for e in wanted
                if first[self.key[e]] is e and self.key[e] not in self.answers and self.key[e] not in existing
            ]
            opened = tickets.open_within(connection, self.caps, [self._ticket(episode) for episode in new])
            refused, granted = [], []
            for episode in wanted:
                key = self.key[episode]
                if key in self.answers:
                    episode.stage, episode.source = "answered", "memory"
                elif key in opened or key in existing:
                    episode.stage, episode.ticket = "waiting", ticket_id(key)
                    episode.asked = key in opened and first[key] is episode
                    self._open.add(key)
                else:
                    refused.append(episode)
                    continue
                granted.append(episode)
            lessons.add(connection, (self._lesson(episode, checks) for episode in granted))
            self.ticketed |= opened
            self.just_asked.update(episode for episode in granted if episode.asked)
            self._batch.changed.update(granted)
            self._batch.save(connection)
        return refused

    def _ticket(self, episode: Episode) -> dict[str, Any]:
        return {
            "question": self.key[episode],
            "kind": episode.state.question.kind,
            "reason": episode.reason,
            "worth": episode.copies * (episode.plan.gain if episode.plan else 1.0),
            "drafts": shown_drafts(episode),
        }

    def _lesson(self, episode: Episode, checks: bool) -> dict[str, Any]:
        verdict = by_vote(episode.state) if episode.plan is None or episode.plan.moves else episode.plan
        audit = episode.reason == "audit"
        return {
            "question": self.key[episode],
            "team": self._terms.team,
            "batch": self._batch.id,
            "state": STATE.dump_json(episode.state).decode(),
            "decided_at": len(episode.state.history),
            "probability": episode.ask_probability or 1.0,
            "policy": self._terms.policy,
            "estimate": verdict.confidence,
            "take": verdict.take,
            "checks": episode.confidence if audit and checks else None,
            "by_gold": False,
        }

    def outstanding(self) -> tuple[int, int]:
        """The file's open tickets, and how many of those a reviewer has skipped."""
        waiting = {self.key[episode] for episode in self._batch.at("waiting")}
        with self._database.read() as connection:
            if self._terms.parts > 1:
                waiting.update(episodes.ticketed(connection, run_of(self._batch.id)))
            found = tickets.existing(connection, waiting).values()
        return len(waiting), sum(tickets.SKIPPED in ticket.unreadable for ticket in found)

    async def add_drafts(self, episode: Episode) -> None:
        """Give a waiting episode's further drafts to its ticket and its lesson."""
        key = self.key[episode]

        def write(connection: Connection) -> None:
            tickets.change(connection, ticket_id(key), drafts=shown_drafts(episode))
            lessons.extend(connection, self._terms.team, key, STATE.dump_json(episode.state).decode())
            replace(self._batch, changed={episode}).save(connection)  # alone, since a group may roll back

        await self._write(write)

    async def consult(self, episode: Episode, expert: Expert, snapshot: Snapshot) -> bool:
        """Put an episode's ticket to the expert. Returns whether an answer came."""
        question = episode.state.question
        instructions = self._job.tasks[task_of(question)].instructions
        outcome = await consult(
            self._write, self._batch.worker, expert, question, snapshot.kind(question), instructions
        )
        if outcome.tokens:
            episode.state = replace(episode.state, tokens=episode.state.tokens + outcome.tokens)
            self._batch.touch(episode)
        return outcome.answered
