"""Whether the label student needs fewer answers if its encoder is adapted to them.

    python benchmarks/adapted_encoder.py DATA [--tasks bank,catch-all] [--ways frozen,whitened,tuned]

`whitened` shrinks the directions in which the texts of one label differ. `tuned` trains the encoder's weights
to bring each text near its label's centre. Both start from the frozen encoder whenever the answers have
grown by half. The tasks and waves are those of student.py, which credits the data.
"""

import argparse
import copy
import time
from pathlib import Path

import numpy as np
import torch
from student import FIRST_WAVE, GROWTH, TASKS, Run
from torch.nn.functional import cross_entropy, normalize
from transformers import AutoModel, AutoTokenizer

from handraise.learning.memory.features import unit
from handraise.learning.memory.student import label_text

DEFAULT_WEIGHTS = "sentence-transformers/all-MiniLM-L6-v2"
FIRST_ADAPTATION = 75
SHRINKAGE = 4
EPOCHS, BATCH, LEARNING_RATE, SHARPNESS = 3, 16, 3e-5, 16


class TorchEncoder:
    def __init__(self, model, tokenizer):
        self.model, self.tokenizer, self._known = model, tokenizer, {}

    def forward(self, texts):
        batch = self.tokenizer(texts, padding=True, truncation=True, max_length=64, return_tensors="pt")
        with torch.autocast("cpu", torch.bfloat16):
            states = self.model(**batch).last_hidden_state
        return normalize((states.float() * batch["attention_mask"][..., None]).sum(dim=1))

    @torch.no_grad()
    def encode(self, texts):
        new = sorted(set(texts) - self._known.keys(), key=lambda text: (len(text), text))
        for start in range(0, len(new), 64):
            part = new[start : start + 64]
            self._known.update(zip(part, self.forward(part).numpy(), strict=True))
        return np.array([self._known[text] for text in texts], np.float32)


def centres_of(vectors, labels):
    return np.array([vectors[labels == label].mean(axis=0) for label in range(labels.max() + 1)])


class Whitened:
    def __init__(self, frozen, texts, labels):
        vectors = frozen.encode(texts)
        offsets = vectors - centres_of(vectors, labels)[labels]
        spread, directions = np.linalg.eigh(offsets.T @ offsets)
        self._frozen, self._map = frozen, directions / np.sqrt(spread + SHRINKAGE * spread.mean())

    def encode(self, texts):
        return unit(self._frozen.encode(texts) @ self._map)


def tuned(frozen, texts, labels):
    torch.manual_seed(0)
    encoder = TorchEncoder(copy.deepcopy(frozen.model).train(), frozen.tokenizer)
    centres = torch.tensor(unit(centres_of(frozen.encode(texts), labels)), requires_grad=True)
    optimizer = torch.optim.AdamW(
        [{"params": encoder.model.encoder.parameters()}, {"params": [centres], "lr": 1e-3}], LEARNING_RATE
    )
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(texts)).split(BATCH):
            likeness = encoder.forward([texts[row] for row in rows]) @ normalize(centres).T
            encoder.model.zero_grad()
            centres.grad = None
            cross_entropy(SHARPNESS * likeness, torch.tensor(labels)[rows]).backward()
            optimizer.step()
    encoder.model.eval()
    return encoder


WAYS = {"frozen": None, "whitened": Whitened, "tuned": tuned}


def answers_needed(task, frozen, adapt):
    run, asked, due, asks, accuracy = Run(task, frozen), [], FIRST_ADAPTATION, [], []
    while not accuracy or accuracy[-1] < task.target:
        rows = [*range(task.known), *(task.known + index for index in asked)]
        if adapt and len(rows) >= due:
            texts = [*(run.texts[row] for row in rows), *map(label_text, task.listed)]
            _, labels = np.unique([*run.truth[rows], *task.listed], return_inverse=True)
            run, due = Run(task, adapt(frozen, texts, labels)), 1.5 * len(rows)
        student, rest = run.student(asked, run.names, run.pool), np.setdiff1d(run.file, asked)
        wrong = run.truth[task.known + rest] != [guess.label for guess in student.guess_pool(rest)]
        asks.append(len(asked))
        accuracy.append(1 - wrong.sum() / len(run.file))
        asked += student.most_instructive(rest, max(FIRST_WAVE, int(GROWTH * len(rows))))
    return np.interp(task.target, np.maximum.accumulate(accuracy), asks)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tasks", default=",".join(TASKS))
    parser.add_argument("--ways", default=",".join(WAYS))
    parser.add_argument("--seeds", type=int, default=4)
    options = parser.parse_args()
    frozen = TorchEncoder(
        AutoModel.from_pretrained(DEFAULT_WEIGHTS), AutoTokenizer.from_pretrained(DEFAULT_WEIGHTS)
    )
    for name in options.tasks.split(","):
        tasks = [TASKS[name](options.data, np.random.default_rng(seed)) for seed in range(options.seeds)]
        for task in tasks:
            frozen.encode([text for text, _ in task.rows])
        for way in options.ways.split(","):
            began = time.process_time()
            asks = np.array([answers_needed(task, frozen, WAYS[way]) for task in tasks])
            seconds = (time.process_time() - began) / len(tasks)
            print(
                f"{name:11} {way:9} {asks.mean():4.0f} asks {asks.round()}, {seconds:.0f} s a run", flush=True
            )


if __name__ == "__main__":
    main()
