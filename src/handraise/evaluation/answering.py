"""The comparison of methods that answer questions."""

import math
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from statistics import fmean

from handraise.evaluation import headline
from handraise.evaluation.choosing import chosen, run_all
from handraise.evaluation.context import EvalContext
from handraise.evaluation.expert import GOLD
from handraise.evaluation.figures import Figures, Scale, failures
from handraise.evaluation.methods import METHODS, trained, unaided
from handraise.evaluation.options import Setup
from handraise.evaluation.outcome import MethodOutcome
from handraise.evaluation.published import HILA, NOT_RUN
from handraise.evaluation.work import Work
from handraise.policy.state import EXPERT, Draft
from handraise.questions.types import Columns, Row
from handraise.questions.writing import write_records
from handraise.run.progress import OnProgress

WHOLE_ROUND = ("debate", "dylan", "hila")
"""Other methods that begin with a draft by every agent of the team."""


class Answering:
    """Making one checks the rows and the settings, and spends nothing."""

    def __init__(self, rows: Sequence[Row], setup: Setup, work: Work, progress: OnProgress) -> None:
        self._context = context = EvalContext.of(rows, setup, work, progress)
        usual = [name for name in METHODS if name != "policy" or context.models.roster.policy]
        self._names = chosen(setup.options.methods, [*METHODS, *NOT_RUN], [*usual, *NOT_RUN])
        self._outcomes: dict[str, MethodOutcome] = {}
        self.scores: dict[str, dict[str, float]] = {}
        """By method and question, once they are compared."""
        for weights in filter(None, (setup.options.grpo, setup.options.dlpo)):
            context.models.trained(weights)

    async def compare(self) -> Figures:
        async with self._judging():
            return await self._compare()

    def _judging(self) -> AbstractAsyncContextManager[None]:
        models = self._context.models
        return self._context.exam.judge.using(next(iter(models.roster.members), None), models.kept)

    async def _compare(self) -> Figures:
        context = self._context
        try:
            await context.hear_expert()
            runnable = [name for name in self._names if name in METHODS]
            outcomes, skipped = await run_all(runnable, lambda name: context.once(METHODS[name].run))
            self._outcomes = outcomes
            weak = await self._weak() if any(each.curve is not None for each in outcomes.values()) else None
        finally:
            await context.models.rest()
        ids = [row.id for row in context.rows]
        self.scores = {name: dict(zip(ids, each.right, strict=True)) for name, each in outcomes.items()}
        reference = headline.reference_among({name: each.right.mean() for name, each in outcomes.items()})
        goal = context.aim.target_accuracy or math.floor(100 * outcomes[reference].right.mean() + 1e-9) / 100
        strong = context.expert_right.mean() if context.expert else None
        scale = Scale(context, outcomes[reference], weak, strong, goal)
        return {
            "questions": len(context.rows),
            "standard": "gold" if any(row.gold for row in context.rows) else "expert",
            "models": context.models.roster.names or ["none"],
            "expert": context.expert,
            "aim": {name: value for name, value in asdict(context.aim).items() if value is not None},
            "goal": goal,
            "weak": weak,
            "strong": strong,
            "reference": reference,
            "methods": {
                name: {"about": METHODS[name].about} | scale.figures(o) for name, o in outcomes.items()
            },
            "skipped": skipped | {name: why for name, why in NOT_RUN.items() if name in self._names},
            "expert_failed": len(context.expert_errors),
            "notes": self._notes(),
        }

    async def report(self, source: Sequence[str], columns: Columns, out: Path | None) -> Figures:
        """The comparison with all that a reader gets beside it."""
        async with self._judging():
            return await self._report(source, columns, out)

    async def _report(self, source: Sequence[str], columns: Columns, out: Path | None) -> Figures:
        context, report = self._context, await self._compare()
        learns = "handraise" in self._outcomes and context.expert
        labels = context.setup.settings.labels
        if out and context.exam.labels and not isinstance(labels, Path):
            (labels := out / "labels.txt").write_text("\n".join(context.exam.labels) + "\n", encoding="utf-8")
        if out and context.models.roster.members and (drafts := await self._first_drafts()):
            self._record(drafts, out / "recorded.jsonl")
        return {
            "headline": headline.headline(context, report),
            "remarks": [*headline.remarks(context, report)],
            "setting": headline.setting(
                context, report, source, columns, labels if isinstance(labels, Path) else None
            ),
            **report,
            "learning_curve": await trained.learning_curve(context, report["goal"]) if learns else [],
            "failures": failures(context, self._outcomes, report["reference"]),
            "published": HILA,
        }

    async def _first_drafts(self) -> list[list[Draft]]:
        """Each question's first round, if some method has had it written."""
        context = self._context
        if context.has(unaided.vote):
            states = (await context.once(unaided.vote)).states
        elif context.has(trained.School.of):
            states = (await context.once(trained.School.of)).states
        else:
            states = next((self._outcomes[name].states for name in WHOLE_ROUND if name in self._outcomes), ())
        return [
            [d for d in state.drafts if not (d.revision or d.member == EXPERT or state.seats[d.agent].free)]
            for state in states
        ]

    async def _weak(self) -> float | None:
        """The mean accuracy of one agent."""
        if not self._context.models.roster.names:
            return None
        if not (drafts := await self._first_drafts()):
            drafts = [[*state.drafts] for state in (await self._context.once(unaided.vote)).states]
        grades = await self._context.grade([[draft.answer for draft in row] for row in drafts])
        return fmean(fmean(row or [False]) for row in grades)

    def _record(self, first_round: Sequence[Sequence[Draft]], path: Path) -> None:
        """With the expert's answers, as a file that `--model recorded` replays."""
        records = []
        for row, verdict, drafts in zip(self._context.rows, self._context.verdicts, first_round, strict=True):
            cells = {
                "id": row.id,
                "question": row.question.text,
                **{
                    name: getattr(row.question, name)
                    for name in ("kind", "choices", "context", "topic", "hint")
                },
                "gold": row.gold,
                "expert": verdict.text if row.gold else row.expert,
                "drafts": [
                    {"model": d.member, "text": d.text, "cut_off": d.cut_off, "logprobs": d.logprobs}
                    | ({"probabilities": d.probabilities} if d.probabilities else {})
                    for d in drafts
                ],
            }
            if drafts:
                records.append({name: cell for name, cell in cells.items() if cell})
        write_records(path, records)

    def _notes(self) -> list[str]:
        context, options = self._context, self._context.setup.options
        rate, replays = options.expert_error, context.models.roster.replays
        silent = sum(verdict.answer is None for verdict in context.verdicts) if context.expert else 0
        hinted = sum(bool(row.question.hint) for row in context.rows)
        errors = (error for outcome in self._outcomes.values() for error in outcome.errors.values())
        error = next(chain(context.expert_errors, errors), None)
        unseen = context.has(trained.handraise) and "handraise" not in self._outcomes
        priced = context.setup.settings.input_price or context.setup.settings.output_price
        notes = {
            "The answers repeat as labels do. If they are labels, give --kind label.": self._may_be_labels(),
            "The gold stands in for the expert, who is then never wrong.": context.expert == GOLD
            and not rate,
            f"The expert is made to err on {headline.percent(rate)} of the questions.": rate,
            f"Questions with no readable answer from the expert, which counts as wrong: {silent:,}.": silent,
            "Money leaves out the expert; see --expert-price.": context.expert
            and priced
            and not options.expert_price,
            "Baselines ask as many as handraise, which was run for that.": unseen,
            "The first model judged which open answers are right, even its own.": self._is_self_judged(),
            "Recorded drafts count four bytes a token.": replays,
            "Hints cannot change recorded drafts.": replays and options.hints != "file",
            f"Questions with a hint from the file's answers: {hinted:,}.": options.hints == "expert",
            f"Some questions failed, and count as wrong until a later run. The first: {error}": error,
        }
        return [*context.notes, *(note for note, applies in notes.items() if applies)]

    def _is_self_judged(self) -> bool:
        exam = self._context.exam
        return "open" in exam.tasks and exam.own_kind is None and bool(self._context.models.roster.members)

    def _may_be_labels(self) -> bool:
        exam = self._context.exam
        is_open = exam.settings.kind is None and [*exam.tasks] == ["open"]
        return is_open and 2 * len({row.gold or row.expert for row in exam.rows}) <= len(exam.rows)
