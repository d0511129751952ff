"""Fits the model of the person: the acceptance curve that predicts new people best, then g through it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from handraise.advice.person.adapting import PastDecisions, for_people
from handraise.advice.person.curve import Curve, Trait, Traits, encode, features, log_loss
from handraise.advice.person.model import PersonModel, number_people
from handraise.advice.person.network import fit_logistic, fit_network
from handraise.advice.person.showing import SHIPPED, Showing, fit_showings
from handraise.advice.person.studies import BehaviourStudy
from handraise.errors import InputError
from handraise.numerics import Array
from handraise.numerics.lbfgs import minimize, with_gradient
from handraise.numerics.probability import auc, sigmoid

LOGISTIC, WITH_TRAITS, NETWORK = CANDIDATES = ("logistic", "logistic with traits", "network")
FOLDS = 5
TRAIT_INPUTS = 7
MIN_PEOPLE = 10
MAX_SPREAD_PEOPLE = 2000
"""Enough to fit five numbers."""


@dataclass(frozen=True, slots=True)
class Scores:
    auc: float | None
    auc_disagreeing: float | None
    brier: float
    log_loss: float

    @staticmethod
    def of(logits: Array, agrees: Array, accepted: Array) -> "Scores":
        def auc_of(rows: Array) -> float | None:
            return auc(logits[rows], accepted[rows]) if len({*accepted[rows]}) > 1 else None

        brier, loss = (sigmoid(logits) - accepted) ** 2, log_loss(logits, accepted)
        return Scores(auc_of(np.ones_like(agrees)), auc_of(~agrees), float(brier.mean()), float(loss.mean()))


@dataclass(frozen=True, slots=True)
class PersonFit:
    model: PersonModel
    chosen: str
    held_out: dict[str, Scores]
    showings: dict[str, Showing]


@dataclass(frozen=True, slots=True)
class Rounds:
    """A study as arrays."""

    people: Array
    shown: Array
    agrees: Array
    accepted: Array
    right: Array
    traits: Array

    @staticmethod
    def of(study: BehaviourStudy) -> "Rounds":
        rows = [(each.shown, each.agrees, each.accepted, each.traits) for each in study.decisions]
        shown, agrees, accepted, traits = map(np.array, zip(*rows, strict=True))
        return Rounds(number_people(study.decisions), shown, agrees, accepted, np.array(study.right), traits)

    def where(self, rows: Array) -> "Rounds":
        return Rounds(*(getattr(self, name)[rows] for name in self.__slots__))

    def folds(self) -> Iterator[Array]:
        """The rows held out in each fold. All of a person's rows are in the same one."""
        _, people = np.unique(self.people, return_inverse=True)
        fold = np.random.default_rng(0).permutation(people.max() + 1)[people] % FOLDS
        return (fold == number for number in range(FOLDS))

    def encoded(self, inputs: Sequence[Trait]) -> Array:
        _, first, person = np.unique(self.people, return_index=True, return_inverse=True)
        return encode(inputs, list(self.traits[first]))[person]


def fit(study: BehaviourStudy) -> PersonFit:
    rounds = Rounds.of(study)
    _check(rounds)
    held_out = {
        name: Scores.of(held_out_logits(name, rounds), rounds.agrees, rounds.accepted) for name in CANDIDATES
    }
    chosen = min(held_out, key=lambda name: held_out[name].log_loss)
    model, showings = fit_model(chosen, study)
    return PersonFit(model, chosen, held_out, showings)


def fit_model(name: str, study: BehaviourStudy) -> tuple[PersonModel, dict[str, Showing]]:
    rounds = Rounds.of(study)
    curve = fit_curve(name, rounds)
    showings = fit_showings(curve, rounds.shown, rounds.agrees, rounds.right)
    model = PersonModel(study.credit, curve, showings[SHIPPED].alpha, showings[SHIPPED].beta, spread=[])
    return replace(model, spread=fit_spread(model.evidence(study.decisions), rounds.people)), showings


