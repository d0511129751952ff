"""A text as tokens and clauses, of which a reader claims one stretch after another."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from handraise.advice.constraints import Condition, How, Wording
from handraise.advice.reading import english
from handraise.advice.reading.english import BREAKS, FILLERS, NEGATION, REGION
from handraise.advice.reading.numerals import COMPOUND, UNCLEAR, in_digits
from handraise.advice.words import NUMBER, fold, stem

_TOKEN = re.compile(
    rf"\b(?:\w+-|(?:gluten|dairy|sugar|nut|smoke|step|alcohol) )free\b|\b[as][so] long as\b|\b(?:{REGION})\b"
    rf"|{COMPOUND}|{UNCLEAR}|(?<![-=])[<>]=?|[≤≥≠]|![=~]"
    rf"|(?:{NUMBER})(?![^\W\d]+\d)|[^\W_]+?(?=n['’]t\b)|n['’]t\b|[^\W_]+|(?<!\w)-|[.,;:!?()/+£$€¥₹%—–\n]",
    re.I,
)
_CUES = "|".join(
    (english.REFUSAL, english.DISMISSAL, english.INDIFFERENCE, english.INSISTENCE, english.SOFTENING)
)
_SPELLINGS = {"n't": "not", "—": "-", "–": "-", "as-long-as": "so", "so-long-as": "so", "": "."}
_SIGNS = {"<": "under", ">": "over", "<=": "max", ">=": "minimum", "!=": "not", "!~": "not"}
_SIGNS |= {"≤": "max", "≥": "minimum", "≠": "not"}
_CONTRACTED = re.compile(r"(?:do|does|is|are|wo|ca)nt")


@dataclass(slots=True)
class Mention:
    """A stretch of tokens that states a condition."""

    span: range
    condition: Condition | Wording
    how: How = "literal"
    closest: str | None = None
    """Of several values that will do, the one to prefer."""
    negated: bool = False
    hard: bool = True


def attributes_of(mentions: Iterable[Mention]) -> set[str]:
    return {m.condition.attribute for m in mentions if isinstance(m.condition, Condition)}


class Sentence:
    def __init__(self, text: str) -> None:
        self._text, self._found = text, list(_TOKEN.finditer(text))
        folded = [_SIGNS.get(f[0]) or in_digits(fold(f[0])).replace(" ", "-") for f in self._found]
        self.tokens = ["not" if _CONTRACTED.fullmatch(t) else _SPELLINGS.get(t, t) for t in folded]
        self.stems = [stem(token.replace("-", "") or token) for token in self.tokens]
        self._line = " ".join(self.tokens)
        self._matches: dict[str, list[range]] = {}
        self._claimed: set[int] = set()
        self._bound = {i for span in self.find(NEGATION) for i in span}  # "but" in "anything but"
        self._cues = self._bound | {i for span in self.find(f"{_CUES}|not|nothing|never") for i in span}

    def find(self, pattern: str, within: range | None = None) -> Iterator[range]:
        """The unclaimed stretches that match."""
        if pattern not in self._matches:
            self._matches[pattern] = [
                range(start := self._line.count(" ", 0, found.start()), start + found[0].count(" ") + 1)
                for found in re.finditer(rf"(?<!\S)(?:{pattern})(?!\S)", self._line)
            ]
        for span in self._matches[pattern]:
            if (within is None or span.start in within) and self.is_free(span):
                yield span

    def says(self, pattern: str, within: range) -> bool:
        return any(self.find(pattern, within))

    def is_free(self, span: range) -> bool:
        return self._claimed.isdisjoint(span)

    def claim(self, span: range) -> range:
        self._claimed.update(span)
        return span

    def release(self, place: int) -> None:
        self._claimed.discard(place)

    def is_content(self, place: int) -> bool:
        """An unclaimed word that says something."""
        if place not in range(len(self.tokens)) or place in self._claimed or place in self._cues:
            return False
        token = self.tokens[place]
        return token[0].isalpha() and not any(
            word in FILLERS or word in BREAKS for word in (token, stem(token))
        )

    def is_capitalised(self, place: int) -> bool:
        return place > 0 and self.tokens[place - 1] not in ".!?" and self._found[place][0][0].isupper()

    def clause(self, span: range) -> range:
        def breaks(place: int) -> bool:
            return self.tokens[place] in BREAKS and place not in self._bound and place not in self._claimed

        start = next((i + 1 for i in reversed(range(span.start)) if breaks(i)), 0)
        return range(start, next(filter(breaks, range(span.stop, len(self.tokens))), len(self.tokens)))

    def quote(self, span: range) -> str:
        """As the person wrote it."""
        start = span.start - (fold(self._found[span.start][0]) == "n't" and span.start > 0)
        return self._text[self._found[start].start() : self._found[span.stop - 1].end()]
