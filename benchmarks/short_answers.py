"""The value policy beside vote margin, where a reply is a few words and shows no working.

    python benchmarks/short_answers.py DATA [SET ...] [--rows 300 1000] [--budgets 0.2 0.4]

The replies in DATA/recorded are cut down to their answers. A choice becomes the words of the option, and
only questions with short options are kept. With `--anonymous` the drafts are shuffled, so that they are as
alike as samples of one model. The replies are from WildEval/ZeroEval and TIGER-AI-Lab/MMLU-Pro (Apache-2.0).
"""

import argparse
import random
from pathlib import Path
from string import ascii_uppercase

from handraise import Evaluation
from handraise.kinds.registry import builtin_kinds
from handraise.questions.reading import read_rows

SETS = ["gsm8k", "math5", "mmlu-pro"]
MOST_WORDS = 5
KINDS = builtin_kinds()


def shortened(row, dice, anonymous):
    question, kind = row.question, KINDS[row.question.kind]
    words = dict(zip(ascii_uppercase, question.choices, strict=False))

    def short(answer):
        """All that mean the gold answer are spelled as it is, since `text` compares only the words."""
        if answer is None:
            return "I do not know."
        answer = row.gold if kind.grade(answer, row.gold, question) else answer
        return f"Answer: {words.get(answer, answer)}"

    texts = [short(kind.extract(draft.text, question)) for draft in row.drafts]
    models = [draft.model for draft in row.drafts]
    if anonymous:
        texts, models = dice.sample(texts, len(texts)), ["one model"] * len(texts)
    return {
        "question": question.text,
        "kind": "text",
        "gold": words.get(row.gold, row.gold),
        "expert": short(kind.extract_trusted(row.expert or "", question)),
        "drafts": [{"model": model, "text": text} for model, text in zip(models, texts, strict=True)],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument(
        "--rows", type=int, nargs="+", default=[1000], help="at most so many, drawn at random"
    )
    parser.add_argument("--budgets", type=float, nargs="+", default=[0.2, 0.4])
    parser.add_argument("--anonymous", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    for name in given.sets:
        dice, rows = random.Random(given.seed), read_rows(given.data / "recorded" / f"{name}.jsonl.gz")
        rows = [row for row in rows if all(len(each.split()) <= MOST_WORDS for each in row.question.choices)]
        rows = dice.sample(rows, len(rows))
        for count in given.rows:
            short = [shortened(row, dice, given.anonymous) for row in rows[:count]]
            for budget in given.budgets:
                evaluation = Evaluation(
                    "recorded", budget=budget, methods=["handraise", "margin"], seed=given.seed
                )
                methods = evaluation.run(short)["methods"]
                ours, margin = methods["handraise"], methods["margin"]
                low, high = margin["difference_interval"]
                print(
                    f"{name}, {len(short)} rows, {ours['asked']:.0%} asked:",
                    f"{ours['accuracy']:.1%} against {margin['accuracy']:.1%} ({-high:+.1%} to {-low:+.1%}),",
                    f"APGR {ours['apgr']:.3f} against {margin['apgr']:.3f},",
                    f"tokens {ours['tokens']:.0f} against {margin['tokens']:.0f}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
