"""The program behind `symbolic.py`: reads pairs of expressions and writes 1 or 0 for each.

It ends with its parent: when its input closes or, in the middle of a comparison, when its time is up.
"""

import json
import os
import re
import resource
import signal
import sys
from contextlib import suppress
from dataclasses import replace
from typing import Any

MEMORY = 2**30


def forbid_evaluation() -> None:
    """SymPy turns a string into an expression with eval. Let only a lone number or name get that far."""
    from sympy.parsing import sympy_parser

    to_code = sympy_parser.stringify_expr

    def guarded(text: str, *arguments: Any) -> Any:
        if not re.fullmatch(r"[-+]?[\d.]+(?:[eE][-+]?\d+)?|[A-Za-z]+", text):
            raise ValueError("text is not evaluated as code")
        return to_code(text, *arguments)

    sympy_parser.stringify_expr = guarded


def parsed(expression: str) -> list[Any]:
    from math_verify import LatexExtractionConfig, parse

    config = LatexExtractionConfig(boxed_match_priority=0)
    keeping_letters = replace(config.normalization_config, units=False)  # Or "2t" and "2h" are both 2.
    config = replace(config, normalization_config=keeping_letters)
    return list(parse(f"\\boxed{{{expression}}}", [config], parsing_timeout=None))


def drops_equation(equation: Any, value: Any) -> bool:
    """math-verify lets an equation stand for its right side. That holds for x = 3, but not for x + y = 3."""
    if not getattr(equation, "is_Equality", False) or getattr(value, "is_Relational", False):
        return False
    return bool(equation.lhs.is_Add and equation.lhs.free_symbols)


def equivalent(first: str, second: str) -> bool:
    from math_verify import verify

    one, other = parsed(first), parsed(second)
    if not (one and other) or drops_equation(one[0], other[0]) or drops_equation(other[0], one[0]):
        return False
    decimals = 6 + max(map(len, re.findall(r"\b0\.(0*)", f"{first} {second}")), default=0)
    if not any(
        verify(*pair, float_rounding=decimals, timeout_seconds=None) for pair in ((one, other), (other, one))
    ):
        return False
    # math-verify rounds, which makes all tiny numbers equal.
    if all(getattr(value[0], "is_number", False) for value in (one, other)):
        with suppress(TypeError):
            smaller, larger = sorted(abs(value[0].doit().evalf()) for value in (one, other))
            return bool(larger > 1e-3 or larger - smaller <= 1e-5 * larger)
    return True


def serve() -> None:
    sys.path[:] = json.loads(sys.argv[1])
    if sys.platform == "linux":  # macOS has no such cap.
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    forbid_evaluation()
    verdicts, sys.stdout = sys.stdout.fileno(), sys.stderr
    for line in sys.stdin:
        first, second, seconds = json.loads(line)
        signal.setitimer(signal.ITIMER_PROF, seconds)
        verdict = equivalent(first, second)
        signal.setitimer(signal.ITIMER_PROF, 0)
        os.write(verdicts, b"1" if verdict else b"0")


if __name__ == "__main__":
    serve()
