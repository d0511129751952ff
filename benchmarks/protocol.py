"""A whole default `run` beside HILA's protocol: 3 agents, 3 rounds, a policy prompt for each agent and round.

    python benchmarks/protocol.py DATA gsm8k math5 mmlu-pro   # recorded replies: tokens
    python benchmarks/protocol.py DATA worked labels          # a local model: tokens and time

The protocol runs first. The default then starts from an empty home, with a budget of the share that the
protocol asked. Times include loading the weights.

On a local model the protocol has the backbone policy, on batched `generate` in float32. A recording has no
model to read the policy prompts, so they are only counted, and vote margin chooses the actions. Nor can it
CREATE, so the protocol's tokens there are a lower bound.
"""

import argparse
import random
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from handraise import Columns, Team
from handraise.models.recorded import estimate_tokens
from handraise.policy.backbone import action_prompt
from handraise.policy.margin import MarginPolicy
from handraise.questions.reading import read_rows


class CountedMargin(MarginPolicy):
    async def weigh(self, state, agent, price):
        messages, _ = action_prompt(state, agent, price)
        tokens = sum(estimate_tokens(message["content"]) for message in messages) + 1
        return replace(await super().weigh(state, agent, price), tokens=tokens)


def task(data, name):
    """Its rows in a fixed random order, and the settings that they need."""
    options = {}
    if name == "worked":
        rows = read_rows(data / "benchmarks/gsm8k-test.jsonl.gz")
    elif name == "labels":
        columns = Columns(question=("text",), gold="category", expert="category")
        rows = read_rows(data / "streams/banking77-train.csv", columns)
        options = {"labels": sorted({row.gold for row in rows})}
    else:
        rows = read_rows(data / f"recorded/{name}.jsonl.gz")
    return random.Random(0).sample(rows, len(rows)), options


def measure(name, rows, model, **options):
    began = time.perf_counter()
    with tempfile.TemporaryDirectory() as home, Team(model(), home=home, expert="stored", **options) as team:
        results = team.run(rows)
    seconds, asked = time.perf_counter() - began, results.summary.asked / len(rows)
    tokens, right = results.summary.tokens / len(rows), sum(bool(r.correct) for r in results) / len(rows)
    print(f"  {name:<10}{right:9.1%}{asked:8.1%}{tokens:9.0f}{seconds:9.1f}", flush=True)
    return asked, tokens, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("tasks", nargs="+")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--limit", type=int, help="by default 12 on a local model, and all of a recording")
    parser.add_argument("--alone", action="store_true", help="only the default, with its usual aim")
    args = parser.parse_args()
    for name in args.tasks:
        rows, options = task(args.data, name)
        if live := name in ("worked", "labels"):
            from plain_generate import PlainGenerate

            theirs, ours, policy = lambda: PlainGenerate(args.model), f"local:{args.model}", "backbone"
        else:
            theirs, ours, policy = lambda: "recorded", "recorded", CountedMargin()
        rows = rows[: args.limit or (12 if live else None)]
        print(f"{name}, {len(rows)} questions\n{'':12}    right   asked   tokens  seconds")
        if args.alone:
            measure("default", rows, lambda ours=ours: ours, **options)
            continue
        asked, many, slow = measure("protocol", rows, theirs, protocol="paper", policy=policy, **options)
        _, few, fast = measure("default", rows, lambda ours=ours: ours, budget=asked, **options)
        if not live:
            measure("2 agents", rows, lambda: "recorded", budget=asked, agents=2)
        print(
            f"  the default: {many / max(few, 1):.1f}x fewer tokens" + f", {slow / fast:.1f}x faster" * live
        )


if __name__ == "__main__":
    main()
