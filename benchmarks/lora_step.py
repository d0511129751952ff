"""One LoRA step on four demonstrations: Handraise's beside a plain PEFT loop, padded and with full logits.

    python benchmarks/lora_step.py DATA

Both train the same adapter of SmolLM2-135M on the same batches. The first step of each is not timed.
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from grpo import MODEL
from measuring import timed
from protocol import task

from handraise.kinds.registry import builtin_kinds
from handraise.learning.weights import Demonstration, Recipe
from handraise.learning.weights.adapter import trainable
from handraise.learning.weights.examples import batches, encode
from handraise.learning.weights.trainer import Trainer
from handraise.models.local.generation import TokenTable
from handraise.models.local.loading import load
from handraise.run.prompts import solve_prompt

RECIPE, STEPS = Recipe(epochs=1), 3


def plain(model, examples):
    order = list(batches(examples, RECIPE))
    optimiser = torch.optim.AdamW([each for each in model.parameters() if each.requires_grad], 1e-4)

    def padded(rows, filler):
        return torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, rows)), True, filler).to(model.device)

    def step(number):
        batch = [examples[index] for index in order[number]]
        rows = [[*each.tokens, each.targets[-1]] for each in batch]
        labels = [[-100] * (len(each.tokens) + 1 - each.scored) + [*each.targets] for each in batch]
        mask = padded([[1] * len(row) for row in rows], 0)
        with torch.autocast(model.device.type, torch.bfloat16, enabled=model.dtype == torch.bfloat16):
            loss = model(padded(rows, 0), mask, labels=padded(labels, -100), use_cache=False).loss
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()

    return step


def ours(model, examples):
    return Trainer(model, examples, RECIPE, Accelerator()).step


def seconds(trainer, dtype, demonstrations):
    base, tokenizer = load(MODEL, dtype=dtype)
    examples = [encode(each, TokenTable(base, tokenizer)) for each in demonstrations]
    step = trainer(trainable(base, None, 0), examples)
    return np.mean([timed(partial(step, number))[0] for number in range(1 + STEPS)][1:])


def main():
    for name, kind in (("worked", "number"), ("labels", "label")):
        rows, options = task(Path(sys.argv[1]), name)
        kind = builtin_kinds(tuple(options.get("labels", ())))[kind]
        chosen = rows[: (1 + STEPS) * RECIPE.batch_size]
        demonstrations = [Demonstration(solve_prompt(row.question, kind), row.expert) for row in chosen]
        for dtype in (torch.float32, torch.bfloat16):
            slow, fast = (seconds(trainer, dtype, demonstrations) for trainer in (plain, ours))
            print(f"{name}, {dtype}: plain {slow:.2f} s, ours {fast:.2f} s, {slow / fast:.1f}x", flush=True)


if __name__ == "__main__":
    main()
