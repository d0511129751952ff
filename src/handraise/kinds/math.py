"""Answers that are a mathematical expression, equal when they are symbolically equal."""

import re

from handraise.kinds.base import Kind
from handraise.kinds.number import NO_UNIT
from handraise.kinds.reading import MAX_ANSWER, UNCLEAR, braced, find_answer, gives_up, statements
from handraise.kinds.symbolic import equivalent
from handraise.questions.types import Question

_FORMULA = re.compile(r"\$\$([^$]++)\$\$|(?<!\\)\$((?:[^$\\]|\\.)++)\$|\\\((.+?)\\\)|\\\[(.+?)\\\]", re.S)
_COMMAND = re.compile(r"\\(?:text\w{0,2}|mbox|mathrm|begin|end)\{[^{}]*+\}|\\[a-zA-Z]++")
_PROSE = re.compile(r"\b(?!sqrt|sinh|cosh|tanh|arc)[a-zA-Z]{4,}|\b(?:is|the|are|not|no)\b", re.I)
_TERM = re.compile(r"(?<!\S)[-$]?\.?\d\S*+")
_SENTENCE_END = re.compile(r"\.\s")  # Not "!", which is a factorial here.
_WORDS = re.compile(r"(?:\\text\w{0,2}\{)?([A-Za-z ]{3,}+)\}?")
_UNIT = re.compile(
    r"""(?<=[\d})i])(?:\ |\\[,\ ])*+(?:\\(?:text|mbox|mathrm)\{[A-Za-z./\ ]++\}(?:\^\{?\d\}?)?$)
      | (?<=[\d}])\ (?:(?:square|cubic)\ )?(?:[a-z]{4,}|[ckm][mg]|ft|in|mph)(?:\^\d)?$
      | (?<=\d)_\{?\d++\}?$""",
    re.X,
)
_NO_UNIT = re.compile(rf"{NO_UNIT}|\bor\b")
_PART_BEFORE = re.compile(
    r"(?:\b(?:not|than|negative|minus|plus|times|or|sqrt|root of|log)|\S [-+/^<>]|\d) $"
)
_TOWER = re.compile(r"\^ ?\w++ ?\^")  # math-verify reads 10^10^10 from the left.
_TO_LATEX = (
    (r"\*\*", "^"),
    (r"(?<![\\A-Za-z])pi\b|π", r"\\pi "),
    (r"√(\d++|[a-z]|\([^()]*+\))", r"\\sqrt{\1}"),
    (r"(?<![\d.])(\d++) (\d++/\d++)", r"(\1+\2)"),
    (r"(?:\\text\{)? ?thousand\}?$", r"\\cdot 10^{3}"),
    (r"(?:\\text\{)? ?million\}?$", r"\\cdot 10^{6}"),
    (r"(?:\\text\{)? ?billion\}?$", r"\\cdot 10^{9}"),
)
# Numbers that are joined like this name something, and are no sum or quotient: 1:15, 3/4/2020, 555-1234.
_NOTATION = re.compile(r"\d ?: ?\d|^\d++(?:(?: ?[-–] ?| )\d++|([-–/ ])\d++(?:\1\d++)++)$")
_MARKUP = re.compile(r"\\(?:text\w{0,2}|mbox|mathrm)|[{}]|(?<=[A-Za-z])\.")
_PERCENT = re.compile(r"(?<=[\d}]) ?\\?%$")
_LAYOUT = re.compile(r"(?<!\d)\s|\s(?!\d)|\\(?:left|right)\b|\\[,;!]")


