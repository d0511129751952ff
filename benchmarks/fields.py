"""Asks for exact sets of tags and exact records, with the data's own labels standing in for the reviewer.

    python benchmarks/fields.py DATA tags [--seeds 3] [--rows 1000:]
    python benchmarks/fields.py DATA weather --model MODEL [--train 300] [--rows 500:548]

DATA/fields holds NLU++ (Casanueva et al. 2022, CC BY 4.0), and the weather and restaurant requests of
sonos/nlu-benchmark (Coucke et al. 2018, CC0). The student of tags was designed on the first 1,000 rows.
"""

import argparse
import gzip
import json
import tempfile
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from handraise import Team
from handraise.models.encoder import Encoder

TARGET, WAVE = 0.9, 50


def read(data, name, part):
    with gzip.open(data / "fields" / f"{name}.jsonl.gz", "rt", encoding="utf-8") as lines:
        return [row | {"gold": row["expert"]} for row in map(json.loads, lines)][part]


def run(rows, model, past=(), **options):
    with tempfile.TemporaryDirectory() as home:
        if past:  # with no model, so that these are only remembered cases
            Team("none", home=home, **options).train([row | {"gold": None} for row in past])
        with Team(model, expert="stored", home=home, **options) as team:
            return team.run(rows)


def by_regression(features, truth, seed):
    """One logistic regression for each tag. It asks about the least sure in waves, and at each wave it is
    told in hindsight the threshold that would just meet the target. Gives the fewest asks of any wave."""
    asked, fewest = np.random.default_rng(seed).permutation(len(truth))[:WAVE], len(truth)
    while len(asked) < fewest:
        rest, chances = np.setdiff1d(np.arange(len(truth)), asked), []
        for column in truth[asked].T:
            model = LogisticRegression(C=100, solver="liblinear", dual=True, max_iter=5000)
            is_mixed = 0 < column.sum() < len(column)
            fitted = is_mixed and model.fit(features[asked], column)
            chances.append(
                fitted.predict_proba(features[rest])[:, 1] if fitted else np.full(len(rest), column[0] * 1.0)
            )
        chances = np.column_stack(chances)
        order = np.argsort(np.maximum(chances, 1 - chances).prod(axis=1))
        wrong = ((chances > 0.5) != truth[rest]).any(axis=1)[order]
        fewest = min(fewest, len(asked) + int((np.cumsum(wrong[::-1]) > (1 - TARGET) * len(truth)).sum()))
        asked = np.r_[asked, rest[order[:WAVE]]]
    return fewest


def tags(rows, seeds):
    texts, labels = [row["question"] for row in rows], sorted({tag for row in rows for tag in row["expert"]})
    truth = np.array([[label in row["expert"] for label in labels] for row in rows])
    wording = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), sublinear_tf=True).fit_transform(texts)
    features = sparse.hstack([Encoder().encode(texts), wording], format="csr")
    for seed in range(seeds):
        summary = run(rows, "none", kind="tags", labels=labels, target_accuracy=TARGET, seed=seed).summary
        print(
            f"seed {seed}, {len(rows)} rows: {summary.asked} asks ({summary.audits} audits),",
            f"{summary.accuracy:.1%} exact,",
            f"{summary.seconds:.0f} s; regression in hindsight: {by_regression(features, truth, seed)}",
            flush=True,
        )


def records(rows, past, schema, model):
    results = run(rows, model, past, schema=schema)
    print(results.summary)
    marked, wrong = 0, 0
    for row, result in zip(rows, results, strict=True):
        steps = result.trace()
        drafts = {step["draft"]: step for step in steps if step["event"] == "move"}
        taken = drafts.get(next((step["take"] for step in steps if step["event"] == "verdict"), None))
        if taken and (guess := json.loads(taken["answer"])) != row["gold"]:
            least_sure = min(taken["fields"], key=taken["fields"].get)
            wrong, marked = wrong + 1, marked + (guess.get(least_sure) != row["gold"].get(least_sure))
    print(f"The least sure field was a wrong one in {marked} of {wrong} wrong records.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("study", choices=["tags", "weather", "restaurants"])
    parser.add_argument("--model")
    parser.add_argument("--train", type=int, default=0, help="so many first rows are answered beforehand")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--rows", default=":", help="a slice, such as 1000:")
    given = parser.parse_args()
    part = slice(*(int(end) if end else None for end in given.rows.split(":")))
    if given.study == "tags":
        tags(read(given.data, "banking-tags", part), given.seeds)
    else:
        schema = given.data / "fields" / f"{given.study}.schema.json"
        past = read(given.data, given.study, slice(given.train))
        records(read(given.data, given.study, part), past, schema, given.model)
