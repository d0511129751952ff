"""HCRA's loop: act, evaluate, calibrate, predict acceptance, then stop or reflect."""

import math
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from handraise.advice.grounds import Finding, Ground
from handraise.advice.memory import Note
from handraise.advice.person import PersonModel
from handraise.advice.roles import Proposal, Roles
from handraise.advice.types import Method, Trial, Wish

EPSILON = 0.01


def loss(acceptance: float, good: bool) -> float:
    """The person's: they should accept what is right and agrees, and reject the rest."""
    chance = acceptance if good else 1 - acceptance
    return -math.log(max(chance, 1e-12))


def rule_stops(trials: Sequence[Trial]) -> bool:
    """The paper's rule, loss < ε / (p ∏(1 − earlier p)), multiplied out so that p may be 0 or 1."""
    *earlier, last = trials
    return last.loss * last.acceptance * math.prod(1 - trial.acceptance for trial in earlier) < EPSILON


def best_of(trials: Sequence[Trial]) -> Trial:
    return max(trials, key=lambda trial: (trial.merit, trial.confidence))


@dataclass(frozen=True, slots=True)
class Loop:
    wish: Wish
    ground: Ground
    roles: Roles
    person: PersonModel
    method: Method
    chance: random.Random
    notes: Sequence[Note] = ()

    async def run(self) -> list[Trial]:
        method, trials = self.method, list[Trial]()
        request = self.wish.text(method.shows_constraints)
        while len(trials) < method.iterations and await self.ground.ready():
            proposal = await self._act(request, trials if method.reflects else ())
            trials.append(self.trial(await self.ground.examine(proposal.text), proposal.confidence))
            stops = len(trials) == method.iterations or self._stops(trials)
            if method.reflects or self.ground.exhaustive:
                trials[-1] = replace(trials[-1], reflection=await self._reflect(request, trials, stops))
            if stops:
                break
        return trials

    def trial(self, finding: Finding, own_confidence: float | None = None, noisy: bool = True) -> Trial:
        """Put a finding to the model of the person. The paper shows the actor's own confidence through g."""
        right, checks = finding.right, finding.checks
        if noisy and self.method.noise and not self.ground.exhaustive:  # whose evaluator flips its own
            right = finding.usable and right != self._flips()
            checks = tuple(
                replace(c, met=not c.met) if c.met is not None and self._flips() else c for c in checks
            )
        confidence = (
            own_confidence if self.method.paper and own_confidence is not None else finding.confidence
        )
        shown = self.person.shown_confidence(confidence, right) if self.method.calibrates else confidence
        agrees = all(check.met for check in checks)
        acceptance = self.person.acceptance(shown, agrees, self.wish.traits)
        return Trial(
            finding.recommendation,
            finding.item,
            right,
            checks,
            confidence,
            shown,
            acceptance,
            loss(acceptance, right and agrees),
            name=finding.name,
        )

    def _flips(self) -> bool:
        return self.chance.random() < self.method.noise

    async def _act(self, request: str, trials: Sequence[Trial]) -> Proposal:
        """The team's vote, in which a tie goes to the more confident."""
        options, names = self.ground.offer([trial.recommendation for trial in trials])
        paper = self.method.paper
        if not self.roles.seats or (len(names) == 1 and not paper):
            return Proposal(names[0], 1.0)
        greedy = options and len(self.roles.seats) == 1 and (not paper or not self.method.evaluates)
        drafts = await self.roles.act(
            request, options, names, trials, () if paper else self.notes, 0 if greedy else 1
        )
        drafts = [d for d in drafts if self.ground.identify(d.text)] or drafts
        votes = Counter(self.ground.identify(draft.text) for draft in drafts)
        return max(drafts, key=lambda draft: (votes[self.ground.identify(draft.text)], draft.confidence))

    def _stops(self, trials: Sequence[Trial]) -> bool:
        last = trials[-1]
        if self.method.paper:
            return rule_stops(trials)
        if last.sound and (
            self.ground.exhaustive or (last.agrees and (last.acceptance > 0.5 or rule_stops(trials)))
        ):
            return True
        if self.ground.exhaustive and last.item:  # the reading is revised, so there is more to try
            return False
        merits = [trial.merit for trial in trials]
        return len(trials) - 1 - merits.index(max(merits)) >= self.method.patience

    async def _reflect(self, request: str, trials: Sequence[Trial], stops: bool) -> str:
        last = trials[-1]
        if self.method.paper:  # it is told the verdict and p, but not which preference failed
            verdict = "correct" if last.right else "incorrect"
            verdict += " and agrees" if last.agrees else " and disagrees"
            findings = f"It is {verdict} with the preferences. Chance of acceptance: {last.acceptance:.0%}."
            return await self.roles.reflect(request, trials, findings, self.notes)
        faults = [f"It does not meet: {check.text}." for check in last.checks if not check.met]
        if not last.right:
            faults = [await self.ground.reflect(), *([] if self.ground.exhaustive else faults)]
        findings = " ".join(faults) or ("" if stops else "The person is unlikely to accept it.")
        if stops or self.ground.exhaustive:
            return findings
        return f"{findings} {await self.roles.reflect(request, trials, findings, self.notes)}"
