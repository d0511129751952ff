"""Times each command through Python and through the command line, on a small and a large input.

    python benchmarks/doors.py

The questions are synthetic. The baseline of a replay is a bare loop that reads the file, extracts every
draft's answer and writes the vote, with no policy and no store. That of a live run is
calls × latency ÷ concurrency.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import chdir
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from fake_openai import FakeOpenAI
from scripted import synthetic

from handraise import Question, Team
from handraise.kinds.number import Number

SIZES, LATENCY, CONCURRENCY = (100, 10_000), 0.2, 64


def seconds(work, *arguments):
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def command(*arguments):
    subprocess.run([sys.executable, "-m", "handraise", *arguments], check=True, capture_output=True)


def bare_vote():
    with Path("q.jsonl").open() as rows, Path("bare.jsonl").open("w") as out:
        for row in map(json.loads, rows):
            votes = Counter(
                Number().extract(draft["text"], Question(row["question"])) for draft in row["drafts"]
            )
            out.write(json.dumps({"id": row["id"], "answer": votes.most_common(1)[0][0]}) + "\n")


def through_python():
    team = Team("recorded", home="py", encoder="none")
    yield "run", seconds(team.run, "q.jsonl", "out.jsonl")
    yield "run again", seconds(team.run, "q.jsonl", "out.jsonl")
    yield "inbox list", seconds(team.inbox.list)
    yield "inbox answer", seconds(team.inbox.answer, team.inbox.list()[0].id, "1")
    yield "status", seconds(team.status)
    yield "train FILE", seconds(team.train, "q.jsonl")
    yield "ask, a repeat", seconds(Team("none", home="py").ask, synthetic(1)[0]["question"])
    yield "forget", seconds(team.forget, "q1")


def through_the_command_line():
    run = ("run", "q.jsonl", "--model", "recorded", "--encoder", "none")
    yield seconds(command, *run)
    yield seconds(command, *run)
    yield seconds(command, "inbox", "list")
    yield seconds(command, "inbox", "answer", Team().inbox.list()[0].id, "1")
    yield seconds(command, "status")
    yield seconds(command, "train", "q.jsonl")
    yield seconds(command, "ask", synthetic(1)[0]["question"], "--model", "none")
    yield seconds(command, "forget", "q1")


def live(count):
    with FakeOpenAI("#### 1", latency=LATENCY) as server:
        team = Team(
            f"openai:m@{server.url}",
            home=f"live{count}",
            kind="number",
            encoder="none",
            concurrency=CONCURRENCY,
        )
        taken = seconds(team.run, [f"Question {number}?" for number in range(count)])
        ideal = len(server.calls) * LATENCY / CONCURRENCY
    print(f"live run of {count}: {taken:.1f} s for {len(server.calls)} calls, against {ideal:.1f} s")


def main():
    print(f"--help: {min(seconds(command, '--help') for _ in range(5)):.2f} s")
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            Path("q.jsonl").write_text("".join(json.dumps(row) + "\n" for row in synthetic(size)))
            print(f"\n{size} questions (bare vote: {seconds(bare_vote):.3f} s)\n{'':<16}  Python  command")
            for (name, python), cli in zip(through_python(), through_the_command_line(), strict=True):
                print(f"{name:<16}{python:8.3f} {cli:8.2f}", flush=True)
            live(min(size, 2000))


if __name__ == "__main__":
    main()
