"""A request for advice, the advice, and the options of the loop that leads from one to the other."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from handraise.advice.reading.parts import Explanation, Reading, in_words
from handraise.errors import InputError

MAX_CHARACTERS = 4_000
MAX_CONSTRAINTS = 50
MAX_NUMBERS = 200
Source = Literal["team", "catalogue", "expert", "memory"]


def check_text(text: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"a request, constraint or reason may have {MAX_CHARACTERS:,} characters at most")
    if len(re.findall(r"\d+", text)) > MAX_NUMBERS:
        raise InputError(f"a request, constraint or reason may have {MAX_NUMBERS} numbers at most")
    if any("\ud800" <= character <= "\udfff" for character in text):
        raise InputError("the request is not valid Unicode text")


@dataclass(frozen=True, slots=True)
class Rejection:
    recommendation: str
    reason: str = ""
    item: Mapping[str, Any] | None = None


@dataclass(frozen=True, slots=True)
class Wish:
    """What a person asks for."""

    request: str
    require: tuple[str, ...] = ()
    prefer: tuple[str, ...] = ()
    person: str | None = None
    traits: Mapping[str, Any] | None = None
    id: str | None = None
    rejections: tuple[Rejection, ...] = ()
    explanations: tuple[Explanation, ...] = ()
    """Their answers to questions about what they meant."""
    reading: Reading | None = None
    """What the advice before this one had read."""

    def __post_init__(self) -> None:
        stated = (self.request, *self.require, *self.prefer)
        if not all(isinstance(text, str) and text.strip() for text in stated):
            raise InputError("a request and each of its constraints must be text, and not empty")
        texts = (*stated, *(rejection.reason for rejection in self.rejections), self.person or "")
        for text in texts:
            check_text(text)
        if len(stated) - 1 + len(self.rejections) > MAX_CONSTRAINTS:
            raise InputError(f"a request may have {MAX_CONSTRAINTS} constraints and rejections at most")

    @property
    def stated(self) -> list[tuple[str, bool]]:
        """The constraints beside the request, each with whether it is hard."""
        return [*((text, True) for text in self.require), *((text, False) for text in self.prefer)]

    def text(self, constraints: bool = True) -> str:
        """The request, enriched by what the person has explained and turned down."""
        lines = [self.request.strip()]
        if constraints:
            lines += [f"Required: {text}" for text in self.require]
            lines += [f"Preferred: {text}" for text in self.prefer]
            explained = ((e.part.words, e.meaning) for e in self.explanations)
            lines += [
                f"“{words}” means: {in_words(meaning)}" for words, meaning in explained if meaning is not None
            ]
        lines += [f"Turned down: {r.recommendation} {r.reason}".strip() for r in self.rejections]
        return "\n".join(lines)


@dataclass(frozen=True, slots=True)
class Check:
    """A constraint, and whether the advice meets it."""

    text: str
    hard: bool
    """It is required, and not only preferred."""
    met: bool | None
    """Null where it is unknown, which never counts as met."""
    understood: str = ""
    """The condition that it was read as. Empty if it has not been read."""


@dataclass(frozen=True, slots=True)
class Trial:
    """One iteration: a recommendation and what was made of it."""

    recommendation: str
    item: Mapping[str, Any] | None
    right: bool
    """As the evaluator judged its facts."""
    checks: tuple[Check, ...]
    confidence: float
    shown_confidence: float
    acceptance: float
    loss: float
    reflection: str = ""
    name: str | None = None

    @property
    def agrees(self) -> bool:
        return all(check.met for check in self.checks)

    @property
    def sound(self) -> bool:
        """Fit to recommend."""
        return self.right and all(check.met for check in self.checks if check.hard)

    @property
    def merit(self) -> tuple[bool, int, bool, int]:
        hard, soft = (sum(bool(c.met) for c in self.checks if c.hard is which) for which in (True, False))
        return self.sound, hard, self.right, soft


@dataclass(frozen=True, slots=True)
class Option:
    """A row that comes near."""

    name: str
    """With the facts that set it apart."""
    item: Mapping[str, Any]
    unmet: tuple[str, ...]
    title: str = ""
    """Its name alone."""
    missed: Mapping[str, str | None] = field(default_factory=dict)
    """Its value under each column that it misses on."""

    @property
    def misses(self) -> str:
        values = "; ".join(f"{column}: {value or 'unknown'}" for column, value in self.missed.items())
        return "; ".join(self.unmet) + f" ({values})" * bool(values)


@dataclass(frozen=True, slots=True)
class Clarify:
    """A question for the person about what they meant."""

    question: str
    options: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Advice:
    status: Literal["recommended", "none", "unsure", "waiting", "failed"]
    """`failed` occurs only among several requests, where one must not stop the others."""
    recommendation: str | None = None
    item: Mapping[str, Any] | None = None
    constraints: tuple[Check, ...] = ()
    confidence: float | None = None
    """The probability that it is right and meets the hard constraints as they were meant."""
    shown_confidence: float | None = None
    """How strongly to put it to the person. It is not a probability."""
    acceptance: float | None = None
    iterations: int = 0
    model_calls: int = 0
    id: str = ""
    request_id: str | None = None
    request: str = ""
    acceptance_is_prior: bool = True
    """`acceptance` comes from a card-guessing study, since this home has no decisions yet."""
    verified: bool = False
    """The facts were checked against a catalogue."""
    source: Source | None = None
    relax: tuple[str, ...] = ()
    nearest: tuple[Option, ...] = ()
    notes: tuple[str, ...] = ()
    ticket: str | None = None
    expert_calls: int = 0
    tokens: int = 0
    name: str | None = None
    """Of the recommended row."""
    clarify: Clarify | None = None
    trials: tuple[Trial, ...] = field(default=(), repr=False)
    reading: Reading | None = field(default=None, repr=False)

    def as_record(self, trials: bool = False) -> dict[str, Any]:
        hidden = ("reading",) if trials else ("reading", "trials")
        return {name: value for name, value in asdict(self).items() if name not in hidden}


@dataclass(frozen=True, slots=True)
class Method:
    """How the loop runs. The defaults are Handraise's; `METHODS` has the baselines and ablations."""

    paper: bool = False
    """As HCRA's authors run it: a model judges everything, their rule stops, and the last trial stands."""
    iterations: int = 10
    patience: int = 2
    """The loop has stalled after so many trials in a row that are no better."""
    shows_constraints: bool = True
    evaluates: bool = True
    may_refuse: bool = False
    """With `paper`, the actor may say that no row fits. The authors' always recommends."""
    reflects: bool = True
    calibrates: bool = True
    """Without g, the person is shown the plain confidence."""
    remembers: bool = True
    noise: float = 0.0
    """The chance that a verdict of the evaluator is flipped. Checks of constraints by code never are."""
    readings: int = 2
    """Of each text, over a catalogue. With more than one, every member of the team reads."""
    asks: bool = True
    """Otherwise the first reading stands wherever the person would have been asked."""

    def __post_init__(self) -> None:
        if not (1 <= self.iterations <= 100 and self.patience >= 1 and 0 <= self.noise <= 1):
            raise InputError("a method needs 1 to 100 iterations, a patience from 1, and noise from 0 to 1")
        if self.readings not in (1, 2):
            raise InputError("a method has 1 or 2 readings; for more, add members to the team")


_ONCE = Method(paper=True, iterations=1, evaluates=False, reflects=False, remembers=False)
METHODS = {
    "handraise": Method(),
    "single-shot": _ONCE,
    "single-shot-may-refuse": replace(_ONCE, may_refuse=True),
    "paper": Method(paper=True, shows_constraints=False),
    "paper-shown": Method(paper=True),
    "no-reflection": Method(reflects=False),
    "no-evaluator": Method(evaluates=False),
    "one-reading": Method(readings=1),
    "no-questions": Method(asks=False),
    "no-calibration": Method(calibrates=False),
    "no-memory": Method(remembers=False),
    "noisy-evaluator": Method(noise=0.5),
}
