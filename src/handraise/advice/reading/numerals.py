"""Numbers that are written in several pieces. Read piece by piece, "over 15 000" would be over 15."""

import re

from handraise.kinds.number import NUMBER_WORDS, SCALES

_ANY = "|".join(NUMBER_WORDS)
_ONE = "|".join(word for word, number in NUMBER_WORDS.items() if 0 < number < 10)
_TEN = "|".join(word for word, number in NUMBER_WORDS.items() if number >= 20)
_PAIR = rf"(?:{_TEN})[ -](?:{_ONE})\b"
_SMALL = rf"(?:{_PAIR}|(?:{_ANY})\b)"
_HUNDREDS = rf"(?:{_SMALL}|a) hundred(?: (?:and )?{_SMALL})?"
_LARGE = rf"(?:{_HUNDREDS}|{_SMALL}|a) (?:thousand|million)(?: (?:and )?(?:{_HUNDREDS}|{_SMALL}))?"
_SPELT = rf"{_LARGE}|{_HUNDREDS}|{_PAIR}"
_GROUPED = r"\d{1,3}(?:[ '’\u00a0\u202f]\d{3})++(?:\.\d++)?|\d\d?(?:,\d\d)++,\d{3}"
COMPOUND = rf"\b(?:{_SPELT})\b|(?:{_GROUPED})(?!\d)"
"""As "twenty-five thousand", "15 000" and "1,00,000"."""
UNCLEAR = r"(?:\d++(?:,\d{3}(?!\d))*+(?:\.\d++)?+(?:[.,^/]\d++|e-?\d++)++|\d++ \d/\d++)"
"""As "12,50", "1.2.3", "10^4" and "1 1/2", which are given no value."""


def in_digits(token: str) -> str:
    """A folded token, with a compound number in plain digits."""
    if not re.fullmatch(COMPOUND, token):
        return token
    if token[0].isdigit():
        return re.sub(r"[^\d.]", "", token)
    total = part = 0
    for word in re.split(r"[ -]", token):
        if word == "hundred":
            part *= 100
        elif word in SCALES:
            total, part = total + part * SCALES[word], 0
        else:
            part += 1 if word == "a" else NUMBER_WORDS.get(word, 0)
    return str(total + part)
