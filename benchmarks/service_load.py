"""Throughput and latency of `handraise serve` over HTTP, beside its fake provider called directly.

    python benchmarks/service_load.py [STORED ...] [--seconds 15]

The service runs with no audits on synthetic `number` questions. A home of STORED questions has a tenth of
them waiting and a tenth answered by a reviewer. Meanwhile a reviewer answers one ticket a second, so the
service keeps learning. The clients and the provider share this process.
"""

import argparse
import itertools
import os
import random
import sys
import tempfile
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, closing
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import numpy as np
from fake_openai import FakeOpenAI
from serve_process import ADMIN, Caller, ServeProcess
from sqlalchemy import Text, delete
from waiting import decided, running

from handraise import Team
from handraise.server.tokens import Tokens
from handraise.store import questions, tables
from handraise.store.submissions import submissions

LATENCY, CLIENTS = 0.2, 50
COPIED = (tables.questions, submissions, tables.episodes, tables.tickets, tables.lessons, tables.answers)
NUMBERS = itertools.count()


def model(call):
    """Unanimous, but for one question in ten, to which every draft differs."""
    seed = call.body.get("seed", 0)
    if "hard" in call.body["messages"][-1]["content"]:
        return f"It may be {seed % 1000}, I am not sure."
    return "Two and two make four.\n#### 4"


def new_question():
    number = next(NUMBERS)
    return f"What is the {'easy' if number % 10 else 'hard'} number {number} of the series?"


def fill(team, count):
    """Copy the rows of three real submissions (answered, waiting, reviewed) under new questions."""
    with running(team) as service:
        made = [decided(service, f"{word} MARK", caller="app") for word in ("easy", "hard", "hard too")]
    assert [bool(each.ticket) for each in made] == [False, True, True]
    team.inbox.answer(made[2].ticket, "4")
    shares = [count - 2 * (count // 10), count // 10, count // 10]
    with team.home.database.write() as connection:
        connection.exec_driver_sql("PRAGMA cache_size = -500000")
        for original, share in zip(made, shares, strict=True):
            _copy(connection, original, share)
        connection.execute(delete(tables.questions).where(tables.questions.c.body.contains("MARK")))
    team.train()  # a served home has a fitted policy


def _copy(connection, original, count):
    question, dice = questions.load(connection, original.question_key), np.random.default_rng(0)
    vectors = dice.normal(size=(count, 384)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    names = [
        (
            str(n),
            replace(question, text=question.text.replace("MARK", str(n))).key,
            uuid.uuid4().hex,
            v.tobytes(),
        )
        for n, v in enumerate(vectors)
    ]
    sql, old = connection.exec_driver_sql, question.key
    sql("CREATE TEMP TABLE new (mark, key, id, vector)")
    sql("INSERT INTO new VALUES (?, ?, ?, ?)", names)
    renames = {"MARK": "new.mark", old: "new.key", old[:12]: "substr(new.key, 1, 12)", original.id: "new.id"}
    for table in COPIED:
        values = {}
        for column in (c for c in table.c if c is not table.autoincrement_column):
            value = {"embedding": "new.vector", "content": "new.key"}.get(column.name, f'old."{column.name}"')
            for before, after in renames.items() if isinstance(column.type, Text) else ():
                value = f"replace({value}, '{before}', {after})"
            values[f'"{column.name}"'] = value
        own = "key" if table is tables.questions else "question"
        sql(
            f"INSERT INTO {table.name} ({', '.join(values)}) SELECT {', '.join(values.values())} "
            f"FROM {table.name} AS old CROSS JOIN new WHERE old.{own} = '{old}'"
        )
    sql("DROP TABLE new")


def cpu_seconds(process):
    return sum(map(int, Path(f"/proc/{process.pid}/stat").read_text().split()[13:15])) / os.sysconf(
        "SC_CLK_TCK"
    )


def measure(name, port, token, clients, seconds, send, server=None, provider=None):
    def client(_):
        with closing(Caller(port, token)) as call:
            times = []
            while (began := time.perf_counter()) < end:
                send(call)
                times.append(time.perf_counter() - began)
            return times

    cpu, calls = server and cpu_seconds(server.process), provider and len(provider.calls)
    end = (start := time.perf_counter()) + seconds
    with ThreadPoolExecutor(clients) as pool:
        times = [each for own in pool.map(client, range(clients)) for each in own]
    median, slow = 1000 * np.percentile(times, [50, 95])
    line = (
        f"{name:<28}{clients:>8}{len(times) / (time.perf_counter() - start):>8.1f}{median:>8.0f}{slow:>8.0f}"
    )
    line += f"{1000 * (cpu_seconds(server.process) - cpu) / len(times):>8.1f}" if server else ""
    print(line + (f"{(len(provider.calls) - calls) / len(times):>8.2f}" if provider else ""), flush=True)


def chat(call, text=None):
    body = {"messages": [{"role": "user", "content": text or new_question()}], "handraise": {"wait": 0}}
    return call("/v1/chat/completions", {"model": "m"} | body)


def review(port, stop):
    with closing(Caller(port, ADMIN)) as call:
        while not stop.wait(1):
            if ticket := call("/api/tickets/next", {}):
                call(f"/api/tickets/{ticket['id']}/answer", {"text": "4"})


def serve(provider, stored, seconds):
    options = {"kind": "number", "concurrency": 64, "audit_rate": 0}
    with Team(name := f"openai:m@{provider.url}", **options) as team:
        if stored:
            fill(team, stored)
        token = Tokens(team.home.database).create("app", "application")
    flags = [
        part for option, value in options.items() for part in (f"--{option}".replace("_", "-"), str(value))
    ]
    with ServeProcess("--model", name, "--rate", "1000000", *flags) as server:
        stop, began = threading.Event(), time.perf_counter()
        with closing(Caller(server.port, token)) as call:
            ids = [chat(call)["handraise"]["id"] for _ in range(10)]
        print(f"{stored:,} stored; the first 10 questions took {time.perf_counter() - began:.1f} s")
        (reviewer := threading.Thread(target=review, args=(server.port, stop))).start()
        sends = {
            "chat, a new question": chat,
            "poll a result": lambda call: call(f"/api/questions/{random.choice(ids)}"),
            "submit, not waiting": lambda call: call("/api/questions", {"question": new_question()}),
        }
        for what, send in sends.items():
            for clients in (1, CLIENTS):
                counted = provider if send is chat else None
                measure(
                    what, server.port, token, clients, seconds / (1 if counted else 3), send, server, counted
                )
        stop.set()
        reviewer.join()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("stored", nargs="*", type=int, default=[0, 100_000])
    parser.add_argument("--seconds", type=float, default=15)
    given = parser.parse_args()
    print(f"{'':<28} clients  a sec. p50, ms p95, ms CPU, ms   calls")
    with FakeOpenAI(model, latency=LATENCY) as provider:
        for clients in (1, CLIENTS):
            measure("the provider, directly", provider.port, "", clients, 3, chat)
        for stored in given.stored:
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                serve(provider, stored, given.seconds)


if __name__ == "__main__":
    main()
