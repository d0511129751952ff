"""Asks for exact records from an empty home, with the data's own labels standing in for the reviewer.

    python benchmarks/train_weights.py DATA weather both HOME        # the student and --train-weights
    python benchmarks/train_weights.py DATA weather weights HOME     # --train-weights with --no-memory
    python benchmarks/train_weights.py DATA weather memory HOME      # the student, with no model
    python benchmarks/train_weights.py DATA weather api HOME         # the student, and a scripted API model
    python benchmarks/train_weights.py DATA weather apprentice HOME  # the same, with --train-weights

Each is one call of `run`, so a HOME that is used again resumes. DATA/fields holds the weather and restaurant
requests of sonos/nlu-benchmark (Coucke et al. 2018, CC0). The student and the demonstrations' order of fields
were designed on the first 700 restaurant requests.
"""

import argparse
import json
import random
import resource
import time
from collections import Counter
from pathlib import Path

from fields import read

from handraise import Reply, Team

MODEL = "local:HuggingFaceTB/SmolLM2-135M-Instruct"
SETTINGS = {
    "both": {"train_weights": True},
    "weights": {"train_weights": True, "memory": False},
    "memory": {"model": "none"},
    "api": {},
    "apprentice": {"train_weights": True},
}
BOUNDS = {"agents": 1, "rounds": 1, "max_tokens": 96}
"""These only bound what a small model costs while it is untrained. An apprentice does not draft then."""


class ScriptedApi:
    """Right about 85% of the time. It always drops a field of some requests, and of others at random."""

    name = "scripted API"

    def __init__(self, rows):
        self._gold = {row["question"]: row["gold"] for row in rows}
        self.calls = Counter()

    async def reply(self, request):
        text = request.question.text
        record = dict(self._gold[text])
        self.calls[text] += 1
        for dice in (random.Random(text), random.Random(f"{text} {request.seed}")):
            if record and dice.random() < 0.08:
                del record[dice.choice(sorted(record))]
        return Reply(json.dumps(record))


class Log:
    """Prints a line whenever the run turns to something else."""

    def __init__(self):
        self._last = None

    def __call__(self, progress):
        if (now := (progress.activity, progress.asked)) != self._last:
            print(f"{time.process_time():6.0f} s of CPU  {progress}", flush=True)
        self._last = now


def writer_of(result):
    """The members that stood behind an answer which went out unseen."""
    steps = result.trace()
    drafts = [step for step in steps if step["event"] == "move"]
    taken = drafts[next(step["take"] for step in steps if step["event"] == "verdict")]
    return " and ".join(sorted({draft["member"] for draft in drafts if draft["group"] == taken["group"]}))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("name", choices=["weather", "restaurants"])
    parser.add_argument("learning", choices=SETTINGS)
    parser.add_argument("home", type=Path)
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--target", type=float, default=0.95)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rows", type=int, help="only so many first rows")
    parser.add_argument("--verbose", action="store_true")
    given = parser.parse_args()
    rows = read(given.data, given.name, slice(given.rows))
    options = {
        "schema": given.data / "fields" / f"{given.name}.schema.json",
        "target_accuracy": given.target,
        "seed": given.seed,
    }
    api = ScriptedApi(rows)
    models = {"api": {"model": api}, "apprentice": {"model": [api, given.model]}}
    options |= models.get(given.learning, {"model": given.model} | BOUNDS)
    with Team(expert="stored", home=given.home, **options | SETTINGS[given.learning]) as team:
        results = team.run(rows, progress=Log() if given.verbose else None)
        for version in team.status()["versions"]:
            if version["kind"] == "adapter":
                print(version["status"], json.dumps(version["report"]))
    summary = results.summary
    print("went out unseen:", dict(Counter(writer_of(each) for each in results if each.source == "team")))
    if api.calls:
        print(f"{api.calls.total()} calls of the API model, for {len(api.calls)} requests")
    print(
        f"{given.name}, {given.learning}, seed {given.seed}, {len(rows)} rows: {summary.asked} asks",
        f"({summary.audits} audits), {summary.accuracy:.2%} exact, {summary.failed} failed,",
        f"estimated {summary.estimate}, {time.process_time():.0f} s of CPU,",
        f"at most {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GiB",
    )


if __name__ == "__main__":
    main()
