"""Kill -9 at random moments, and check what is left each time: `python tests/kills.py --count 100`.

Each victim is forked from this process, which has done the imports, and is killed once it has used a random
part of the CPU time that the whole work takes. The next one resumes its home, until one of them finishes.
"""

import argparse
import asyncio
import gc
import io
import json
import multiprocessing
import os
import random
import signal
import sqlite3
import tempfile
import threading
import time
from collections import Counter
from contextlib import chdir, closing, suppress
from importlib import import_module
from pathlib import Path
from zipfile import ZipFile

import psutil
from advice_shop import LAPTOPS
from scripted import Person, Scripted, plain_team, synthetic
from serve_process import ADMIN, GONE, Caller
from tiny_model import write_tiny_model

from handraise import Recipe, Team
from handraise.run.files import parts
from handraise.run.files import spill as shelf
from handraise.server import running
from handraise.server.listening import listen
from handraise.settings.service import load_service_settings

DATABASE = Path(".handraise/handraise.db")
BUDGET = 0.25


def stored(query):
    """Nothing, if the kill came before there were tables."""
    if not DATABASE.exists():
        return []
    with closing(sqlite3.connect(DATABASE)) as connection:
        if not connection.execute("SELECT * FROM sqlite_master").fetchone():
            return []
        return connection.execute(query).fetchall()


def texts(table, condition="1"):
    query = (
        f"SELECT q.body ->> 'text' FROM questions q JOIN {table} t ON t.question = q.key WHERE {condition}"
    )
    return [text for (text,) in stored(query)]


def note(diary, text):
    with Path(diary).open("a") as lines:
        lines.write(text + "\n")


def take_notes(diary):
    noted = Path(diary).read_text().splitlines() if Path(diary).exists() else []
    Path(diary).unlink(missing_ok=True)
    return noted


def model_for(rows):
    """Says what the rows' recorded drafts do, a moment later."""
    said = {row["question"]: [draft["text"] for draft in row["drafts"]] for row in rows}

    async def script(request, n):
        note("drafted", request.question.text)
        await asyncio.sleep(random.random() / 200)
        return said[request.question.text][n % 3]

    return Scripted(script)


class Trial:
    """One home, from its first victim to the one that finishes."""

    def __init__(self):
        self.kept = {}
        """What earlier victims had stored, by query."""

    def live(self):
        """In the victim."""

    def attend(self, victim):
        """Here, while the victim lives."""

    def check(self):
        """After every victim."""
        assert stored("PRAGMA integrity_check") in ([], [("ok",)]) and not stored("PRAGMA foreign_key_check")
        for query in (
            "SELECT question, text FROM answers",
            "SELECT id FROM tickets",
            "SELECT key FROM episodes WHERE stage = 'answered'",
            "SELECT id, length(payload) > 0 FROM versions WHERE kind = 'adapter'",
        ):
            before, self.kept[query] = self.kept.get(query, set()), set(stored(query))
            assert before <= self.kept[query], f"lost: {query}"
        assert not stored("SELECT question FROM answers GROUP BY question HAVING count(*) > 1")
        assert set(texts("episodes", "stage = 'waiting'")) <= set(texts("tickets"))
        assert not set(texts("tickets", "closed IS NULL")) & set(texts("answers"))
        assert not stored(
            "SELECT kind FROM versions WHERE status = 'live' GROUP BY kind, subject HAVING count(*) > 1"
        )

    def check_budget(self, questions):
        admitted = sum(n for (n,) in stored(f"SELECT admitted FROM budgets WHERE budget = {BUDGET}"))
        assert len(texts("tickets")) <= BUDGET * admitted <= BUDGET * questions

    def check_end(self):
        """After the one that finished."""


