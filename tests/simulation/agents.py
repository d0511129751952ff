"""An agent's life: calls, records, tags and own answers go through one service while reviewers dawdle."""

import json
import random
import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from agent_world import TOOLS, arguments_of, call, calling, said
from scripted import Scripted
from serving import serving

from handraise import Team, clock
from handraise.clock import DAY

STEPS = 90
EVENTS = {"call": 30, "record": 10, "tag": 4, "check": 4, "resend": 8, "poll": 10, "review": 34}
EVENTS |= {"undo": 1, "wait": 1, "restart": 1}
ORDER = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
OPTIONS = [
    {},
    {"never_ask": ["get_*"]},
    {"always_ask": ["get_order"], "never_ask": ["*_order"]},
    {"target_accuracy": 0.8},
    {"daily_asks": 12},
    {"policy": "margin", "defer_cost": 2},
]


def careless(request, n):
    """Breaks some calls, and now and then copies the name of a remembered case."""
    dice, asked = random.Random(request.seed), request.question.text
    if request.tools:
        name, order = asked.split()
        arguments = {"get_order": {"order": int(order)}, "refund": {"order": int(order), "amount": 5}}
        return calling(call(name, **arguments.get(name, {}) if dice.random() < 0.9 else {"order": "?"}))
    if request.schema == ORDER:
        shown = [
            line[10:] for line in request.messages[0]["content"].splitlines() if line.startswith("> Answer: ")
        ]
        return shown[0] if shown and len(asked) % 2 else json.dumps({"name": asked.split()[-1]})
    return dice.choice(['["late"]', '["late", "angry"]', "?"])


class AgentLife:
    def __init__(self, seed, folder, stack):
        self.dice, self.stack, self.now = random.Random(seed), stack, 1.8e9
        self.options = OPTIONS[seed % len(OPTIONS)] | {"home": folder / "home", "labels": ["late", "angry"]}
        self.settings = self.dice.choice([{}, {"deadline": 30, "on_overdue": "release"}])
        self.sent, self.reviewed, self.received = {}, {}, {}
        self.approvals, self.deliveries = Counter(), Counter()
        self.restart()

    def restart(self):
        self.stack.close()
        team = self.stack.enter_context(Team(Scripted(careless), kind="tags", **self.options))
        self.served = self.stack.enter_context(serving(team, **self.settings))

    def call(self):
        [name] = self.dice.choices(["get_order", "refund", "drop_database"], [8, 3, 1])
        self._send(messages=said(f"{name} {self.dice.randrange(6)}"), tools=TOOLS)

    def record(self):
        self._send(question=f"Please ship it to {'Z' + 'a' * self.dice.randrange(1, 9)}n", schema=ORDER)

    def tag(self):
        self._send(question=f"Parcel {self.dice.randrange(9)} is late")

    def check(self):
        self._send(question=f"Parcel {self.dice.randrange(9)} is lost", draft=["angry"], confidence=0.9)

    def resend(self):
        if self.sent:
            self._send(**self.dice.choice([*self.sent.values()]))

    def poll(self):
        if self.sent:
            self._receive(self.dice.choice([*self.sent]))

    def review(self):
        review = self.served.service.review
        if not (waiting := review.peek("reviewer")):
            return
        ticket = review.ticket(self.dice.choice(sorted(waiting)))
        name, *_, last = ticket.question.text.split()
        answer = {"name": last} if ticket.question.kind == "json" else ["late"]
        if ticket.question.chat:
            arguments = {"order": int(last)} | (
                {"amount": self.dice.choice([5, 5, 2])} if name == "refund" else {}
            )
            answer = (
                ticket.rejection("No.") if name == "drop_database" else {"name": name, "arguments": arguments}
            )
            self.approvals[name] += name != "drop_database"
        review.answer(ticket.id, "reviewer", answer)
        self.reviewed[ticket.id] = answer

    def undo(self):
        if self.reviewed:
            del self.reviewed[ticket := self.dice.choice([*self.reviewed])]
            self.served.service.review.undo(ticket, "reviewer")

    def wait(self):
        self.now += self.dice.choice([60, 2 * DAY, 9 * DAY])

    def _send(self, **fields):
        fields.setdefault("user", self.dice.choice(["ann", "ann", "bob"]))
        self.sent[id := self.served.service.submit(caller="shop", **fields)] = fields
        self.served.drain()
        self._receive(id)

    def _receive(self, id):
        result, fields = self.served.service.result(id, caller="shop"), self.sent[id]
        if result.status != "answered":
            return
        if "tools" in fields and id not in self.received:
            self._check_call(result)
        elif "schema" in fields:
            assert result.answer == {"name": fields["question"].split()[-1]}, "another case's value went out"
        elif "draft" in fields and result.source == "team":
            assert result.answer == fields["draft"], "the caller's answer was replaced"
        self.received[id] = result.answer

    def _check_call(self, result):
        if result.source == "team":
            [name] = (each["function"]["name"] for each in result.answer["tool_calls"])
            assert name not in self.options.get("always_ask", ()), "it should always have been asked"
            assert result.reason == "never_ask" or self.approvals[name] >= 10, f"{name} went out untried"
        elif "tool_calls" in result.answer:
            self.deliveries[result.question_key] += 1
            assert self.deliveries[result.question_key] == 1, "an approval was replayed"
            assert arguments_of(result.answer) == [self.reviewed[result.question_key[:12]]["arguments"]]


def live(seed):
    """Gives the answers that were received."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as outer, ExitStack() as stack:
        life = None
        outer.enter_context(clock.reading_from(lambda: life.now if life else 1.8e9))
        life = AgentLife(seed, Path(folder), stack)
        for event in life.dice.choices(list(EVENTS), list(EVENTS.values()), k=STEPS):
            life.now += 1
            getattr(life, event)()
            life.served.drain()
        for id in life.sent:
            life._receive(id)
        return [*life.received.values()]
