"""One seed's reviewers: routes change, tickets are passed on, and two processes send the notices."""

import random
import re
from collections import Counter, defaultdict

from mailboxes import hook
from reviewing import review_of, split
from scripted import plain_team

from handraise import InputError, clock
from handraise.inbox.notices import LONGEST_PAUSE, MOST_LINES, Notifier
from handraise.server.tokens import Tokens
from handraise.settings.service import ServiceSettings

PEOPLE, LABELS, TOPICS = ("ann", "ben", "cy"), ("cards", "loans", "fraud"), ("shop", "app", None)


class Office:
    def __init__(self, seed, chat):
        self.dice, self.chat, self.now = random.Random(seed), chat, 20_000.0 * clock.DAY
        self.settings = {
            "deadline": self.dice.choice([None, 4000]),
            "second_review": self.dice.choice([0, 0.5]),
        }
        names = self.dice.sample(["", "ann=", "ben,cy="], self.dice.randint(1, 3))
        self.notify = [f"{name}json://{chat.place}/{number}" for number, name in enumerate(names)]
        self.present, self.rows, self.said = [*PEOPLE], {}, {}
        self.occasions = Counter()
        """By ticket: how often there has been reason to tell a channel of it."""

    def play(self):
        self.restart()
        for name in PEOPLE:
            self.tokens.create(name, "reviewer")
        steps = [
            self.ask,
            self.route,
            self.work,
            self.wait,
            self.restart,
            self.outage,
            self.leave,
            self.forget,
        ]
        for step in [self.ask, *self.dice.choices(steps, [4, 3, 9, 3, 1, 1, 0.5, 0.5], k=30)]:
            self.now += 1
            step()
            self.dice.choice(self.senders).send_due()
            self.check_someone_is_offered_each()
        self.chat.is_down = False
        self.now += LONGEST_PAUSE
        self.senders[0].send_due()
        self.check_notices()
        for name in self.present * 2:
            for view in ("skipped", "waiting", "second"):
                for line in self.review.list(name, view).tickets:
                    self.answer(line.id, name)
        assert not self.team.inbox.list()
        assert {line.id: line.answer for line in self.team.inbox.search(author=self.present[0])} == self.said

    def restart(self):
        self.team = plain_team("recorded", kind="label", labels=LABELS, audit_rate=1)
        self.review, self.tokens = review_of(self.team, **self.settings), Tokens(self.team.home.database)
        settings = ServiceSettings(notify=self.notify, **self.settings)
        self.senders = [Notifier(self.team.home.database, settings, "http://inbox.test") for _ in range(2)]

    def ask(self):
        """Where the drafts agree, the ticket is a blind audit."""
        if len(self.unfinished()) < MOST_LINES:  # so that a digest names them all
            drafts, topic = self.dice.choices(LABELS[:2], k=3), self.dice.choice(TOPICS)
            row = split(f"Private message {self.now}", *drafts, topic=topic)
            self.rows[ticket := self.team.ask(**row).ticket] = row
            self.occasions[ticket] = 1 + bool(self.settings["deadline"])

    def route(self):
        topics, labels = self.dice.sample(TOPICS[:2], self.dice.randint(0, 1)), self.dice.sample(LABELS, 1)
        self.team.inbox.route(self.dice.choice(self.present), topics=topics, labels=labels)

    def work(self):
        name, to = self.dice.choice(self.present), self.dice.choice([*PEOPLE, None])
        if (id := self.review.next(name)) is None:
            return
        view, action = self.review.show(id, name), self.dice.choice(["answer", "pass", "pass", "skip"])
        assert name in (view.assigned_to or [name]), "a ticket was offered to the wrong person"
        if view.blind and not view.passed:
            by_topic = {route.reviewer for route in self.team.inbox.routes() if view.topic in route.topics}
            assert {*view.assigned_to} <= by_topic, "a blind audit went by its label"
        if action == "answer":
            self.answer(id, name)
        elif action == "skip":
            self.review.skip(id, name)
        else:
            try:
                self.review.pass_on(id, name, to, "Private note")
                assert self.review.show(id, name).assigned_to == ((to,) if to else ())
                self.occasions[id] += 1
            except InputError:
                assert to not in self.present or view.state == "second"

    def answer(self, id, name):
        self.review.answer(id, name, self.said.setdefault(id, self.dice.choice(LABELS)))
        self.occasions[id] += bool(self.settings["second_review"])

    def wait(self):
        self.now += self.dice.choice([300, 300, 3000, clock.DAY])

    def outage(self):
        self.chat.is_down = not self.chat.is_down

    def leave(self):
        if len(self.present) > 2:
            self.tokens.revoke(self.present.pop(self.dice.randrange(3)))

    def forget(self):
        if self.rows:
            self.team.forget([id := self.dice.choice(sorted(self.rows))])
            del self.rows[id]
            self.said.pop(id, None)

    def unfinished(self):
        return {id for id in self.rows if id not in self.said} | self.listed("newcomer", "second", "others")

    def listed(self, name, *views):
        return {line.id for view in views for line in self.review.list(name, view).tickets}

    def check_someone_is_offered_each(self):
        """Or else all who could have it have skipped it."""
        offered = set().union(*(self.listed(name, "waiting", "second") for name in self.present))
        for id in self.unfinished() - offered:
            for name in self.present:
                assert self.review.show(id, name).state == "answered" or id in self.listed(name, "skipped")

    def check_notices(self):
        heard = defaultdict(Counter)
        for notice in self.chat.received:
            heard[notice["path"]].update(re.findall(r"/inbox/(\w+)", notice["message"]))
            assert not any(word in str(notice) for word in ("Private", *LABELS))
        assert all(times <= self.occasions[id] for told in heard.values() for id, times in told.items())
        assert self.unfinished() <= set().union(*heard.values()), "nobody was told of a ticket"


def play(seed):
    with hook() as chat:
        office = Office(seed, chat)
        with clock.reading_from(lambda: office.now):
            office.play()
