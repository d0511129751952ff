"""Rows with a cheap model's probability of `fraud`. It ranks them well, but leans to one side."""

import numpy as np

from handraise import Team

LABELS = ["fraud", "fine"]


def scored_rows(count, *, share=0.4, lean=2.5, skill=3.5, seed=0):
    dice = np.random.default_rng(seed)
    is_fraud = dice.random(count) < share
    chances = 1 / (1 + np.exp(-2 * (dice.normal(size=count) + skill * (is_fraud - 0.5) + lean)))
    return [
        {
            "id": f"{seed}-{number}",
            "question": f"Payment {seed}-{number}",
            "expert": LABELS[not fraud],
            "drafts": [
                {
                    "model": "cheap",
                    "text": LABELS[chance < 0.5],
                    "probabilities": {"fraud": chance, "fine": 1 - chance},
                }
            ],
        }
        for number, (fraud, chance) in enumerate(zip(is_fraud.tolist(), chances.tolist(), strict=True))
    ]


def scored_team(**options):
    return Team("recorded", **{"expert": "stored", "labels": LABELS, "encoder": "none"} | options)


def accuracy(results, rows):
    return np.mean([result.answer == row["expert"] for result, row in zip(results, rows, strict=True)])


def recall(results, rows):
    return np.mean(
        [r.answer == "fraud" for r, row in zip(results, rows, strict=True) if row["expert"] == "fraud"]
    )
