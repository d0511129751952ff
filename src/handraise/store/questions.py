"""Questions by their content, with their embeddings and the experts' answers to them."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from pydantic import TypeAdapter
from sqlalchemy import Connection, Select, bindparam, func, select, update
from sqlalchemy.dialects.sqlite import insert

from handraise.errors import InputError
from handraise.questions.types import Question, Row
from handraise.store.database import chunks
from handraise.store.tables import aliases, answers, questions, recalls, tickets

ID_LENGTH = 12
"""A ticket's id is this much of its question's key."""
QUESTION = TypeAdapter(Question)


@dataclass(frozen=True, slots=True)
class Answer:
    """Answers are only appended. The latest to a question supersedes the others."""

    id: int
    question: str
    kind: str
    text: str
    author: str
    created: float


def add_questions(connection: Connection, rows: Sequence[Row], origin: str) -> None:
    now = time.time()
    for part in chunks(rows):
        asked = [(row.question.key, row.question, row.id) for row in part]
        connection.execute(
            insert(questions).on_conflict_do_nothing(),
            [
                {
                    "key": key,
                    "scope": q.scope,
                    "task": q.task,
                    "body": QUESTION.dump_json(q).decode(),
                    "created": now,
                }
                for key, q, _ in asked
            ],
        )
        connection.execute(
            insert(aliases).on_conflict_do_nothing(),
            [{"id": name, "origin": origin, "question": key} for key, _, name in asked],
        )


def embeddings(connection: Connection, keys: Iterable[str], encoder: str) -> dict[str, bytes]:
    query = select(questions.c.key, questions.c.embedding).where(questions.c.encoder == encoder)
    return {
        key: vector
        for part in chunks(keys)
        for key, vector in connection.execute(query.where(questions.c.key.in_(part)))
    }


def add_embeddings(connection: Connection, vectors: Mapping[str, bytes], encoder: str) -> None:
    statement = update(questions).where(questions.c.key == bindparam("of")).values(encoder=encoder)
    connection.execute(statement, [{"of": key, "embedding": vector} for key, vector in vectors.items()])


def add_recalls(connection: Connection, pairs: Iterable[tuple[str, str]]) -> None:
    if rows := [{"question": question, "solved": solved} for question, solved in pairs]:
        connection.execute(insert(recalls).on_conflict_do_nothing(), rows)


def add_answers(connection: Connection, given: Sequence[tuple[Question, str]], author: str) -> None:
    """Append experts' answers, and close the tickets that waited for them."""
    now = time.time()
    for part in chunks(given):
        rows = [
            {"question": q.key, "kind": q.kind, "text": text, "author": author, "created": now}
            for q, text in part
        ]
        connection.execute(insert(answers), rows)
        waited = tickets.c.question.in_([row["question"] for row in rows]) & tickets.c.closed.is_(None)
        connection.execute(update(tickets).where(waited).values(closed=now))


def standing(connection: Connection, asked: Iterable[Question]) -> dict[str, Answer]:
    """The latest answer to each question, where one that was given under its kind comes first."""
    kinds, found = {question.key: question.kind for question in asked}, dict[str, Answer]()
    for part in chunks(kinds):
        for row in connection.execute(
            select(answers).where(answers.c.question.in_(part)).order_by(answers.c.id)
        ):
            kind = kinds[row.question]
            if row.kind == kind or row.question not in found or found[row.question].kind != kind:
                found[row.question] = Answer(*row)
    return found


def answered_since(connection: Connection, after: int) -> set[str]:
    return set(connection.scalars(select(answers.c.question).where(answers.c.id > after)))


def answers_since(connection: Connection, after: int, scope: str) -> list[tuple[Question, Answer]]:
    """A scope's answers after the one with this id, oldest first, corrections included."""
    query = (
        select(questions.c.body, answers)
        .join_from(answers, questions)
        .where(answers.c.id > after, questions.c.scope == scope)
        .order_by(answers.c.id)
    )
    return [(QUESTION.validate_json(row[0]), Answer(*row[1:])) for row in connection.execute(query)]


def ever_given(connection: Connection, keys: Iterable[str]) -> set[tuple[str, str]]:
    """Each of these questions' keys with each text that it was ever answered with."""
    query = select(answers.c.question, answers.c.text)
    found = (
        row for part in chunks(keys) for row in connection.execute(query.where(answers.c.question.in_(part)))
    )
    return {(key, text) for key, text in found}


def last_answer(connection: Connection) -> int:
    return connection.scalar(select(func.max(answers.c.id))) or 0


def named(connection: Connection, among: Select[str], name: str, origin: str | None) -> set[str]:
    """An id is a row's, or the start of a question's key, as a ticket's is."""
    rows = select(aliases.c.question, aliases.c.origin).where(
        aliases.c.id == name, aliases.c.question.in_(among)
    )
    found = connection.execute(rows if origin is None else rows.where(aliases.c.origin == origin)).all()
    keys = {row.question for row in found}
    if len(keys) > 1 and (name.isdigit() or len({row.origin for row in found}) > 1):  # a position, perhaps
        bodies = connection.execute(
            select(questions.c.key, questions.c.body).where(questions.c.key.in_(sorted(keys)[:5]))
        )
        shown = ", ".join(
            f"{key[:ID_LENGTH]} ({QUESTION.validate_json(body).text[:30]!r})" for key, body in bodies
        )
        raise InputError(f"the id {name!r} names {len(keys)} questions; choose among {shown}")
    if len(name) == ID_LENGTH:
        keys.update(connection.scalars(among.where(questions.c.key.between(name, f"{name}g"))))
    if not keys:
        raise InputError(f"no question or ticket has the id {name!r}")
    return keys


def load(connection: Connection, key: str) -> Question:
    return QUESTION.validate_json(
        connection.execute(select(questions.c.body).where(questions.c.key == key)).scalar_one()
    )
