"""Where an answer's values stand in the text that they were taken from."""

import re
from functools import cached_property

_NUMBER = re.compile(r"\d{1,30}(?:[.,'’]\d{1,30}){0,8}")
_MARKS = re.compile(r"[.,'’]")
LONGEST_VALUE = 2_000

Span = tuple[int, int]


class SourceText:
    """A text. It holds a value that stands in it as whole words, in any case, or as the same number."""

    def __init__(self, text: str) -> None:
        self.text = text

    def holds(self, value: str | float) -> bool:
        if not isinstance(value, str):
            return abs(value) in self._numbers
        words = " ".join(value.casefold().split())
        return words in self._folded and bool(self.spans(value))

    def spans(self, value: str | float) -> list[Span]:
        if not isinstance(value, str):
            return self._numbers.get(abs(value), [])
        if not (words := value[:LONGEST_VALUE].split()):
            return []
        # Only scripts that put spaces between their words have ends of words to keep to.
        start = r"(?<![0-9A-Za-z])" * (words[0][0].isascii() and words[0][0].isalnum())
        end = r"(?![0-9A-Za-z])" * (words[-1][-1].isascii() and len(value) <= LONGEST_VALUE)
        pattern = start + r"\s+".join(map(re.escape, words)) + end
        return [found.span() for found in re.finditer(pattern, self.text, re.IGNORECASE)]

    @property
    def numbers(self) -> set[float]:
        """As they are written in English."""
        return {_readings(digits)[0] for digits in _NUMBER.findall(self.text)}

    @cached_property
    def _folded(self) -> str:
        return " ".join(self.text.casefold().split())

    @cached_property
    def _numbers(self) -> dict[float, list[Span]]:
        found: dict[float, list[Span]] = {}
        for digits in _NUMBER.finditer(self.text):
            for number in set(_readings(digits[0])):
                found.setdefault(number, []).append(digits.span())
        return found


def _readings(digits: str) -> list[float]:
    """The last mark of 1.200 or 1,200 may be a decimal point, or not. The English reading comes first."""
    *groups, last = _MARKS.split(digits)
    if not groups:
        return [int(last)]
    whole, decimal = int("".join([*groups, last])), float(f"{''.join(groups)}.{last}")
    if len(last) != 3:
        return [decimal]
    return [decimal, whole] if digits[-4] == "." else [whole, decimal]


def is_usually_quoted(given: int, unquoted: int) -> bool:
    """Whether so many right values have stood in their source that one which does not is suspect."""
    return 10 * (unquoted + 0.5) <= given + 1
