"""Telling reviewers of tickets, in digests.

A digest is read off the tickets as they are, so it names only those that still wait, whichever process opened
them. It counts as told once the channel has taken it: a failure loses nothing, and only a kill between those
two steps sends one twice.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from handraise import clock
from handraise.errors import log
from handraise.inbox.channels import SEND_SECONDS, WHY, Channel, Paragraph, channels_of
from handraise.inbox.lists import due, excerpt
from handraise.settings.service import ServiceSettings
from handraise.store import holds, notices, questions, routing, ticket_lists
from handraise.store.database import COMMON, Connection, Database, Stored
from handraise.store.notices import TicketEvent
from handraise.store.tickets import ticket_id

CLAIM_SECONDS = 4 * SEND_SECONDS
FIRST_PAUSE, LONGEST_PAUSE = 15, 900
MOST_LINES, LINE_LENGTH = 10, 120
EVENTS = {"overdue": "overdue", "passed": "passed on", "second": "for a second review", "opened": "new"}
"""With their words. Of several that a ticket has had since the last digest, the first is named."""


@dataclass(frozen=True, slots=True)
class Waiting:
    """A ticket that needs a person."""

    question: str
    events: list[TicketEvent]
    people: tuple[str, ...]
    """Empty if it is for everyone."""
    is_in_hand: bool
    """Someone is looking at it, or the team is trying a hint."""


class Notifier:
    def __init__(self, database: Database, settings: ServiceSettings, address: str) -> None:
        """Links begin with the `address`."""
        self._database, self._settings, self._inbox = database, settings, f"{address}/inbox"
        self.channels = channels_of(settings.notify)
        with database.write(locks=[COMMON]) as connection:
            notices.register(connection, (channel.id for channel in self.channels))

    def send_due(self) -> int:
        """Send a digest to each channel that has rested and has news. Gives how many were sent."""
        with self._database.read() as connection:
            states = notices.states(connection)
            rested = [channel for channel in self.channels if states[channel.id].due <= clock.now()]
            waiting = self._waiting(connection) if rested else []
            ready = [c for c in rested if self._news(c, waiting, notices.told(connection, c.id))]
        return sum(map(self._send, ready))

    def failing(self) -> list[Channel]:
        """Those whose last digest did not get through."""
        with self._database.read() as connection:
            states = notices.states(connection)
        return [channel for channel in self.channels if states[channel.id].failures]

    def send_test(self, channel: Channel) -> bool:
        words = f"Notices of tickets{_for(channel.people)} will come here."
        return channel.send("Handraise: a test", [Paragraph(words, self._inbox)])

    def _send(self, channel: Channel) -> bool:
        with self._database.write(locks=[COMMON]) as connection:
            if not notices.claim(connection, channel.id, CLAIM_SECONDS):
                return False
        with self._database.read() as connection:  # anew, since another process may have had a turn
            waiting, told = self._waiting(connection), notices.told(connection, channel.id)
            news = self._news(channel, waiting, told)
            failures = notices.states(connection)[channel.id].failures
            digest = self._digest(connection, channel, waiting, news)
        is_sent = bool(news) and channel.send(*digest)
        with self._database.write(locks=[COMMON]) as connection:
            if is_sent:
                events = [event for each in waiting if each.question in news for event in each.events]
                current = {event for each in waiting for event in each.events}
                notices.note_told(connection, channel.id, events, sorted(told - current))
                notices.rest(connection, channel.id, self._settings.notify_every, 0)
            elif news:
                pause = min(LONGEST_PAUSE, FIRST_PAUSE * 2 ** min(failures, 20))
                notices.rest(connection, channel.id, pause, failures + 1)
                log.warning("%s did not take a notice; trying again in %d s. %s", channel.name, pause, WHY)
            else:
                notices.rest(connection, channel.id, 0, failures)
        return is_sent

    def _waiting(self, connection: Connection) -> list[Waiting]:
        rows, held = ticket_lists.unfinished(connection), holds.live(connection)
        assigned = routing.assigned(connection, (row.question for row in rows), self._settings.deadline)
        passes = routing.times_passed(connection, (row.question for row in rows))
        return [
            Waiting(
                row.question,
                self._events(row, passes),
                assigned.get(row.question, ()),
                row.hinted or row.question in held,
            )
            for row in rows
        ]

    def _events(self, ticket: Stored, passes: Mapping[str, float]) -> list[TicketEvent]:
        passed, since = passes.get(ticket.question, 0), ticket.closed or ticket.opened
        times = {
            "overdue": ticket.opened if due(ticket, self._settings.deadline)[1] else None,
            "passed": passed if passed >= since else None,
            "second": ticket.closed,
            "opened": ticket.opened if ticket.closed is None else None,
        }
        return [(ticket.question, name, time) for name in EVENTS if (time := times[name]) is not None]

    def _is_for(self, channel: Channel, ticket: Waiting) -> bool:
        """A ticket goes to its people's own channels, or else to the shared ones, or else to all."""
        own = [each for each in self.channels if not set(each.people).isdisjoint(ticket.people)]
        return channel in (own or [each for each in self.channels if not each.people] or self.channels)

    def _news(self, channel: Channel, waiting: Sequence[Waiting], told: set[TicketEvent]) -> dict[str, str]:
        """By question, the event to name."""
        return {
            ticket.question: name
            for ticket in waiting
            if (name := next((event[1] for event in ticket.events if event not in told), None))
            and not ticket.is_in_hand
            and self._is_for(channel, ticket)
        }

    def _digest(
        self, connection: Connection, channel: Channel, waiting: Sequence[Waiting], news: Mapping[str, str]
    ) -> tuple[str, list[Paragraph]]:
        counts, lines = Counter(news.values()), []
        for ticket in [each for each in waiting if each.question in news][:MOST_LINES]:
            id, words = ticket_id(ticket.question), EVENTS[news[ticket.question]].capitalize()
            words += _for(ticket.people)
            if self._settings.notify_questions:
                words += f": {excerpt(questions.load(connection, ticket.question).text, LINE_LENGTH)}"
            lines.append(Paragraph(words, f"{self._inbox}/{id}"))
        summary = ", ".join(
            f"{counts[name]:,} {words}" for name, words in reversed(EVENTS.items()) if counts[name]
        )
        more = f"And {len(news) - len(lines):,} more. " * (len(news) > len(lines))
        total = sum(self._is_for(channel, ticket) for ticket in waiting)
        title = f"Handraise: {len(news):,} {'ticket needs' if len(news) == 1 else 'tickets need'} a person"
        return title, [
            Paragraph(f"{summary}."),
            *lines,
            Paragraph(f"{more}Waiting in all: {total:,}.", self._inbox),
        ]


def _for(people: Sequence[str]) -> str:
    return f" for {', '.join(people)}" if people else ""
