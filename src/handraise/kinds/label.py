"""Answers that are one label from the task's list."""

import re
from collections.abc import Sequence

from handraise.kinds.base import Kind
from handraise.kinds.reading import (
    MAX_ANSWER,
    find_answer,
    first_sentence,
    gives_up,
    normalised,
    statements,
    unwrapped,
)
from handraise.questions.types import Question

MAX_NEW_LABEL = 80
MAX_NEW_LABEL_WORDS = 4
"""A longer line that names a known label is a sentence about that label."""

# Signs that tell labels apart (C, C++ and C#; -1 and 1; A- and A) count as words. The rest separates.
_WORD = re.compile(
    r"""[^\s_\-–—/\\|.,:;!?*`"'“”‘’()\[\]{}。，：+#<>=]+|[+#<>=]|(?<!\w)-(?=\d)|(?<=\w)-(?![\w-])"""
)
_NEGATIONS = frozenset({"not", "no", "never", "neither", "nor", "isn", "doesn", "don", "cannot"})


def _words(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(normalised(text)))


def _key(text: str) -> str:
    """Equal for spellings that differ only in case and separators. Those between digits matter: 1.1, 11."""
    return re.sub(r"(?<!\d) | (?!\d)", "", " ".join(_words(text))) or text.strip()


class Label(Kind):
    """An answer is a label in its listed spelling. Spellings that `same` equates are one label, the first."""

    name = "label"
    max_tokens = 48

    def __init__(self, labels: Sequence[str] = ()) -> None:
        self._by_key: dict[str, str] = {}
        for label in filter(None, map(str.strip, labels)):
            self._by_key.setdefault(_key(label), label)
        self.labels = tuple(self._by_key.values())
        self._exact = frozenset(self.labels)
        self._by_words = {words: label for label in self.labels if (words := _words(label))}
        self._lengths = sorted({len(words) for words in self._by_words}, reverse=True)

    def instruction(self, question: Question) -> str:
        if not self.labels:
            return "Reply with a short label and nothing else."
        return "\n".join(["Reply with exactly one of these labels and nothing else:", *self.labels])

    def allowed(self, question: Question) -> tuple[str, ...]:
        return self.labels

    def extract(self, text: str, question: Question, *, cut_off: bool = False) -> str | None:
        if not cut_off and (known := self._known(text)):
            return known
        first_line, finished, _ = text.lstrip().partition("\n")
        found = find_answer(text, question, cut_off, stated=self._stated, unstated=self._unstated)
        return found or (self._known(first_line) if finished and cut_off else None)

    def extract_trusted(self, text: str, question: Question) -> str | None:
        """A short line that is no known label is a new one, even if it contains one: "card arrival delay"."""
        if known := self._known(text):
            return known
        marked, prose = statements(text)
        stated = unwrapped([*marked, *prose, text][0])
        if known := self._known(stated):
            return known
        one_line = len(stated) <= MAX_NEW_LABEL and len(stated.splitlines()) == 1
        if one_line and not gives_up(stated) and not stated.endswith("?") and _words(stated):
            named = self._named(stated)
            if not named or (len(named) == 1 and len(stated.split()) <= MAX_NEW_LABEL_WORDS):
                return stated
        return self.extract(text, question)

    def same(self, first: str, second: str, question: Question) -> bool:
        return first == second or _key(first) == _key(second)

    def _known(self, text: str) -> str | None:
        if text in self._exact:
            return text
        return self._by_key.get(_key(text)) if len(text) <= MAX_ANSWER else None

    def _stated(self, text: str) -> str | None:
        return self._known(text) or self._mentioned(first_sentence(text))

    def _unstated(self, reply: str) -> str | None:
        lines = {label for line in reply.splitlines() if (label := self._known(line))}
        return lines.pop() if len(lines) == 1 else self._mentioned(reply)

    def _mentioned(self, text: str) -> str | None:
        named = self._named(text)
        return named.pop() if len(named) == 1 else None

    def _named(self, text: str) -> set[str | None]:
        """The labels that the text names, except inside a longer label, and None if it denies one."""
        words, start = _words(text), 0
        named: set[str | None] = set()
        while start < len(words):
            spans = (words[start : start + length] for length in self._lengths)
            span = next((span for span in spans if span in self._by_words), ())
            if span:
                named.add(self._by_words[span])
                if not _NEGATIONS.isdisjoint(words[max(start - 3, 0) : start]):
                    named.add(None)
            start += len(span) or 1
        return named
