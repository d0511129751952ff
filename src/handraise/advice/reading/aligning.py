"""Lays several readings of one text side by side, part by part, and finds what none of them read."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

from handraise.advice.catalogue import Catalogue
from handraise.advice.catalogue.quantities import quantities, quantity
from handraise.advice.constraints import EXCLUSIONS, ORDERS, Condition, Constraint
from handraise.advice.reading.checking import Checked
from handraise.advice.reading.parts import Meaning, Part, Text
from handraise.advice.reading.prompts import OTHER
from handraise.advice.reading.spans import clauses, mentions_in, overlap, values_named, words_at
from handraise.advice.words import mentions, words


def align(readings: Sequence[Sequence[Checked]], source: Text, catalogue: Catalogue) -> list[Part]:
    """Claims are of one part if they quote the same words, name the same column, or are alternatives."""
    claims = {(r, c): claim for r, reading in enumerate(readings) for c, claim in enumerate(reading)}
    group_of = {key: frozenset([key]) for key in claims}
    for (one, a), (other, b) in combinations(claims.items(), 2):
        follows = other == (one[0], one[1] + 1) and _is_alternative(readings[one[0]], other[1])
        shared = _columns(a) & _columns(b) or (overlap(a.span, b.span) and not _are_distinct(a, b, claims))
        if follows or shared:
            joined = group_of[one] | group_of[other]
            group_of.update(dict.fromkeys(joined, joined))
    found = []
    for group in dict.fromkeys(group_of.values()):
        own = [[claims[key] for key in sorted(group) if key[0] == r] for r in range(len(readings))]
        spans = [claim.span for each in own for claim in each if claim.span]
        if spans or all(any(claim.alternatives for claim in each) for each in own):  # or else it is invented
            span = range(min(s.start for s in spans), max(s.stop for s in spans)) if spans else range(0)
            found.append((span.start, _part(own, span, source, catalogue)))
    return [part for _, part in sorted(found, key=lambda each: each[0])]


def _columns(claim: Checked) -> set[str]:
    return ({condition.attribute for condition in claim.alternatives} or {claim.column}) - {OTHER}


def _are_distinct(a: Checked, b: Checked, claims: dict[tuple[int, int], Checked]) -> bool:
    """Two columns that several readings each name are two parts, however wide the quotations are."""
    named = [{r for (r, _), claim in claims.items() if _columns(claim) & _columns(each)} for each in (a, b)]
    return all(len(readings) > 1 for readings in named)


def _is_alternative(reading: Sequence[Checked], place: int) -> bool:
    """To the claim before it. Models mark all of several alternatives, or only the first or the last."""
    if not place:
        return False
    before, claim, *after = reading[place - 1 : place + 2]
    if before.need == "either":
        opens_alone = place < 2 or not _is_alternative(reading, place - 1)
        return claim.need == "either" or (opens_alone and before.clause == claim.clause)
    leads = after and (after[0].need == "either" or after[0].clause == claim.clause != before.clause)
    return claim.need == "either" and not leads


def _part(readings: list[list[Checked]], span: range, source: Text, catalogue: Catalogue) -> Part:
    part = Part(words_at(source.text, span).strip(",.;") or source.text, source)
    meanings = tuple(meaning_of(reading, source, catalogue) for reading in readings)
    claims = [claim for reading in readings for claim in reading]
    faults = [claim.fault for claim in claims if claim.fault and claim.span and claim.need != "optional"]
    if faults and source.hard is not False:
        return replace(part, meanings=meanings, state="unread", fault=faults[0])
    if any(meanings):
        return replace(part, meanings=_unified(meanings, catalogue))
    if source.hard is False or (source.hard is None and all(claim.need == "optional" for claim in claims)):
        return replace(part, state="confirmed")
    return replace(part, state="unread" if source.hard else "skipped")


def meaning_of(reading: Sequence[Checked], source: Text, catalogue: Catalogue) -> Meaning:
    constraints: list[Constraint] = []
    for place, claim in enumerate(reading):
        if not claim.alternatives:
            continue
        hard = claim.need != "optional" if source.hard is None else source.hard
        last = constraints[-1] if constraints else None
        if last and last.hard == hard and _joins(last, claim, _is_alternative(reading, place), catalogue):
            constraints[-1] = Constraint(tuple(dict.fromkeys(last.alternatives + claim.alternatives)), hard)
        else:
            constraints.append(Constraint(claim.alternatives, hard))
            constraints += (Constraint((condition,), hard) for condition in claim.also)
    return tuple(dict.fromkeys(constraints))


def _joins(last: Constraint, claim: Checked, is_marked: bool, catalogue: Catalogue) -> bool:
    """A cell cannot have two values, so those are alternatives. Exclusions and a range's ends never are."""
    one, other = last.alternatives[-1], claim.alternatives[0]
    operators = {one.operator, other.operator}
    if one.attribute != other.attribute:
        return is_marked and not (last.is_extreme or Constraint((other,)).is_extreme)
    return operators <= {"=", "has"} and (is_marked or not catalogue.attributes[one.attribute].is_list)