class Run(Trial):
    """A live model and a person, with the policy learning between waves."""

    rows = synthetic(120)
    earlier = '{"id": "old", "status": "waiting", "provisional": null}\n'

    def __init__(self):
        super().__init__()
        self.gold = {row["question"]: row["gold"] for row in self.rows}
        self.answered, self.finished = set(), set()
        Path("questions.jsonl").write_text("".join(json.dumps(row) + "\n" for row in self.rows))
        Path("results.jsonl").write_text(self.earlier)

    def team(self):
        def answer(ticket):
            note("asked", ticket.question.text)
            return self.gold[ticket.question.text]

        return Team(model_for(self.rows), expert=Person(answer), encoder="none", budget=BUDGET)

    def live(self):
        self.team().run("questions.jsonl", "results.jsonl")

    def check(self):
        super().check()
        self.check_budget(len(self.rows))
        asked, answered = take_notes("asked"), set(texts("answers"))
        assert len(asked) == len(set(asked)) and self.answered.isdisjoint(asked), "asked twice"
        assert len(set(asked) - answered) <= 1, "lost more than the answer that was being stored"
        assert self.finished.isdisjoint(take_notes("drafted")), "drafted again"
        self.answered, self.finished = answered, set(texts("episodes", "stage = 'answered'"))
        assert Path("results.jsonl").read_text() == self.earlier or self.results()

    def results(self):
        results = [json.loads(line) for line in Path("results.jsonl").read_text().splitlines()]
        assert [result["id"] for result in results] == [row["id"] for row in self.rows]
        return results

    def check_end(self):
        results = self.results()
        assert {result["status"] for result in results} == {"answered"}
        by_expert = [result for result in results if result["source"] != "team"]
        assert all(result["correct"] for result in by_expert)
        asked = sum(result["expert_calls"] for result in results)
        assert asked == len(by_expert) == len(self.answered) == len(texts("tickets"))
        assert asked >= 0.8 * BUDGET * len(self.rows)


class RunInParts(Run):
    """A file that is spilled to disk and worked in four parts. Stored answers are written in groups."""

    rows = synthetic(400)

    def team(self):
        parts.PART, shelf.KEPT_IN_MEMORY = 100, 150
        return plain_team("recorded", expert="stored", budget=BUDGET)


class Train(Trial):
    rows = synthetic(150)

    def live(self):
        Team(model_for(self.rows), encoder="none").train(self.rows)

    def check(self):
        super().check()
        assert len(texts("answers")) in (0, len(self.rows)) and not texts("tickets")
        assert self.kept.get("studied", set()).isdisjoint(take_notes("drafted")), "practised again"
        self.kept["studied"] = set(texts("lessons"))

    def check_end(self):
        assert len(texts("lessons")) == len(texts("answers")) == len(self.rows)
        assert stored("SELECT count(*) FROM versions WHERE kind = 'policy'") == [(1,)]


class TrainWeights(Trial):
    rows = tuple({"question": f"Is {n} even?", "expert": "yes"} for n in range(0, 48, 2))
    source = adapter = None

    @classmethod
    def prepare(cls):
        for module in ("models.local.packed", "models.local.loading", "learning.weights.trainer"):
            import_module(f"handraise.{module}")
        cls.source = Path(write_tiny_model("tiny", hidden_size=8, num_hidden_layers=1)).resolve()

    def live(self):
        with plain_team(f"local:{self.source}", kind="label", labels=["yes", "no"], agents=1) as team:
            if not stored("SELECT id FROM versions WHERE kind = 'adapter'"):
                team.train(self.rows, weights=True, recipe=Recipe(epochs=2, groups=4, learning_rate=0.05))
            team.ask("Is 99 even?")

    def check_end(self):
        """The same weights as from a training that nothing interrupted."""
        [(payload,)] = stored("SELECT payload FROM versions WHERE kind = 'adapter'")
        weights = ZipFile(io.BytesIO(payload)).read("adapter_model.safetensors")
        TrainWeights.adapter = self.adapter or weights
        assert weights == self.adapter and len(texts("answers")) == len(self.rows)


