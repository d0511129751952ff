"""How well the dashboard groups the questions that people are asked, by Banking77's intents.

    python benchmarks/gaps.py DATA --split train    # a sweep, on which the two thresholds were chosen
    python benchmarks/gaps.py DATA                  # those thresholds, on the test split

Purity is the share of grouped messages that have their group's commonest intent. Gathered is the share of
all messages that lie in the group with most of their intent. For cover, half of the intents have an article,
which is their model-written reply. The messages are from Casanueva et al. 2020 (CC BY 4.0).
"""

import argparse
import csv
import random
import time
import tomllib
from collections import Counter
from pathlib import Path

import numpy as np

from handraise.inbox.gaps import ALIKE, COVERS, LATEST, groups_of
from handraise.models.encoder import Encoder

SWEEP = (0.45, 0.5, 0.55, 0.6, 0.65, 0.7, 0.75)


def report_groups(vectors, intents, alike):
    began = time.process_time()
    groups = [Counter(intents[i] for i in members) for members in groups_of(vectors, alike)]
    seconds, grouped = time.process_time() - began, sum(group.total() for group in groups)
    purity = sum(max(group.values()) for group in groups) / grouped
    gathered = sum(max(group[intent] for group in groups) for intent in set(intents)) / len(intents)
    print(
        f"{len(intents)} messages, alike {alike}: {len(groups)} groups hold {grouped / len(intents):.1%}, "
        f"purity {purity:.1%}, gathered {gathered:.1%}, "
        f"harmonic mean {2 / (1 / purity + 1 / gathered):.1%}, {seconds:.2f} s"
    )


def report_cover(vectors, intents, articles, covers):
    named = right = covered = 0
    for members in groups_of(vectors):
        intent, centre = Counter(intents[i] for i in members).most_common(1)[0][0], vectors[members].mean(0)
        score, nearest = max((v @ centre / np.linalg.norm(centre), name) for name, v in articles.items())
        covered += intent in articles
        named += score >= covers
        right += score >= covers and nearest == intent
    print(f"covers {covers}: {covered} groups have an article; {named} are shown one, {right} their own")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=("train", "test"), default="test")
    options = parser.parse_args()
    with (options.data / f"streams/banking77-{options.split}.csv").open(encoding="utf-8") as file:
        rows = random.Random(0).sample(list(csv.DictReader(file)), LATEST)
    encoder, sweeps = Encoder(), options.split == "train"
    vectors, intents = encoder.encode([row["text"] for row in rows]), [row["category"] for row in rows]
    for size in (300, LATEST):
        for alike in SWEEP if sweeps else [ALIKE]:
            report_groups(vectors[:size], intents[:size], alike)

    replies = tomllib.loads(Path(__file__).with_name("bank_replies.toml").read_text("utf-8"))
    written = random.Random(0).sample(sorted(replies), len(replies) // 2)
    articles = dict(zip(written, encoder.encode([replies[name] for name in written]), strict=True))
    for covers in SWEEP if sweeps else [COVERS]:
        report_cover(vectors, intents, articles, covers)


if __name__ == "__main__":
    main()
