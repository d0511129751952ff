"""How many expert questions does a target take where a cheap model gives its probability of yes?

    python benchmarks/scores.py DATA reviews --target-accuracy 0.9
    python benchmarks/scores.py DATA tacred --target-recall yes=0.95 --shuffles 3

DATA holds scores/*.csv, from the evaluation of ucbepic/BARGAIN (MIT). They have no texts, so there is no
encoder. Each shuffle is a whole run through `Team` in a new home, and asks include audits.
"""

import argparse
import csv
import random
import statistics
import tempfile
import time
from pathlib import Path

from handraise import Team


def rows_of(path):
    with path.open(newline="") as lines:
        scored = [(row["expert"], float(row["p_yes"])) for row in csv.DictReader(lines)]
    return [
        {
            "id": str(number),
            "question": f"Item {number}",
            "expert": expert,
            "drafts": [
                {
                    "model": "cheap",
                    "text": "yes" if yes > 0.5 else "no",
                    "probabilities": {"yes": yes, "no": 1 - yes},
                }
            ],
        }
        for number, (expert, yes) in enumerate(scored)
    ]


def run(rows, seed, aim):
    rows, began = random.Random(seed).sample(rows, len(rows)), time.process_time()
    settings = {"expert": "stored", "labels": ["yes", "no"], "encoder": "none", "seed": seed}
    with tempfile.TemporaryDirectory() as home, Team("recorded", home=home, **settings, **aim) as team:
        results = team.run(rows)
        pairs = [(result.answer, row["expert"]) for result, row in zip(results, rows, strict=True)]
    found = pairs.count(("yes", "yes"))
    return {
        "asked": results.summary.asked,
        "audits": results.summary.audits,
        "accuracy": statistics.fmean(given == right for given, right in pairs),
        "estimate": results.summary.estimate.accuracy,
        "recall": found / (found + pairs.count(("no", "yes"))),
        "estimated recall": results.summary.labels["yes"].recall,
        "precision": found / max(1, found + pairs.count(("yes", "no"))),
        "CPU seconds": time.process_time() - began,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("set", choices=["reviews", "wiki_talk", "tacred"])
    for name in ("--target-accuracy", "--budget", "--audit-rate"):
        parser.add_argument(name, type=float)
    parser.add_argument("--target-recall")
    parser.add_argument("--error-cost")
    parser.add_argument("--shuffles", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    aim = vars(parser.parse_args())
    rows, runs = rows_of(aim.pop("data") / "scores" / f"{aim.pop('set')}.csv"), []
    for seed in range(first := aim.pop("first_seed"), first + aim.pop("shuffles")):
        runs.append(run(rows, seed, aim))
        print(seed, {name: round(value, 4) for name, value in runs[-1].items()}, flush=True)
    print("medians:", {name: round(statistics.median(each[name] for each in runs), 4) for name in runs[0]})
    if target := aim["target_accuracy"]:
        print(f"accuracy met in {sum(each['accuracy'] >= target for each in runs)} of {len(runs)}")
    if target := aim["target_recall"]:
        print(
            f"recall met in {sum(each['recall'] >= float(target.split('=')[1]) for each in runs)} of {len(runs)}"
        )


if __name__ == "__main__":
    main()
