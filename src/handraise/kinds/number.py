"""Answers that are one number."""

import re
from decimal import Context, Decimal
from fractions import Fraction

from handraise.kinds.base import Kind
from handraise.kinds.reading import find_answer, first_sentence
from handraise.questions.types import Question

_MAX_DIGITS = 100
_EXACT = Context(prec=4 * _MAX_DIGITS)
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_NUMBER = re.compile(
    r"""(?:(?<![\w)])(?P<minus>-)[$€£¥]?)?
        (?<![\d.^])(?<![A-Za-z_])
        (?: (?:(?P<whole>\d++)\ )?(?P<top>\d++)/(?P<bottom>\d++)(?![.,]\d)
          | (?P<decimal>(?:\d{1,3}(?:,\d{3})++(?!\d)|\d++)(?:\.\d++|,\d{1,2}(?![\d,]))?|\.\d++)
            (?:(?:e|\ ?(?:[x×*]|\\times|\\cdot)\ ?10\^\{?)(?P<exponent>[-+]?\d++)\}?)? )
        (?:\ (?P<scale>thousand|million|billion|trillion)\b)?""",
    re.I | re.X,
)
_LATEX_FRACTION = re.compile(r"(-?)\\[dt]?frac\{(-?\d++)\}\{(\d++)\}")
_GROUP_SPACE = re.compile(r"(?<=\d)(?:\{,\}|,?\\[,!]|[\u00a0\u202f\u2009 ](?=\d{3}(?![\d/])))")


class Number(Kind):
    """An answer is a plain decimal ("4", "-0.5"), or a reduced fraction ("1/3") where no decimal is exact."""

    name = "number"

    def instruction(self, question: Question) -> str:
        return 'Work step by step. End with "The answer is N", where N is one number.'

    def extract(self, text: str, question: Question, *, cut_off: bool = False) -> str | None:
        return find_answer(text, question, cut_off, stated=_stated_number, unstated=_last_number)


def _stated_number(statement: str) -> str | None:
    """The first number, or the result where the statement is a calculation."""
    numbers = _numbers(first_sentence(statement).rpartition("=")[2])
    return _canonical(numbers[0]) if numbers else None


def _last_number(text: str) -> str | None:
    numbers = _numbers(text)
    return _canonical(numbers[-1]) if numbers else None


def _numbers(text: str) -> list[re.Match[str]]:
    text = _GROUP_SPACE.sub(",", text.replace("−", "-").replace("\\$", "$"))
    return list(_NUMBER.finditer(_LATEX_FRACTION.sub(r" \1\2/\3", text).replace("  ", " ")))


def _canonical(number: re.Match[str]) -> str | None:
    if len(number[0]) > _MAX_DIGITS or abs(exponent := int(number["exponent"] or 0)) > _MAX_DIGITS:
        return None
    if number["decimal"]:
        digits = re.sub(r",(?=\d{3})", "", number["decimal"]).replace(",", ".")
        value = Fraction(digits) * Fraction(10) ** exponent
    elif int(number["bottom"]):
        value = int(number["whole"] or 0) + Fraction(int(number["top"]), int(number["bottom"]))
    else:
        return None
    value *= _SCALES.get((number["scale"] or "").lower(), 1) * (-1 if number["minus"] else 1)
    decimal = _EXACT.divide(Decimal(value.numerator), Decimal(value.denominator))
    return f"{decimal:f}" if Fraction(decimal) == value else str(value)
