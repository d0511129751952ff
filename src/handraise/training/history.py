"""`train`: take in past answers and gold, practise on them, and refit the policy."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from handraise.errors import InputError
from handraise.home import Home
from handraise.inbox.experts.stored import Unlisted, unlisted_answers
from handraise.inbox.ticket import check_may_be_general
from handraise.learning.learner import Snapshot
from handraise.learning.tasks import task_of
from handraise.questions.types import Row, wording_of
from handraise.run.config import RunConfig
from handraise.run.pipeline import Pipeline
from handraise.run.progress import OnProgress
from handraise.store import general, lessons, questions
from handraise.store.questions import FROM_FILES, IMPORTED
from handraise.store.versions import Version
from handraise.training.practice import Practice

ADVICE = "see --gold-column and --expert-column, and --general for a FAQ"
PRACTICE_WITH_MODELS, PRACTICE_FOR_FREE = 300, 5000
"""The most lessons that `train` brings a team up to from experts' answers."""


@dataclass(frozen=True, slots=True)
class Trained:
    imported: int = 0
    """Experts' answers that were new."""
    unreadable: tuple[str, ...] = ()
    """The ids of the rows whose expert's text holds no answer."""
    lessons: int = 0
    versions: tuple[Version, ...] = ()
    unlisted: tuple[Unlisted, ...] = ()
    """The answers that were left out because they are not among the given labels."""
    approved: int = 0
    one_off: int = 0
    """Of the distinct free-text answers, how many are approved for reuse, and how many are not."""
    cause: str = ""
    """Why the first unreadable text holds no answer."""


def import_answers(
    home: Home, config: RunConfig, rows: Sequence[Row], as_general: bool
) -> tuple[Trained, list[Row]]:
    """An import replaces only what came from a file, and never with what was given before.

    Gives the rows that were not left out, too.
    """
    for row in rows if as_general else ():
        check_may_be_general(row.question)
    kinds = {task.name: home.learner.kind(config.scope, task) for task in config.tasks}
    golds = [replace(row, expert=row.gold) for row in rows if row.gold not in (None, row.expert)]
    unlisted = tuple(
        answer
        for task in config.tasks
        if task.kind == "label" and task.labels
        for answer in unlisted_answers(
            (r for r in (*rows, *golds) if task_of(r.question) == task.name), kinds[task.name]
        )
    )
    left_out = {id for answer in unlisted for id in answer.rows}
    readable, unreadable, cause = [], [], ""
    for row in rows:
        if row.expert is None or row.id in left_out:
            continue
        if kinds[task_of(row.question)].extract_trusted(row.expert, row.question) is None:
            unreadable.append(row.id)
            cause = cause or kinds[task_of(row.question)].explain(row.expert, row.question)
        else:
            readable.append((row.question, row.expert))
    if not readable and all(row.gold is None for row in rows):
        if unlisted:
            raise InputError(f"no expert's answer is among the labels; {unlisted[0]}")
        raise InputError(f"no row has gold or an expert's answer; {cause or ADVICE}")
    with home.database.write() as connection:
        questions.add_questions(connection, rows, config.name)
        standing = questions.standing(connection, (question for question, _ in readable))
        kept = {key for key, answer in standing.items() if answer.author not in FROM_FILES}
        given = questions.ever_given(connection, standing)
        new = {
            (q.key, text): (q, text)
            for q, text in readable
            if q.key not in kept and (q.key, text) not in given
        }
        questions.add_answers(connection, list(new.values()), IMPORTED)
        for key in dict.fromkeys(q.key for q, _ in readable if as_general and q.key not in kept):
            general.make_general(connection, key)
    trained = Trained(len(new), tuple(unreadable), unlisted=unlisted, cause=cause)
    if free_texts := {wording_of(text) for question, text in readable if question.kind == "open"}:
        library = home.learner.librarian.now()
        reused = sum(library.find(wording, config.scope) is not None for wording in free_texts)
        trained = replace(trained, approved=reused, one_off=len(free_texts) - reused)
    return trained, [row for row in rows if row.id not in left_out]


def solved_rows(snapshot: Snapshot, rows: Sequence[Row]) -> dict[str, Row]:
    """Every question with an expert's answer or gold, by key. `expert` is the answer that now stands."""
    solved = {
        key: Row(key, case.question, expert=case.solution)
        for known in snapshot.own.values()
        for key, given in known.solved.items()
        if (case := snapshot.library.as_it_stands(given))
    }
    return with_rows(solved, rows)


def with_rows(answered: Mapping[str, Row], rows: Sequence[Row]) -> dict[str, Row]:
    """The answered questions as these rows have them, and the other rows that have gold."""
    solved = dict(answered)
    for row in rows:
        if (key := row.question.key) in solved or row.gold is not None:
            solved[key] = replace(row, expert=solved[key].expert if key in solved else None)
    return solved


async def train_policy(
    pipeline: Pipeline, config: RunConfig, rows: Sequence[Row], progress: OnProgress
) -> tuple[int, Version | None]:
    practice, learner = await Practice.begin(pipeline, config, progress), pipeline.home.learner
    await practice.study(_unstudied(pipeline, config, solved_rows(practice.snapshot, rows)))
    version = await asyncio.to_thread(learner.fit_now, config)
    return learner.trainer(config).lessons, version


def _unstudied(pipeline: Pipeline, config: RunConfig, solved: Mapping[str, Row]) -> list[Row]:
    """All rows with gold and a sample of the others (keys are hashes), less those already studied."""
    with pipeline.home.database.read() as connection:
        by_gold, by_expert = (lessons.studied(connection, config.team, gold) for gold in (True, False))
    if not (pipeline.roster.names or config.student or any(row.draft for row in solved.values())):
        return []
    usable = {
        key: row
        for key, row in sorted(solved.items())
        if key not in by_gold and pipeline.roster.can_seat(row)
    }
    wanted = (PRACTICE_WITH_MODELS if pipeline.roster.members else PRACTICE_FOR_FREE) - len(by_expert)
    sample = [row for key, row in usable.items() if row.gold is None and key not in by_expert][
        : max(wanted, 0)
    ]
    return [*(row for row in usable.values() if row.gold is not None), *sample]
