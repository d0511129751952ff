"""Time every page and inbox action over HTTP, on a home of 100,000 questions of which 10,000 wait.

    python benchmarks/pages.py HOME
    python benchmarks/pages.py OTHER --search --rounds 6 --settle 100   # search in 100,000 tickets

The first call builds the home. The demo's model-written messages go through a real service, and their rows
are then copied under new texts, with nearby embeddings. Each timing runs `handraise serve` on a copy.
"""

import argparse
import asyncio
import os
import random
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

import httpx
import numpy as np
from sqlalchemy import insert, select, update

from handraise import Columns, Team
from handraise.inbox.review import Review
from handraise.questions.reading import read_rows
from handraise.questions.types import digest
from handraise.server.tokens import Tokens
from handraise.store import questions
from handraise.store.database import Database
from handraise.store.scopes import content_of
from handraise.store.tables import metadata
from handraise.team.service import Service

COPIED = ("questions", "aliases", "submissions", "episodes", "tickets", "answers", "lessons", "reviews")
SHARES = {"waiting": 0.1, "expert": 0.2, "team": 0.7}
ALL_ASKED = {"waiting": 0.1, "expert": 0.9}
SEARCHES = {
    "a common word": "words=card",
    "three words, one hit": "words=my+order+54321",
    "no hit": "words=no+such+words",
    "by answer": "answer=billing",
    "by reviewer": "reviewer=reviewer",
}
CALLERS = {"owner": "admin", "other": "reviewer", "shop": "application"}
TARGET_MS = 100
WAVE = 20


async def seed(team: Team, rows, labels) -> dict[str, list[str]]:
    """Real questions at each of the three ends, by their keys. The team is trusted only after some waves."""
    dice, service, ends = random.Random(0), Service(team), defaultdict(list)
    async with service.running():
        review = Review(team.home, service.settings)
        for start in range(0, len(rows), WAVE):
            asked = {}
            for number, row in enumerate(rows[start : start + WAVE]):
                said = dice.sample(labels, 3) if number % 2 else [row.gold] * 3
                drafts = [{"model": name, "text": text} for name, text in zip("abc", said, strict=True)]
                asked[service.submit(row.question.text, caller="shop", drafts=drafts)] = row.gold
            while any(service.result(id).working for id in asked):
                await asyncio.sleep(0.1)
            for id, gold in asked.items():
                result = service.result(id)
                end = "team" if result.status == "answered" else dice.choice(["waiting", "expert", "expert"])
                if end == "expert":
                    review.lease(result.ticket, "reviewer")
                    review.answer(result.ticket, "reviewer", gold)
                ends[end].append(result.question_key)
            await service.drain()
    return ends


def build(home: Path, count: int, shares: dict[str, float]) -> None:
    rows = read_rows(str(files("handraise.cli") / "demo.csv"), Columns(gold="queue"))[:160]
    labels = sorted({row.gold for row in rows})
    team = Team("recorded", home=home, labels=tuple(labels))
    ends, dice, now = asyncio.run(seed(team, rows, labels)), np.random.default_rng(0), time.time()
    tables, seeds = [metadata.tables[name] for name in COPIED], {}
    with team.home.database.write() as connection:
        for key in (key for keys in ends.values() for key in keys):
            own = {t: t.c.key if t.name == "questions" else t.c.question for t in tables}
            stored = {t: connection.execute(select(t).where(own[t] == key)).mappings().all() for t in tables}
            seeds[key] = questions.load(connection, key), stored
        pending, answer = defaultdict(list), questions.last_answer(connection)
        for number, end in enumerate(dice.choice([*shares], count - len(seeds), p=[*shares.values()])):
            question, stored = seeds[ends[end][number % len(ends[end])]]
            answer += end == "expert"
            moment = now - 30 * 86400 * (1 - number / count)
            for table, row in copies(question, stored, number, moment, answer, dice):
                pending[table].append(row)
            if number % 5000 == 0 or number == count - len(seeds) - 1:
                for table in filter(pending.get, tables):
                    connection.execute(insert(table), pending.pop(table))
        connection.execute(update(metadata.tables["episodes"]).values(lease=None))
    team.train()  # a served home has a fitted policy
    team.close()


def copies(question, stored, number, moment, answer, dice):
    """A question's rows as they would be for another like it."""
    new, id = replace(question, text=f"{question.text} (order {number})"), digest(number)
    key, old_id = new.key, stored[metadata.tables["submissions"]][0]["id"]
    names = {question.text: new.text, question.key: key, question.key[:12]: key[:12], old_id: id}
    changed = dict.fromkeys(("created", "opened", "closed"), moment) | {"answer": answer, "graded_by": answer}
    changed |= {"content": content_of(new), "item": id, "work": id, "worth": dice.random()}

    def renamed(value):
        for old, name in names.items() if isinstance(value, str) else ():
            value = value.replace(old, name)
        return value

    for table, rows in stored.items():
        for row in rows:
            copy = {name: None if v is None else changed.get(name, renamed(v)) for name, v in row.items()}
            if isinstance(copy.get("id"), int):
                copy["id"] = answer if table.name == "answers" else None
            if copy.get("embedding"):
                vector = np.frombuffer(row["embedding"], np.float32)
                vector = vector + 0.02 * dice.standard_normal(len(vector), np.float32)
                copy["embedding"] = (vector / np.linalg.norm(vector)).tobytes()
            yield table, copy


