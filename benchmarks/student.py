"""How many answers the label student needs by itself, with no gate and no audits.

    python benchmarks/student.py DATA measure [--encoder ID] [--tasks bank,catch-all]
    python benchmarks/student.py DATA shortlist --tasks bank,subjects,rarest-tag
    python benchmarks/student.py DATA fit     # prints the weights of ranker.py and confidence.py

Waves are chosen as in a run, until the asked questions and the student's guesses at the rest reach the
task's target together. `fit` draws its tasks with other seeds than `measure`, but from the same rows.
It runs the student as it stands, so fit the confidence again after changing the ranker's weights.

The texts and labels are those of Banking77's test split (Casanueva et al. 2020, CC BY 4.0), NLU++
(Casanueva et al. 2022, CC BY 4.0), the makers' examples in HINT3 (Arora et al. 2020, ODbL) and MMLU's
validation split (Hendrycks et al. 2021).
"""

import argparse
import csv
import gzip
import io
import json
import tarfile
import tempfile
import time
from collections import Counter
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from cached_encoder import cache_embeddings
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from handraise.learning.memory.student import Pool, Student, label_text
from handraise.models.encoder import DEFAULT_ENCODER, Encoder

FIRST_WAVE, GROWTH = 25, 0.15
ROWS_PER_FIT, FIRST_FITTING_SEED = 600, 100
FITTING_RUNS = {"bank": 4, "shop": 3, "subjects": 3, "catch-all": 2}
"""The other tasks have one each, since their labels are made up from the published ones."""


class Task(NamedTuple):
    rows: list[tuple[str, str]]
    listed: list[str]
    target: float
    known: int = 0
    """So many rows are answered at the start, and are not of the file."""