def _check(rounds: Rounds) -> None:
    if (count := len({*rounds.people})) < MIN_PEOPLE:
        raise InputError(f"folds by participant need at least {MIN_PEOPLE} participants, not {count}")
    for name, values in ("accepted", rounds.accepted), ("agreed with", rounds.agrees):
        if any(len({*values[~held]}) < 2 for held in rounds.folds()):
            raise InputError(f"too little to fit: the advice is nearly always, or nearly never, {name}")


def held_out_logits(name: str, rounds: Rounds) -> Array:
    logits = np.zeros(len(rounds.shown))
    for held in rounds.folds():
        curve, new = fit_curve(name, rounds.where(~held)), rounds.where(held)
        logits[held] = curve.logits(new.shown, new.agrees, new.encoded(curve.traits))
    return logits


def fit_curve(name: str, rounds: Rounds) -> Curve:
    _, first = np.unique(rounds.people, return_index=True)
    inputs = [] if name == LOGISTIC else _trait_inputs(list(rounds.traits[first]))
    columns = features(rounds.shown, rounds.agrees, rounds.encoded(inputs))
    fit_layers = fit_network if name == NETWORK else fit_logistic
    weights, biases = zip(*fit_layers(columns, rounds.accepted), strict=True)
    lowest, highest = _rounded([rounds.shown.min(), rounds.shown.max()])
    return Curve([*map(_rounded, weights)], [*map(_rounded, biases)], inputs, lowest, highest)


def _trait_inputs(people: Sequence[Traits]) -> list[Trait]:
    """Seven at most: each trait as a number or as its commonest level, then the next commonest levels."""
    ranked: list[tuple[int, Trait]] = []
    for name in sorted({name for person in people for name in person}):
        texts = [str(person[name]).casefold() for person in people if name in person]
        numbers = np.array([float(text) for text in texts if _is_number(text)])
        if 2 * len(numbers) > len(texts):
            ranked.append((0, Trait(name, None, *_rounded([numbers.mean(), max(numbers.std(), 0.01)]))))
        else:
            for rank, (level, count) in enumerate(Counter(texts).most_common(TRAIT_INPUTS)):
                ranked.append((rank, Trait(name, level, _rounded(count / len(texts)))))
    return [trait for _, trait in sorted(ranked, key=lambda pair: pair[0])[:TRAIT_INPUTS]]


def _is_number(text: str) -> bool:
    try:
        return abs(float(text)) < 1e12
    except ValueError:
        return False


def fit_spread(evidence: PastDecisions, people: Array) -> list[list[float]]:
    """The prior under which each half of a person's decisions best predicts the other half."""
    _, people = np.unique(people, return_inverse=True)
    order = np.argsort(people, kind="stable")
    order = order[people[order] < MAX_SPREAD_PEOPLE]
    evidence, people = evidence.where(order), people[order]
    place = np.arange(1, len(people) + 1) - np.searchsorted(people, people)
    half = 2 * place > np.bincount(people)[people]  # everybody has a second half, if not a first
    other_half = (2 * people + ~half, evidence.agrees.astype(int))

    def covariance(point: Array) -> Array:
        deviations, correlations = np.exp(point[:4]), np.eye(4)
        correlations[0, 1] = correlations[1, 0] = point[4]
        return np.asarray(correlations * np.outer(deviations, deviations))

    def loss(point: Array) -> float:
        scales, shifts = for_people(evidence, 2 * people + half, covariance(point))
        logits = scales[other_half] * evidence.logits + shifts[other_half]
        return float(log_loss(logits, evidence.accepted).sum() + np.sum((point - start) ** 2))

    start = np.array([0, 0, -1, -1, 0.0])
    bounds = np.array([-2.5] * 4 + [-0.9]), np.array([1.5] * 4 + [0.9])
    found = minimize(with_gradient(loss), start, steps=30, tolerance=0.001, bounds=bounds)
    return list(_rounded(covariance(found.round(2))))


def _rounded(values: Any) -> Any:
    """Plain lists of few digits, so that a refit on another machine writes the same file."""
    return (np.round(values, 4) + 0.0).tolist()
