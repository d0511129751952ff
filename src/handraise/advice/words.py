"""Text reduced so that a person's spelling and a catalogue's meet. Nothing here knows a language."""

import re
import unicodedata

LONGEST_ENDING = 2


def fold(text: str) -> str:
    """Without case, accents or runs of spaces."""
    if not text.isascii():
        text = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return " ".join(text.casefold().replace("’", "'").split())


def words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", fold(text))


def alike(one: str, other: str) -> bool:
    """The same word but for a short ending: "peanut" and "peanuts", "allergy" and "allergies"."""
    if one == other:
        return True
    short, long = sorted((one, other), key=len)
    extra = len(long) - len(short)
    if len(short) < 3 or not long.isalpha() or not 0 < extra <= min(LONGEST_ENDING, len(short) - 2):
        return False
    return long.startswith(short[:-1] if len(short) > 4 and extra == LONGEST_ENDING else short)


def mentions(text: str, phrase: str) -> bool:
    """Whether the words of the phrase stand together in the text."""
    said, sought = words(text), words(phrase)
    starts = range(len(said) - len(sought) + 1) if sought else ()
    return any(all(map(alike, said[start:], sought)) for start in starts)


def same(one: str, other: str) -> bool:
    return mentions(one, other) and mentions(other, one)
