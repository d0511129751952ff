"""Seconds and peak memory for one state of GRPO: Handraise's step beside a per-action trainer.

    python benchmarks/training_step.py DATA

The state is the first question of DATA/recorded/gsm8k.jsonl.gz (WildEval/ZeroEval, Apache-2.0) on which its
three drafts all differ. The baseline is written after HILA's published trainer: float32, a full forward pass
with full logits for each action, a second copy of the model as reference, and a clipped ratio. Both train the
same LoRA adapter on the same prompt, each in a process of its own.
"""

import argparse
import asyncio
import json
import resource
import subprocess
import sys
import time
from dataclasses import asdict
from pathlib import Path

from grpo import MODEL, lesson_from

from handraise.learning.weights import Group, Recipe
from handraise.policy import backbone
from handraise.policy.rewards import ENTROPY_WEIGHT, KL_WEIGHT, Costs
from handraise.questions.reading import read_rows

EPOCHS = Recipe().epochs


def first_group(data, whole_solutions):
    """EVAL of each of three drafts, CREATE and DEFER. What CREATE earns does not change the step's cost."""
    if whole_solutions:
        backbone.SHOWN_CHARACTERS = sys.maxsize
    lessons = (asyncio.run(lesson_from(row, tries=2)) for row in read_rows(data / "recorded/gsm8k.jsonl.gz"))
    lesson = next(each for each in lessons if len(each.state.votes()) == 3)
    messages, moves = backbone.action_prompt(lesson.state, 0, Costs().defer)
    right = {move: move.action == "defer" or lesson.right[move.draft or 0] for move in moves.values()}
    return Group(messages, tuple(moves), tuple(Costs().reward(move.action, right[move]) for move in right))


def per_action_step(group):
    import torch

    from handraise.learning.weights.adapter import trainable
    from handraise.learning.weights.examples import encode
    from handraise.models.local.generation import TokenTable
    from handraise.models.local.loading import load

    (base, tokenizer), (reference, _) = load(MODEL, "cpu", torch.float32), load(MODEL, "cpu", torch.float32)
    example = encode(group, TokenTable(base, tokenizer))
    policy = trainable(base, None, seed=0)
    optimiser = torch.optim.AdamW([each for each in policy.parameters() if each.requires_grad], 1e-4)
    rewards = torch.tensor(group.rewards)
    advantages = (rewards - rewards.mean()) / rewards.std()

    def log_probabilities(model):
        rows = [torch.tensor([[*example.tokens, action]]) for action in example.targets]
        return torch.stack(
            [model(row, use_cache=False).logits[0].log_softmax(-1)[-2, row[0, -1]] for row in rows]
        )

    def step(_):
        with torch.no_grad():
            old = log_probabilities(reference)
        new = log_probabilities(policy)
        ratio = (new - old).exp()
        gain = torch.minimum(ratio * advantages, ratio.clamp(0.8, 1.2) * advantages).mean()
        entropy = torch.distributions.Categorical(logits=new).entropy()
        (-gain + KL_WEIGHT * (new - old).mean() - ENTROPY_WEIGHT * entropy).backward()
        optimiser.step()
        optimiser.zero_grad()

    return step, len(example.tokens)


def one_pass_step(group, dtype):
    import torch
    from accelerate import Accelerator

    from handraise.learning.weights.adapter import trainable
    from handraise.learning.weights.examples import encode
    from handraise.learning.weights.trainer import Trainer
    from handraise.models.local.generation import TokenTable
    from handraise.models.local.loading import load

    base, tokenizer = load(MODEL, "cpu", dtype and getattr(torch, dtype))
    example = encode(group, TokenTable(base, tokenizer))
    return Trainer(trainable(base, None, 0), [example], Recipe(), Accelerator(cpu=True)).step, len(
        example.tokens
    )


TRAINERS = {  # With the steps to time. The baseline's are all alike; our first adds the reference.
    "per action, float32": (per_action_step, 1),
    "Handraise, float32": (lambda group: one_pass_step(group, "float32"), EPOCHS),
    "Handraise, default dtype": (lambda group: one_pass_step(group, None), EPOCHS),
}


def measure(name, group):
    """Seconds of wall time and of user CPU time, which leaves out waiting and page faults; then GiB."""
    build, steps = TRAINERS[name]
    step, tokens = build(group)
    began, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_SELF)
    for index in range(steps):
        step(index)
    seconds, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF)
    return tokens, seconds / steps, (after.ru_utime - before.ru_utime) / steps, after.ru_maxrss / 2**20


def compare(data, whole_solutions):
    group = json.dumps(asdict(first_group(data, whole_solutions)))
    baseline = None
    for name in TRAINERS:
        command = [sys.executable, __file__, str(data), "--trainer", name]
        tokens, *figures = json.loads(subprocess.check_output(command, input=group, text=True))
        baseline = baseline or figures
        cells = [f"{own:.2f} ({base / own:.1f}x)" for own, base in zip(figures, baseline, strict=True)]
        prompt = f"{'whole solutions' if whole_solutions else 'as in use'}, {tokens} tokens"
        print(f"| {prompt} | {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--trainer", choices=TRAINERS, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.trainer:
        print(json.dumps(measure(arguments.trainer, Group(**json.load(sys.stdin)))))
    else:
        print("| prompt | trainer | wall s a state | CPU s a state | peak GiB |\n" + "| --- " * 5 + "|")
        for whole in (False, True):
            compare(arguments.data, whole)
