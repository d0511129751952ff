"""Answers that are one label from the task's list."""

import re
from collections.abc import Callable, Iterator, Sequence

from handraise.kinds.base import Kind
from handraise.kinds.named_values import named_answer
from handraise.kinds.reading import (
    MAX_ANSWER,
    UNCLEAR,
    find_answer,
    first_sentence,
    gives_up,
    normalised,
    statements,
    unwrapped,
)
from handraise.questions.types import Question

MAX_PROSE = 5_000
"""The most characters in which a label is looked for."""
MAX_NEW_LABEL = 80
MAX_NEW_LABEL_WORDS = 4
"""A longer line that holds a known label may be a sentence about that label."""

# Signs that tell labels apart (C, C++ and C#; -1 and 1; A- and A) count as words. The rest separates.
_WORD = re.compile(
    r"""[^\s_\-–—/\\|.,:;!?*`"'“”‘’„«»「」()\[\]{}。，：+#<>=]+|[+#<>=]|(?<!\w)-(?=\d)|(?<=\w)-(?![\w-])"""
)
_NEGATIONS = frozenset({"not", "no", "never", "neither", "nor", "isn", "doesn", "don", "cannot"})
_REACH = 40
"""How many characters before a label can bear on it."""
# In prose a label counts only between these. Beside any other word it may be part of a longer, unlisted name.
_LEAD_IN = re.compile(
    r"""(?:\b(?:is|be|about|as|under|concerns|probably|likely|think|say|choose|pick
          |(?:belongs|goes)\ (?:in|to|with)|(?:send|route|move|put)\ (?:it\ |this\ )?(?:in|to))|['’]s)
        \ (?:(?P<article>an?|the)\ )?(?:label\ |category\ )?$""",
    re.X,
)
_OPENING = re.compile(r"""(?:^|[.,;:!?] |[:：，。(\[]|(?<!\w)[*`"'“‘])[ _]{0,2}$""")
_CLOSING = re.compile(
    r"""_{0,2}(?:$|[.,;:!)\]*`"'”’](?!\w)|[，。]| (?:[-–—(]|(?:because|since|label|category)\b))"""
)
_MATTER = re.compile(r" (?:issue|question|problem|request|ticket)\b")
_SUBJECT = re.compile(r"(?:it|this|that|i|the|probably|likely|should|would|must)\b", re.I)
_DOUBT = re.compile(
    r"\?|\b(?:or|maybe|perhaps|but|except)\b|^no(?:t|ne)? |\bnot\b(?: apply)?$|n['’]t\b", re.I
)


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
        if not cut_off and (known := self.known(text)):
            return known
        first_line, finished, _ = text.lstrip().partition("\n")
        found = find_answer(text, question, cut_off, stated=self._stated, unstated=self._unstated)
        if cut_off:
            return found or (self.known(first_line) if finished else None)
        return found or self.under_a_name(text, question, self.known)

    def extract_trusted(self, text: str, question: Question) -> str | None:
        """A short line that is no known label is a new one, even if it contains one: "card arrival delay"."""
        if known := self.extract(text, question):
            return known
        declared = statements(text)
        line = unwrapped(declared[0].text if declared else text)
        if len(line) > MAX_NEW_LABEL or len(line.splitlines()) != 1 or not _words(line):
            return None
        if gives_up(line) or line.endswith("?") or self.known(line):
            return None
        named = self._named(line)
        is_name = not named or re.fullmatch(r"\w+", line)
        is_phrase = declared or (len(named) == 1 and len(line.split()) <= MAX_NEW_LABEL_WORDS)
        return line if is_name or (is_phrase and not (_DOUBT.search(line) or _SUBJECT.match(line))) else None

    def same(self, first: str, second: str, question: Question) -> bool:
        return first == second or _key(first) == _key(second)

    def known(self, text: str) -> str | None:
        """The listed spelling, if the text is a label and no more."""
        if text in self._exact:
            return text
        return self._by_key.get(_key(text)) if len(text) <= MAX_ANSWER else None

    def under_a_name(self, text: str, question: Question, read: Callable[[str], str | None]) -> str | None:
        """Where labels hold colons, "Hardware: other" is one that is not listed, and not "other"."""
        if "{" not in text and any(":" in label for label in self.labels):
            return None
        return named_answer(text, question, read=read, named=self._named)

    def _named(self, text: str) -> set[str]:
        """Every label that it holds, whatever it says of them."""
        return {label for label, _ in self._mentions(normalised(text))}

    def _stated(self, text: str) -> str | None:
        sentence = first_sentence(text)
        found = self.known(text) or self.known(sentence) or self._mentioned(sentence)
        return UNCLEAR if found is None and len(sentence.split()) == 1 else found

    def _unstated(self, reply: str) -> str | None:
        lines = {label for line in reply.splitlines() if (label := self.known(line))}
        return lines.pop() if len(lines) == 1 else self._mentioned(reply)

    def _mentioned(self, text: str) -> str | None:
        """The one label that the text names, if it stands on its own and is not denied."""
        if len(text) > MAX_PROSE:
            return UNCLEAR
        text = "; ".join(filter(None, map(normalised, text.splitlines())))
        mentions = list(self._mentions(text))
        if len({label for label, _ in mentions}) != 1:
            return UNCLEAR if mentions else None
        standing = [_stands(text, *span) for _, span in mentions]
        denied = any(_is_denied(text, start) for _, (start, _) in mentions)
        return mentions[0][0] if any(standing) and not denied else UNCLEAR

    def _mentions(self, text: str) -> Iterator[tuple[str, tuple[int, int]]]:
        """Each label in a normalised text and its place, except inside a longer label."""
        found = list(_WORD.finditer(text))
        words, start = tuple(word[0] for word in found), 0
        while start < len(words):
            spans = (words[start : start + length] for length in self._lengths)
            if span := next((span for span in spans if span in self._by_words), ()):
                yield self._by_words[span], (found[start].start(), found[start + len(span) - 1].end())
            start += len(span) or 1


def _stands(text: str, start: int, end: int) -> bool:
    before = (text, max(start - _REACH, 0), start)
    is_sentence = text.count(" ") - text.count(" ", start, end) >= MAX_NEW_LABEL_WORDS  # Not "billing (EU)".
    if (lead_in := _LEAD_IN.search(*before)) and (is_sentence or _SUBJECT.match(text)):
        return bool(_CLOSING.match(text, end) or (lead_in["article"] and _MATTER.match(text, end)))
    return bool(is_sentence and _OPENING.search(*before) and _CLOSING.match(text, end))


def _is_denied(text: str, start: int) -> bool:
    return not _NEGATIONS.isdisjoint(_WORD.findall(text, max(start - _REACH, 0), start)[-3:])
