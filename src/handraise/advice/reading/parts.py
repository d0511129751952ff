"""A reading: a person's texts cut into parts, each with what it was taken to mean."""

from dataclasses import dataclass, replace
from typing import Literal

from handraise.advice.constraints import Condition, Constraint

Meaning = tuple[Constraint, ...]
"""All must hold. With none, the words ask for nothing."""
NO_CONDITION = "It does not matter"


def in_words(meaning: Meaning) -> str:
    text = " and ".join(constraint.in_words() for constraint in meaning) or NO_CONDITION
    starts_with_heading = meaning and any(text.startswith(c.attribute) for c in meaning[0].alternatives)
    return text if starts_with_heading else text[0].upper() + text[1:]


@dataclass(frozen=True, slots=True)
class Text:
    """A request, a constraint that was stated beside it, or the reason for a rejection."""

    text: str
    hard: bool | None = None
    """Of a stated constraint. Otherwise the words say what is a must."""
    rejected: tuple[tuple[str, str], ...] = ()
    """The facts of the row that a reason is about."""


@dataclass(frozen=True, slots=True)
class Part:
    words: str
    source: Text
    meanings: tuple[Meaning, ...] = ((),)
    """One from each reading, until one of them is settled on."""
    state: Literal["skipped", "unread", "read", "confirmed", "certain"] = "read"
    """Skipped words may be small talk, while unread ones hold a number or a value. A confirmed part has had a
    second opinion. A certain one was spelt out, or explained by the person."""
    support: tuple[float, ...] = ()
    """How far each reading and second opinion was for the meaning that was settled on."""
    fault: str = ""
    """What code found wrong with a reading of it."""

    @property
    def distinct(self) -> list[Meaning]:
        return list(dict.fromkeys(self.meanings))

    @property
    def meaning(self) -> Meaning:
        """The first that asks for something."""
        return next(filter(None, self.meanings), ())

    @property
    def conditions(self) -> list[Condition]:
        return [condition for constraint in self.meaning for condition in constraint.alternatives]

    @property
    def columns(self) -> set[str]:
        """Those of every reading."""
        return {c.attribute for each in self.meanings for constraint in each for c in constraint.alternatives}

    @property
    def is_open(self) -> bool:
        return self.state in ("skipped", "unread")

    @property
    def votes(self) -> tuple[float, ...]:
        """The evidence for `meaning`, each piece from 0 to 1."""
        if self.state == "certain":
            return ()
        return self.support or tuple(float(each == self.meaning) for each in self.meanings)

    def confirmed(self, meaning: Meaning, chance: float) -> "Part":
        support = (*(float(each == meaning) for each in self.meanings), chance)
        return replace(self, meanings=(meaning,), state="confirmed", support=support)

    def explained(self, meaning: Meaning) -> "Part":
        return replace(self, meanings=(meaning,), state="certain")


@dataclass(frozen=True, slots=True)
class Doubt:
    """What the person is asked about."""

    place: int
    """Of the part."""
    options: tuple[Meaning, ...]
    answer: str = ""
    """In the person's own words, which have yet to be read."""


@dataclass(frozen=True, slots=True)
class Reading:
    """It passes from one piece of advice to the next, so that no text is read twice."""

    parts: tuple[Part, ...] = ()
    texts: tuple[Text, ...] = ()
    doubt: Doubt | None = None


@dataclass(frozen=True, slots=True)
class Explanation:
    """What a person said that a part means."""

    part: Part
    meaning: Meaning | None
    """None takes back what they said before."""
