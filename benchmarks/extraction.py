"""Accuracy and unparsed share of recorded replies under Handraise's answer kinds, beside reference figures.

    python benchmarks/extraction.py DATA [SET ...]

DATA/recorded holds replies from WildEval/ZeroEval (gsm8k, math5), TIGER-AI-Lab/MMLU-Pro, lm-sys/RouteLLM
and FloridSleeves/LLMDebugger (humaneval), all Apache-2.0. The reference figures are those that come with
these files, in DATA/README.md: the source's own verdicts, or a simpler grader's.
"""

import argparse
import gzip
import json
from pathlib import Path

from handraise.kinds.registry import builtin_kinds
from handraise.questions.types import Question

REFERENCE = {  # Percent right: each draft's model in order, then the expert.
    "gsm8k": [79.5, 81.2, 79.4, 96.8],
    "math5": [52.4, 28.8, 24.4, 88.9],
    "mmlu-pro": [44.2, 41.9, 42.1, 72.0],
    "routellm-gsm8k": [63.8, 88.9],
    "humaneval": [39.0, 49.4, 73.8, 87.2],
}
KINDS = builtin_kinds()


def verdicts(row):
    """For each draft and then the expert: whether it is right, or None if it holds no answer."""
    kind, question = KINDS[row["kind"]], Question(row["question"], choices=tuple(row.get("choices", ())))
    answers = [kind.extract(draft["text"], question) for draft in row["drafts"]]
    answers.append(kind.extract_trusted(row["expert"], question))
    return [None if answer is None else kind.grade(answer, row["gold"], question) for answer in answers]


def report(data, name):
    with gzip.open(data / "recorded" / f"{name}.jsonl.gz", "rt", encoding="utf-8") as lines:
        rows = [json.loads(line) for line in lines]
    models = [draft["model"] for draft in rows[0]["drafts"]] + ["expert"]
    columns = zip(*map(verdicts, rows), strict=True)
    for model, reference, column in zip(models, REFERENCE[name], columns, strict=True):
        right, unparsed = (100 * column.count(verdict) / len(rows) for verdict in (True, None))
        print(f"| {name} | {model} | {right:.1f} | {reference} | {right - reference:+.1f} | {unparsed:.1f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", help=f"any of {', '.join(REFERENCE)}; all by default")
    arguments = parser.parse_args()
    print("| set | model | % right | reference | difference | % unparsed |\n" + "| --- " * 6 + "|")
    for name in arguments.sets or REFERENCE:
        report(arguments.data, name)