def _unified(meanings: tuple[Meaning, ...], catalogue: Catalogue) -> tuple[Meaning, ...]:
    """Meanings that admit the same rows are the same, however they are put."""

    def effect(meaning: Meaning) -> frozenset[tuple[bool, bytes]]:
        return frozenset((c.hard, c.judge(catalogue)[0].tobytes()) for c in meaning)

    first: dict[frozenset[tuple[bool, bytes]], Meaning] = {}
    return tuple(first.setdefault(effect(meaning), meaning) for meaning in meanings)


def left_over(readings: Sequence[Sequence[Checked]], source: Text, catalogue: Catalogue) -> Iterator[Part]:
    """Numbers and values that no condition accounts for, and clauses that no reading quotes."""
    text, claims = source.text, [claim for reading in readings for claim in reading]
    conditions = [condition for claim in claims for condition in (*claim.alternatives, *claim.also)]
    for clause in clauses(text):
        inside, said = [claim for claim in claims if overlap(claim.span, clause)], words_at(text, clause)
        inside = inside or _bounds_from(said, claims, text)
        if not inside and not all(len(word) < 2 or catalogue.is_called(word) for word in words(said)):
            telling = source.hard or re.search(r"\d", said) or any(mentions_in(said, catalogue))
            yield Part(said, source, state="unread" if telling and source.hard is not False else "skipped")
            continue
        unused = [*_unused_values(said, conditions, catalogue), *_not_excluded(said, conditions, catalogue)]
        for name in dict.fromkeys(unused):
            yield Part(name, source, state="unread")
        if not _numbers_are_used(said, inside, catalogue):
            yield Part(said, source, state="unread")


def _bounds_from(clause: str, claims: Sequence[Checked], text: str) -> list[Checked]:
    """The model quoted the reason, "I work until six", for a bound that this clause gives: "after 19:00"."""

    def numbers(words: str) -> set[str]:
        return set(re.findall(r"\d+", words))

    unquoted = (claim for claim in claims if claim.span and not numbers(words_at(text, claim.span)))
    bounds = ((claim, c.values[0]) for claim in unquoted for c in claim.alternatives if c.operator in ORDERS)
    return [claim for claim, value in bounds if numbers(clause) and numbers(clause) == numbers(value)]


def _unused_values(clause: str, conditions: Sequence[Condition], catalogue: Catalogue) -> list[str]:
    """Names of categories, where no condition is on their column or has their words."""
    columns, values = {c.attribute for c in conditions}, " ".join(v for c in conditions for v in c.values)
    named: dict[str, bool] = {}
    for span, attribute, value in mentions_in(clause, catalogue):
        name = words_at(clause, span)
        if (attribute.is_category or attribute.kind == "flag") and not (
            catalogue.is_called(name) or quantity(name)
        ):
            used = attribute.name in columns and not attribute.is_list
            named[name] = named.get(name, False) or used or mentions(values, name) or mentions(values, value)
    return [name for name, used in named.items() if not used]


def _not_excluded(clause: str, conditions: Sequence[Condition], catalogue: Catalogue) -> Iterator[str]:
    """Values passed over beside an excluded one: "no colleges or museums" is two exclusions."""
    values = " ".join(value for c in conditions for value in c.values)
    for named in values_named(clause, catalogue):
        operators = {c.operator for c in conditions if c.attribute == named.attribute}
        if operators and operators.issubset(EXCLUSIONS) and not mentions(values, named.values[0]):
            yield named.values[0]


def _numbers_are_used(clause: str, claims: Sequence[Checked], catalogue: Catalogue) -> bool:
    """A date or a name may use several numbers, and a bound uses one."""
    conditions = {condition for claim in claims for condition in claim.alternatives}
    bounds = {c for c in conditions if catalogue.attributes[c.attribute].kind == "number"}
    others = " ".join(value for condition in conditions - bounds for value in condition.values)
    if any(not claim.alternatives for claim in claims):  # that part is open already
        return True
    used = {(c.attribute, c.values) for c in bounds if c.values}
    return bool(re.search(r"\d", others)) or len(used) >= len({each.number for each in quantities(clause)})
