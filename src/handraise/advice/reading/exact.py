"""What can be read with no model: spelt-out constraints and the catalogue's own values, and nothing else."""

import re
from contextlib import suppress
from itertools import groupby

from handraise.advice import written
from handraise.advice.catalogue import Catalogue
from handraise.advice.constraints import Condition, Constraint
from handraise.advice.reading.parts import Meaning, Part, Text
from handraise.advice.reading.spans import Mention, clauses, mentions_in, words_at
from handraise.advice.words import words
from handraise.errors import InputError

_ARTICLE = re.compile(r"^\s*an? (?=\w)", re.I)


def read_exactly(source: Text, catalogue: Catalogue) -> list[Part] | None:
    """None unless all of it is exact: after "no Dell," the word "Acer" is not what it seems."""
    text, hard = source.text.strip(), source.hard is not False
    with suppress(InputError):  # a stated one has been refused by now, and other text may be plain language
        if conditions := written.parse(text, catalogue):
            if source.hard is not None or _names_only_known_values(conditions, catalogue):
                return [Part(text, source, ((Constraint(conditions, hard),),), "certain")]
            return None
    if source.rejected:  # "black" may be the fault, or the wish
        return None
    parts: list[Part] = []
    for clause in clauses(text):
        if (found := _values(_ARTICLE.sub("", words_at(text, clause)), catalogue, hard)) is None:
            return None
        parts += [Part(name, source, (meaning,), "certain") for name, meaning in found]
    return parts


def is_bare_name(request: str, catalogue: Catalogue) -> bool:
    """Beside stated constraints, "a laptop" names rows that were given without a name. A file has its own."""
    if catalogue.path:
        return False
    name = _ARTICLE.sub("", request).strip()
    return name != request.strip() and name.isalpha() and not any(mentions_in(name, catalogue))


def condition_of(mention: Mention) -> Condition:
    operator = "=" if mention.attribute.kind == "flag" or not mention.attribute.is_list else "has"
    return Condition(mention.attribute.name, operator, (mention.value,))


def _names_only_known_values(conditions: tuple[Condition, ...], catalogue: Catalogue) -> bool:
    """In a request, "brand = Dell and cheap" has more to say than one value."""
    attributes = catalogue.attributes
    values = ((attributes[c.attribute], value) for c in conditions for value in c.values)
    return all(attribute.is_ordered or attribute.equals(value).any() for attribute, value in values)


def _values(clause: str, catalogue: Catalogue, hard: bool) -> list[tuple[str, Meaning]] | None:
    """A row of names, such as "black Acer laptop"."""
    if catalogue.is_called(clause):
        return []
    mentions, rest = [*mentions_in(clause, catalogue)], clause
    for mention in mentions:
        rest = rest[: mention.span.start] + " " * len(mention.span) + rest[mention.span.stop :]
    spans = {mention.span for mention in mentions}
    ambiguous = len(spans) > 1 and any(m.attribute.is_list or "-" in rest for m in mentions)  # "gluten free"
    if ambiguous or re.search(r"[^\w\s]", rest) or not all(map(catalogue.is_called, words(rest))):
        return None
    return [
        (words_at(clause, span), (Constraint(tuple(map(condition_of, group)), hard),))
        for span, group in groupby(mentions, lambda mention: mention.span)
    ]
