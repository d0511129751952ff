"""A help desk's life: approved answers are given, changed and forgotten while customers keep asking."""

import random
import tempfile
from contextlib import ExitStack
from pathlib import Path

from helpdesk import FACTS, TOPIC_OF, chatty, desk, messages
from serving import eventually

from handraise import clock
from handraise.clock import DAY

STEPS = 70
EVENTS = {"ask": 30, "answer": 22, "undo": 1, "edit": 2, "retire": 1, "end": 1, "rewrite": 1, "forget": 1}
EVENTS |= {"wait": 2, "restart": 1}


class HelpDesk:
    def __init__(self, seed, folder, stack):
        self.dice, self.folder, self.stack, self.now = random.Random(seed), folder, stack, 1.8e9
        self.facts, self.texts, self.versions = dict(FACTS), messages(seed)[:40], 0
        self.waiting, self.answered, self.log = [], {}, []
        self.withdrawn = set()
        """Texts that may not go out again."""
        self.model = self.dice.choice(["none", chatty(self.facts)])
        self.options = self.dice.choice([{}, {"audit_rate": 0}, {"target_accuracy": 0.9}]) | {
            "home": folder / "home"
        }
        if self.dice.random() < 0.4:
            self.options["knowledge"] = folder / "returns.md"
            self.options["knowledge"].write_text(self.facts["returns"])
        self.shop = stack.enter_context(desk(self.model, **self.options))

    def ask(self):
        text, user = self.dice.choice(self.texts), f"customer-{self.dice.randrange(12):02}"
        result = self.shop.ask(text, user)
        said = result.solution or ""
        assert "customer-" not in said or user in said, f"{user} was told {said!r}"
        is_own = result.source == "memory" and user in said
        assert is_own or not any(old in said for old in self.withdrawn), f"{said!r} had been withdrawn"
        if result.status == "waiting":
            self.waiting.append((text, user, result))
        self.log.append((result.status, result.source, said))

    def answer(self):
        if not self.waiting:
            return
        text, user, result = self.waiting.pop(self.dice.randrange(len(self.waiting)))
        if result.ticket not in self.answered:
            is_general = self.dice.random() < 0.8
            reply = self.facts[TOPIC_OF[text]] if is_general else f"For {user} alone, we make an exception."
            self.shop.answer(result, reply, general=is_general)
            self.answered[result.ticket] = (reply, text, user, result)

    def undo(self):
        if self.answered:
            _, text, user, result = self.answered.pop(ticket := self.dice.choice(list(self.answered)))
            self.shop.review.undo(ticket, "reviewer")
            self.waiting.append((text, user, result))

    def edit(self):
        self._change(lambda answer, new: self.shop.answers.edit(answer.id, new))

    def retire(self):
        self._change(lambda answer, new: self.shop.answers.retire(answer.id))

    def end(self):
        self._change(lambda answer, new: self.shop.answers.set_end(answer.id, "2020-01-01"))

    def rewrite(self):
        if "knowledge" in self.options:
            self._new_fact("returns")

    def forget(self):
        if self.answered:
            ticket = self.dice.choice(list(self.answered))
            self.check_answers()
            self.shop.served.team.forget(ticket)
            self.answered, self.waiting = {}, []  # drafts that quoted it may have gone with it

    def wait(self):
        self.now += self.dice.choice([700, 2 * DAY, 40 * DAY])

    def restart(self):
        self.stack.close()
        self.shop = self.stack.enter_context(desk(self.model, **self.options))

    def check_answers(self):
        for reply, _, _, result in self.answered.values():
            assert self.shop.service.result(result.id).answer == reply, "a person's answer was lost"

    def _change(self, change):
        topic = self.dice.choice(list(FACTS))
        if found := [each for each in self.shop.answers.list() if each.text == self.facts[topic]]:
            change(found[0], self._new_fact(topic))

    def _new_fact(self, topic):
        self.versions += 1
        self.withdrawn.add(self.facts[topic])
        self.facts[topic] = new = FACTS[topic].replace(
            next(filter(str.isdigit, FACTS[topic])), str(100 + self.versions), 1
        )
        if topic == "returns" and (article := self.options.get("knowledge")):
            article.write_text(new + " " * self.versions)
            eventually(lambda: self.shop.served.team.home.knowledge.articles.now().passages[0].text == new)
        return new


def live(seed):
    """Gives what each customer was told."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as outer, ExitStack() as stack:
        life = None
        outer.enter_context(clock.reading_from(lambda: life.now if life else 1.8e9))
        life = HelpDesk(seed, Path(folder), stack)
        for event in life.dice.choices(list(EVENTS), list(EVENTS.values()), k=STEPS):
            life.now += 1
            getattr(life, event)()
            life.shop.served.drain()
        life.check_answers()
        return life.log