@contextmanager
def served(home: Path):
    """A client for each caller, and the CPU seconds of the server's threads."""
    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as probe:
        copy, port = shutil.copytree(home, Path(folder) / "home"), probe.getsockname()[1]
        os.sync()
        probe.close()
        tokens = Tokens(Database(copy))
        secrets = [tokens.create(*each) for each in CALLERS.items()]
        settings = {"HOME": copy, "PORT": port, "DEADLINE": 28 * 86400, "SECOND_REVIEW": 0.1}
        environment = os.environ | {f"HANDRAISE_{name}": str(value) for name, value in settings.items()}
        command = [sys.executable, "-m", "handraise", "serve"]
        server = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
        shared = {"base_url": f"http://127.0.0.1:{port}", "timeout": 300, "trust_env": False}
        clients = [httpx.Client(headers={"Authorization": f"Bearer {each}"}, **shared) for each in secrets]
        try:
            while server.poll() is None:
                try:
                    clients[0].get("/health")
                    break
                except httpx.ConnectError:
                    time.sleep(0.2)
            yield *clients, lambda: time.clock_gettime(~server.pid << 3 | 2)  # Linux's clock of a process
        finally:
            began = time.perf_counter()
            server.terminate()
            server.wait()
            print(f"It stopped in {time.perf_counter() - began:.1f} s")


def one_round(admin, other, shop, number, timed) -> None:
    def find(pattern, page):
        return (found := re.search(pattern, page)) and found[1]

    def act(name, page, **form):
        return timed(name, admin, "POST", find(r'data-url="([^"]+)"', page), data=form)

    timed("health", admin, "GET", "/health")
    timed("queue", admin, "GET", "/inbox")
    timed("queue, page 150", admin, "GET", "/inbox?page=150")
    for view in ("overdue", "conflicts", "answered"):
        timed(f"list: {view}", admin, "GET", f"/inbox?view={view}")
    page = timed("start reviewing", admin, "POST", "/inbox")
    page = act("skip, and next", page, do="skip")
    path, label = find(r'data-url="([^"]+)"', page), find(r'data-label="([^"]+)"', page)
    timed("ticket", admin, "GET", path)
    timed("lease", admin, "POST", f"/api/tickets/{path.rpartition('/')[2]}/lease")
    page = act("pick a label, and next", page, do="answer", text=label)
    if number % 2 == 0:
        page = timed("undo", admin, "POST", path, data={"do": find(r'value="(undo:\d+)"[^>]*data-key', page)})
    if accept := find(r'value="(accept:\w+)"', page):
        page = act("accept, and next", page, do=accept)
    if number % 10 == 5 and "audit" not in page.lower() and "A second review" not in page:
        act("hint, and next", page, do="hint", hint="Read the last words again.")
    id = find(r'"id":"(\w+)"', timed("API: next", other, "POST", "/api/tickets/next"))
    timed("API: answer", other, "POST", f"/api/tickets/{id}/answer", json={"text": label})
    asked = {
        "question": f"Where is my parcel number {number}?",
        "drafts": [{"model": m, "text": label} for m in "abc"],
    }
    timed("API: submit", shop, "POST", "/api/questions", json=asked)
    timed("API: list", other, "GET", "/api/tickets")
    timed("dashboard", admin, "GET", "/dashboard")
    timed("trace", admin, "GET", find(r'href="(/traces/\w+)"', timed("traces", admin, "GET", "/traces")))
    timed("traces, searched", admin, "GET", "/traces?q=no+such+words")
    for name in ("ask", "advice"):
        timed(name, admin, "GET", f"/{name}")


def searches(admin, other, shop, number, timed) -> None:
    timed("queue", admin, "GET", "/inbox")
    for name, query in SEARCHES.items():
        assert "Found" in timed(name, admin, "GET", f"/inbox?{query}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("--questions", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument(
        "--search", action="store_true", help="only search, where every question has a ticket"
    )
    parser.add_argument(
        "--settle", type=float, default=20, help="seconds between the start and the first request"
    )
    parser.add_argument("--pause", type=float, default=0.02, help="seconds between requests")
    options, times = parser.parse_args(), defaultdict(list)
    if not options.home.exists():
        build(options.home, options.questions, ALL_ASKED if options.search else SHARES)

    def timed(name, client, *request, **body):
        time.sleep(options.pause)
        began = np.array([time.perf_counter(), cpu()])
        response = client.request(*request, **body)
        times[name].append(1000 * ([time.perf_counter(), cpu()] - began))
        assert response.is_success or name == "lease", (name, response.status_code, response.text[-500:])
        return response.text

    with served(options.home) as (admin, other, shop, cpu):
        time.sleep(options.settle)
        print("Before:", other.get("/api/tickets").json()["counts"])
        for number in range(options.rounds):
            (searches if options.search else one_round)(admin, other, shop, number, timed)
        print("After: ", other.get("/api/tickets").json()["counts"], f"load {os.getloadavg()[0]:.1f}")
    print(f"{'ms':24}{'calls':>6}{'first':>8}{'median':>8}{'p95':>8}{'most':>8}{'CPU p95':>8}")
    for name, pairs in times.items():
        each, work = np.array(pairs).T
        median, p95, most = np.percentile(each, [50, 95, 100])
        figures = "".join(
            f"{figure:8.0f}" for figure in (each[0], median, p95, most, np.percentile(work, 95))
        )
        print(f"{name:24}{len(each):6}{figures}{'  over the target' * bool(p95 >= TARGET_MS)}")


if __name__ == "__main__":
    main()
