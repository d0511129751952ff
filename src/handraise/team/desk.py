"""Where a batch's episodes meet tickets: asking once, sharing, and taking the answers up."""

from collections.abc import Callable, Container, Sequence
from dataclasses import asdict, replace
from typing import Any

from sqlalchemy import Row

from handraise.episode.episode import Episode
from handraise.errors import InputError
from handraise.experts.base import Expert, ShownDraft, Ticket
from handraise.experts.stored import StoredExpert
from handraise.kinds.base import Kind
from handraise.models.base import Reply
from handraise.policy.margin import by_vote
from handraise.policy.state import EXPERT
from handraise.questions.types import Question
from handraise.store import lessons, questions, tickets
from handraise.store.tickets import Caps, ticket_id
from handraise.team.batch import Batch
from handraise.team.job import Job, Snapshot
from handraise.team.learner import STATE
from handraise.team.tasks import task_of


def to_ticket(row: Row[Any], kind: Kind, instructions: str) -> Ticket:
    question = replace(questions.QUESTION.validate_json(row.body), kind=row.kind)
    drafts = tuple(ShownDraft(**draft) for draft in row.drafts)
    return Ticket(row.id, question, kind, row.reason, drafts, instructions, row.opened)


def shown_drafts(episode: Episode) -> list[dict[str, Any]]:
    """The distinct drafts, the team's best first. An audit of a label or choice shows none, to stay blind."""
    if episode.reason == "audit" and episode.state.question.kind in ("label", "choice"):
        return []
    drafts = [draft for draft in (episode.taken, *episode.state.drafts) if draft and draft.text]
    distinct = {draft.text: draft for draft in reversed(drafts)}
    return [
        asdict(ShownDraft(distinct[text].member, text, distinct[text].answer))
        for text in dict.fromkeys(d.text for d in drafts)
    ]


class Desk:
    def __init__(self, job: Job, batch: Batch) -> None:
        self._job, self._batch, self._terms = job, batch, job.terms
        self._database = batch.database
        self.caps = Caps(job.terms.aim.budget, job.terms.daily_asks)
        self.key = {episode: episode.state.question.key for episode in batch.episodes}
        self.answers: dict[str, str] = {}
        """The experts' texts, by question."""
        self.ticketed: set[str] = set()
        """The questions that have a ticket, from any run."""
        self.just_asked: set[Episode] = set()
        self._last_answer = -1
        with self._database.read() as connection:
            found = tickets.existing(connection, self.key.values())
        self.ticketed.update(found)
        self._open = {key for key, ticket in found.items() if ticket.closed is None}

    def take_up(self, kind_of: Callable[[Question], Kind], busy: Container[Episode] = ()) -> None:
        """Give episodes the answers and the open tickets that exist for them."""
        with self._database.read() as connection:
            last = questions.last_answer(connection)
            wanted = (key for key in self.key.values() if key not in self.answers)
            given = questions.answers_to(connection, wanted) if last != self._last_answer else {}
        self._last_answer = last
        for episode, key in self.key.items():
            question = episode.state.question
            if key in given and kind_of(question).extract_trusted(given[key].text, question) is not None:
                self.answers[key] = given[key].text
                self._open.discard(key)
            if episode in busy:
                continue
            if key in self.answers:
                self._answered(episode, self.answers[key])
            elif key in self._open and self._joins(episode):
                episode.stage, episode.ticket, episode.reason = "waiting", ticket_id(key), "unsure"
                self._batch.changed.add(episode)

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
        with self._database.write() as connection:
            existing = tickets.existing(connection, first)
            given = questions.answers_to(connection, first)
            new = [
                e
                for e in wanted
                if first[self.key[e]] is e and self.key[e] not in existing and self.key[e] not in self.answers
            ]
            opened = tickets.open_within(connection, self.caps, [self._ticket(episode) for episode in new])
            for key, ticket in existing.items():
                kind = first[key].state.question.kind
                if key in given and key not in self.answers and given[key].kind != kind:
                    tickets.change(
                        connection, ticket.id, closed=None, kind=kind
                    )  # its answer is none of this kind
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
        self._last_answer = -1 if given.keys() - self.answers.keys() else self._last_answer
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
            "audit": audit,
            "policy": self._terms.policy,
            "estimate": verdict.confidence,
            "take": verdict.take,
            "checks": episode.confidence if audit and checks else None,
            "by_gold": False,
        }

    def add_drafts(self, episode: Episode) -> None:
        """Give a waiting episode's further drafts to its ticket and its lesson."""
        key = self.key[episode]
        with self._database.write() as connection:
            tickets.change(connection, ticket_id(key), drafts=shown_drafts(episode))
            lessons.extend(connection, self._terms.team, key, STATE.dump_json(episode.state).decode())
            self._batch.changed.add(episode)
            self._batch.save(connection)

    async def consult(self, episode: Episode, expert: Expert, snapshot: Snapshot) -> bool:
        """Put an episode's ticket to the expert, and store the answer at once. Returns whether one came."""
        question = episode.state.question
        with self._database.write() as connection:
            row = tickets.claim(
                connection, self._database.home, ticket_id(self.key[episode]), self._batch.worker
            )
        if row is None or (expert.name in row.unreadable and not isinstance(expert, StoredExpert)):
            return False
        ticket = to_ticket(row, snapshot.kind(question), self._job.tasks[task_of(question)].instructions)
        reply = await expert.answer(replace(ticket, question=question))
        if isinstance(reply, Reply):
            tokens = episode.state.tokens + reply.prompt_tokens + reply.completion_tokens
            episode.state, reply = replace(episode.state, tokens=tokens), reply.text
            self._batch.changed.add(episode)
        readable = reply is not None and _reads(ticket, reply)
        with self._database.write() as connection:
            if reply is not None and readable:
                questions.add_answers(connection, [(question, reply)], expert.name)
            else:
                unreadable = row.unreadable | ({} if reply is None else {expert.name: reply})
                tickets.change(connection, ticket.id, lease=None, unreadable=unreadable)
        return readable


def _reads(ticket: Ticket, text: str) -> bool:
    try:
        ticket.read(text)
    except InputError:
        return False
    return True
