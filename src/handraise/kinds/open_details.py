"""Details that two answers must share exactly, because a judge may overlook a change in one."""

import re
from collections.abc import Sequence

from handraise.kinds.number import NUMBER_WORDS

SHORTEST_CLAIM = 4
"""Words. A shorter sentence, such as "Yes", is often spelled out by a longer one."""
_NUMBER = re.compile(r"(?:(?<![\w)])[-−][$€£¥]?)?(?:(?<![\w.])\.)?\d++(?:[.,:/]\d++)*+")
_PADDING = re.compile(r",(?=\d{3}(?!\d))|\.00?$|[$€£¥]")
_WORD = re.compile(r"[^\W\d_]++")
_UNIT = re.compile(r"[$€£¥₹%]")
# Thai, Chinese, Japanese and Korean put no space around an address, so their letters end a token too.
_TOKEN = re.compile(r"[^\s–—\u0e00-\u0eff\u2e80-\U0010ffff]++")
# An address, a path, a flag, an identifier, a formula, or a sign such as ≤.
_LITERAL = re.compile(r"[@_\\=<>+^|~#±×÷∀-⋿]|\w[/*]\w|^/|^--?[A-Za-z]|[A-Za-z]-?\d|[^\W\d]{2}\.\w")
_AROUND = ".,;:!?()[]\"'`“”‘’„«»¿¡*"


def details(text: str) -> set[str]:
    """The figures, addresses and identifiers. "$1,200.00" is "1200", and "five" is "5"."""
    return _written(text) | (_spelled(text) - {"1"})  # "one" is too often no figure


def conflict(reply: str, answer: str, asked: str) -> bool:
    """Whether the reply changes or lacks a detail of the answer.

    It may lack one that the question gives, or that words can stand for, if it has none in its place.
    """
    ours, theirs = (_written(text) | _spelled(text) for text in (reply, answer))
    if (theirs - ours) & (_written(answer) - details(asked)):
        return True
    our_units, their_units = (set(_UNIT.findall(text)) for text in (reply, answer))
    return bool((theirs - ours and ours - theirs) or (their_units - our_units and our_units - their_units))


def qualifies(claim: str, others: Sequence[str]) -> bool:
    """Whether it is one of the others with words put in, as a condition is: "Small dogs are welcome"."""
    words, known = _WORD.findall(claim.casefold()), [_WORD.findall(other.casefold()) for other in others]
    if words in known or set(words) <= {word for other in known for word in other}:
        return False
    return any(len(other) >= SHORTEST_CLAIM and _is_subsequence(other, words) for other in known)


def _is_subsequence(part: list[str], whole: list[str]) -> bool:
    rest = iter(whole)
    return all(word in rest for word in part)


def _written(text: str) -> set[str]:
    numbers = {_PADDING.sub("", number).replace("−", "-") for number in _NUMBER.findall(text)}
    tokens = (token.strip(_AROUND) for token in _TOKEN.findall(text))
    return numbers | {token for token in tokens if _LITERAL.search(token)}


def _spelled(text: str) -> set[str]:
    return {str(NUMBER_WORDS[word]) for word in _WORD.findall(text.casefold()) if word in NUMBER_WORDS}
