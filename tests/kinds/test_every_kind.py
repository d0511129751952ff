import gzip
import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handraise.kinds.registry import builtin_kinds
from handraise.questions.types import Question

KINDS = builtin_kinds(["yes", "no way"])
QUESTION = Question("def f(x):\n    '''f(1) == 2'''", choices=("yes", "no"))
PIECES = [
    *(
        "1",
        ",111",
        ",11",
        ".111",
        "1/",
        "1e",
        "-",
        " ",
        "\n",
        "$",
        "{",
        "}",
        "(",
        '"',
        "\\",
        "\\(",
        "\u0301\u0316",
    ),
    *(
        "\\boxed{",
        "\\frac{1}{",
        "answer is ",
        '"answer": "',
        "#### ",
        "<think>",
        "</think>",
        "\nQ: ",
        "```\n",
    ),
    *("(A) ", "yes ", "def f(", "return ", "1+", "\0", "\ud800", "٣", "²"),
]


@pytest.mark.parametrize("name", KINDS)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=20).map("".join), st.booleans())
def test_any_text_gives_an_answer_or_none(name, text, cut_off):
    kind = KINDS[name]
    for answer in (kind.extract(text, QUESTION, cut_off=cut_off), kind.extract_trusted(text, QUESTION)):
        assert answer is None or answer.strip()


@pytest.mark.parametrize("name", KINDS)
def test_long_hostile_replies_are_read(name):
    """At this length, quadratic work would run into the test's time limit."""
    for piece in PIECES:
        answer = KINDS[name].extract("1" + piece * (150_000 // len(piece)) + "1", QUESTION)
        assert answer is None or answer.strip()


def test_the_registry_imports_nothing_heavy():
    script = "import sys, handraise.kinds.registry as r; r.builtin_kinds(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"sympy", "math_verify", "numpy"} & set(modules)


@pytest.mark.parametrize("name", ["gsm8k", "routellm-gsm8k", "math5", "mmlu-pro"])
def test_every_recorded_gold_is_accepted(public_data, name):
    with gzip.open(public_data / "recorded" / f"{name}.jsonl.gz") as lines:
        for row in map(json.loads, lines):
            KINDS[row["kind"]].check(
                Question(row["question"], choices=tuple(row.get("choices", ()))), row["gold"]
            )
