"""Follows the numbers of a written solution: where they come from, and whether its sums hold."""

import ast
import math
import operator
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

_NUMERAL = r"\d{1,15}(?:\.\d{1,20})?|\.\d{1,20}"
_NUMBER = re.compile(_NUMERAL)
_THOUSANDS = re.compile(r",(?<=\d,)(?=\d{3}(?!\d))")
_FRACTION = re.compile(r"\\[dt]?frac\{([^{}]{1,40})\}\{([^{}]{1,40})\}")
_ASIDE = re.compile(r"<<[^<>]{0,80}>>")
_TIMES = re.compile(r"x(?<=[\d)] x)(?= [\d(])")
_SIGNS = {"\\\\": "\\", "\\$": "", "$": "", "\\left": "", "\\right": "", "÷": "/", "−": "-"}
_SIGNS |= dict.fromkeys(("\\times", "\\cdot", "\\*", "×", "·"), "*")
_RESULT = re.compile(rf"= ?(-?(?:{_NUMERAL}))(?!\d|\.\d| ?[-+*/^(!%]|[A-Za-z\\])")
_UNITS = re.compile(r"(?<=\d)(?: [a-z/]{2,20}){1,4}(?= [-+*/=]|$)")
_SUM = re.compile(r"\d[ )]*[-+*/][ (]*[\d.]")
_OPERATORS: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
LONGEST_SUM = 120


class Calculation(NamedTuple):
    """A calculation in plain numbers, as in `3 boxes * (4 + 1) = 15`."""

    operands: list[float]
    result: float
    holds: bool


def plain(text: str) -> str:
    """The text with one notation for numbers and their operators."""
    for sign, meaning in _SIGNS.items():
        text = text.replace(sign, meaning)
    text = _THOUSANDS.sub("", _ASIDE.sub("", text))
    return _TIMES.sub("*", _FRACTION.sub(r"((\1)/(\2))", text))


def numbers(text: str) -> list[float]:
    return [float(numeral) for numeral in _NUMBER.findall(text)]


def steps(text: str) -> Iterator[Calculation]:
    for stated in _RESULT.finditer(text):
        before = text[max(0, stated.start() - LONGEST_SUM) : stated.start()].rstrip(" ")
        before = _UNITS.sub("", before)
        lead = before.rstrip("0123456789.+-*/() ")
        expression = before[len(lead) :]
        if lead:
            detached = lead[-1] in "=\n" or expression.startswith((" ", ". "))
        else:  # the sum may have begun before what was read
            detached = stated.start() <= LONGEST_SUM
        expression = expression.rpartition(". ")[2].strip()
        if not detached or expression.startswith(("+", "-")) or not _SUM.search(expression):
            continue
        try:
            value = _evaluate(ast.parse(_explicit(expression), mode="eval").body)
        except (SyntaxError, ValueError, ArithmeticError):
            continue
        result, decimals = float(stated[1]), len(stated[1].partition(".")[2])
        holds = math.isclose(value, result, rel_tol=1e-3 * bool(decimals), abs_tol=0.99 * 10**-decimals)
        yield Calculation(numbers(expression), abs(result), holds)


def _explicit(expression: str) -> str:
    """Writes out the products that brackets imply, which Python would read as calls."""
    return re.sub(r"(?<=[\d)]) ?\(", "*(", expression)


def _evaluate(node: ast.expr) -> float:
    match node:
        case ast.Constant(value=int() | float() as value):
            return float(value)
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -_evaluate(operand)
        case ast.BinOp(left=left, op=sign, right=right) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_evaluate(left), _evaluate(right))
    raise ValueError("not plain arithmetic")
