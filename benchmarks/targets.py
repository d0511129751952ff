"""Does --target-accuracy hold from a cold start, and how many expert questions does it take?

    python benchmarks/targets.py DATA mmlu-pro [--baselines]
    python benchmarks/targets.py DATA banking77 [--variant arrival|sorted|waves|noisy] [--baselines]
    python benchmarks/targets.py DATA shop --target 0.9    # the live messages, after `train` on the examples

DATA holds recorded/mmlu-pro.jsonl.gz (TIGER-AI-Lab/MMLU-Pro, Apache-2.0), streams/banking77-*.csv
(PolyAI-LDN/task-specific-datasets, CC BY 4.0; Casanueva et al. 2020) and streams/shop-*.csv (HINT3, ODbL;
Arora et al. 2020). Each shuffle is a whole run through `Team` in a new home. Embeddings are computed once
and kept in --cache, so the times leave them out.
"""

import argparse
import json
import random
import statistics
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from cached_encoder import cache_embeddings

from handraise import Columns, Team
from handraise.evaluation.methods.cache import sources
from handraise.kinds.registry import builtin_kinds
from handraise.questions.reading import read_rows

NOISE = 0.1


class Slipping:
    """Stands in for a reviewer who gives some other label one time in ten, also when asked again."""

    name, automatic = "slipping", True

    def __init__(self, rows, labels, dice):
        self._right = {row.question.text: row.gold for row in rows}
        self._labels, self._dice = labels, dice

    async def answer(self, ticket):
        right = self._right[ticket.question.text]
        slips = self._dice.random() < NOISE
        return self._dice.choice([label for label in self._labels if label != right]) if slips else right


def recorded(data, name):
    """The rows whose expert gave an answer, with that answer as the standard."""
    rows, kinds = read_rows(data / "recorded" / f"{name}.jsonl.gz"), builtin_kinds()
    answers = [kinds[row.question.kind].extract_trusted(row.expert, row.question) for row in rows]
    return [(replace(row, gold=None), answer) for row, answer in zip(rows, answers, strict=True) if answer]


def hindsight_asks(confidence, right, target):
    """The fewest asks, least confident first, that reach the target when the outcomes are known."""
    errors_left = (~right).sum() - np.cumsum(np.r_[0, ~right[np.argsort(confidence)]])
    return int(np.argmax(errors_left <= (1 - target) * len(right)))


def run_recorded(pairs, seed, home, options):
    pairs = random.Random(seed).sample(pairs, len(pairs))
    rows, answers = [row for row, _ in pairs], np.array([answer for _, answer in pairs])
    results = Team("recorded", expert="stored", home=home, seed=seed, target_accuracy=options.target).run(
        rows
    )
    figures = {
        "asked": results.summary.asked,
        "audits": results.summary.audits,
        "delivered": float((np.array([result.answer for result in results]) == answers).mean()),
        "estimate": results.summary.estimate.accuracy,
    }
    if not (options.baselines and seed == options.first_seed):
        return figures
    # The baseline has the finished policy and every draft, and picks its threshold knowing the outcomes.
    unaided = Team(
        "recorded", expert="none", home=home, seed=seed, frozen=True, memory=False, policy=final_policy(home)
    )
    own = unaided.run(rows)
    right = np.array([result.answer for result in own]) == answers
    print("hindsight:", hindsight_asks(np.array([r.confidence or 0 for r in own]), right, options.target))
    return figures


def final_policy(home):
    from handraise import Plan
    from handraise.policy.value import ValueModel, ValuePolicy
    from handraise.store import versions
    from handraise.store.database import Database

    class AllDrafts(ValuePolicy):
        name = "hindsight"

        async def plan(self, state, price):
            return Plan(state.create()) if state.create() else await super().plan(state, price)

    with Database(Path(home)).read() as connection:
        live = next(version for version in versions.find(connection) if version.status == "live")
        return AllDrafts(ValueModel.from_bytes(versions.contents(connection, live)[0]))


def run_labels(rows, seed, home, options):
    dice, labels = random.Random(seed), sorted({row.expert for row in (*rows, *options.past)})
    rows = dice.sample(rows, len(rows))
    if options.variant == "sorted":
        rows.sort(key=lambda row: row.gold)
    expert = Slipping(rows, labels, dice) if options.variant == "noisy" else "stored"
    wave = 200 if options.variant == "waves" else None
    team = Team(
        "none",
        expert=expert,
        home=home,
        kind="label",
        labels=labels,
        seed=seed,
        wave=wave,
        target_accuracy=options.target,
    )
    if options.variant in ("arrival", "sorted"):
        results = [team.ask(row.question.text, gold=row.gold, expert=row.expert) for row in rows]
    else:
        if options.past:
            team.train(options.past)
        results = team.run(rows)
    return {
        "asked": sum(result.expert_calls for result in results),
        "audits": sum(result.expert_calls for result in results if result.reason == "audit"),
        "delivered": statistics.fmean(bool(result.correct) for result in results),
        "asked again": sum(max(0, result.expert_calls - 1) for result in results),
        "estimate": team.status()["runs"][-1]["estimate"]["accuracy"],
    }


def similarity_cache(rows, encode, target):
    """Asks of a cache that reuses the nearest asked message's label, at the best threshold in hindsight."""
    vectors, truth = encode([row.question.text for row in rows]), np.array([row.gold for row in rows])

    def simulate(threshold):
        [taken] = sources(vectors, np.array([threshold]))
        return (taken == np.arange(len(rows))).sum(), (truth[taken] == truth).mean()

    low, high = 0.5, 1.0
    for _ in range(9):
        middle = (low + high) / 2
        low, high = (low, middle) if simulate(middle)[1] >= target else (middle, high)
    return simulate(high)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("set", help="banking77, banking77-test, shop, or the name of a recorded set")
    parser.add_argument("--target", type=float)
    parser.add_argument("--variant", choices=["arrival", "sorted", "waves", "noisy"])
    parser.add_argument("--shuffles", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--baselines", action="store_true")
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir()) / "handraise-embeddings")
    options = parser.parse_args()
    encode, labelled = cache_embeddings(options.cache), options.set.startswith(("banking77", "shop"))
    options.target = options.target or (0.95 if labelled else 0.80)
    options.past = []
    if options.set == "shop":
        rows = read_rows(options.data / "streams/shop-live.csv", Columns(gold="category", expert="category"))
        options.past = read_rows(options.data / "streams/shop-examples.csv", Columns(expert="category"))
    elif labelled:
        name = options.set if options.set.endswith("test") else "banking77-train"
        rows = read_rows(
            options.data / "streams" / f"{name}.csv", Columns(gold="category", expert="category")
        )
    else:
        rows = recorded(options.data, options.set)
    runs = []
    for seed in range(options.first_seed, options.first_seed + options.shuffles):
        with tempfile.TemporaryDirectory() as home:
            began = time.monotonic()
            runs.append((run_labels if labelled else run_recorded)(rows, seed, home, options))
        figures = runs[-1] | {"seconds": time.monotonic() - began}
        print(seed, json.dumps({name: round(value, 4) for name, value in figures.items()}), flush=True)
    met = sum(run["delivered"] >= options.target for run in runs)
    print(f"{len(rows)} questions; target met in {met} of {len(runs)}")
    print("medians:", {name: round(statistics.median(run[name] for run in runs), 4) for name in runs[0]})
    if labelled and options.baselines:
        print("similarity cache: {} asks for {:.1%}".format(*similarity_cache(rows, encode, options.target)))


if __name__ == "__main__":
    main()
