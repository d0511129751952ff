"""What a question costs a PostgreSQL database that one, and then four, `serve` processes share.

    pg_virtualenv -t -o fsync=on -o shared_preload_libraries=pg_stat_statements \\
        python benchmarks/several_services.py [PROCESSES ...] [--rate 30] [--seconds 15] [-- SERVE_OPTION ...]

New questions come through /v1 at a steady rate, from two keys. One in ten is hard, and two reviewers answer
every ticket. Counts are from pg_stat_statements and times from samples of pg_locks. They include all that the
services do meanwhile, such as polling and learning. The server must be on this machine, for its CPU time.
"""

import argparse
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, chdir, closing, contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import numpy as np
import psutil
import psycopg
from fake_openai import FakeOpenAI
from pydantic import SecretStr
from serve_process import Caller, ServeProcess
from service_load import LATENCY, chat, model

from handraise.server.tokens import Tokens
from handraise.store.backends.locks import COMMON
from handraise.store.backends.postgres import HOME, write_key
from handraise.store.database import Database

NAME, WARM_UP_SECONDS, SAMPLE_SECONDS = "handraise_benchmark", 8, 0.004
OWN = f"dbid = (SELECT oid FROM pg_database WHERE datname = '{NAME}')"
LOCKS = f"""
    SELECT CASE classid::bigint << 32 | objid::bigint
        WHEN {HOME} THEN 'the whole database' WHEN {write_key(COMMON)} THEN 'COMMON'
        ELSE 'a question or a row'
    END, granted, mode = 'ExclusiveLock' FROM pg_locks WHERE locktype = 'advisory' OR NOT granted
"""


class Sampler(threading.Thread):
    """Finds the share of the time for which each lock is held exclusively, and how many wait for it."""

    def __init__(self, admin):
        super().__init__()
        self._admin, self._ended, self.samples = admin, threading.Event(), 0
        self.held, self.waiting = Counter(), Counter()

    def run(self):
        while not self._ended.wait(random.expovariate(1 / SAMPLE_SECONDS)):
            locks = self._admin.execute(LOCKS).fetchall()
            self.held.update({name for name, granted, is_exclusive in locks if granted and is_exclusive})
            self.waiting.update(name for name, granted, _ in locks if not granted)
            self.samples += 1

    def end(self):
        self._ended.set()
        self.join()


def database_cpu(admin):
    """Seconds of all the server's processes, living or not, but for the one that takes the samples."""
    sampler = psutil.Process(admin.info.backend_pid)
    everyone = (sampler.parent(), *sampler.parent().children())
    return sum(sum(each.cpu_times()[:4]) for each in everyone if each != sampler)


def services_cpu(servers):
    return sum(sum(psutil.Process(server.process.pid).cpu_times()[:2]) for server in servers)


def ask(servers, keys, rate, seconds):
    """Each question's seconds from when it was due, and whether it got a ticket."""
    began = time.perf_counter()

    def one(number):
        time.sleep(max(0, (due := began + number / rate) - time.perf_counter()))
        with closing(Caller(random.choice(servers).port, random.choice(keys))) as call:
            outcome = chat(call)["handraise"]
        assert outcome["status"] != "failed", outcome
        return time.perf_counter() - due, bool(outcome["ticket"])

    with ThreadPoolExecutor(64) as pool:
        return list(pool.map(one, range(round(rate * seconds))))


@contextmanager
def reviewing(servers, reviewers):
    """Gives the list of the tickets that have been answered."""
    ended, answered = threading.Event(), []

    def review(token):
        while not ended.is_set():
            with closing(Caller(random.choice(servers).port, token)) as call:
                if ticket := call("/api/tickets/next", {}):
                    answered.append(call(f"/api/tickets/{ticket['id']}/answer", {"text": "4"}))
                else:
                    ended.wait(0.5)

    with ThreadPoolExecutor() as pool:
        running = [pool.submit(review, token) for token in reviewers]
        try:
            yield answered
        finally:
            ended.set()
    for each in running:
        each.result()


