"""Questions that look like an approved answer's own, but differ in a word that may turn them round.

To an encoder, "the Pro plan" is much the same as "the Basic plan", and £50 as £5,000.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import cached_property, lru_cache

from handraise.kinds.open_details import details

_WORD = re.compile(r"\w+(?:['’]\w+)?")
MOST_CHANGED = 2
LATEST = 200
NEARLY_ALL = 0.85
_NAME = re.compile(r"(?<=[\w,] )[A-Z]\w+")


def common_words(by_answer: Collection[Sequence[str]]) -> frozenset[str]:
    """Those that the questions of many answers hold, and which so name the subject of none."""
    counts = Counter(word for asked in by_answer for word in frozenset().union(*map(_words, asked[-LATEST:])))
    return frozenset(word for word, count in counts.items() if count >= max(2, len(by_answer) / 8))


class Precedent:
    """An approved answer, and the questions that people gave it for."""

    def __init__(
        self, answer: str, asked: Sequence[str], common: frozenset[str], is_negation: Callable[[str], bool]
    ) -> None:
        """`is_negation` is asked of single words."""
        self._answer, self._asked, self._is_negation = answer, asked[-LATEST:], is_negation
        self._common = common

    def is_near_miss(self, question: str) -> bool:
        words = _words(question)
        if not self._asked or words in self._worded:
            return False
        new = words - self._vocabulary
        return (
            self._has_other_detail(question)
            or self._is_minimal_pair(words, new)
            or self._swaps_subject(words, new)
            or self._is_negated(words) not in self._polarities
        )

    def has_new_words(self, question: str) -> bool:
        """Whether it says something that none of them does, and which only a model or a person can weigh."""
        return bool(_words(question) - self._vocabulary - self._common)

    def _has_other_detail(self, question: str) -> bool:
        """Another amount, where the answer or all of its questions name one."""
        answer, *asked = self._details
        is_new = bool(details(question).difference(answer, *asked))
        is_common = len(set().union(*asked) - answer) >= 3  # people have given it for all sorts of amounts
        return is_new and not is_common and bool(answer or all(asked))

    def _is_minimal_pair(self, words: frozenset[str], new: frozenset[str]) -> bool:
        """One of its questions, but for a word that none of them has."""
        return bool(new) and any(len(words ^ other) <= MOST_CHANGED for other in self._worded)

    def _swaps_subject(self, words: frozenset[str], new: frozenset[str]) -> bool:
        """A new word, in place of one that the answer shares with nearly all of its questions."""
        return bool(new) and not self._subject <= words

    @cached_property
    def _worded(self) -> set[frozenset[str]]:
        return set(map(_words, self._asked))

    @cached_property
    def _vocabulary(self) -> frozenset[str]:
        return _words(self._answer).union(*self._worded)

    @cached_property
    def _subject(self) -> frozenset[str]:
        names = _words(" ".join(_NAME.findall(self._answer)))
        counts = Counter(word for words in self._worded for word in words & _words(self._answer))
        shared = (word for word, count in counts.items() if count >= NEARLY_ALL * len(self._worded))
        return frozenset(
            word for word in shared if word in names or (len(word) > 1 and word not in self._common)
        )

    @cached_property
    def _details(self) -> list[set[str]]:
        return [details(text) for text in (self._answer, *self._asked)]

    @cached_property
    def _polarities(self) -> set[bool]:
        return set(map(self._is_negated, self._worded))

    def _is_negated(self, words: frozenset[str]) -> bool:
        return any(map(self._is_negation, words))


@lru_cache(20_000)
def _words(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text.casefold().replace("’", "'")))
