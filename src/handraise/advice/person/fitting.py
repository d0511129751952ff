"""Fits the model of the person: the acceptance curve that predicts new people best, then g through it."""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neural_network import MLPClassifier

from handraise.advice.person.adapting import fit_spread
from handraise.advice.person.curve import Array, Curve, Trait, Traits, encode, features, log_loss, sigmoid
from handraise.advice.person.model import PersonModel, amplified, number_people
from handraise.advice.person.studies import Study
from handraise.errors import InputError

LOGISTIC, WITH_TRAITS, NETWORK = CANDIDATES = ("logistic", "logistic with traits", "network")
FOLDS = 5
TRAIT_INPUTS = 7
MIN_PEOPLE = 10
PULL = 1.0
"""The weight of (g − cf)² beside the person's loss: moving by 0.1 must save 0.01 nats."""


@dataclass(frozen=True, slots=True)
class Scores:
    auc: float | None
    auc_disagreeing: float | None
    brier: float
    log_loss: float

    @staticmethod
    def of(logits: Array, agrees: Array, accepted: Array) -> "Scores":
        def auc(rows: Array) -> float | None:
            return float(roc_auc_score(accepted[rows], logits[rows])) if len({*accepted[rows]}) > 1 else None

        brier, loss = (sigmoid(logits) - accepted) ** 2, log_loss(logits, accepted)
        return Scores(auc(np.ones_like(agrees)), auc(~agrees), float(brier.mean()), float(loss.mean()))


@dataclass(frozen=True, slots=True)
class Showing:
    """One choice of g, and what the acceptance curve expects of it."""

    alpha: float
    beta: float
    lowest: float
    highest: float
    loss: float
    accuracy: float


@dataclass(frozen=True, slots=True)
class Fit:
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
    def of(study: Study) -> "Rounds":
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


def fit(study: Study) -> Fit:
    rounds = Rounds.of(study)
    _check(rounds)
    held_out = {
        name: Scores.of(held_out_logits(name, rounds), rounds.agrees, rounds.accepted) for name in CANDIDATES
    }
    chosen = min(held_out, key=lambda name: held_out[name].log_loss)
    curve = fit_curve(chosen, rounds)
    showings = fit_showings(curve, rounds)
    model = PersonModel(study.credit, curve, showings["bounded"].alpha, showings["bounded"].beta, [])
    spread = fit_spread(model.evidence(study.decisions), rounds.people)
    return Fit(replace(model, spread=_rounded(spread + 1e-3 * np.eye(4))), chosen, held_out, showings)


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
    if name == NETWORK:
        network = MLPClassifier((24, 12), alpha=0.1, learning_rate_init=0.003, max_iter=30, random_state=0)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            network.set_params(batch_size=min(200, len(columns))).fit(columns, rounds.accepted)
        weights, biases = network.coefs_, network.intercepts_
    else:
        regression = LogisticRegression(solver="newton-cholesky", tol=1e-8).fit(columns, rounds.accepted)
        weights, biases = [regression.coef_.T], [regression.intercept_]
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


def fit_showings(curve: Curve, rounds: Rounds) -> dict[str, Showing]:
    """Showing cf itself, the g that ships, and the g with neither range nor pull, for an average person.

    The person's loss is −log p where the advice is right, and −log(1 − p) where it is wrong.
    """
    cases = np.column_stack([rounds.shown.round(3), rounds.agrees, rounds.right])
    cases, counts = np.unique(cases, axis=0, return_counts=True)
    confidence, agrees, right = cases[:, 0], cases[:, 1] > 0, cases[:, 2] > 0
    shares, average = counts / counts.sum(), np.zeros((len(cases), len(curve.traits)))

    def outcome(point: Array, bounded: bool) -> tuple[Array, Array]:
        shown = amplified(confidence, *point)
        if bounded:
            shown = np.clip(shown, curve.lowest, curve.highest)
        return shown, log_loss((curve.logits if bounded else curve.raw_logits)(shown, agrees, average), right)

    def objective(point: Array, bounded: bool) -> float:
        shown, losses = outcome(point, bounded)
        return float(shares @ (losses + bounded * PULL * (shown - confidence) ** 2))

    def best(bounded: bool) -> Array:
        starts = [np.array(start) for start in ((1.0, 0.0), (0.1, 0.5), (3.0, 1.0))]
        fits = [minimize(objective, x, (bounded,), "L-BFGS-B", bounds=[(0, None)] * 2) for x in starts]
        return np.round(min(fits, key=lambda found: found.fun).x, 2)

    def showing(point: Array, bounded: bool) -> Showing:
        shown, losses = outcome(point, bounded)
        figures = [*point, shown.min(), shown.max(), shares @ losses, shares @ np.exp(-losses)]
        return Showing(*_rounded(figures))

    return {
        "cf itself": showing(np.array([1.0, 0.0]), True),
        "bounded": showing(best(True), True),
        "unbounded": showing(best(False), False),
    }


def _rounded(values: Any) -> Any:
    """Plain lists of few digits, so that a refit on another machine writes the same file."""
    return (np.round(values, 4) + 0.0).tolist()
