"""Details that two answers must share exactly, because an entailment model overlooks or cannot read them."""

import re
from difflib import get_close_matches

from handraise.kinds.number import NUMBER_WORDS

_NUMBER = re.compile(r"(?:(?<![\w)])[-−][$€£¥]?)?(?:(?<![\w.])\.)?\d++(?:[.,:/]\d++)*+!?")
_PADDING = re.compile(r",(?=\d{3}(?!\d))|\.00?$|[$€£¥]")
_WORD = re.compile(r"[^\W\d_]++")
_CAPITALISED = re.compile(r"\b[A-Z][^\W\d_]*+")
_NAME = re.compile(rf"(?<=[\w,] ){_CAPITALISED.pattern}")
# An address, a path, a flag, an identifier, a formula, or a sign such as ≤ or an emoji.
_LITERAL = re.compile(r"[@_\\=<>+^|~#]|\w[/*]\w|^/|^--?[A-Za-z]|[A-Za-z]-?\d|[^\W\d]{2}\.\w|[^\w\0-\u206f€]")
_AROUND = ".,;:!?()[]\"'`“”‘’"
_ENGLISH = re.compile(
    r"\b(?:the|and|of|is|are|it|you|your|my|this|that|with|for|not|yes|can|does|what|which|who|when|where"
    r"|why|how|please)\b",
    re.I,
)


def conflict(first: str, second: str, asked: str) -> bool:
    """Whether the texts differ in a detail. One of them alone may repeat details of the question."""
    ours, theirs = _details(first), _details(second)
    added, dropped = ours - theirs - _implied(second), theirs - ours - _implied(first)
    if (added and dropped) or not (added | dropped) <= _details(asked):
        return True
    if _new(_NAME, first, second) and _new(_NAME, second, first):
        return True
    # A sentence's first word may be a name too, and the model takes Jon for John.
    theirs = _new(_CAPITALISED, second, first)
    return any(get_close_matches(word, theirs, cutoff=0.75) for word in _new(_CAPITALISED, first, second))


def readable(first: str, second: str, asked: str) -> bool:
    """Whether the difference looks English, which is all that the model knows."""
    changed = _words(first) ^ _words(second)
    return all(map(str.isascii, changed)) and _ENGLISH.search(f"{asked} {first} {second}") is not None


def _details(text: str) -> set[str]:
    words = _words(text)
    numbers = {_PADDING.sub("", number).replace("−", "-") for number in _NUMBER.findall(text)}
    spelled = {str(NUMBER_WORDS[word]) for word in words - {"one"} if word in NUMBER_WORDS}
    literals = {token for piece in text.split() if _LITERAL.search(token := piece.strip(_AROUND))}
    return numbers | spelled | literals | (words & {"or"})


def _implied(text: str) -> set[str]:
    """The word "one" may stand for a 1, but is too often no number to demand one."""
    return {"1"} if "one" in _words(text) else set()


def _new(pattern: re.Pattern[str], text: str, other: str) -> set[str]:
    """The matching words that the other text lacks, apart from the commonest."""
    words = {word.casefold() for word in pattern.findall(text) if not _ENGLISH.match(word)}
    return words - _words(other) - {"i"}


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold()))
