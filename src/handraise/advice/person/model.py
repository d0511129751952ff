"""The fitted model of the person, and its file."""

import json
import os
import secrets
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np

from handraise.advice.person.adapting import Adjustment, PastDecisions, for_deployment, for_person
from handraise.advice.person.curve import Curve, Trait, Traits, encode
from handraise.errors import InputError
from handraise.numerics import Array
from handraise.numerics.probability import sigmoid

SHIPPED = Path(__file__).with_name("shipped.json")
HOME_FILE = "person.json"


@dataclass(frozen=True, slots=True)
class Decision:
    """A real accept or reject. Without a `person`, it counts as a stranger's only decision."""

    person: str | None
    shown: float
    agrees: bool
    accepted: bool
    traits: Traits | None = None


def amplified(confidence: Array, alpha: float, beta: float) -> Array:
    """σ(αA + β), where A is the confidence's logit, and 0 below one half. α = 1 and β = 0 change nothing."""
    confidence = np.clip(confidence, 0.5, 1 - 1e-6)
    return sigmoid(alpha * np.log(confidence / (1 - confidence)) + beta)


@dataclass(frozen=True, slots=True)
class PersonModel:
    credit: str
    curve: Curve
    alpha: float
    beta: float
    spread: list[list[float]]
    """The covariance of people's departures from the curve."""
    adjustment: Adjustment = field(default_factory=Adjustment)
    decisions: int = 0
    """How many of a deployment's own decisions it is adapted to."""

    @classmethod
    def shipped(cls) -> "PersonModel":
        return cls.from_json(SHIPPED.read_bytes())

    @property
    def is_prior(self) -> bool:
        """It knows only the study in `credit`, and no decision of this deployment."""
        return self.decisions == 0

    def shown_confidence(self, confidence: float, judged_right: bool) -> float:
        """g: what to show, which is not a probability. Advice judged wrong gets the mirror image, 1 − g."""
        strength = amplified(_shares("confidence", [confidence]), self.alpha, self.beta)
        shown = float(np.clip(strength[0], self.curve.lowest, self.curve.highest))
        return shown if judged_right else 1 - shown

    def acceptance(self, shown: float, agrees: bool, traits: Traits | None = None) -> float:
        """p: the chance that the person accepts. It never falls as `shown` rises."""
        evidence = self.evidence([Decision(None, shown, agrees, True, traits)])
        return float(sigmoid(self.adjustment(evidence.logits, evidence.agrees))[0])

    def adapted(self, decisions: Sequence[Decision], person: str | None = None) -> "PersonModel":
        """For `person`, or a newcomer, given all the deployment's decisions. It replaces any adaptation."""
        if not decisions:
            return replace(self, adjustment=Adjustment(), decisions=0)
        evidence = self.evidence(decisions)
        own = np.array([person is not None and decision.person == person for decision in decisions])
        adjustment, doubt = for_deployment(evidence.where(~own), number_people(decisions)[~own])
        personal = for_person(evidence.where(own).after(adjustment), doubt + self.spread)
        return replace(self, adjustment=adjustment.then(personal), decisions=len(decisions))

    def evidence(self, decisions: Sequence[Decision]) -> PastDecisions:
        """The decisions as arrays, with their log-odds before any adaptation."""
        curve = self.curve
        shown = _shares("shown confidence", [decision.shown for decision in decisions])
        agrees = np.array([decision.agrees for decision in decisions], bool)
        accepted = np.array([decision.accepted for decision in decisions], bool)
        logits = curve.logits(shown, agrees, encode(curve.traits, [each.traits for each in decisions]))
        middle = np.full(2, (curve.lowest + curve.highest) / 2)
        centre = curve.raw_logits(middle, np.array([False, True]), encode(curve.traits, [None, None]))
        return PastDecisions(logits, agrees, accepted, centre)

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=1, allow_nan=False) + "\n"

    @classmethod
    def from_json(cls, text: str | bytes) -> "PersonModel":
        try:
            fields = json.loads(text)
            traits = [Trait(**trait) for trait in fields["curve"]["traits"]]
            curve = Curve(**fields["curve"] | {"traits": traits})
            adjustment = Adjustment(**{name: tuple(pair) for name, pair in fields["adjustment"].items()})
            model = cls(**fields | {"curve": curve, "adjustment": adjustment})
            model._check()
        except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
            raise InputError(f"not a model of the person ({type(error).__name__}: {error})") from None
        return model

    def _check(self) -> None:
        self.to_json()  # refuses NaN and infinity
        np.linalg.cholesky(np.reshape(self.spread, (4, 4)))
        if min(self.alpha, self.beta, *self.adjustment.scale) < 0:
            raise ValueError("alpha, beta and the scales cannot be negative")
        if not 0.5 <= self.curve.lowest <= self.curve.highest <= 1:
            raise ValueError("the range of confidence must lie within 0.5 to 1")
        self.acceptance(0.5, agrees=True)  # the layers' shapes fit

    def save(self, path: Path) -> None:
        """Whole or not at all."""
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: cannot be written (it is not a plain file)")
        scratch = path.resolve().with_name(f".handraise-{secrets.token_hex(8)}.tmp")
        try:
            with scratch.open("x", encoding="utf-8", newline="\n") as stream:
                stream.write(self.to_json())
                stream.flush()
                os.fsync(stream.fileno())
            scratch.replace(path.resolve())
        except OSError as error:
            raise InputError(f"{path}: cannot be written ({error.strerror})") from error
        finally:
            if scratch.exists():
                scratch.unlink()


def home_model(home: Path) -> PersonModel:
    """The coefficients that `fit-people` wrote into this home, or else the shipped ones."""
    path = home / HOME_FILE
    if not path.exists():
        return PersonModel.shipped()
    try:
        return PersonModel.from_json(path.read_bytes())
    except InputError as error:
        raise InputError(f"{path}: {error}; run `fit-people` again, or delete it") from None


def number_people(decisions: Sequence[Decision]) -> Array:
    """One number for each person, and one for each decision that has none."""
    first: dict[str, int] = {}
    makers = enumerate(decision.person for decision in decisions)
    return np.array([row if name is None else first.setdefault(name, row) for row, name in makers], int)


def _shares(name: str, values: Sequence[float]) -> Array:
    shares = np.array(values, float)
    if (outside := shares[~((shares >= 0) & (shares <= 1))]).size:
        raise InputError(f"{name} must be from 0 to 1, not {outside[0]}")
    return shares
