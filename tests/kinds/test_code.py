import shutil

import pytest

from handraise.errors import InputError
from handraise.kinds import sandbox
from handraise.kinds.code import Code
from handraise.kinds.code_prompt import PromptExample, read_prompt
from handraise.questions.types import Question

pytestmark = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")

KIND = Code()
QUESTION = Question(
    'from typing import List\n\ndef total(xs: List[int]) -> int:\n    """Add them.\n'
    '    >>> total([1, 2])\n    3\n    >>> total([])\n    0\n    """\n'
)
GOLD = "def check(candidate):\n    assert candidate([5, -1]) == 4"
RIGHT = "def total(xs: List[int]):\n    return sum(xs)"


@pytest.mark.parametrize(
    "reply",
    [
        RIGHT,
        f"Here it is:\n{RIGHT}\nThat adds them up.",
        f"Sure!\n```python\n{RIGHT}\n```\nUse it:\n```python\nprint(total([1]))\n```",
        f"```python\ndef total(xs):\n    return 0\n```\nOr rather:\n```python\n{RIGHT}\n```",
        "```python\nimport math\n```\n```python\ndef total(xs):\n    return math.fsum(xs)\n```",
        f"{RIGHT}\n\nassert total([1]) == 99",
        "    return sum(xs)\n",
        "result = sum(xs)\n    return result",
        "```python\nresult = sum(xs)\nreturn result\n```",
        "def check(xs):\n    return sum(xs)\ndef total(xs):\n    return check(xs)",
    ],
)
def test_reads_blocks_functions_and_bodies(reply):
    answer = KIND.extract(reply, QUESTION)
    assert KIND.grade(answer, GOLD, QUESTION)
    assert KIND.extract(answer, QUESTION) == answer


@pytest.mark.parametrize(
    "reply", ["I cannot return that.", "def total(xs):\n    return (", QUESTION.text, ""]
)
def test_no_function_is_no_answer(reply):
    assert KIND.extract(reply, QUESTION) is None


def test_cut_off_code_counts_only_in_a_closed_block():
    assert KIND.extract(f"```python\n{RIGHT}", QUESTION, cut_off=True) is None
    assert KIND.extract(f"```python\n{RIGHT}\n```\nThis wor", QUESTION, cut_off=True) == RIGHT


@pytest.mark.parametrize(
    "line",
    [
        "assert f(')', 2) == [3]",
        ">>> f(')', 2)\n[3]",
        "f(')', 2) ➞ [3]",
        "So `f(')', 2)` should return `[3]`.",
        "f(')', 2) # => [3]",
        "Input: ')', 2\nOutput: [3]",
    ],
)
def test_finds_examples(line):
    assert read_prompt(f"Write `def f(a, b)`. f(a, b) is fast.\n{line}").examples == (
        PromptExample("f(')', 2)", "[3]"),
    )


def test_drafts_agree_by_behaviour_and_each_runs_once(monkeypatch):
    runs, run = [], sandbox.run
    monkeypatch.setattr(sandbox, "run", lambda *arguments: runs.append(arguments) or run(*arguments))
    drafts = [f"def total(v):\n    return {body}" for body in ("sum(v)", "sum(v[::-1])", "len(v)")]
    assert [KIND.same(drafts[0], other, QUESTION) for other in drafts] == [True, True, False]
    assert len(runs) == 3


def test_crashes_never_agree_and_show_in_the_signals():
    crashing = "def total(xs):\n    return xs[0]"
    assert not KIND.same(crashing, crashing, QUESTION)
    assert KIND.signals(crashing, QUESTION) == {"examples_run": 0.5, "examples_passed": 0}
    assert KIND.signals(RIGHT, QUESTION) == {"examples_run": 1, "examples_passed": 1}


def test_without_examples_only_equal_trees_agree():
    question = Question("Write a function that doubles a number.")
    draft = "def double(x):\n    return 2 * x"
    assert KIND.same(draft, 'def double(x):\n  "Twice."\n  return (2*x)  # done', question)
    assert not KIND.same(draft, "def double(x):\n    return x + x", question)
    assert KIND.signals(draft, question) == {}
    assert KIND.grade(draft, "def check(f):\n    assert f(2) == 4", question)


@pytest.mark.parametrize("body", ["return 0", "raise SystemExit(0)", "import os; os._exit(0)"])
@pytest.mark.parametrize(
    "gold",
    [
        GOLD,
        "assert total([4]) == 4",
        "def test_total():\n    assert total([4]) == 4",
        "if __name__ == '__main__':\n    assert total([4]) == 4",
    ],
)
def test_only_finished_tests_pass(body, gold):
    assert KIND.grade(RIGHT, gold, QUESTION)
    assert not KIND.grade(f"def total(xs):\n    {body}", gold, QUESTION)


@pytest.mark.parametrize("gold", [RIGHT, "3", "not python!", "def unused():\n    assert False"])
def test_a_gold_that_tests_nothing_is_refused(gold):
    with pytest.raises(InputError, match="must be Python tests"):
        KIND.check(QUESTION, gold)
