"""Words and numbers, reduced so that a person's spelling and a catalogue's meet."""

import re
import unicodedata
from functools import lru_cache

NUMBER = r"\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+)?|\.\d+"
CURRENCIES = {"£": "pound", "$": "dollar", "€": "euro", "¥": "yen", "₹": "rupee"}
_UNITS = CURRENCIES | {"gbp": "pound", "quid": "pound", "usd": "dollar", "buck": "dollar", "eur": "euro"}
_UNITS |= {"kilo": "kg", "kilogram": "kg", "gram": "g", "kilometre": "km", "minute": "min", "hour": "h"}
_QUANTITY = re.compile(rf"([£$€¥₹])?\s?([-+]?(?:{NUMBER})(?:e[-+]?\d+)?)\s?([^\W\d]+|[£$€¥₹%])?")


def fold(text: str) -> str:
    """Without case, accents or runs of spaces."""
    if not text.isascii():
        text = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return " ".join(text.casefold().replace("’", "'").split())


@lru_cache(maxsize=65_536)
def stem(word: str) -> str:
    """A folded word less its plural or adverb ending."""
    word = word.removesuffix("'s")
    if len(word) > 4:
        word = re.sub(r"(?<=[cs]h)es$|(?<=ss)es$|(?<=x)es$|(?<=...[^il])ly$|(?<=th|st)ern$", "", word)
        word = re.sub(r"ies$|ie$", "y", re.sub(r"(?<=t)er(?=s?$)", "re", word))
    return re.sub(r"(?<=..[^su])s$", "", word)


def stems(text: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", text)
    return [stem(word) for word in re.findall(r"[^\W_]+(?:'s)?", fold(spaced))]


def roots(word: str) -> set[str]:
    """A country and its adjective share one: Italy and Italian, Japan and Japanese."""
    return {word, re.sub(r"(?<=...)(?:i?an|ese|ish|i?a|e?y|[eo]n|[eo])$", "", word)}


def unit_of(word: str) -> str:
    return _UNITS.get(word) or _UNITS.get(stem(word), stem(word))


def quantity(text: str) -> tuple[float, str] | None:
    """The number and the unit of a folded text such as "£1,200" or "2.5 kg"."""
    if text == "free":
        return 0.0, ""
    found = _QUANTITY.fullmatch(text)
    return (float(found[2].replace(",", "")), unit_of(found[1] or found[3] or "")) if found else None