def measure(admin, servers, keys, answered, rate, seconds):
    ask(servers, keys, rate, WARM_UP_SECONDS)
    admin.execute("SELECT pg_stat_statements_reset()")
    before, began = (database_cpu(admin), services_cpu(servers), len(answered)), time.perf_counter()
    (sampler := Sampler(admin)).start()
    outcomes = ask(servers, keys, rate, seconds)
    sampler.end()
    took, count = time.perf_counter() - began, len(outcomes)
    own_cpu, their_cpu, answers = np.subtract(
        (database_cpu(admin), services_cpu(servers), len(answered)), before
    )
    statements = admin.execute(
        f"SELECT query, calls, wal_bytes FROM pg_stat_statements WHERE {OWN}"
    ).fetchall()

    def calls(start):
        return sum(calls for query, calls, _ in statements if query.startswith(start)) / count

    def milliseconds(samples):
        return 1000 * samples / sampler.samples * took / count

    writes = calls("BEGIN ISOLATION LEVEL READ COMMITTED")
    return {
        "questions a second": count / took,
        "median reply, ms": 1000 * np.median([seconds for seconds, _ in outcomes]),
        "samples of the locks": sampler.samples,
        "deadlocks": admin.execute(
            f"SELECT deadlocks FROM pg_stat_database WHERE datname = '{NAME}'"
        ).fetchone()[0],
        "for each question: tickets": np.mean([has_ticket for _, has_ticket in outcomes]),
        "  answers": answers / count,
        "  write transactions": writes,
        "    that wait for the disk": writes - calls("SET LOCAL synchronous_commit"),
        "    that lock the whole database": writes - calls("SELECT pg_advisory_xact_lock_shared"),
        "  read transactions": calls("COMMIT") + calls("ROLLBACK") - writes,
        "  other statements": calls("")
        - sum(map(calls, ("BEGIN", "COMMIT", "ROLLBACK", "SET", "SELECT pg_advisory_xact"))),
        "  KB of log": float(sum(size for *_, size in statements)) / 1000 / count,
        **{
            f"  ms holding {name}": milliseconds(sampler.held[name])
            for name in ("the whole database", "COMMON")
        },
        **{
            f"  ms waiting for {name}": milliseconds(sampler.waiting[name])
            for name in ("the whole database", "COMMON", "a question or a row")
        },
        "  ms of the database's CPU": 1000 * own_cpu / count,
        "  ms of the services' CPU": 1000 * their_cpu / count,
    }


def serve(admin, provider, processes, given):
    admin.execute(f"CREATE DATABASE {NAME} TEMPLATE template0 ENCODING UTF8")
    with ExitStack() as stack:
        stack.callback(admin.execute, f"DROP DATABASE {NAME} WITH (FORCE)")
        stack.enter_context(chdir(stack.enter_context(tempfile.TemporaryDirectory())))
        with closing(Database(Path("setup"), SecretStr(url := f"postgresql:///{NAME}"))) as database:
            keys = [Tokens(database).create(f"shop{n}", "application") for n in range(2)]
            reviewers = [Tokens(database).create(f"reviewer{n}", "reviewer") for n in range(2)]
        options = ["--model", f"openai:m@{provider.url}", "--database", url, "--kind", "number"]
        options += ["--concurrency", "64", "--rate", "1000000", *given.options]
        servers = [stack.enter_context(ServeProcess("--home", str(n), *options)) for n in range(processes)]
        with reviewing(servers, reviewers) as answered:
            return measure(admin, servers, keys, answered, given.rate, given.seconds)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("processes", nargs="*", type=int, default=[1, 4])
    parser.add_argument("--rate", type=float, default=30)
    parser.add_argument("--seconds", type=float, default=15)
    own = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    given = parser.parse_args(sys.argv[1:own], argparse.Namespace(options=sys.argv[own + 1 :]))
    with psycopg.connect(autocommit=True) as admin, FakeOpenAI(model, latency=LATENCY) as provider:
        admin.execute("CREATE EXTENSION IF NOT EXISTS pg_stat_statements")
        assert admin.execute("SHOW fsync").fetchone() == ("on",), "start the server with fsync=on"
        columns = [serve(admin, provider, processes, given) for processes in given.processes]
    print(f"{'processes':<40}" + "".join(f"{processes:>10}" for processes in given.processes))
    for name in columns[0]:
        print(f"{name:<40}" + "".join(f"{column[name]:>10.2f}" for column in columns))


if __name__ == "__main__":
    main()