class Math(Kind):
    """An answer is LaTeX or plain notation, without the delimiters around it."""

    name = "math"
    max_tokens = 1024
    slow = True

    def instruction(self, question: Question) -> str:
        return "Work step by step. Put the final answer in \\boxed{}."

    def extract(self, text: str, question: Question, *, cut_off: bool = False) -> str | None:
        return find_answer(text, question, cut_off, stated=_stated, unstated=_concluded)

    def extract_trusted(self, text: str, question: Question) -> str | None:
        """A person may answer in a word or two, such as "even" or "no solution"."""
        if (answer := self.extract(text, question)) or len(text) > MAX_ANSWER or statements(text):
            return answer
        return _stated(text) or None

    def same(self, first: str, second: str, question: Question) -> bool:
        """A unit or a base may be left out, but two that are given must match."""
        if _LAYOUT.sub("", first) == _LAYOUT.sub("", second):
            return True
        if max(len(first), len(second)) > MAX_ANSWER:
            return False
        plain = [_MARKUP.sub("", answer.replace("\\colon", ":")).strip() for answer in (first, second)]
        if any(map(_NOTATION.search, plain)):
            return _spelling(plain[0]) == _spelling(plain[1])
        words = [_WORDS.fullmatch(answer) for answer in (first, second)]
        if words[0] and words[1]:  # As products of letters, "east" and "seat" would be equal.
            return words[0][1].casefold().split() == words[1][1].casefold().split()
        (one, unit), (other, other_unit) = _split_unit(first), _split_unit(second)
        if unit != other_unit and ((unit and other_unit) or _NO_UNIT.search(unit + other_unit)):
            return False
        if _TOWER.search(f"{one};{other}") or _differ_in_case(one, other):
            return False
        balanced = all(braced(f"{expression}}}") == expression.strip() for expression in (one, other))
        return balanced and equivalent(one, other)


def _spelling(notation: str) -> str:
    """Without spacing, case and the zero in front of 01:15."""
    return re.sub(r"^0(?=\d:)", "", _LAYOUT.sub("", notation.replace("\\ ", " "))).casefold()


def _split_unit(answer: str) -> tuple[str, str]:
    """The expression in LaTeX, and the unit or base that follows it."""
    for plain, latex in _TO_LATEX:
        answer = re.sub(plain, latex, answer)
    if percent := _PERCENT.search(answer):  # math-verify takes 50% for both 50 and 0.5.
        return answer[: percent.start()], "percent"
    if unit := _UNIT.search(answer):
        changing = _NO_UNIT.search(unit[0].lower())
        return answer[: unit.start()], changing[0] if changing else re.sub(
            r"\\[a-z]+|[\W_]|s\b", "", unit[0].lower()
        )
    return answer, ""


def _differ_in_case(first: str, second: str) -> bool:
    """math-verify takes R and r for one variable."""
    one, other = (set(filter(str.isalpha, _COMMAND.sub("", each))) for each in (first, second))
    return any(letter.swapcase() in other for letter in one - other - {"e", "E"})


def _stated(statement: str) -> str | None:
    if "\\boxed{" in statement:
        return braced(statement.rpartition("\\boxed{")[2]) or None
    statement = _SENTENCE_END.split(statement)[0].strip().rstrip(".").strip('*`" ')
    if gives_up(statement):
        return None
    answer = _concluded(statement)
    return statement if not answer and 0 < len(statement.split()) <= 2 else answer


def _concluded(reply: str) -> str | None:
    """A reply that is only mathematics, or else the last formula or number in its prose."""
    ending = reply[-MAX_ANSWER:]
    bare = _FORMULA.sub(lambda formula: formula[formula.lastindex or 0], ending).strip()
    if ending == reply and not _PROSE.search(_COMMAND.sub("", bare)):
        return bare.rstrip(".") or None
    line = ending.rpartition("\n\n")[2]
    if formulas := list(_FORMULA.finditer(line)):
        return formulas[-1][formulas[-1].lastindex or 0].strip() or None
    line = line.replace("**", "")
    if not (terms := list(_TERM.finditer(line))):
        return None
    before, after = line[: terms[-1].start()], line[terms[-1].end() + 1 :]
    return UNCLEAR if _PART_BEFORE.search(before) or _NO_UNIT.match(after) else terms[-1][0].rstrip(".,")
