"""One life of a home: questions come, people answer, things change, and everything is checked in between."""

import logging
import random
import shutil
from collections import Counter
from contextlib import ExitStack, chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from fake_openai import FakeOpenAI
from serving import serving

from handraise import Team, clock
from handraise.backup import SQLITE, back_up, restore
from simulation.doors import DOORS, stat
from simulation.people import People, PythonInbox, WebInbox
from simulation.provider import Provider
from simulation.scenario import AIMS, LABELS, THOUGHT, SimulatedModel, Task

MIDNIGHT = 20_000 * clock.DAY
EXPECTED_ERRORS = ("the provider", "no answer found", "submit it again", "refused this question", "used up")
ROLLBACK_HOLDS_FOR = 20
"""Answers."""


class Life:
    def __init__(self, scenario, slowness=0.0):
        self.scenario, self.dice, self.task = scenario, random.Random(f"life {scenario.seed}"), Task(scenario)
        self.model, self.people = SimulatedModel(scenario, self.task, slowness), People(self)
        self.settings = {"kind": scenario.kind, "budget": scenario.budget, "daily_asks": scenario.daily_asks}
        self.settings |= scenario.settings | ({"labels": LABELS} if scenario.kind == "label" else {})
        self.settings["daily_tokens"] = scenario.daily_tokens
        self.files, self.story, self.outcome = [], [], []
        self.arrivals = 0
        """Questions that have come in, each of which adds its share to the budget."""
        # Which calls fit under a cap is a race, and strangers are named at random.
        self.is_repeatable = not (scenario.daily_tokens or scenario.has_strangers)
        self._now, self._process, self._server = MIDNIGHT + 3600.0, ExitStack(), None
        self._provider, self._rolled_back = Provider(self.model, scenario.seed), None
        self._tickets, self._forgotten_tickets, self._asked_on = set(), 0, Counter()

    def play(self):
        """Returns all the results that were ever seen."""
        errors, logger = _Errors(logging.ERROR), logging.getLogger("handraise")
        with ExitStack() as stack:
            stack.enter_context(chdir(stack.enter_context(TemporaryDirectory())))
            stack.enter_context(clock.reading_from(lambda: self._now))
            if self.scenario.door == "command" or self.scenario.daily_tokens:
                self._server = stack.enter_context(FakeOpenAI(self._provider))
            logger.addHandler(errors)
            stack.callback(logger.removeHandler, errors)
            stack.callback(self._process.close)

            self.restart()
            self.add_questions()
            self.check()
            changes = [
                self.restart,
                self.change_settings,
                self.forget,
                self.add_questions,
                self.next_day,
            ]
            changes += [self.outage, self.interruption, self.roll_back, self.change_ways]
            for change in self.dice.choices(changes, [3, 3, 3, 3, 1, 1, 1, 2, 2], k=self.dice.randint(1, 4)):
                self.people.work(self.dice.randint(0, 10 + self.scenario.size // 10))
                self.story.append(change.__name__)
                change()
                self.check()
            if self.scenario.seed % 3 == 0:
                self.lose_the_disk()
            self.finish()
        assert not errors.messages, errors.messages
        return self.outcome

    # What happens

    def restart(self):
        self._process.close()
        expert = self.people if self.scenario.people == "instant" else "inbox"
        model = self.model_name() if self.scenario.daily_tokens else self.model
        self.team = self._process.enter_context(Team(model, expert=expert, **self.settings))
        if self.scenario.is_served:
            self.served = self._process.enter_context(serving(self.team))
            self.client, self.inbox = self.served.client(), WebInbox(self.served)
            self.drain()
        else:
            self.inbox = PythonInbox(self.team)

    def lose_the_disk(self):
        """Just after a backup of the running home, with tickets open. A run on PostgreSQL stays there."""
        home, file = self.team.home.path, Path("backup.zip")
        saved = back_up(home, self.team.home.database.url, file)
        self._process.close()
        shutil.rmtree(home)
        assert restore(file, home, SQLITE) == saved
        self.restart()
        self.check()

    def add_questions(self):
        """A later file overlaps the first, and a few rows repeat."""
        size = self.scenario.size if not self.files else self.dice.randint(3, 5 + self.scenario.size // 3)
        start = self.dice.randint(self.scenario.size // 2, self.scenario.size) if self.files else 0
        self._add_file([n - (self.dice.random() < 0.05) for n in range(start + 1, start + size + 1)])

    def change_settings(self):
        if self.scenario.kind == "label" and self.dice.random() < 0.5:
            self.settings["labels"] = [*self.settings["labels"], f"new_queue_{len(self.story)}"]
        elif self.scenario.is_paper or self.dice.random() < 0.3:
            self.settings["agents"] = self.dice.randint(1, 4)
        else:
            self.settings |= {"defer_cost": None, "target_accuracy": None} | self.dice.choice(AIMS)
        self.restart()

    def forget(self):
        """A whole file that overlaps another, or some questions from the inbox and its past."""
        if not self.scenario.is_stream and self.dice.random() < 0.5:
            self.add_questions()
            self.check()
            asked, file = self._count_tickets()["asked"], self.dice.choice([f for f in self.files if f.rows])
            file.forget()
            chosen, file.rows = {row["question"] for row in file.rows.values()}, {}
            chosen -= {row["question"] for other in self.files for row in other.rows.values()}
            self._forgotten_tickets += asked - self.team.status()["asked"]
        else:
            chosen = {
                subject: ticket for subject, (ticket, _) in sorted(self.people.acknowledged.items())[:3]
            }
            chosen |= {self._subject_of(ticket): ticket.id for ticket in self.team.inbox.list()[:2]}
            if not chosen:
                return
            self._count_tickets()
            for file in self.files if self.scenario.has_strangers else ():
                results = file.results()
                file.rows = {id: row for id, row in file.rows.items() if results[id]["ticket"] not in chosen}
            assert self.team.forget(list(chosen.values())).questions == len(chosen)
            self._forgotten_tickets += len(chosen)
        for subject in chosen:
            self.people.forget(subject)
        for file in self.files:
            file.rows = {id: row for id, row in file.rows.items() if row["question"] not in chosen}
        if not self.scenario.is_stream:  # questions whose drafts drew on them come in anew
            self.arrivals += sum(len(file.rows) for file in self.files) * (self.settings["encoder"] is None)
        self.drain()

    def next_day(self):
        self._count_tickets()
        self._now += clock.DAY
        self.drain()

    def outage(self):
        """The provider is down while questions come, and is back an hour later."""
        self.model.is_down = True
        self.is_repeatable &= self.scenario.door != "rest"  # whose questions are then all taken at once
        self.add_questions()
        self._recover()

    def interruption(self):
        """It goes down in the middle. Which calls got through is a race, so this life cannot be repeated."""
        self.model.calls_until_down, self.is_repeatable = self.dice.randint(1, 20), False
        self.add_questions()
        self._recover()

    def roll_back(self):
        """The newest policy is taken back, and then a few more answers come."""
        self.people.work(8)
        self.pass_time(120)  # a service stores a version once a minute
        self.check(thoroughly=False)
        if any(version["status"] == "live" for version in self.team.status()["versions"]):
            old, _ = self.team.rollback()
            self._rolled_back, self.people.since_rollback = old, set()
            self.add_questions()
            self.check(thoroughly=False)
            self.people.work(5)
            self.pass_time(120)

    def change_ways(self):
        """Once the team is trusted, the experts answer some questions otherwise. A file keeps its target."""
        scenario = self.scenario
        if not scenario.is_paper and not self.settings.get("target_accuracy"):
            self.settings |= {"defer_cost": None, "target_accuracy": 0.9}
            self.restart()
        self._work_off()
        first = max(2 * scenario.size + 10, *self.task.number_of.values()) + 1
        self.task.changes_from = self.task.changes_from or first
        self._add_file(range(first, first + (10 if scenario.is_stream or scenario.kind == "open" else 30)))
        if scenario.is_free_to_ask and not scenario.is_stream:
            self._work_off()
            rows, results = self.files[-1].rows, self.files[-1].results()
            wrong = [
                id
                for id, result in results.items()
                if result["source"] == "team" and result["answer"] != self.task.verdict(rows[id]["question"])
            ]
            assert len(wrong) <= 0.2 * len(rows), f"{len(wrong)} of {len(rows)} went out the old way"

    def finish(self):
        """With a sound model and willing people, nothing may be left waiting."""
        self.model.is_mended = True
        self._retry()
        self._work_off()
        self._check_trust(self.check())
        if self.scenario.door in ("rest", "chat") and not self.scenario.has_strangers:
            self.files[0].check_strangers()
        elif not self.scenario.is_served:
            self._check_approvals()
        if self.scenario.kind == "label":
            self._check_import()

    # Checks

    def check(self, thoroughly=True):
        self.drain()
        seen = [(file, file.results()) for file in self.files]
        self.people.touched.clear()
        open_now = {ticket.id: ticket for ticket in self.team.inbox.list()}
        everything = []
        for file, results in seen:
            assert results is not None and results.keys() == file.rows.keys()
            for id, result in results.items():
                self._check_result(file.rows[id]["question"], result, open_now)
                everything.append(result)
        if self.scenario.has_strangers:
            tickets = [result["ticket"] for result in everything if result["ticket"]]
            assert len(set(tickets)) == len(tickets), "two strangers share a ticket"
        assert not self.model.faults
        fields = ("status", "answer", "source", "reason", "ticket", "tokens")
        self.outcome.append([tuple(map(result.get, fields)) for result in everything])
        if thoroughly:
            self.people.check_nothing_is_lost()
            self._check_totals(open_now)
        return everything

    def _check_result(self, text, result, open_now):
        standing = self.people.standing.get(self.people.subject(result["ticket"], text))
        assert THOUGHT not in str(result)
        if result["status"] == "failed":
            assert any(cause in result["error"] for cause in EXPECTED_ERRORS), result
        elif result["status"] == "waiting":
            assert result["answer"] is None and not result.get("working"), result
            is_fresh = self.scenario.people != "instant"  # who may answer it in a later file's run
            assert not (result["ticket"] and is_fresh) or result["ticket"] in open_now, result
            assert not (self.scenario.is_stream and result["ticket"] is None), result
        elif result["source"] != "team":
            assert result["answer"] == standing, (result, standing)
        elif standing is not None and self.scenario.people != "instant":
            assert not self.scenario.remembers, f"the team's answer stands in place of a person's: {result}"

    def _check_trust(self, results):
        """A model that is always wrong, with no student to help it, is found out unless a cap forbids."""
        scenario = self.scenario
        if scenario.model == "wrong" and scenario.kind != "label" and scenario.is_free_to_ask:
            assert sum(result.get("source") == "team" for result in results) <= 3 + len(results) // 20

    def _check_approvals(self):
        """Words that a person has answered come again, with one proposal and then with another."""
        self.next_day()
        rows = [row for file in self.files for row in file.rows.values()]
        with Team("recorded", encoder="none", defer_cost=0) as team:
            for row in [row for row in rows if row["question"] in self.people.standing][:1]:
                for slip in (1, 2):
                    proposal = self.task.answer(row["question"], slip)
                    result = team.ask(**row, drafts=[{"model": "agent", "text": proposal}])
                    assert result.status == "waiting", result
                    team.inbox.answer(result.ticket, proposal, "ann")

    def _check_import(self):
        """A slip in a file of past answers becomes no label."""
        rows = [
            {"question": "A past message", "expert": LABELS[0]},
            {"question": "One more", "expert": "TBD"},
        ]
        with Team("none", labels=self.settings["labels"], encoder="none") as team:
            assert [each.answer for each in team.train(rows).unlisted] == ["TBD"]

    def _check_totals(self, open_now):
        status, scenario = self._count_tickets(), self.scenario
        assert status["open_tickets"] == len(open_now)
        assert status["expert_answers"] == len(self.people.standing)
        assert not self.people.standing.keys() & set(map(self._subject_of, open_now.values()))
        self._check_rollback(status["versions"])
        if scenario.daily_tokens is not None:
            billed = self._provider.billed
            assert status["today"]["tokens"] == billed[clock.today()]
            assert max(billed.values(), default=0) <= scenario.daily_tokens
        if scenario.budget is not None:
            assert status["asked"] + self._forgotten_tickets <= scenario.budget * self.arrivals + 1e-9
        if scenario.daily_asks is not None:
            assert max(self._asked_on.values()) <= scenario.daily_asks
        if scenario.is_served and 'class="stats"' in (page := self.client.get("/dashboard").text):
            assert int(stat(page, "Questions")[1]) == len(open_now)
            assert self.client.get("/api/tickets").json()["counts"]["waiting"] == len(open_now)

    def _check_rollback(self, versions):
        """Without memory, an old answer can give a new lesson, so answers do not tell how long it holds."""
        old = self._rolled_back
        if old and self.scenario.remembers and len(self.people.since_rollback) < ROLLBACK_HOLDS_FOR:
            live = [v["id"] for v in versions if (v["subject"], v["status"]) == (old.subject, "live")]
            assert all(id < old.id for id in live), f"version {live} ended the rollback of {old.id}"

    def _count_tickets(self):
        """New tickets count for today."""
        status = self.team.status()
        earlier = sum(count for day, count in self._asked_on.items() if day != clock.today())
        self._asked_on[clock.today()] = status["asked"] + self._forgotten_tickets - earlier
        return status

    # Helpers

    def drain(self):
        if self.scenario.is_served:
            self.served.drain()

    def pass_time(self, seconds):
        if (self._now + seconds) // clock.DAY != clock.today():
            self._count_tickets()
        self._now += seconds

    def model_name(self):
        return f"openai:simulated@{self._server.url}"

    def _subject_of(self, ticket):
        return self.people.subject(ticket.id, ticket.question.text)

    def _add_file(self, numbers):
        name = f"file{len(self.files)}"
        rows = {f"{name}-{place}": self.task.row(number) for place, number in enumerate(numbers)}
        self.arrivals += 0 if self.scenario.is_stream else len(rows)
        self.files.append(DOORS[self.scenario.door](self, f"{name}.jsonl", rows))

    def _retry(self):
        for file in self.files:
            file.retry()
            self.drain()

    def _work_off(self):
        """People answer, and days pass for the caps, until no question waits for either."""
        self.pass_time(3600)  # which ends the reviewers' leases
        for _ in range(200):
            answered, results = self.people.finish(), self.check(thoroughly=False)
            waiting = [result for result in results if result["status"] == "waiting"]
            if any("used up" in (result.get("error") or "") for result in results):
                self.next_day()
                self._retry()
            elif not waiting:
                return
            elif not (answered or self.team.inbox.list()):
                assert self.scenario.daily_asks, f"{len(waiting)} questions wait, and no ticket is open"
                self.next_day()
        raise AssertionError("some questions never end")

    def _recover(self):
        self.files[-1].results()
        self.model.is_down, self.model.calls_until_down = False, None
        self.pass_time(3600)
        self.drain()


class _Errors(logging.Handler):
    """Whatever is logged as an error, apart from the provider's outages and the caps."""

    def __init__(self, level):
        super().__init__(level)
        self.messages = []

    def emit(self, record):
        if not any(cause in record.getMessage() for cause in ("the provider", "HTTP 401", "used up")):
            self.messages.append(self.format(record))


def play(scenario, twice=True):
    """The second time is with a slower model, which must change nothing."""
    life = Life(scenario)
    try:
        outcome = life.play()
        if twice and life.is_repeatable:
            assert Life(scenario, slowness=0.002).play() == outcome, "two plays differ"
    except BaseException as failure:
        failure.add_note(f"{scenario}, after {life.story}")
        raise
