"""The comparison of ways to advise: HCRA's loop as published, single shots, Handraise's and its ablations."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import groupby
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from handraise.advice import measuring
from handraise.advice.catalogue import Catalogue
from handraise.advice.types import METHODS, Advice, Method, Wish
from handraise.advice.wishes import read_wishes
from handraise.errors import InputError
from handraise.evaluation.choosing import Unsupported, chosen, run_all
from handraise.evaluation.conditions import GoldCondition, Item, is_named, passes, read_conditions, read_names
from handraise.evaluation.figures import Figures, accuracy_of, browsable, case, costs_of, spread
from handraise.evaluation.headline import command, flags, percent, reference_among
from handraise.evaluation.models import EvalModels
from handraise.evaluation.options import Setup
from handraise.evaluation.requester import answer
from handraise.evaluation.work import ModelUsage, Work, counted
from handraise.questions.tables import read_table
from handraise.questions.types import Columns
from handraise.run.progress import OnProgress
from handraise.team.team import Team

WAYS = METHODS | {"paper-no-memory": replace(METHODS["paper"], remembers=False)}
WITHOUT_MODEL: dict[str, dict[str, Any]] = {"filter": {}, "filter-no-encoder": {"encoder": "none"}}
ABOUT = {
    "handraise": "Handraise's loop",
    "single-shot": "one unchecked call of the model",
    "single-shot-may-refuse": "one unchecked call, which may say that nothing fits",
    "paper": "HCRA as published; its actor does not see the preferences",
    "paper-shown": "HCRA as published, with the preferences shown to the actor",
    "paper-no-memory": "HCRA as published, without long-term memory",
    "no-reflection": "Handraise without feedback on earlier trials, or a second reading",
    "no-evaluator": "Handraise without the second opinion on readings and rows",
    "one-reading": "Handraise with one reading of each request",
    "no-questions": "Handraise, going by its first reading where it would ask",
    "no-calibration": "Handraise without the human-calibrated confidence",
    "no-memory": "Handraise without long-term memory",
    "noisy-evaluator": "Handraise with half of the evaluator's verdicts flipped",
    "filter": "spelt-out constraints and exact values, with no model",
    "filter-no-encoder": "the same without the sentence encoder",
}


@dataclass(frozen=True, slots=True)
class GradedRequest:
    wish: Wish
    catalog: Path | None
    conditions: Sequence[GoldCondition] | None
    """The true ones, which only grade."""
    right: Sequence[str] | None = None
    """Or the names of the right rows."""

    @property
    def is_graded(self) -> bool:
        return self.conditions is not None or self.right is not None

    def admits(self, item: Item) -> bool:
        return passes(item, self.conditions or (), [item]) and (
            self.right is None or is_named(item, self.right)
        )


def read_requests(
    file: Any, catalog: Path | None, seed: int = 0, limit: int | None = None
) -> list[GradedRequest]:
    """If `catalog` is a folder, each row's `catalog` names a file in it."""
    if isinstance(file, str | Path):
        entries = [(f"{file}, {record.place}", record.cells) for record in read_table(file)]
    else:
        entries = [(f"request {number}", entry) for number, entry in enumerate(file, 1)]
    requests = []
    for (place, entry), wish in zip(entries, read_wishes([e for _, e in entries], seed, limit), strict=False):
        cells = entry if isinstance(entry, dict) else {}
        own = catalog / Path(str(cells.get("catalog"))).name if catalog and catalog.is_dir() else catalog
        if own and not own.is_file():
            raise InputError(
                f"{place}: there is no catalogue {own}; in a folder, the row's `catalog` names it"
            )
        truth = {
            name: cells[name] for name in ("conditions", "right") if own and cells.get(name) not in (None, "")
        }
        conditions = read_conditions(truth["conditions"], place) if "conditions" in truth else None
        right = read_names(truth["right"], place) if "right" in truth else None
        requests.append(GradedRequest(wish, own, conditions, right))
    if len({request.is_graded for request in requests}) > 1:
        raise InputError("give `conditions` or `right` for every request, or for none")
    return requests


