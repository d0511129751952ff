"""The reviewers, who also keep their own record of what they were asked and what they were told is stored."""

from dataclasses import asdict

from handraise.service.review.review import Review
from handraise.settings.service import ServiceSettings


class WebInbox:
    """`/api/tickets`, with the methods of `Review`."""

    def __init__(self, served):
        self._served, self._clients = served, {}

    def _call(self, reviewer, method, path, **body):
        if reviewer not in self._clients:
            self._clients[reviewer] = self._served.client("reviewer", reviewer)
        reply = self._clients[reviewer].request(method, f"/api/tickets{path}", json=body or None)
        assert reply.is_success, reply.text
        return reply.json() if reply.content else None

    def next(self, reviewer):
        return (self._call(reviewer, "POST", "/next") or {}).get("id")

    def show(self, id, reviewer):
        return self._call(reviewer, "GET", f"/{id}")

    def answer(self, id, reviewer, text, **seen):
        return self._call(reviewer, "POST", f"/{id}/answer", text=text, **seen)

    def settle(self, id, reviewer, keep):
        self._call(reviewer, "POST", f"/{id}/settle", keep=keep)

    def undo(self, id, reviewer):
        self._call(reviewer, "POST", f"/{id}/undo")

    def hint(self, id, reviewer, text):
        self._call(reviewer, "POST", f"/{id}/hint", text=text)

    def skip(self, id, reviewer):
        self._call(reviewer, "POST", f"/{id}/skip")

    def release(self, id, reviewer):
        self._call(reviewer, "DELETE", f"/{id}/lease")


class PythonInbox:
    """`Review` with no service behind it, whose next waves `team.inbox` opens."""

    def __init__(self, team):
        self._team, self._review = team, Review(team.home, ServiceSettings())
        self.undo, self.skip, self.release = self._review.undo, self._review.skip, self._review.release
        self.settle = self._review.settle

    def next(self, reviewer):
        if (id := self._review.next(reviewer)) is None:
            self._team.inbox.list()
        return id or self._review.next(reviewer)

    def show(self, id, reviewer):
        return asdict(self._review.show(id, reviewer))

    def answer(self, id, reviewer, text, **seen):
        return asdict(self._review.answer(id, reviewer, text, **seen))


class People:
    name = "ann"
    """As an `Expert`, who answers within the run."""

    def __init__(self, life):
        self._life, self._task, self._dice, self._habit = life, life.task, life.dice, life.scenario.people
        self.standing = {}
        """By `subject`: the answer that must be its result."""
        self.acknowledged = {}
        """By subject: its ticket, and each reviewer with a text that was stored."""
        self.touched = set()
        """The subjects that people have acted on since the last look at the results."""
        self.since_rollback = set()
        """And those since the last rollback."""
        self.faults = []

    def subject(self, ticket, text):
        """What an answer is for: the question's words or, among strangers, the one call with the ticket."""
        return ticket if self._life.scenario.has_strangers else text

    async def answer(self, ticket):
        self._note_asked(ticket.id, text := ticket.question.text)
        self._note_stored(ticket.id, text, self.name, answer := self._task.verdict(text), stands=True)
        return answer

    def work(self, count):
        """Deal with so many tickets, or with all that are offered."""
        inbox = self._life.inbox
        for _ in range(count):
            if (id := inbox.next("ann")) is None:
                return
            view = inbox.show(id, "ann")
            self._note_asked(id, view["question"])
            self._deal_with(inbox, view, self._habit if self._dice.random() < 0.3 else "slow")
            self._life.drain()

    def finish(self):
        """Answer all that is open in the terminal inbox, wave after wave. Returns how many there were."""
        inbox, count, is_served = self._life.team.inbox, 0, self._life.scenario.is_served
        for ticket in inbox.list() if is_served else inbox.review("cy"):
            if is_served and self._life.inbox.show(ticket.id, "cy")["state"] != "open":
                continue  # the service has withdrawn it
            self._note_asked(ticket.id, text := ticket.question.text)
            inbox.answer(ticket, answer := self._task.verdict(text), "cy")
            self._note_stored(ticket.id, text, "cy", answer, stands=True)
            self._life.drain()
            count += 1
        return count

    def forget(self, subject):
        self.standing.pop(subject, None)
        self.acknowledged.pop(subject, None)

    def check_nothing_is_lost(self):
        assert not self.faults
        subjects = sorted(self.acknowledged)
        for subject in subjects[:: 1 + len(subjects) // 30]:
            ticket, said = self.acknowledged[subject]
            view = self._life.inbox.show(ticket, "auditor")
            assert said <= {(each["author"], each["text"]) for each in view["history"]}, subject
            assert (view["answer"] and view["answer"]["text"]) == self.standing.get(subject), subject

    def _deal_with(self, inbox, view, habit):
        id, text = view["id"], view["question"]
        right, slip = self._task.verdict(text), self._task.verdict(text, 1)
        self._life.pass_time(5)
        if habit == "skipping":
            inbox.skip(id, "ann")
        elif habit == "correcting" and self._dice.random() < 0.3:  # the first reply was lost
            self._give(inbox, id, text, "ann", slip, stands=True)
            assert not self._give(inbox, id, text, "ann", right, stands=True)["conflict"]
        elif habit == "correcting":
            self._give(inbox, id, text, "ann", slip, stands=True)
            self._give(
                inbox, id, text, "ben", right, stands=True, replaces=inbox.show(id, "ben")["answer"]["id"]
            )
        elif habit == "undoing":
            self._give(inbox, id, text, "ann", slip, stands=True)
            inbox.undo(id, "ann")
            del self.standing[self.subject(id, text)]
        elif habit == "two at once":
            if other := inbox.next("ben"):
                assert other != id, "two reviewers were given one ticket"
                inbox.release(other, "ben")
            self._give(inbox, id, text, "ben", right, stands=True)  # he had it open, without a lease
            assert self._give(inbox, id, text, "ann", slip, stands=False)["conflict"]
            self._settle(inbox, id, text, slip)
        elif (
            self._life.scenario.is_served
            and view["takes_hint"]
            and not view["hints"]
            and self._dice.random() < 0.1
        ):
            inbox.hint(id, "ann", "Read it again.")
        else:
            self._give(inbox, id, text, "ann", right, stands=True)

    def _settle(self, inbox, id, text, slip):
        """Ben's answer wins. Then a page from before tries to overturn that, or he takes it back."""
        stale = inbox.show(id, "dee")
        seen = {"replaces": stale["answer"]["id"], "revision": stale["revision"]}
        inbox.settle(id, "cy", seen["replaces"])
        if self._dice.random() < 0.5:
            assert self._give(inbox, id, text, "dee", slip, stands=False, **seen)["conflict"]
        else:
            inbox.undo(id, "ben")
            inbox.release(id, "ben")
            del self.standing[self.subject(id, text)]

    def _give(self, inbox, id, text, reviewer, answer, stands, **seen):
        given = inbox.answer(id, reviewer, answer, **seen)
        assert (given["role"] in ("first", "correction")) == stands
        self._note_stored(id, text, reviewer, answer, stands)
        self._life.drain()
        return given

    def _note_asked(self, ticket, text):
        if self.subject(ticket, text) in self.standing:
            self.faults.append(f"asked twice: {text}")

    def _note_stored(self, ticket, text, reviewer, answer, stands):
        subject = self.subject(ticket, text)
        self.acknowledged.setdefault(subject, (ticket, set()))[1].add((reviewer, answer))
        self.touched.add(subject)
        self.since_rollback.add(subject)
        if stands:
            self.standing[subject] = answer
