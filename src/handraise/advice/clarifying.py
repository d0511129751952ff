"""The question that a person is asked about their own words, and what their answer changes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice, product

from handraise.advice import written
from handraise.advice.catalogue import Attribute, Catalogue
from handraise.advice.catalogue.dates import day_number
from handraise.advice.catalogue.quantities import Quantity, convert, quantities
from handraise.advice.constraints import EXTREMES, ORDERS, Condition, Constraint
from handraise.advice.reading.exact import condition_of
from handraise.advice.reading.parts import Doubt, Explanation, Meaning, Part, Reading, in_words
from handraise.advice.reading.spans import clause_of, mentions_in, values_named
from handraise.advice.types import Clarify, Wish
from handraise.advice.words import fold, same, words
from handraise.errors import InputError

MOST_OPTIONS = 6
LONGEST_QUOTE = 120
UNMET: Meaning = (Constraint(()),)


def options_for(part: Part, catalogue: Catalogue, first: Iterable[Meaning] = ()) -> tuple[Meaning, ...]:
    """What the readings took it for and the opposite, or else what its values and numbers could mean."""
    read = [meaning for meaning in (*part.distinct, *first) if meaning]
    opposites = [_opposite(meaning) for meaning in read[:1] if len(meaning) == 1]
    changed = [tuple(replace(c, hard=not c.hard) for c in meaning) for meaning in read[:1]]
    options = dict.fromkeys(
        [*read, *(_guesses(part, catalogue) if part.is_open else ()), *opposites, *changed]
    )
    distinct = {in_words(option): option for option in options}
    return (*islice(distinct.values(), MOST_OPTIONS - 1), ()) if distinct else ((), UNMET)


def _opposite(meaning: Meaning) -> Meaning:
    [constraint] = meaning
    return tuple(Constraint((c.opposite(),), constraint.hard) for c in constraint.alternatives)


def _guesses(part: Part, catalogue: Catalogue) -> Iterator[Meaning]:
    """Every way to take the values and numbers that the words hold."""
    named = {m.span: condition_of(m) for m in mentions_in(part.words, catalogue)}
    values = named.values() or islice(values_named(part.words, catalogue), 2)
    ways: list[Sequence[Condition]] = [(condition, condition.opposite()) for condition in values]
    rest = "".join(" " if any(n in span for span in named) else c for n, c in enumerate(part.words))
    ordered, hard = _likely_columns(rest, catalogue), part.source.hard is not False
    for text in _dates_in(rest):
        rest = rest.replace(text, " ")
        dated = (a.name for a in catalogue.attributes.values() if a.kind == "date")
        ways += filter(None, [[Condition(name, sign, (text,)) for name in dated for sign in ("<=", ">=")]])
    ways += filter(None, ([*_bounds(amount, ordered)] for amount in quantities(rest)[:3]))
    if not ways and (facts := dict(part.source.rejected)):
        own = [(a.name, facts[a.name]) for a in ordered if a.name in facts]
        ways = [[Condition(name, sign, (fact,)) for name, fact in own for sign in "<>"]]
    elif not ways and len(ordered) == 1 and part.fault:
        ways = [[Condition(ordered[0].name, end) for end in EXTREMES]]
    for conditions in islice(product(*ways), MOST_OPTIONS) if ways else ():
        with suppress(ValueError):
            meaning = tuple(Constraint((condition,), hard) for condition in conditions)
            bounds = [(c.attribute, c.operator) for c in conditions if c.operator in ORDERS]
            if len({*bounds}) == len(bounds) and all(len(each.judge(catalogue)) for each in meaning):
                yield meaning


def _dates_in(text: str) -> list[str]:
    """Each is a word or three that end in a year."""
    found = re.findall(r"\S*\d[-/.]\d\S*|\S+ \S+ \d{4}\b", text)[:3]
    return [each for each in found if day_number(each, True) or day_number(each, False)]


def _likely_columns(text: str, catalogue: Catalogue) -> list[Attribute]:
    """The ordered columns that the text names or misspells, or else all of them."""
    named = {name for word in words(text) if len(word) > 2 for name in catalogue.resembling(word, 0.7)}
    ordered = [attribute for attribute in catalogue.attributes.values() if attribute.is_ordered]
    return [attribute for attribute in ordered if attribute.name in named] or ordered


def _bounds(amount: Quantity, columns: Sequence[Attribute]) -> Iterator[Condition]:
    numeric = [attribute for attribute in columns if attribute.kind == "number"]
    measured = [a for a in numeric if a.unit and convert(amount, a.unit) is not None]
    around = [a for a in numeric if (a.numbers <= amount.number).any() and (a.numbers >= amount.number).any()]
    for attribute in measured or around or numeric:
        bound = str(amount if measured else Quantity(amount.number))
        yield from (Condition(attribute.name, sign, (bound,)) for sign in ("<=", ">="))


def question(reading: Reading) -> Clarify | None:
    if not reading.doubt:
        return None
    part = reading.parts[reading.doubt.place]
    quote = part.words if len(part.words) <= LONGEST_QUOTE else f"{part.words[:LONGEST_QUOTE]}…"
    unchecked = UNMET in reading.doubt.options
    asked = (
        f"“{quote}” cannot be checked in the catalogue. Does it matter?"
        if unchecked
        else f"What do you mean by “{quote}”?"
    )
    return Clarify(asked, tuple(map(in_words, reading.doubt.options)))


def answered(wish: Wish, reading: Reading, answer: str | int, catalogue: Catalogue) -> Wish:
    """The answer is an option or its number, constraints that are spelt out, or other words to be read."""
    assert reading.doubt
    place, parts, text = reading.doubt.place, list(reading.parts), " ".join(str(answer).split())
    part, meaning = parts[place], _chosen(reading.doubt, text)
    if meaning is None and (
        conditions := [written.parse(t, catalogue) for t in text.split(";") if t.strip()]
    ):
        hard = part.source.hard is not False
        meaning = tuple(Constraint(each, hard) for each in conditions) if all(conditions) else None
    if meaning is None:
        return replace(wish, id=None, reading=replace(reading, doubt=replace(reading.doubt, answer=text)))
    parts[place] = part.explained(meaning)
    explanations = (*wish.explanations, Explanation(part, meaning))
    return replace(wish, id=None, reading=Reading(tuple(parts), reading.texts), explanations=explanations)


def revised(wish: Wish, reading: Reading, require: tuple[str, ...], prefer: tuple[str, ...]) -> Wish:
    """These constraints replace all that was read. An explanation that they go against is taken back."""
    kept = {*((text, True) for text in require), *((text, False) for text in prefer)}
    changed = (part for part in reading.parts if not kept >= {(str(c), c.hard) for c in part.meaning})
    withdrawn = tuple(Explanation(part, None) for part in changed if part.state == "certain")
    read = Reading(texts=tuple(text for text in reading.texts if text.hard is None))
    return replace(wish, id=None, require=require, prefer=prefer, reading=read, explanations=withdrawn)


def _chosen(doubt: Doubt, answer: str) -> Meaning | None:
    options = {fold(in_words(option)): option for option in doubt.options}
    if re.fullmatch(r"-?\d*", answer):
        if not (0 < len(answer) < 3 and 1 <= int(answer) <= len(doubt.options)):
            raise InputError(f"answer with an option's number, from 1 to {len(doubt.options)}, or in words")
        return doubt.options[int(answer) - 1]
    return options.get(fold(answer))


def recalled(part: Part, explanations: Sequence[Explanation], in_doubt: bool) -> Meaning | None:
    """What the person once said of these words in the same clause, or when the same doubt came up.

    The words alone are too little: "peanuts" may follow "I love" as well as "no".
    """
    for earlier in explanations:
        old = earlier.part
        if not (old.source.rejected or part.source.rejected) and same(old.words, part.words):
            clauses = (clause_of(each.source.text, each.words) for each in (old, part))
            is_alike = same(*clauses) or (in_doubt and old.meanings == part.meanings)
            if is_alike and old.source.hard == part.source.hard:
                return earlier.meaning
    return None