class AdviceEvaluation:
    def __init__(
        self, requests: Sequence[GradedRequest], setup: Setup, work: Work, progress: OnProgress
    ) -> None:
        self._requests = requests = sorted(requests, key=lambda request: str(request.catalog))
        self._setup, self._progress = setup, progress
        self._models = EvalModels.of(setup, work, setup.part("model") or "none")
        known = [*WAYS, *WITHOUT_MODEL]
        self._names = chosen(setup.options.methods, known, known)
        self._graded = requests[0].is_graded
        catalogs = {request.catalog for request in requests if request.is_graded}
        self._items = {path: [dict(record.cells) for record in read_table(path)] for path in catalogs if path}
        self._possible = [
            not self._graded or any(map(request.admits, self._items_of(request))) for request in requests
        ]
        if not any(self._possible):
            raise InputError("no row of the catalogue meets any request's `conditions` or `right`")
        self._catalogue = cache(Catalogue.read)
        self._advice: dict[str, tuple[list[Advice], ModelUsage]] = {}
        self._answered: dict[str, list[Advice]] = {}
        """The same, after the answer to one question."""
        self.scores: dict[str, dict[int, float]] = {}

    async def compare(self) -> Figures:
        try:
            self._advice, skipped = await run_all(self._names, self._advise)
        finally:
            await self._models.rest()
        scores = {name: self._successes(advice)[self._possible] for name, (advice, _) in self._advice.items()}
        self.scores = {name: dict(enumerate(each)) for name, each in scores.items()}
        reference = reference_among({name: each.mean() for name, each in scores.items()})
        judged = "Each method's own evaluator judged its success, so it does not show that advice is true."
        return {
            "questions": len(self._requests),
            "possible": sum(self._possible),
            "standard": "conditions" if self._graded else "self-judged",
            "models": self._models.roster.names or ["none"],
            "reference": reference,
            "methods": {
                name: {"about": ABOUT.get(name, "")}
                | self._figures(*self._advice[name])
                | self._after_a_question(name)
                | accuracy_of(each, scores[reference], self._setup.settings.seed)
                for name, each in scores.items()
            },
            "skipped": skipped,
            "notes": [] if self._graded else [judged],
        }

    async def report(self, source: Sequence[str], columns: Columns, out: Path | None) -> Figures:
        report = await self.compare()
        name, possible = report["reference"], report["possible"]
        ours, advice = report["methods"][name], self._advice[name][0]
        low, high = map(percent, ours["interval"])
        who = "Handraise" if name == "handraise" else f"The best method here, {name},"
        met = f"{who} meets {percent(ours['accuracy'], 0)} of the requests"
        remarks = [f"Measured on {possible:,} requests; the 95% interval is {low} to {high}."]
        met += "" if self._graded else ", by its own judgement"
        if impossible := len(advice) - possible:
            met += " that can be met"
            remarks.append(
                f"It refuses {round(ours['refused'] * impossible)} of the {impossible} that cannot be met."
            )
        if self._graded:
            remarks.append(f"Recommendations that broke a true condition: {ours['violations']}.")
        if ours.get("unsure"):
            remarks.append(
                f"It asks the person about {percent(ours['unsure'], 0)} of the requests. "
                f"With one answer, it is right on {percent(ours['settled after a question'], 0)}."
            )
        verdicts = zip(self._successes(advice), self._possible, advice, strict=True)
        wrong = [
            i for i, (good, can, each) in enumerate(verdicts) if not (good if can else each.status == "none")
        ]
        model = ["none"] if name in WITHOUT_MODEL else report["models"]
        given = flags(catalog=self._requests[0].catalog, model=model, method=name in METHODS and name)
        return {
            "headline": f"{met}, with {ours['calls']:.2g} model calls for each.",
            "remarks": remarks,
            "setting": [command("advise", "REQUEST", *given)],
            **report,
            "failures": browsable(name, [self._failure(i, advice[i]) for i in spread(wrong)], len(wrong)),
        }

    async def _advise(self, name: str) -> tuple[list[Advice], ModelUsage]:
        """Each method starts from an empty home, and remembers its own earlier waves."""
        method, settings = WAYS.get(name, Method()), self._setup.settings
        if name in WITHOUT_MODEL and not self._requests[0].catalog:
            raise Unsupported("there is no catalogue")
        if name not in WITHOUT_MODEL and not self._models.roster.members:
            raise Unsupported("a model is needed; name one with --model")
        given = {"model": "none"} | WITHOUT_MODEL[name] if name in WITHOUT_MODEL else {}
        advice: list[Advice] = []
        with self._models.new_team(settings, expert="none", **given) as team:
            with counted() as usage:
                for catalog, group in groupby(self._requests, lambda request: request.catalog):
                    wishes = [_as_told(request, method) for request in group]
                    advice += await team.aadvise_all(
                        wishes, catalog=catalog, method=method, progress=self._progress
                    )
            self._answered[name] = await asyncio.gather(
                *map(partial(self._answer, team), self._requests, advice)
            )
        return advice, usage

    async def _answer(self, team: Team, request: GradedRequest, advice: Advice) -> Advice:
        if not (advice.clarify and request.is_graded and request.catalog):
            return advice
        option = answer(advice, self._catalogue(request.catalog), request.admits)
        return await team.aclarify(advice.id, option) if option else advice

    def _after_a_question(self, name: str) -> Figures:
        """A request is settled by a right row or, if there is none, by saying so."""
        if not self._graded:
            return {}

        def settled(advice: Sequence[Advice]) -> float:
            verdicts = zip(self._successes(advice), self._possible, advice, strict=True)
            return fmean(good if can else each.status == "none" for good, can, each in verdicts)

        later = self._answered[name]
        wrong = sum(each.status == "recommended" for each in later) - int(self._successes(later).sum())
        return {
            "settled": settled(self._advice[name][0]),
            "settled after a question": settled(later),
            "violations after a question": wrong,
        }

    def _items_of(self, request: GradedRequest) -> Sequence[Item]:
        return self._items[request.catalog] if request.catalog else ()

    def _passes(self, request: GradedRequest, item: Item | None) -> bool:
        return item is not None and item in self._items_of(request) and request.admits(item)

    def _successes(self, advice: Sequence[Advice]) -> Any:
        if not self._graded:
            return np.array([measuring.self_judged([each])["success"] for each in advice], float)
        pairs = zip(self._requests, advice, strict=True)
        return np.array(
            [each.status == "recommended" and self._passes(r, each.item) for r, each in pairs], float
        )

    def _figures(self, advice: Sequence[Advice], usage: ModelUsage) -> Figures:
        good, size = self._successes(advice), self._setup.settings.concurrency
        if self._graded:
            figures = measuring.graded(advice, self._possible, (good > 0).tolist())
        else:
            figures = measuring.self_judged(advice)
        scored = np.flatnonzero(self._possible)
        waves = [
            {
                "requests": len(wave),
                "success": good[wave].mean(),
                "iterations": fmean(advice[i].iterations for i in wave),
            }
            for wave in np.split(scored, range(size, len(scored), size))
        ]
        return {**figures, **costs_of(usage, len(advice), self._setup.settings), "waves": waves}

    def _failure(self, place: int, advice: Advice) -> Figures:
        request = self._requests[place]
        causes = {
            "recommended": "a wrong recommendation",
            "none": "refused",
            "unsure": "asked",
            "failed": "failed",
        }
        facts = {
            "True conditions": "; ".join(condition.in_words() for condition in request.conditions or ()),
            "Right rows": "; ".join(request.right or ()),
            "Asked": advice.clarify.question if advice.clarify else None,
            "Read as": "; ".join(check.understood for check in advice.constraints),
            "Recommendation": advice.recommendation,
            "Notes": " ".join(advice.notes),
        }
        trials: list[tuple[str, str | None]] = [
            (f"Trial {number}", f"{trial.recommendation}\n\n{trial.reflection}".strip())
            for number, trial in enumerate(advice.trials, 1)
        ]
        return case(
            request.wish.id or "", causes.get(advice.status, "waiting"), request.wish.text(), facts, trials
        )


def _as_told(request: GradedRequest, method: Method) -> Wish:
    """The paper's evaluator is told the true conditions. Every other method has only the request."""
    told = [each.in_words() for each in request.conditions or ()] if method.paper and method.evaluates else []
    return replace(request.wish, require=(*request.wish.require, *told))
