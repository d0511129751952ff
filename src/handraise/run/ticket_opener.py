"""Carries out the gate's asks: each ticket is opened in the transaction that checks the caps."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import islice
from typing import Any

from handraise.inbox.ticket import ShownDraft
from handraise.learning.learner import Snapshot
from handraise.policy.margin import by_vote
from handraise.policy.state import STATE, Draft
from handraise.run.answers import NOTHING_YET, name_under_kind, standings
from handraise.run.approved import withheld_wording
from handraise.run.batch import Batch
from handraise.run.episode import Episode
from handraise.run.events import Answered, Asked, AskedAgain, ExpertReplied
from handraise.run.gates.base import Ask
from handraise.run.transitions import transition
from handraise.store import lessons, questions, tickets
from handraise.store.database import Connection, backend_of
from handraise.store.home_state import Moment
from handraise.store.tickets import ticket_id

SLIP_WORTH = 2.0
"""Putting a slip right also spares the asks that it would cause, so it comes first in the queue."""


def shown_drafts(episode: Episode) -> list[dict[str, Any]]:
    """The distinct drafts, the team's best first. An audit of a label or choice shows none, to stay blind."""
    if tickets.is_blind(episode.reason, episode.question.kind):
        return []
    distinct: dict[str, Draft] = {}
    for draft in (episode.taken, *episode.state.drafts):
        if draft and draft.approved and draft.answer:  # to accept it is to give it as written
            distinct.setdefault(draft.answer, replace(draft, text=draft.answer))
        elif draft and draft.text and not draft.approved:
            distinct.setdefault(draft.text, draft)
    return [asdict(ShownDraft(draft.member, draft.text, draft.answer)) for draft in distinct.values()]


@dataclass(frozen=True, slots=True)
class TicketOpener:
    """Its methods are work for `Batch.write`."""

    batch: Batch

    def open(self, asks: Mapping[str, Ask], snapshot: Snapshot, connection: Connection) -> list[Episode]:
        """A question is asked once: an episode takes the answer or shares the ticket, if there is one."""
        config, wanted = self.batch.config, [self.batch.episodes[key] for key in asks]
        now = standings(connection, (episode.question for episode in wanted), snapshot.kind)
        standing = {
            episode.key: now.get(name_under_kind(episode.question), NOTHING_YET) for episode in wanted
        }

        shared, openers = set(), dict[str, Episode]()
        for episode in wanted:
            given, ticket = standing[episode.key].given, standing[episode.key].ticket
            if given is None and ticket is not None and ticket.closed is None:
                shared.add(ticket.question)
            elif given is None:
                openers.setdefault(episode.question.key, episode)
        granted = dict(islice(openers.items(), int(min(len(openers), config.caps.left(connection)))))

        changed, taught = [], []
        for episode in wanted:
            ask, key, text = asks[episode.key], episode.question.key, standing[episode.key].text
            if text is None and key not in granted and key not in shared:
                changed.append(transition(episode, ask.otherwise))
                continue
            asked = transition(
                episode, Asked(ticket_id(key), ask.reason, ask.assessment, granted.get(key) is episode)
            )
            taught.append(self._lesson(asked, ask))
            if text is not None:
                asked = transition(episode, ExpertReplied(text) if config.paper else Answered("memory"))
            changed.append(asked)

        opened = [
            _ticket(e) | {"traceparent": self.batch.spans.traceparent(e.key)} for e in changed if e.asked
        ]
        tickets.open_new(connection, config.caps, opened)
        if any(each.given for each in standing.values()):  # see `lessons.add`
            backend_of(connection).require_exclusive(connection)
        lessons.add(connection, taught)
        return changed

    def ask_again(self, keys: Sequence[str], snapshot: Snapshot, connection: Connection) -> list[Episode]:
        """Reopen tickets whose answers may be slips, as blind audits. The answers stand meanwhile."""
        caps, changed = self.batch.config.caps, []
        graded = {each.question: each for each in snapshot.learned.graded if each.answer}
        for episode in (self.batch.episodes[key] for key in keys):
            key, doubted = episode.question.key, graded[episode.question.key]
            if caps.left(connection) >= 1 and not tickets.is_open(connection, key):
                tickets.reopen(connection, ticket_id(key), reason="audit", drafts=[], worth=SLIP_WORTH)
                lessons.doubt(connection, self.batch.config.team, key, doubted.answer, doubted.lesson.label)
                caps.spend(connection, 1)
                changed.append(transition(episode, AskedAgain()))
        return changed

    def add_drafts(self, episode: Episode, connection: Connection) -> list[Episode]:
        """Give a waiting episode's further drafts to its ticket and its lesson."""
        key = episode.question.key
        tickets.change(connection, ticket_id(key), drafts=shown_drafts(episode))
        lessons.extend(connection, self.batch.config.team, key, STATE.dump_json(episode.state).decode())
        return [episode]

    def reopen(self, closed: Iterable[str], seen: Moment, connection: Connection) -> list[Episode]:
        """Tickets whose answers are gone or cannot be read, unless newer answers have come."""
        if questions.last_answer(connection) == seen.answer:
            for ticket in closed:
                tickets.reopen(connection, ticket)
        return []

    def _lesson(self, episode: Episode, ask: Ask) -> dict[str, Any]:
        verdict = episode.verdict or by_vote(episode.state)
        return {
            "question": episode.question.key,
            "team": self.batch.config.team,
            "batch": self.batch.id,
            "state": STATE.dump_json(episode.state).decode(),
            "decided_at": len(episode.state.history),
            "probability": episode.ask_probability or 1.0,
            "policy": self.batch.config.policy,
            "estimate": verdict.confidence,
            "take": verdict.take,
            "correction": verdict.correction,
            "checks": episode.confidence if ask.stands_for_released else None,
            "by_gold": False,
        }


def _ticket(episode: Episode) -> dict[str, Any]:
    return {
        "question": episode.question.key,
        "kind": episode.question.kind,
        "reason": episode.reason,
        "worth": episode.copies * (episode.plan.gain if episode.plan else 1.0),
        "drafts": shown_drafts(episode),
        "sources": [asdict(passage) for passage in episode.state.passages or ()],
        "withheld": withheld_wording(episode.state),
    }
