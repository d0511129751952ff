"""Where answers can be listed, what the experts have taught may overrule every draft.

Models are biased: they lean to one label, confuse two, or are too sure. So each candidate's chance by the
value model is multiplied by weights for its label, for what each member said, and for their probabilities.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from handraise.policy.panel import DRAFT_ODDS
from handraise.policy.state import Draft
from handraise.policy.vocabulary import code

Chances = dict[str, float]
Feature = tuple[str, ...]
"""Its sort, and then the members and labels that it concerns."""

MOST_LISTED = 12
"""A draft has a probability for every answer if there are so few, and otherwise for its likeliest."""
LIKELIEST = 5
UNLISTED = ""
"""Stands for all the answers that no draft lists."""
LEAST_UNLISTED = 1e-3
LEAST = 1e-12


def listed_probabilities(
    answer: str, allowed: Sequence[str], given: Mapping[str, float], confidence: float | None
) -> Chances:
    """A draft's probabilities. What the `given` ones leave is shared evenly by the other answers."""
    known = dict(given)
    if answer not in known:
        own = DRAFT_ODDS / (1 + DRAFT_ODDS) if confidence is None else confidence
        known[answer] = own * max(0.0, 1 - sum(given.values()))
    rest = max(0.0, 1 - sum(known.values())) / max(1, len(allowed) - len(known))
    if len(allowed) <= MOST_LISTED:
        return _summing_to(1, {each: max(known.get(each, rest), LEAST) for each in allowed})
    kept = {each: known[each] for each in (answer, *sorted(known, key=lambda x: -known[x])[:LIKELIEST])}
    return _summing_to(min(sum(kept.values()), 1 - LEAST_UNLISTED), kept)


def chance_of(label: str, chances: Mapping[str, float]) -> float:
    """An answer that is not listed is less likely than those that are."""
    if label in chances:
        return chances[label]
    return min([max(0.0, 1 - sum(chances.values())), *chances.values()]) if chances else 0.0


@dataclass(frozen=True, slots=True)
class ListedAnswers:
    """The answers that the drafts in sight give or list."""

    drafts: Sequence[Draft]
    chances: Chances
    """By the value model. The answers that it has not judged share the rest, as the drafts list them."""

    @classmethod
    def of(cls, drafts: Sequence[Draft], judged: Sequence[float]) -> "ListedAnswers":
        """`judged` has the value model's chance for each draft, or 0."""
        chances = {d.answer: p for d, p in zip(drafts, judged, strict=True) if d.answer and p}
        drafts = [draft for draft in drafts if draft.probabilities]
        listed = dict.fromkeys(label for draft in drafts for label in draft.probabilities)
        if all(_unlisted(draft) for draft in drafts):
            listed[UNLISTED] = None
        rest = {x: sum(_probability(d, x) for d in drafts) for x in listed if x not in chances}
        return cls(drafts, chances | _summing_to(max(1 - sum(chances.values()), 1e-6), rest))

    def features(self, label: str) -> dict[Feature, float]:
        """Samples of one member share its weights, so each counts for its part."""
        found: dict[Feature, float] = {("policy",): math.log(self.chances[label]), ("label", label): 1.0}
        members = [draft.member for draft in self.drafts]
        for draft in self.drafts:
            surprise, share = -math.log(_probability(draft, label)), 1 / members.count(draft.member)
            own: dict[Feature, float] = {
                ("said", draft.member): float(draft.answer == label),
                ("surprise", draft.member): -surprise,
                ("log surprise", draft.member): -math.log1p(surprise),
                ("confused", draft.member, draft.answer or "", label): float(draft.answer != label),
            }
            for feature, value in own.items():
                found[feature] = found.get(feature, 0.0) + share * value
        return found

    def corrected(self, weights: Mapping[int, float]) -> Chances:
        """With no weights, these are the value model's chances."""
        scores = {
            label: math.log(chance)
            + sum(weights.get(code(*feature), 0.0) * x for feature, x in self.features(label).items())
            for label, chance in self.chances.items()
        }
        top = max(scores.values())
        return _summing_to(1, {label: math.exp(score - top) for label, score in scores.items()})


def best_of(chances: Chances) -> str:
    return max((label for label in chances if label != UNLISTED), key=chances.__getitem__)


def likeliest(chances: Chances) -> Chances:
    """What a verdict keeps of them."""
    labels = sorted((label for label in chances if label != UNLISTED), key=lambda label: -chances[label])
    return {label: chances[label] for label in labels[:MOST_LISTED]}


def rescaled(chances: Mapping[str, float], answer: str, confidence: float) -> Chances:
    """With `confidence` for the answer. The other labels share the rest as they did."""
    scale = (1 - confidence) / max(1 - chances.get(answer, 0.0), LEAST)
    return {label: chance * scale for label, chance in chances.items()} | {answer: confidence}


def _unlisted(draft: Draft) -> float:
    left = 1 - sum(draft.probabilities.values())
    return left if left > LEAST_UNLISTED / 2 else 0.0


def _probability(draft: Draft, label: str) -> float:
    return max(LEAST, _unlisted(draft) if label == UNLISTED else chance_of(label, draft.probabilities))


def _summing_to(total: float, chances: Chances) -> Chances:
    scale = total / max(sum(chances.values()), LEAST)
    return {label: max(chance * scale, LEAST) for label, chance in chances.items()}