@cache
def read(data, name):
    """Texts with their labels. NLU++ has lists of tags."""
    if name == "nlu":
        with gzip.open(data / "fields" / "banking-tags.jsonl.gz", "rt") as file:
            return [(row["question"], row["expert"]) for row in map(json.loads, file)]
    if name == "mmlu":
        with tarfile.open(data / "benchmarks" / "mmlu.tar.gz") as archive:
            return [
                (row[0][:300], Path(member.name).name.removesuffix("_val.csv"))
                for member in archive
                if member.name.endswith("_val.csv")
                for row in csv.reader(io.StringIO(archive.extractfile(member).read().decode()))
            ]
    with (data / "streams" / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return [(row["text"], row["category"]) for row in csv.DictReader(file)]


def drawn(rows, dice, count=None):
    """Nine tenths of the rows, unless told how many."""
    return [rows[i] for i in dice.permutation(len(rows))[: count or len(rows) * 9 // 10]]


def listing(rows, target):
    return Task(rows, sorted({label for _, label in rows}), target)


def rarest_tag(data, dice):
    rows = read(data, "nlu")
    uses = Counter(tag for _, tags in rows for tag in tags)
    rows = [(text, min(tags, key=lambda tag: (uses[tag], tag), default="other")) for text, tags in rows]
    return listing(drawn(rows, dice), 0.85)


def catch_all(data, dice):
    """Examples of 24 intents, and then a file of which half is about other intents or another business."""
    bank, examples, live = drawn(read(data, "banking77-test"), dice), [], []
    intents = drawn(sorted({label for _, label in bank}), dice, 24)
    for intent in intents:
        own, shown = [row for row in bank if row[1] == intent], dice.integers(4, 25)
        examples += own[:shown]
        live += own[shown:][: dice.integers(8, 36)]
    others = [row for row in bank if row[1] not in intents][:300] + drawn(
        read(data, "shop-examples"), dice, 150
    )
    live += [(text, "UNMATCHED") for text, _ in others]
    listed = sorted(intents) + ["UNMATCHED"] * dice.integers(2)
    return Task(examples + drawn(live, dice, len(live)), listed, 0.9, len(examples))


def queues(data, dice):
    """Six queues of unequal size, each for unrelated intents and with a name that says nothing."""
    bank = read(data, "banking77-test")
    sizes = dice.dirichlet(np.full(6, 2))
    queue = {intent: f"Q{dice.choice(6, p=sizes)}" for intent in sorted({label for _, label in bank})}
    return listing([(text, queue[label]) for text, label in drawn(bank, dice, 1_500)], 0.95)


def yes_or_no(data, dice):
    """Whether a message has one of the ten commonest tags."""
    rows = drawn(read(data, "nlu"), dice, 1_200)
    tag, _ = Counter(tag for _, tags in rows for tag in tags).most_common()[dice.integers(10)]
    return listing([(text, "yes" if tag in tags else "no") for text, tags in rows], 0.98)


TASKS = {
    "bank": lambda data, dice: listing(drawn(read(data, "banking77-test"), dice), 0.95),
    "catch-all": catch_all,
    "shop": lambda data, dice: listing(drawn(read(data, "shop-examples"), dice), 0.95),
    "rarest-tag": rarest_tag,
    "subjects": lambda data, dice: listing(drawn(read(data, "mmlu"), dice), 0.8),
    "queues": queues,
    "yes-or-no": yes_or_no,
}


class Run:
    def __init__(self, task, encoder):
        self.task, self.texts = task, [text for text, _ in task.rows]
        self.truth, self.vectors = np.array([label for _, label in task.rows]), encoder.encode(self.texts)
        self.names = dict(zip(task.listed, encoder.encode([*map(label_text, task.listed)]), strict=True))
        self.pool = Pool(self.texts[task.known :], self.vectors[task.known :])
        self.file = np.arange(len(self.pool))

    def student(self, asked, names, pool):
        rows = [*range(self.task.known), *(self.task.known + i for i in asked)]
        texts, answers = [self.texts[i] for i in rows], self.truth[rows].tolist()
        return Student(texts, self.vectors[rows], answers, names, pool)

    def waves(self, target):
        """Each student, with the file's rows that it has not been told, its guesses and which are right."""
        asked, accuracy = [], 0
        while accuracy < target:
            student, rest = self.student(asked, self.names, self.pool), np.setdiff1d(self.file, asked)
            guesses = student.guess_pool(rest)
            right = self.truth[self.task.known + rest] == [guess.label for guess in guesses]
            yield student, rest, guesses, right
            accuracy = 1 - (~right).sum() / len(self.file)
            size = max(FIRST_WAVE, int(GROWTH * (self.task.known + len(asked))))
            asked += student.most_instructive(rest, size)

    def streams(self):
        """Students with no pool, and the rows that come next: as they arrive, and sorted by label."""
        by_label, half = np.argsort(self.truth[self.task.known :], kind="stable"), len(self.file) // 2
        arriving = [(self.file, seen, self.names) for seen in (10, 40, 100, 200, half // 2, half)]
        unlisted = [(self.file, seen, {}) for seen in (5, 25, 100, half)]
        for order, seen, names in (
            *arriving,
            *unlisted,
            *((by_label, n, self.names) for n in (20, 150, half)),
        ):
            yield self.student(order[:seen], names, None), order[seen:][: max(seen // 2, 100)]


def measure(run):
    asks, accuracy, ranking, bias, began = [], [], [], [], time.process_time()
    for _, rest, guesses, right in run.waves(run.task.target):
        asks.append(len(run.file) - len(rest))
        accuracy.append(1 - (~right).sum() / len(run.file))
        confidence = [guess.confidence for guess in guesses]
        if asks[-1] and not right.all():
            ranking.append(roc_auc_score(right, confidence))
            bias.append(np.mean(confidence) - right.mean())
    needed = np.interp(run.task.target, np.maximum.accumulate(accuracy), asks)
    return needed, np.mean(ranking), np.mean(bias), (time.process_time() - began) / len(asks)


def shortlists(run):
    """At the target, among the least sure quarter of the rest, which is where a model is called."""
    from handraise.kinds.label import Label
    from handraise.models.recorded import estimate_tokens
    from handraise.questions.types import Question
    from handraise.run.shortlist import NONE_OF_THESE, shorter

    *_, (student, rest, guesses, _) = run.waves(run.task.target)
    unsure = run.task.known + rest[np.argsort([guess.confidence for guess in guesses])[: len(rest) // 4]]
    lists = [shorter(student.labels, student.ruled_out(run.texts[i], run.vectors[i])) for i in unsure]
    holding = [run.truth[i] in labels for i, labels in zip(unsure, lists, strict=True) if labels]
    whole, *short = (
        estimate_tokens(Label(labels).instruction(Question("")))
        for labels in (student.labels, *([*labels, NONE_OF_THESE] for labels in lists if labels))
    )
    return len(holding) / len(lists), np.mean(holding), np.mean(short), whole


def samples(run):
    """Students' rankings of rows that they have not been told, with a mark on the right labels."""
    dice = np.random.default_rng(0)
    # A gate goes past the target, and it is the late students whose guesses are released.
    chosen = [(student, rest) for student, rest, *_ in run.waves(1 - (1 - run.task.target) * 0.6)]
    spaced = [chosen[round(place * (len(chosen) - 1))] for place in np.linspace(0, 1, 16) ** 0.6]
    for student, rest in (*spaced, *run.streams()):
        rows = run.task.known + dice.permutation(rest)[:ROWS_PER_FIT]
        ranking = student.ranker.rank([run.texts[i] for i in rows], run.vectors[rows])
        yield (
            student.ranker.answers_per_label,
            ranking,
            np.array(student.labels)[ranking.candidates.labels] == run.truth[rows, None],
        )


def fit_ranker(taken):
    """A conditional logit. A file's student counts twice as much as a stream's, as it can use every cue."""
    from handraise.learning.memory.ranker import WEIGHTS

    parts = []
    for _, ranking, right in taken:
        if (kept := right.any(axis=1)).any():
            cues = np.stack([ranking.cues[cue] for cue in WEIGHTS], axis=2)
            parts.append((cues[kept], right[kept], 1 + ranking.explored.any()))

    def loss(weights):
        total, slope = 0, 0
        for cues, right, importance in parts:
            logs = log_softmax(cues @ weights, axis=1)
            total -= importance * logs[right].mean()
            slope += importance * np.einsum("nk,nkc->c", np.exp(logs) - right, cues) / len(cues)
        return total, slope

    found = minimize(loss, [*WEIGHTS.values()], jac=True).x
    return dict(zip(WEIGHTS, found.round(2).tolist(), strict=True))


def fit_confidence(taken):
    from handraise.learning.memory.confidence import WEIGHTS, signals_of

    columns, outcomes, importance = [], [], []
    for answers_per_label, ranking, right in taken:
        signals = signals_of(ranking, answers_per_label)
        columns.append(np.column_stack([signals[name] for name in WEIGHTS]))
        outcomes.append(right[:, 0])
        importance.append(np.full(len(right), ROWS_PER_FIT / len(right)))
    model = LogisticRegression(fit_intercept=False, solver="newton-cholesky")
    model.fit(np.vstack(columns), np.concatenate(outcomes), np.concatenate(importance))
    return dict(zip(WEIGHTS, model.coef_[0].astype(float).round(2).tolist(), strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("action", choices=["measure", "shortlist", "fit"])
    parser.add_argument("--encoder", default=DEFAULT_ENCODER)
    parser.add_argument("--tasks", default=",".join(TASKS))
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir()) / "handraise-embeddings")
    options = parser.parse_args()
    cache_embeddings(options.cache)
    encoder, names = Encoder(options.encoder), options.tasks.split(",")

    def runs(name, seeds):
        return (Run(TASKS[name](options.data, np.random.default_rng(seed)), encoder) for seed in seeds)

    if options.action == "fit":
        seeds = {name: FIRST_FITTING_SEED + np.arange(FITTING_RUNS.get(name, 1)) for name in names}
        fitting = [run for name in names for run in runs(name, seeds[name])]
        taken = [sample for run in fitting for sample in samples(run)]
        print("ranker:", fit_ranker(taken))
        print("confidence:", fit_confidence(taken))
        return
    for name in names if options.action == "shortlist" else ():
        figures = np.mean([*map(shortlists, runs(name, range(options.seeds)))], axis=0)
        print(
            "{:11} {:.0%} shortlisted, {:.1%} hold the label, {:.0f} tokens for {:.0f}".format(name, *figures)
        )
    for name in names if options.action == "measure" else ():
        asks, ranking, bias, seconds = np.mean([*map(measure, runs(name, range(options.seeds)))], axis=0)
        print(
            f"{name:11} {asks:4.0f} asks, AUC {ranking:.3f}, confidence {bias:+.3f}, {seconds:.2f} s a wave"
        )


if __name__ == "__main__":
    main()
