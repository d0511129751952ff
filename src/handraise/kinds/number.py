"""Answers that are one number."""

import re
from collections import deque
from decimal import Context, Decimal
from fractions import Fraction

from handraise.kinds.base import Kind
from handraise.kinds.reading import UNCLEAR, find_answer, first_sentence
from handraise.questions.types import Question

_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
_LARGER = "sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety"
NUMBER_WORDS = dict(zip(f"{_SMALL} {_LARGER}".split(), [*range(20), *range(20, 100, 10)], strict=True))
SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
NO_UNIT = (
    "lakh|crore|hundred|thousand|[a-z]{1,6}illion|dozen|squared|cubed|factorial|halves"
    "|(?:third|fourth|fifth|tenth)s"
)
"""A pattern of the words that follow a number like a unit, but change it."""

_MAX_DIGITS = 100
_CONTEXT = 30
"""How many characters before a number can make it part of something else."""
_EXACT = Context(prec=4 * _MAX_DIGITS)
_NUMBER = re.compile(
    r"""(?:(?<![\w)])(?P<minus>-)[$€£¥]?)?
        (?<![\d.A-Za-z_])
        (?: (?:(?P<whole>\d++)\ )?(?P<top>\d++)/(?P<bottom>\d++)(?![.,]\d)
          | (?: (?P<continental>[1-9]\d{0,2}(?:\.\d{3}){1,30}+,\d++ | 0,\d++ | \d++,\d{1,2}(?!,?\d))
              | (?P<decimal>(?:\d{1,3}(?:,\d\d){0,30}(?:,\d{3}){1,30}+(?!\d)|\d++)(?:\.\d++)?|\.\d++) )
            (?:(?:e|\ ?(?:[x×*]|\\times|\\cdot)\ ?10\^\{?)(?P<exponent>[-+]?\d++)\}?)? )
        (?:(?:\ ?\\text\{\ ?|[ -])(?P<scale>hundred|thousand|million|billion|trillion)s?\b)?""",
    re.I | re.X,
)
_LEAD_IN = re.compile(r"(?:\W|\\\w++|\b(?:about|approximately|around|exactly|roughly|USD)\b)*+", re.I)
# Beside these, a number is only part of an answer.
_PART_BEFORE = re.compile(
    r"""(?: \^[{(]?-? | [√⁻] | sqrt[{(] | \}\{ | \\(?:[dt]?frac|overline|log|ln|sin|cos|tan)[ {(]   # √2
          | (?:(?<![-=<>\w])[<>!]=? | \w[<>!]= | [≤≥≠±] | \\(?:[lgn]eq?|pm))\ ?\$?   # x > 5
          | (?:\bnot|n['’]t)\ \$? | -\(
          | \d(?:[-–:,'’_/] | \ ?(?:[+×÷]|\\times|\\div|\\cdot)\ ? | \*\*? | \ [-*/]\ )    # 3 + 4, 3:30
          | \d,?\ or\ (?:maybe\ |perhaps\ )?\$? | between\ \$?[\d.,]{1,12}\ and\ \$?
        )$""",
    re.X,
)
_PART_AFTER = re.compile(
    r"""\^[{(]?-?\d | [⁰¹²³⁴-⁹⁻] | \ ?(?:[π√¼-¾⅐-⅞万亿千百]|\\pi|\\sqrt) | \.?\\(?:overline|bar|dot)
      | (?:[-–:.,'’_x] | \ ?(?:[+*×/÷±]|\*\*|\\times|\\div|\\cdot|\\pm)\ ? | \ [-–]\  | ,\ )\d
      | (?:,?\ or|\ to)\ (?:maybe\ |perhaps\ )?\$?\d
      | (?:[kKMB]|\ ?bn|\ and\ a\ (?:half|third|quarter))\b
      | \ (?:hours?|minutes?|feet|foot|ft|pounds?|dollars?|years?),?\ (?:and\ )?\d++
        \ (?:min|sec|in\b|inch|ounce|cent|month)""",
    re.X,
)
_CHANGED_AFTER = re.compile(rf"(?: ?\\text\{{ ?| )(?:{NO_UNIT})s?\b", re.I)
_LOOSE_MINUS = re.compile(r"[-–—][\s$*]*+$")
_MINUS = re.compile(r"[−－]|(?<![\w)])(?<!\d )(?:–|negative |minus )(?=\$?\.?\d)", re.I)
_PLAIN = str.maketrans("．\u200b", ".\u2009")
# Accountants write −4 as "(4)" or "4-", but these may also be an aside, an option's number or a dash.
_BRACKET_BEFORE = re.compile(r"(?<!\\)\((?:[ $€£¥]|[A-Z]{3}\b){0,4}$")
_BRACKET_AFTER = re.compile(r"(?:[ %$€£¥]|[A-Z]{3}\b|[kKmM]|bn){0,4}\)")
_MINUS_AFTER = re.compile(r"[%$€£¥]?[-–](?![-–\w])|[ %$€£¥]{1,3}[-–](?= ?(?:[.\n]|$))")
_LATEX_FRACTION = re.compile(r"(-?)\\[dt]?frac\{(-?\d++)\}\{(\d++)\}")
_GROUP_SPACE = re.compile(r"(?<=\d)(?:\{,\}|,?\\[,!]|[\u00a0\u202f\u2009 ](?=\d{3}(?![\d/])))")


