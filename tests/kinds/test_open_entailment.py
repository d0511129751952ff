import subprocess
import sys

import pytest

from handraise.errors import UnavailableError
from handraise.kinds.open import Open
from handraise.models.entailment import SHARED, Entailment
from handraise.questions.types import Question


def test_what_does_not_fit_is_not_entailed():
    pytest.importorskip("torch")
    assert SHARED.probability("A dog barks. \ud800", "A dog barks.") > 0.9
    assert SHARED.probability("A dog barks. " * 200, "A dog barks.") == 0


def test_a_missing_model_is_a_one_line_error(tmp_path):
    kind = Open(Entailment(str(tmp_path)).probability)
    with pytest.raises(UnavailableError, match=r"^Cannot load the entailment model [^\n]+\Z"):
        kind.same("It is red.", "It is blue.", Question("What colour is it?"))


def test_without_torch_only_equal_sentences_agree_and_one_warning_says_so():
    script = """
import sys
sys.modules["torch"] = None
from handraise.kinds.open import Open
from handraise.questions.types import Question
for other in ("Hi Al, we will refund it.", "We shall refund it.", "We won't refund it."):
    print(Open().same("We'll refund it.", other, Question("Will you refund it?")))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.split() == ["True", "False", "False"]
    assert done.stderr.count('pip install ".[local]"') == 1