class Serve(Trial):
    """An application and a reviewer, who repeat a request until it is acknowledged."""

    rows = synthetic(32, hard=0.6)

    def __init__(self):
        super().__init__()
        self.listener = listen("127.0.0.1", 0)
        self.port = self.listener.getsockname()[1]
        self.listener.close()
        self.ids, self.answers, self.advice, self.results = {}, {}, {}, {}

    def live(self):
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        with listen("127.0.0.1", self.port) as listener:
            team = plain_team("recorded", budget=BUDGET)
            running.run(team, load_service_settings(token=ADMIN), listener)

    def attend(self, victim):
        while victim.is_alive():
            with suppress(*GONE), closing(Caller(self.port, ADMIN)) as call:
                self.converse(call)
                return victim.terminate()
            time.sleep(0.01)
        return None

    def converse(self, call):
        for id, advice in self.advice.items():
            assert call(f"/api/advice/{id}") == advice
        for number, row in enumerate(self.rows):
            body = {"question": row["question"], "drafts": row["drafts"], "idempotency_key": row["id"]}
            id = call("/api/questions", body)["id"]
            assert self.ids.setdefault(row["question"], id) == id
            if number % 8 == 7:
                advice = call("/api/advice", {"request": f"price < {100 * number}", "catalog": LAPTOPS})
                self.advice[advice["id"]] = advice
        for id in list(self.advice)[:2]:  # a rejection that comes again brings the same next advice
            following = call(f"/api/advice/{id}/decision", {"accepted": False})
            assert self.advice.setdefault(following["id"], following) == following
        for row in self.rows:
            while (result := call(f"/api/questions/{self.ids[row['question']]}"))["status"] == "waiting":
                if result["ticket"] and row["question"] not in self.answers:
                    call(f"/api/tickets/{result['ticket']}/answer", {"text": row["gold"]})
                    self.answers[row["question"]] = row["gold"]
                time.sleep(0.01)
            told = (result["status"], result["answer"])
            assert self.results.setdefault(row["question"], told) == told, "a result changed"

    def check(self):
        super().check()
        self.check_budget(len(self.rows) + len(set(texts("advice"))))
        assert set(self.ids.values()) <= {id for (id,) in stored("SELECT id FROM submissions")}
        assert self.advice.keys() <= {id for (id,) in stored("SELECT id FROM advice")}
        assert self.answers.keys() <= set(texts("answers")) - set(texts("tickets", "closed IS NULL"))

    def check_end(self):
        assert sorted(texts("submissions")) == sorted(texts("episodes")) == sorted(self.results)
        assert len(self.results) == len(self.rows) and len(texts("answers")) == len(texts("tickets")) > 0
        assert all(self.results[text] == ("answered", gold) for text, gold in self.answers.items())
        assert {status for status, _ in self.results.values()} == {"answered"}


TRIALS = {"run": Run, "parts": RunInParts, "serve": Serve, "train": Train, "weights": TrainWeights}


def one_life(trial, limit):
    """The victim's CPU seconds if it finished within `limit` of them, or else None."""
    victim, ended, before = (
        multiprocessing.get_context("fork").Process(target=trial.live),
        threading.Event(),
        os.times(),
    )
    victim.start()

    def watch():
        with suppress(psutil.Error):
            process, give_up = psutil.Process(victim.pid), time.monotonic() + 240
            while sum(process.cpu_times()[:2]) < limit and time.monotonic() < give_up:
                if ended.wait(0.004):
                    return
            time.sleep(random.random() / 100)  # the CPU clock ticks every 10 ms
            process.kill()

    (watcher := threading.Thread(target=watch)).start()
    try:
        trial.attend(victim)
    except BaseException:
        victim.kill()
        raise
    finally:
        victim.join()
        ended.set()
        watcher.join()
    assert victim.exitcode == 0 or (victim.exitcode == -signal.SIGKILL and limit < float("inf")), victim
    trial.check()
    if victim.exitcode:
        return None
    trial.check_end()
    return sum(os.times()[2:4]) - sum(before[2:4])


def torment(make, count, dice):
    """Returns the number of homes. The first is left in peace, to time the work."""
    whole, homes = None, 0
    while count or whole is None:
        with tempfile.TemporaryDirectory(dir=".") as folder, chdir(folder):
            trial, homes = make(), homes + 1
            while (
                took := one_life(trial, dice.uniform(0, whole) if whole and count else float("inf"))
            ) is None:
                count -= 1
            whole = whole or took
    return homes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=100, help="kills, shared out among the commands")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", choices=TRIALS, default=list(TRIALS))
    options = parser.parse_args()
    shares = Counter(options.only[turn % len(options.only)] for turn in range(options.count))
    os.environ.update(OMP_NUM_THREADS="1", TOKENIZERS_PARALLELISM="false")  # threads do not survive a fork
    for module in ("alembic.command", "alembic.config"):
        import_module(module)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name, count in shares.items():
            getattr(TRIALS[name], "prepare", lambda: None)()
            gc.freeze()
            homes = torment(TRIALS[name], count, random.Random(f"{options.seed} {name}"))
            print(f"{name}: {count} kills in {homes - 1} homes; every check held", flush=True)


if __name__ == "__main__":
    main()
