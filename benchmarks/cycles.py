"""HILA's findings on a small real model: cycles of run, ask and train, with memory off.

    python benchmarks/cycles.py DATA HOME --loop both    # DLPO, then its export and a second task
    python benchmarks/cycles.py DATA HOME --loop inner   # GRPO alone
    python benchmarks/cycles.py DATA HOME --two-tasks    # only one cycle on each of two tasks

DATA holds streams/banking77-*.csv (PolyAI-LDN/task-specific-datasets, CC BY 4.0; Casanueva et al. 2020).
A task is ten intents drawn at random. Each cycle runs on messages that are new, and the stored labels stand
in for the expert. The exported model is scored on the test split, by plain Transformers.
"""

import argparse
import json
import random
import time
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from handraise import Columns, Recipe, Team
from handraise.kinds.label import Label
from handraise.questions.reading import read_rows
from handraise.run.prompts import solve_prompt

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
INTENTS, UNSEEN = 10, 200
RECIPE = Recipe(epochs=2, groups=48)  # sized for two CPU cores


def alone(source, rows, labels):
    """The accuracy of one greedy, unconstrained reply from plain Transformers."""
    tokenizer, kind = AutoTokenizer.from_pretrained(source, padding_side="left"), Label(labels)
    model, right = AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32), 0
    for start in range(0, len(rows), 25):
        part = rows[start : start + 25]
        chats = [list(solve_prompt(row.question, kind)) for row in part]
        inputs = tokenizer.apply_chat_template(
            chats, add_generation_prompt=True, padding=True, return_tensors="pt"
        )
        output = model.generate(**inputs, max_new_tokens=16, do_sample=False)[
            :, inputs["input_ids"].shape[1] :
        ]
        texts = tokenizer.batch_decode(output, skip_special_tokens=True)
        right += sum(
            kind.extract(text, row.question) == row.gold for text, row in zip(texts, part, strict=True)
        )
    return right / len(rows)


def cycle(team, rows, name, loop=None):
    began, summary = time.monotonic(), team.run(rows).summary
    figures = {
        "asked": summary.asked / len(rows),
        "accuracy": summary.accuracy,
        "unaided": summary.unaided_accuracy,
    }
    if loop:
        adapter = team.train(weights=True, loop=loop, recipe=RECIPE).versions[-1]
        figures |= {"adapter": adapter.status, **adapter.report}
    print(name, json.dumps(figures | {"seconds": round(time.monotonic() - began)}), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("home", type=Path, help="a new folder")
    parser.add_argument("--loop", choices=["both", "inner", "outer"], default="both")
    parser.add_argument("--target", type=float, default=0.85)
    parser.add_argument("--cycles", type=int, default=3)
    parser.add_argument("--size", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--two-tasks", action="store_true")
    options = parser.parse_args()
    columns, size = Columns(gold="category", expert="category"), options.size
    train, test = (
        read_rows(options.data / "streams" / f"banking77-{s}.csv", columns) for s in ("train", "test")
    )
    intents = random.Random(options.seed).sample(sorted({row.gold for row in train}), 2 * INTENTS)
    first, second = sorted(intents[:INTENTS]), sorted(intents[INTENTS:])

    def team(labels, policy="backbone"):
        settings = {"policy": policy, "target_accuracy": options.target, "seed": options.seed}
        return Team(
            f"local:{MODEL}",
            expert="stored",
            home=options.home,
            labels=labels,
            memory=False,
            encoder="none",
            **settings,
        )

    def exported(name):
        team(first).export(options.home / name, merged=True)
        return alone(options.home / name, unseen, first)

    stream, unseen = ([row for row in rows if row.gold in first] for rows in (train, test))
    unseen = unseen[:UNSEEN]
    if options.two_tasks:
        for name, labels in (("first task", first), ("second task", second)):
            with team(labels) as agents:
                cycle(agents, [row for row in train if row.gold in labels][:size], name, options.loop)
        return
    with team(first) as agents:
        for number in range(options.cycles + 1):
            loop = options.loop if number < options.cycles else None
            cycle(agents, stream[number * size : (number + 1) * size], f"run {number + 1}", loop)
    if options.loop != "inner":
        with team(first, "value") as agents:
            cycle(agents, stream[(options.cycles + 1) * size :][:size], "one more run, with the value policy")
        original = alone(MODEL, unseen, first)
        print(f"alone on {len(unseen)} unseen: original {original}, exported {exported('one')}", flush=True)
        with team(second) as agents:
            cycle(agents, [row for row in train if row.gold in second][:size], "second task", options.loop)
        print(f"alone on the first task, after the second: {exported('two')}")


if __name__ == "__main__":
    main()
