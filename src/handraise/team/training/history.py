"""`train`: take in past answers and gold, practise on them, and refit the policy."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from handraise.errors import InputError
from handraise.experts.stored import StoredExpert
from handraise.questions.types import Row
from handraise.store import lessons, questions
from handraise.store.versions import Version
from handraise.team.running.job import Job, Snapshot
from handraise.team.tasks import task_of
from handraise.team.training.practice import Practice
from handraise.team.wiring import OnProgress, Pipeline

IMPORTED = "imported"
PRACTICE_WITH_MODELS, PRACTICE_FOR_FREE = 300, 5000
"""The most lessons that `train` brings a team up to from experts' answers."""


@dataclass(frozen=True, slots=True)
class Trained:
    imported: int
    """Experts' answers that were new."""
    unreadable: tuple[str, ...]
    """The ids of the rows whose expert's text holds no answer."""
    lessons: int
    versions: tuple[Version, ...]


def import_answers(job: Job, rows: Sequence[Row]) -> tuple[int, tuple[str, ...]]:
    """An import replaces only what came from a file, and never with what was given before."""
    kinds, readable, unreadable = job.kinds(), [], []
    for row in rows:
        if row.expert is None:
            continue
        if kinds[task_of(row.question)].extract_trusted(row.expert, row.question) is None:
            unreadable.append(row.id)
        else:
            readable.append((row.question, row.expert))
    if not readable and all(row.gold is None for row in rows):
        raise InputError("no row has gold or an expert's answer; see --gold-column and --expert-column")
    with job.home.database.write() as connection:
        questions.add_questions(connection, rows, job.terms.name)
        standing = questions.standing(connection, (question for question, _ in readable))
        kept = {key for key, answer in standing.items() if answer.author not in (IMPORTED, StoredExpert.name)}
        given = questions.ever_given(connection, standing)
        new = {
            (q.key, text): (q, text)
            for q, text in readable
            if q.key not in kept and (q.key, text) not in given
        }
        questions.add_answers(connection, list(new.values()), IMPORTED)
    return len(new), tuple(unreadable)


def solved_rows(snapshot: Snapshot, rows: Sequence[Row]) -> dict[str, Row]:
    """Every question with an expert's answer or gold, by key. `expert` is the answer that now stands."""
    solved = {
        key: Row(key, case.question, expert=case.solution)
        for known in snapshot.known.values()
        for key, case in known.solved.items()
    }
    for row in rows:
        if (key := row.question.key) in solved or row.gold is not None:
            solved[key] = replace(row, expert=solved[key].expert if key in solved else None)
    return solved


async def train_policy(
    pipeline: Pipeline, job: Job, rows: Sequence[Row], progress: OnProgress
) -> tuple[int, Version | None]:
    snapshot = await asyncio.to_thread(job.snapshot)
    await Practice(pipeline, job, snapshot, progress).study(
        _unstudied(pipeline, job, solved_rows(snapshot, rows))
    )
    snapshot = await asyncio.to_thread(job.snapshot, force=True)
    return job.learner.lessons, await asyncio.to_thread(job.keep)


def _unstudied(pipeline: Pipeline, job: Job, solved: Mapping[str, Row]) -> list[Row]:
    """All rows with gold and a sample of the others (keys are hashes), less those already studied."""
    with job.home.database.read() as connection:
        by_gold, by_expert = (lessons.studied(connection, job.terms.team, gold) for gold in (True, False))
    if not pipeline.roster.names and not job.terms.student:
        return []
    usable = {
        key: row
        for key, row in sorted(solved.items())
        if key not in by_gold and (row.drafts or not pipeline.roster.replays)
    }
    wanted = (PRACTICE_WITH_MODELS if pipeline.roster.members else PRACTICE_FOR_FREE) - len(by_expert)
    sample = [row for key, row in usable.items() if row.gold is None and key not in by_expert][
        : max(wanted, 0)
    ]
    return [*(row for row in usable.values() if row.gold is not None), *sample]