class Number(Kind):
    """An answer is a plain decimal ("4", "-0.5"), or a reduced fraction ("1/3") where no decimal is exact."""

    name = "number"

    def instruction(self, question: Question) -> str:
        return 'Work step by step. End with "The answer is N", where N is one number.'

    def extract(self, text: str, question: Question, *, cut_off: bool = False) -> str | None:
        return find_answer(text, question, cut_off, stated=_stated_number, unstated=_last_number)

    def extract_trusted(self, text: str, question: Question) -> str | None:
        """A number whose sign is in doubt is no answer, so that its writer is asked for a plain one."""
        answer = self.extract(text, question)
        plain = _plain(text)
        negated = _NUMBER.sub(_as_an_accountant_reads, plain)
        return answer if negated == plain or self.extract(negated, question) == answer else None


def _as_an_accountant_reads(number: re.Match[str]) -> str:
    text, (start, end) = number.string, number.span()
    bracketed = _BRACKET_BEFORE.search(text, max(start - 8, 0), start) and _BRACKET_AFTER.match(text, end)
    negative = (bracketed or _MINUS_AFTER.match(text, end)) and not number["minus"]
    return f"-{number[0]}" if negative else number[0]


def _stated_number(statement: str) -> str | None:
    """The number that the statement opens with, or the result where it is a calculation."""
    result = _plain(re.split(r"(?<![<>!])=", first_sentence(statement))[-1])
    number = _NUMBER.search(result)
    if not (number and _LEAD_IN.fullmatch(result, 0, number.start())):
        is_brief = len(result) <= _CONTEXT  # Otherwise it may be the working, with the answer to come.
        return UNCLEAR if is_brief and _last_number(result) == UNCLEAR else None
    return UNCLEAR if _LOOSE_MINUS.search(result, 0, number.start()) else _canonical(number)


def _last_number(text: str) -> str | None:
    last = deque(_NUMBER.finditer(_plain(text)), maxlen=1)
    return _canonical(last[0]) if last else None


def _plain(text: str) -> str:
    text = _GROUP_SPACE.sub(",", _MINUS.sub("-", text.translate(_PLAIN).replace("\\$", "$")))
    return _LATEX_FRACTION.sub(r" \1\2/\3", text).replace("  ", " ")


def _canonical(number: re.Match[str]) -> str:
    start, end = number.span()
    goes_on = _PART_AFTER.match(number.string, end) or _CHANGED_AFTER.match(number.string, end)
    if goes_on or _PART_BEFORE.search(number.string, max(start - _CONTEXT, 0), start):
        return UNCLEAR
    if end - start > _MAX_DIGITS or abs(exponent := int(number["exponent"] or 0)) > _MAX_DIGITS:
        return UNCLEAR
    if not number["bottom"]:
        digits = (number["decimal"] or "").replace(",", "")
        digits = digits or number["continental"].replace(".", "").replace(",", ".")
        value = Fraction(digits) * Fraction(10) ** exponent
    elif int(number["bottom"]):
        value = int(number["whole"] or 0) + Fraction(int(number["top"]), int(number["bottom"]))
    else:
        return UNCLEAR
    value *= SCALES.get((number["scale"] or "").lower(), 1) * (-1 if number["minus"] else 1)
    decimal = _EXACT.divide(Decimal(value.numerator), Decimal(value.denominator))
    return f"{decimal:f}" if Fraction(decimal) == value else str(value)
