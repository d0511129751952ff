"""False and missed agreements of the `open` kind, beside equal text and a cosine threshold.

    python benchmarks/meaning.py [SET ...] [--judge MODEL] [--data DATA]

The "development" and "test" sets, plain and chatty, are the model-written pairs in meaning_pairs.toml. The
others use recorded GSM8K solutions in DATA/recorded (WildEval/ZeroEval, Apache-2.0). In "gsm8k" two models
solve one question, and should agree if their final numbers do. In "gsm8k-edits" a script edits GPT-4o's
solution as a reviewer might.
"""

import argparse
import asyncio
import gzip
import json
import random
import re
import time
import tomllib
from itertools import combinations
from pathlib import Path

import numpy as np

from handraise.kinds.number import Number
from handraise.kinds.open import Open
from handraise.kinds.reading import normalised
from handraise.models.encoder import Encoder
from handraise.models.judge import ModelJudge, tallying
from handraise.questions.types import Question
from handraise.run.roster import Roster
from handraise.settings.team import load_settings

WRITTEN = ("development", "test", "chatty-development", "chatty-test")
SETS = (*WRITTEN, "gsm8k", "gsm8k-edits")
OPPOSITES = {"more": "fewer", "total": "average", "each": "one", "add": "subtract", "after": "before"}


def written_pairs(half):
    """As every set: (question, first answer, second answer, whether they should agree)."""
    cases = tomllib.loads(Path(__file__).with_name("meaning_pairs.toml").read_text("utf-8"))[half]
    return [
        (case["question"], case["answer"], other, label == "same")
        for case in cases
        for label in ("same", "different")
        for other in case[label]
    ]


def recorded(data):
    with gzip.open(data / "recorded" / "gsm8k.jsonl.gz") as lines:
        return [json.loads(line) for line in lines]


def solution(reply):
    """The reasoning and final number of a JSON reply, as prose, and that number."""
    reasoning = re.search(r'"reasoning": "(.*)",\s*"answer"', reply, re.S)
    number = Number().extract(reply, Question(""))
    return (f"{reasoning[1]} The answer is {number}.", number) if reasoning and number else None


def solution_pairs(rows, each=100):
    pairs = [
        (row["question"], first[0], second[0], first[1] == second[1])
        for row in rows
        for first, second in combinations(filter(None, (solution(d["text"]) for d in row["drafts"])), 2)
    ]
    random.Random(0).shuffle(pairs)
    return [pair for same in (True, False) for pair in [p for p in pairs if p[3] == same][:each]]


def edited_pairs(rows, count=20):
    """A typo and a greeting keep the meaning. A negation, an opposite and a condition, all late, do not."""
    pairs, chance = [], random.Random(0)
    for row in chance.sample(rows, count):
        if not (solved := solution(row["expert"])):
            continue
        text = solved[0]
        body, _, _ = text.rpartition(" The answer is")
        word = chance.choice(re.findall(r"\b[a-z]{6,}\b", text))
        edits = [
            (text.replace(word, word[:2] + word[3] + word[2] + word[4:], 1), True),
            (f"Hi Sam,\n\n{text}\n\nHope this helps!", True),
            (re.sub(r"(.*)\b(is|are|was|will)\b", r"\1\2 not", body, count=1) + text[len(body) :], False),
            (re.sub(rf"(.*)\b({'|'.join(OPPOSITES)})\b", lambda m: m[1] + OPPOSITES[m[2]], text), False),
            (f"{text[:-1]}, but only on weekdays.", False),
        ]
        pairs += [(row["question"], text, edit, same) for edit, same in edits if edit != text]
    return pairs


def cosines(pairs, encoder):
    firsts, seconds = (encoder.encode([pair[side] for pair in pairs]) for side in (1, 2))
    return (firsts * seconds).sum(axis=1)


def best_threshold(encoder):
    """The cosine with the least mean of the two error rates on the development pairs."""
    pairs = written_pairs("development")
    scores, same = cosines(pairs, encoder), np.array([pair[3] for pair in pairs])
    return min(scores, key=lambda cut: (scores[~same] >= cut).mean() + (scores[same] < cut).mean())


def report(name, pairs, kind, encoder, threshold, show_errors):
    same, scores = np.array([pair[3] for pair in pairs]), cosines(pairs, encoder)
    start = time.monotonic()
    with tallying() as tally:
        verdicts = [kind.same(first, second, Question(question)) for question, first, second, _ in pairs]
    spent = f"{tally.tokens / len(pairs):.0f}, {(time.monotonic() - start) / len(pairs):.2f}"
    methods = {
        "equal text": np.array([normalised(p[1]).rstrip(".") == normalised(p[2]).rstrip(".") for p in pairs]),
        f"cosine ≥ {threshold:.3f}": scores >= threshold,
        "cosine ≥ 0.9": scores >= 0.9,
        "open": np.array(verdicts),
    }
    for method, agreed in methods.items():
        false, missed = (agreed & ~same).sum(), (~agreed & same).sum()
        cost = spent if method == "open" else ""
        print(f"| {name} | {method} | {false}/{(~same).sum()} | {missed}/{same.sum()} | {cost} |", flush=True)
    for pair, agreed in zip(pairs, verdicts, strict=True):
        if show_errors and agreed != pair[3]:
            print("false" if agreed else "missed", pair[1:3])


async def main(arguments):
    members = Roster(load_settings(), [arguments.judge], "none", "value", None, lambda model: model).members
    judge, encoder = ModelJudge(), Encoder()
    kind, threshold = Open(encode=encoder.encode, model=judge), best_threshold(encoder)
    print("| set | method | false | missed | tokens and seconds a pair |\n" + "| --- " * 5 + "|")
    async with judge.using(next(iter(members), None)):
        kind.same("Loading is not timed.", "We do not time the loading.", Question("Is loading timed?"))
        for name in arguments.sets or (SETS if arguments.data else WRITTEN):
            build = {"gsm8k": solution_pairs, "gsm8k-edits": edited_pairs}.get(name)
            pairs = build(recorded(arguments.data)) if build else written_pairs(name)
            report(name, pairs, kind, encoder, threshold, arguments.errors)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sets", nargs="*", help=f"any of {', '.join(SETS)}; by default all that are at hand")
    parser.add_argument("--judge", default="none", help="a model, as for `handraise run --model`")
    parser.add_argument("--data", type=Path, help="the folder of public data, for the GSM8K sets")
    parser.add_argument("--errors", action="store_true", help="print the pairs that the kind gets wrong")
    arguments = parser.parse_args()
    if not arguments.data and set(arguments.sets) - set(WRITTEN):
        parser.error(f"without --data the sets are {', '.join(WRITTEN)}")
    asyncio.run(main(arguments))
