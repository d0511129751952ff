"""The states that experts' answers or gold have graded, or will."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, delete, func, insert, select, update

from handraise.store.database import Stored, chunks, unindexed
from handraise.store.tables import answers, lessons

Standards = dict[tuple[str, bool], tuple[int, int | None]]
"""By question and whether gold grades it: a lesson's id, and that of the answer that now grades it."""

_NAMED_BY = ("team", "question", "by_gold")
_DROP = delete(lessons).where(*(lessons.c[name] == bindparam(name) for name in _NAMED_BY))


def add(connection: Connection, rows: Iterable[Mapping[str, Any]]) -> None:
    """A team learns from a question once by gold and once by the expert; a later lesson replaces it.

    Lessons' ids commit in order only in an exclusive write. That matters to those that have a standard
    already, since `gradable` finds the others by their answers.
    """
    for part in chunks(rows):
        latest = {tuple(row[name] for name in _NAMED_BY): row for row in part}
        connection.execute(_DROP, [dict(zip(_NAMED_BY, name, strict=True)) for name in latest])
        connection.execute(insert(lessons), list(latest.values()))


def save(connection: Connection, rows: Iterable[Mapping[str, Any]]) -> None:
    """Update columns of the lessons whose ids stand under "of"."""
    for part in chunks(rows):
        connection.execute(update(lessons).where(lessons.c.id == bindparam("of")), part)


def extend(
    connection: Connection, team: str, question: str, state: str, gold_grades: Sequence[bool] | None = None
) -> None:
    """Replace a lesson's state by a later one of the same episode. An expert's answer grades it anew."""
    same = (
        (lessons.c.team == team)
        & (lessons.c.question == question)
        & (lessons.c.by_gold == (gold_grades is not None))
    )
    connection.execute(update(lessons).where(same).values(state=state, grades=gold_grades, graded_by=None))


def drop_team(connection: Connection, team: str) -> None:
    connection.execute(delete(lessons).where(lessons.c.team == team))


def doubt(connection: Connection, team: str, question: str, answer: int, label: str | None) -> None:
    """Note that this answer is asked again."""
    same = (lessons.c.team == team) & (lessons.c.question == question) & ~lessons.c.by_gold
    earlier = connection.scalar(select(lessons.c.doubted).where(same)) or []
    connection.execute(update(lessons).where(same).values(doubted=[*earlier, [answer, label]]))


def ever_doubted(connection: Connection) -> set[str]:
    return set(connection.scalars(select(lessons.c.question).where(lessons.c.doubted.is_not(None))))


def is_doubted(connection: Connection, question: str) -> bool:
    """Whether any answer to it has been asked again."""
    return any(connection.scalars(select(lessons.c.doubted).where(lessons.c.question == question)).all())


def gradable(connection: Connection, team: str, after_answer: int, after_lesson: int) -> Standards:
    """The team's lessons that have a standard, of those that are later than these ids or whose answer is."""
    answer = select(func.max(answers.c.id)).where(answers.c.question == lessons.c.question).scalar_subquery()
    query = select(lessons.c.question, lessons.c.by_gold, lessons.c.id, answer)
    answered = lessons.c.question.in_(select(answers.c.question).where(answers.c.id > after_answer))
    return {
        (question, by_gold): (id, answer)
        for new in [lessons.c.id > after_lesson, *[answered] * (after_lesson > 0)]
        for question, by_gold, id, answer in connection.execute(
            query.where(new, unindexed(lessons.c.team) == team)
        )
        if by_gold or answer is not None
    }


def load(connection: Connection, ids: Iterable[int]) -> list[Stored]:
    query = select(lessons).order_by(lessons.c.id)
    return [row for part in chunks(ids) for row in connection.execute(query.where(lessons.c.id.in_(part)))]


def studied(connection: Connection, team: str, by_gold: bool) -> set[str]:
    query = select(lessons.c.question).where(lessons.c.team == team, lessons.c.by_gold == by_gold)
    return set(connection.scalars(query))


def audits_of(connection: Connection, questions: Iterable[str]) -> list[int]:
    """The ids of these questions' audits that stand for answers released unseen."""
    query = select(lessons.c.id).where(unindexed(lessons.c.checks).is_not(None))
    return [
        id
        for part in chunks(questions)
        for id in connection.scalars(query.where(lessons.c.question.in_(part)))
    ]


def graded_in(connection: Connection, batch: str) -> dict[str, tuple[float, bool]]:
    """By question, the chance that it had of being asked, and whether the team was right."""
    query = select(*lessons.c["question", "probability", "took_right"]).where(lessons.c.batch == batch)
    rows = connection.execute(query.where(lessons.c.took_right.is_not(None)))
    return {question: (probability, right) for question, probability, right in rows}


def ungrade(connection: Connection, question: str) -> None:
    """Its answer has been taken back."""
    by_expert = update(lessons).where(lessons.c.question == question, ~lessons.c.by_gold)
    connection.execute(by_expert.values(grades=None, label=None, graded_by=None, took_right=None))
