"""Shadow mode: the first model's reply goes out at once, and the gate is only measured."""

from dataclasses import dataclass, replace

import numpy as np

from handraise.errors import QuestionError
from handraise.home import Home
from handraise.kinds.base import Kind
from handraise.kinds.tool import Tool
from handraise.learning.tasks import listed_kind
from handraise.models.base import FILTERED, Request
from handraise.models.passing_on import request_of
from handraise.policy import gate
from handraise.policy.gate import Aim
from handraise.policy.ledger import Ledger
from handraise.questions.chat import Chat, chat_of, describe, message_of
from handraise.questions.types import RecordedDraft, Result, Row
from handraise.run.agents import TEMPERATURE
from handraise.run.config import RunConfig
from handraise.run.gates.decisions import EarlierVerdicts, rank
from handraise.run.pipeline import Pipeline
from handraise.run.prompts import solve_prompt
from handraise.store import episodes, lessons
from handraise.store.tasks import Task

TARGETS = (0.9, 0.95, 0.98, 0.99)
WINDOW = 10_000
"""The report concerns the latest so many replies."""
LEAST_GRADED = 10


async def pass_on(pipeline: Pipeline, row: Row, task: Task, chat: Chat | None = None) -> Row:
    """The row with the answer that goes out: the caller's own, or the first model's reply to `chat`."""
    if row.draft:
        return replace(row, passed_on=True)
    question, kind = row.question, listed_kind(task, pipeline.home.own_kinds)
    model = pipeline.roster.first_member
    limit = pipeline.settings.max_tokens or (Tool if chat else kind).max_tokens  # a chat may ask for anything
    if chat or question.chat:
        request = request_of(chat or chat_of(question), question, limit, TEMPERATURE)
        request = replace(request, options={"temperature": None, "seed": None, **request.options})
    else:
        messages = solve_prompt(question, kind, task.instructions)
        request = Request(
            messages, question, limit, allowed=kind.replies(question), schema=kind.schema(question)
        )
    reply = await model.reply(request)
    if FILTERED in reply.signals:  # an empty reply would hide it from the caller
        raise QuestionError(f"{model.name}: the provider's content filter stopped the reply")
    draft = RecordedDraft(
        model.name,
        reply.text,
        reply.cut_off,
        reply.logprobs,
        reply.confidence,
        reply.tool_calls,
        reply.probabilities,
    )
    return replace(row, draft=draft, passed_on=True)


def as_passed_on(row: Row, stored: Result, kind: Kind) -> Result:
    """What went out stays the result, whatever the team or a reviewer then makes of it."""
    assert row.draft
    draft = row.draft
    question, message = row.question, message_of(draft.text, draft.tool_calls)
    answer = kind.extract(draft.text, question) if draft.text and not question.chat else None
    return Result(
        row.id,
        "answered",
        message if question.chat else None if answer is None else kind.present(answer, question),
        solution=describe(message),
        confidence=stored.confidence if stored.source != "expert" else None,
        source="team",
        reason="shadow",
        tokens=stored.tokens,
        ticket=stored.ticket,
        trace=stored.trace,
    )


@dataclass(frozen=True, slots=True)
class WhatIf:
    """What the gate would have done under one target. The last three are estimated from the graded sample."""

    target: float
    asks: int
    """Audits included."""
    caught: float
    missed: float
    accuracy: float


@dataclass(frozen=True, slots=True)
class ShadowReport:
    replies: int
    graded: int
    wrong: int
    """Of the graded ones."""
    accuracy: float | None = None
    """Of the replies as they went out. It and the targets need ten grades."""
    targets: tuple[WhatIf, ...] = ()


def shadow_report(home: Home, config: RunConfig) -> ShadowReport:
    snapshot = home.learner.snapshot(config, refit="nothing")  # which grades the latest answers
    with home.database.read() as connection:
        verdicts = episodes.recent_verdicts(connection, config.id, WINDOW)
        grades = lessons.graded_in(connection, config.id)
    chance, right = np.array([grades.get(row.question, (np.inf, True)) for row in verdicts]).reshape(-1, 2).T
    report = ShadowReport(len(verdicts), int(np.isfinite(chance).sum()), int((right == 0).sum()))
    if report.graded < LEAST_GRADED:
        return report
    # Each grade stands for the replies that had its chance of one.
    wrong = (1 - right) / chance * len(verdicts) / (1 / chance).sum()
    ranking = rank([], config, snapshot, np.random.default_rng(0), EarlierVerdicts.of(verdicts))

    def what_if(target: float) -> WhatIf:
        ruling = gate.rule(aim := Aim(target_accuracy=target), ranking, Ledger(), np.inf)
        audited = aim.audit_share(len(verdicts))
        missed = float(wrong[ruling.sure].sum() * (1 - audited))
        asks = len(ruling.wanted) + round(audited * len(ruling.sure))
        return WhatIf(target, asks, float(wrong.sum()) - missed, missed, 1 - missed / len(verdicts))

    return replace(
        report, accuracy=1 - float(wrong.sum()) / len(verdicts), targets=tuple(map(what_if, TARGETS))
    )
