import os
import select
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from handraise.kinds.math import Math
from handraise.kinds.symbolic import Worker
from handraise.questions.types import Question

KIND, QUESTION = Math(), Question("Simplify.")


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        (r"So $\boxed{\frac{1}{\sqrt{2}}}$.", r"\frac{1}{\sqrt{2}}"),
        (r'{"answer": "\\(\\frac{1}{2}\\)"}', r"\frac{1}{2}"),
        (r'{"answer": "\frac{1}{2}"}', r"\frac{1}{2}"),
        ('**answer**: "27"', "27"),
        ("The final answer is $x^2 + 1$. I hope it is correct.", "x^2 + 1"),
        ("The answer is 5! - 1", "5! - 1"),
        (r"Therefore the area equals \(2\pi\).", r"2\pi"),
        ("(3, 4]", "(3, 4]"),
        ("Nothing comes to mind here.", None),
    ],
)
def test_reads_what_models_write(reply, answer):
    assert KIND.extract(reply, QUESTION) == answer


EQUAL = [
    (r"\frac12", "0.5"),
    ("(x+1)^2", "x**2+2x+1"),
    ("√2/2", r"\frac{1}{\sqrt2}"),
    ("2*pi", r"2\pi"),
    ("x=3", "3"),
    ("1 1/2", "3/2"),
    (r"5\text{ cm}", "5"),
    (r"90^\circ", "90 degrees"),
    (r"\$350", "350"),
    (r"\text{Even}", "even"),
    ("2 million", "2000000"),
    (r"04:30 \text{ p.m.}", "4:30 PM"),
    (r"50\%", "50"),
    ("50%", "50 percent"),
    (r"\infty", r"+\infty"),
]
DIFFERENT = [
    ("0.33", "1/3"),
    ("(1,2)", "(2,1)"),
    ("0.0000001", "0.0000002"),
    ("10^{-20}", "10^{-21}"),
    ("2t", "2h"),
    ("5 cm", "5 km"),
    ("221_3", "221_4"),
    ("east", "seat"),
    ("3}{4", "3"),
    ("1 1/2", "11/2"),
]


@pytest.mark.parametrize(("first", "second"), EQUAL + DIFFERENT)
def test_equality_is_symbolic_and_symmetric(first, second):
    assert (
        KIND.same(first, second, QUESTION) == KIND.same(second, first, QUESTION) == ((first, second) in EQUAL)
    )


def test_threads_get_their_own_verdicts():
    with ThreadPoolExecutor(4) as pool:
        verdicts = pool.map(lambda n: KIND.same(f"{n}+{n}", "8", QUESTION), range(12))
    assert list(verdicts) == [n == 4 for n in range(12)]


@pytest.mark.parametrize("hostile", ["9^{9^{9^9}}", "(10^{10})!"])
def test_a_hostile_expression_costs_only_its_own_verdict(hostile):
    worker = Worker()
    assert not worker.equivalent(hostile, "2", seconds=0.3)
    assert worker.equivalent("1+1", "2")
    worker.stop()


def test_the_worker_cannot_evaluate_text_as_code(tmp_path):
    attack = f"open({str(tmp_path / 'made')!r}, 'w')"
    assert not KIND.same(attack, "1", QUESTION)
    script = (
        "import sys, sympy, handraise.kinds.symbolic_worker as w; w.forbid_evaluation(); sympy.S(sys.argv[1])"
    )
    result = subprocess.run([sys.executable, "-c", script, attack], capture_output=True, text=True)
    assert "not evaluated as code" in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="waits on a Linux process handle")
def test_the_worker_ends_with_a_parent_that_is_killed():
    script = (
        "import os, handraise.kinds.symbolic as s; s.equivalent('1', '2');"
        "print(s._worker._process.pid, flush=True); input(); os.kill(os.getpid(), 9)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as parent:
        worker = os.pidfd_open(int(parent.stdout.readline()))
        parent.communicate(b"\n")
    assert select.select([worker], [], [], 60)[0]
    os.close(worker)
