"""Adjectives that point along a numeric attribute: "the lightest", and after a rejection "too heavy"."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from handraise.advice.catalogue import Attribute, Catalogue, Mask
from handraise.advice.constraints import Condition, Constraint
from handraise.advice.reading.english import NEGATION
from handraise.advice.reading.sentence import Mention, Sentence

ADJECTIVES = {
    "weight mass": ("light", "heav[yi]"),
    "length duration": ("short", "long"),
    "size capacity": ("small", "larg|bigg?"),
    "distance": ("near|clos", "far|furth|farth"),
    "speed": ("slow", "fast"),
    "year": ("old", "new"),
    "age": ("new|young", "old"),
}
"""By a word of the attribute's name: the stems that point down, and those that point up."""


@dataclass(frozen=True, slots=True)
class Direction:
    attribute: Attribute
    is_up: bool
    most: str
    more: str
    """Patterns that ask for its end, and for a step along it."""

    def extreme(self, text: str, among: Mask) -> Constraint | None:
        """A preference for the rows that go furthest."""
        numbers = self.attribute.numbers[self.attribute.codes[among]]
        if not np.isfinite(numbers).any():
            return None
        operator, end = (">=", np.nanmax(numbers)) if self.is_up else ("<=", np.nanmin(numbers))
        return Constraint(text, False, "paraphrase", [Condition.bound(self.attribute, operator, end)])


class Degrees:
    def __init__(self, catalogue: Catalogue, fee: Attribute | None) -> None:
        numeric = (attribute for attribute in catalogue.attributes.values() if attribute.is_numeric)
        self._directions = [d for each in numeric if each.words for d in _directions(each, each is fee)]

    def extremes(self, text: Sentence) -> Iterator[tuple[str, Direction]]:
        """Claims what it reads. "Not the cheapest" is left to be read as a grade."""
        for direction in self._directions:
            for span in text.find(direction.most):
                if not text.says(NEGATION, range(text.clause(span).start, span.start)):
                    yield text.quote(text.claim(span)), direction

    def steps(self, text: Sentence, rejected: int) -> Iterator[Mention]:
        for direction in self._directions:
            attribute, operator = direction.attribute, ">" if direction.is_up else "<"
            if np.isfinite(number := attribute.numbers[attribute.codes[rejected]]):
                for span in text.find(direction.more):
                    yield Mention(text.claim(span), Condition.bound(attribute, operator, number))


def _directions(attribute: Attribute, is_fee: bool) -> Iterator[Direction]:
    name = rf"(?:{'|'.join(attribute.words)})\w*"
    known = (pair for names, pair in ADJECTIVES.items() if set(names.split()).intersection(attribute.words))
    down, up = ("cheap", "dear|prici|price(?=y)") if is_fee else next(known, ("(?!)", "(?!)"))
    for is_up, own, opposite, most, more in (
        (False, down, up, "lowest|smallest|least|fewest", "lower|less|fewer|too (?:many|much)"),
        (True, up, down, "highest|largest|biggest|most|best", "higher|more|too (?:few|little)|not enough"),
    ):
        dear = f"|{'most' if is_up else 'least'} expensive" * is_fee
        yield Direction(
            attribute,
            is_up,
            rf"(?:{own})est|(?<!at )(?:{most}) {name}{dear}",
            rf"(?:{own})er(?! than)|too (?:{opposite})[ey]?|(?:{more}) {name}",
        )
