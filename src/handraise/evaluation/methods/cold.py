"""Handraise on its first day: a real `Team.run` in an empty home, with its gate, audits, waves and memory."""

from collections import Counter
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from handraise.evaluation.choosing import Unsupported
from handraise.evaluation.context import EvalContext
from handraise.evaluation.expert import SharedAnswers
from handraise.evaluation.methods.trained import has_student
from handraise.evaluation.models import NOT_PASSED_ON
from handraise.evaluation.outcome import MethodOutcome
from handraise.evaluation.work import ModelUsage, counted
from handraise.inbox.ticket import as_text
from handraise.learning.tasks import LISTED_KINDS
from handraise.models.recorded import estimate_tokens
from handraise.questions.types import Result, digest

NO_BEARING = ("concurrency", "timeout", "ray", "replicas", "replica_size", "adapter_dir", "base_weights")
"""Settings that change no result."""


@dataclass(frozen=True, slots=True)
class _Run:
    answers: list[str | None]
    asked: list[bool]
    confidence: list[float | None]
    """Of the team's own answers."""
    errors: dict[int, str]
    revisions: int
    audits: int
    usage: ModelUsage


_RUN = TypeAdapter(_Run)


async def first_day(context: EvalContext) -> MethodOutcome:
    context.need_expert()
    if context.is_long_replay and not context.setup.options.methods:
        raise Unsupported("on a recording this long it is slow, so it runs only if --methods names it")
    if not has_student(context):
        context.need_drafts()
    rows = [replace(row, gold=None, expert=None) for row in context.rows]
    texts = [verdict.text for verdict in context.verdicts]
    settings = context.exam.settings.model_dump(mode="json", exclude={*NO_BEARING, *NOT_PASSED_ON})
    shape = (
        settings,
        context.models.roster.replays,
        context.models.versions,
        asdict(context.aim),
        context.exam.labels,
        texts,
        digest(repr(rows)),
    )
    if (kept := context.work.get(key := digest("first day", shape))) is not None:
        run = _RUN.validate_json(kept)
    elif not (run := await _run(context)).errors:
        context.work.keep(key, _RUN.dump_json(run))

    right = [grade for (grade,) in await context.grade([[answer] for answer in run.answers])]
    asked, own = (
        np.array(run.asked, float),
        [i for i, value in enumerate(run.confidence) if value is not None],
    )
    outcome = MethodOutcome.unaided(run.answers, right, usage=run.usage, errors=run.errors)
    return replace(
        outcome,
        asked=asked,
        actions={"eval": len(rows) - asked.sum(), "create": run.revisions, "defer": asked.sum()},
        forecasts=(np.array([run.confidence[i] for i in own]), outcome.right[own]) if own else None,
        details={"audits": run.audits},
    )


def _delivered(result: Result) -> Any:
    return result.answer if result.ticket or result.answer is not None else result.provisional


async def _run(context: EvalContext) -> _Run:
    exam, rows = context.exam, [replace(row, gold=None, expert=None) for row in context.rows]
    expert = SharedAnswers(
        "expert", {r.question.key: v.text for r, v in zip(rows, context.verdicts, strict=True)}
    )
    [first, *others] = exam.kinds.values()
    kind = (
        first
        if exam.own_kind or (not others and first.name not in (*LISTED_KINDS, "json"))
        else exam.settings.kind
    )
    with (
        counted() as usage,
        context.models.new_team(exam.settings, expert=expert, kind=kind, **asdict(context.aim)) as team,
    ):
        results = await team.arun(rows, progress=context.progress)

    revisions = Counter[bool]()
    for row, result in zip(rows, results, strict=True):
        recorded = {draft.model for draft in row.drafts} if context.models.roster.replays else set()
        for event in result.trace() if result.tokens else ():
            if event.get("action") == "create":
                revisions[event["revision"]] += 1
                if event["member"] in recorded:  # which the team replays itself, uncounted
                    usage.prompt_tokens += estimate_tokens(row.question.full_text)
                    usage.completion_tokens += estimate_tokens(event["text"])
                    usage.calls += 1
    return _Run(
        answers=[None if answer is None else as_text(answer) for answer in map(_delivered, results)],
        asked=[bool(result.expert_calls) for result in results],
        confidence=[result.confidence if result.source == "team" else None for result in results],
        errors={place: result.error for place, result in enumerate(results) if result.error},
        revisions=revisions[True],
        audits=results.summary.audits,
        usage=usage,
    )
