"""Places in a text: its clauses, the words that a model quotes, and the catalogue's values that it names."""

import difflib
import re
from collections.abc import Iterator
from typing import NamedTuple

from handraise.advice.catalogue import Attribute, Catalogue
from handraise.advice.constraints import Condition
from handraise.advice.words import fold, mentions, same

LEAST_LIKENESS, LONGEST_MENDED = 0.75, 120
LONGEST_NAME = 6
_CLAUSE = re.compile(r"(?:[^,.;:!?\n，。；！？、]|(?<=\d)[,.:](?=\d)|!=)+")


class Mention(NamedTuple):
    span: range
    attribute: Attribute
    value: str
    """As the catalogue spells it. "yes" where the words name a yes/no column."""


def words_at(text: str, span: range) -> str:
    return text[span.start : span.stop].strip()


def overlap(one: range, other: range) -> bool:
    return max(one.start, other.start) < min(one.stop, other.stop)


def clauses(text: str) -> list[range]:
    return [range(*found.span()) for found in _CLAUSE.finditer(text) if re.search(r"\w", found[0])]


def clause_of(text: str, words: str) -> str:
    span = locate(text, words)
    return " ".join(words_at(text, clause) for clause in clauses(text) if overlap(clause, span))


def locate(text: str, quote: str) -> range:
    """Where a quotation stands, though it may mend a misspelling. Empty if it is not from the text."""
    pattern = re.escape(quote.strip())
    if found := re.search(rf"(?<!\w){pattern}(?!\w)", text, re.I) or re.search(pattern, text, re.I):
        return range(*found.span())
    if len(quote) > LONGEST_MENDED:
        return range(0)
    tokens, size = [*re.finditer(r"\S+", text)], len(quote.split())
    spans = (
        range(first.start(), last.end())
        for extra in (0, 1, -1)
        for first, last in zip(tokens, tokens[max(size + extra - 1, 0) :], strict=False)
    )
    windows = {fold(words_at(text, span)): span for span in spans}
    close = difflib.get_close_matches(fold(quote), windows, 1, LEAST_LIKENESS)
    return windows[close[0]] if close else range(0)


def mentions_in(text: str, catalogue: Catalogue) -> Iterator[Mention]:
    """From left to right, taking the longest name at each place. One name may be in several columns."""
    tokens, start = [*re.finditer(r"[^\W_]+", text)], 0
    while start < len(tokens):
        for stop in range(min(start + LONGEST_NAME, len(tokens)), start, -1):
            span = range(tokens[start].start(), tokens[stop - 1].end())
            if found := [*_named(words_at(text, span), span, catalogue)]:
                yield from found
                start = stop - 1
                break
        start += 1


def values_named(text: str, catalogue: Catalogue) -> Iterator[Condition]:
    """Of the columns that have a few values, those that the text has, be it with an ending added."""
    folded = fold(text)
    for attribute in catalogue.attributes.values():
        if attribute.kind == "flag" and mentions(text, attribute.short_name):
            yield Condition(attribute.name, "=", ("yes",))
        elif attribute.is_category and len(attribute.values) > 1:
            items = (i for i in attribute.distinct_items if attribute.item_called(i) and fold(i) in folded)
            named = (item for item in items if mentions(text, item))
            yield from (Condition(attribute.name, "has" if attribute.is_list else "=", (i,)) for i in named)


def _named(name: str, span: range, catalogue: Catalogue) -> Iterator[Mention]:
    for attribute in catalogue.attributes.values():
        if attribute.kind == "flag" and same(name, attribute.short_name):
            yield Mention(span, attribute, "yes")
        elif attribute.kind == "text" and (value := attribute.item_called(name)):
            yield Mention(span, attribute, value)
