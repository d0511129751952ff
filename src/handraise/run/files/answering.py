"""Answering a file or a single question, with one part in memory at a time."""

import asyncio
import time
import uuid
from collections.abc import Sequence

from handraise.learning.tasks import task_of
from handraise.questions.types import Result, Row
from handraise.run.admission import Admission, Entry
from handraise.run.config import RunConfig
from handraise.run.files.parts import Parts
from handraise.run.files.spill import SpillList
from handraise.run.label_scores import chances_of
from handraise.run.lapsing import collected
from handraise.run.outlook import outlook_of
from handraise.run.overflow import is_unread
from handraise.run.pipeline import Pipeline
from handraise.run.progress import OnProgress, Progress
from handraise.run.results import Results, Tally, is_right, result_of
from handraise.run.runner import Training, work_on
from handraise.run.shadow import as_passed_on
from handraise.store import tickets


async def answer_all(
    pipeline: Pipeline,
    config: RunConfig,
    parts: Parts,
    progress: OnProgress,
    training: Training | None = None,
) -> Results:
    began, results, tally = time.monotonic(), SpillList[Result](pipeline.home.path), Tally()

    def report(now: Progress) -> None:
        if progress:
            progress(Progress(now.activity, len(results) + now.done, len(parts), tally.asked + now.asked))

    for number, rows in enumerate(parts):
        reporter = report if parts.count > 1 else progress
        results.extend(await _answer_part(pipeline, config, number, rows, tally, reporter, training))
        if training:
            pipeline, config = training.present(config)
        del rows
    estimate, notes = None, tuple[str, ...]()
    if not config.stream:  # a single question has no summary to put them in
        with pipeline.home.database.read() as connection:
            _, _, estimate, notes = outlook_of(connection, config, tally.reasons)
        if not tally.open_tickets:
            notes += tuple(tally.labels.shortfalls(config.aim))
    if parts.has_drafts and not pipeline.roster.replays:
        notes += ("The file's `drafts` were not used: only the model `recorded` reads them.",)
    return Results(results, parts.order(), tally.summary(estimate, notes, time.monotonic() - began))


async def _answer_part(
    pipeline: Pipeline,
    config: RunConfig,
    number: int,
    rows: Sequence[tuple[str, Row]],
    tally: Tally,
    progress: OnProgress,
    training: Training | None,
) -> list[Result]:
    keys, entries = pipeline.keys(config), dict[str, Entry]()
    named = [uuid.uuid4().hex if config.stream else keys.episode(item) for item, _ in rows]
    for key, (item, row) in zip(named, rows, strict=True):
        entries.setdefault(key, Entry(item, [])).rows.append(row)
    runner = await work_on(Admission(pipeline, config, entries, number), progress, training=training)

    def results() -> list[Result]:
        kinds, found = (
            {task.name: pipeline.home.learner.kind(config.scope, task) for task in config.tasks},
            [],
        )
        for key, (_, row) in zip(named, rows, strict=True):
            episode, kind = runner.batch.episodes[key], kinds[task_of(row.question)]
            expert = runner.answers.text_for(episode)
            result = result_of(row, episode, kind, expert, episode.row != (config.name, row.id))
            if row.passed_on:
                result = as_passed_on(row, result, kind)
            elif config.stream:
                result = collected(pipeline.home, episode, result)
            found.append(result)
            if episode.asked_again:
                with pipeline.home.database.read() as connection:
                    if tickets.is_open(connection, row.question.key):
                        tally.add_open(tickets.ticket_id(row.question.key))
            tally.too_long += is_unread(episode.state)
            if row.question.kind == "label" and result.answer is not None:
                gold = kind.extract_trusted(row.gold, row.question) if row.gold else None
                tally.labels.add(
                    result.answer, gold, chances_of(episode, result.answer), result.source == "team"
                )
                tally.cheapest += result.source == "team" and episode.cheapest is not None
            if result.source != "team" and episode.state.drafts and not config.paper:
                tally.add(result, is_right(episode.taken.answer if episode.taken else None, row, kind))
            else:
                tally.add(result, result.correct if result.source == "team" else None)
        return found

    return await asyncio.to_thread(results)
