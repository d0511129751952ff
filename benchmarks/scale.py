"""How Handraise keeps up with many questions. Everything is synthetic.

python benchmarks/scale.py [start] [lookup] [endpoint] [replay] [--encoder none]
"""

import argparse
import json
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import numpy as np
from fake_openai import FakeOpenAI
from measuring import command
from scripted import synthetic

from handraise import Question
from handraise.learning.memory.cases import Case, Cases

LATENCY, AT_ONCE, CASES = 0.2, 64, 100_000


def start(_):
    print(f"--help: {np.median([command('--help')[0] for _ in range(9)]):.2f} s, the median of 9")


def lookup(_):
    vectors = np.random.default_rng(0).standard_normal((CASES + 100, 384), np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    solved = [Case(Question(f"Question {n}"), "An answer", "1", vector) for n, vector in enumerate(vectors)]
    cases, times, asked = Cases(solved[:CASES]), [], Question("A new question")
    cases.similar(asked, vectors[0], 600)
    for count in range(CASES, len(solved)):  # each look-up is the first since a new answer
        cases, began = Cases(solved[: count + 1], cases), time.perf_counter()
        assert cases.similar(asked, vectors[count], 600) == [solved[count]]
        times.append(1000 * (time.perf_counter() - began))
    print(f"look-up among {CASES:,} cases: median {np.median(times):.1f} ms, most {max(times):.1f} ms")


def endpoint(options):
    """Agents disagree on one question in five."""
    arrivals = []

    def model(call):
        arrivals.append(time.perf_counter())
        return f"#### {call.body['seed'] % 3 if call.prompt.endswith(('0?', '5?')) else 1}"

    rows = (json.dumps({"question": f"What is number {n}?", "expert": "1"}) for n in range(2000))
    Path("live.jsonl").write_text("\n".join(rows))
    with FakeOpenAI(model, latency=LATENCY) as server:
        team = ("--model", f"openai:m@{server.url}", "--kind", "number", "--concurrency", str(AT_ONCE))
        for expert in ("inbox", "stored"):
            arrivals.clear()
            seconds, _ = command("run", "live.jsonl", "--home", expert, "--expert", expert, *team, *options)
            ideal, calling = len(arrivals) * LATENCY / AT_ONCE, arrivals[-1] + LATENCY - arrivals[0]
            print(
                f"2,000 questions, --expert {expert}: {len(arrivals):,} calls need {ideal:.1f} s; "
                f"the command took {seconds:.1f} s ({seconds / ideal:.2f}x), "
                f"and {calling:.1f} s ({calling / ideal:.2f}x) from the first call to the last"
            )


def replay(options):
    for size in (10_000, 100_000):
        Path("q.jsonl").write_text("".join(json.dumps(row) + "\n" for row in synthetic(size, start=size)))
        team = ("--home", f"home{size}", "--model", "recorded", "--expert", "stored")
        seconds, memory = command("run", "q.jsonl", *team, *options)
        stored = sum(file.stat().st_size for file in Path(f"home{size}").glob("*.db*")) / 2**20
        print(
            f"replay of {size:,}: {seconds:.1f} s, {memory:.0f} MB at most, {stored:.0f} MB stored",
            flush=True,
        )


def main():
    jobs = {job.__name__: job for job in (start, lookup, endpoint, replay)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("jobs", nargs="*", default=list(jobs))
    args, options = parser.parse_known_args()
    for name in args.jobs:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            jobs[name](options)


if __name__ == "__main__":
    main()
