"""Questions by their content, with their embeddings and the experts' answers to them."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from pydantic import TypeAdapter
from sqlalchemy import Connection, bindparam, func, select, update
from sqlalchemy.dialects.sqlite import insert

from handraise.questions.types import Question, Row
from handraise.store.database import chunks
from handraise.store.tables import aliases, answers, questions, recalls, tickets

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


def answers_to(connection: Connection, keys: Iterable[str]) -> dict[str, Answer]:
    query = select(answers).order_by(answers.c.id)
    return {
        row.question: Answer(*row)
        for part in chunks(keys)
        for row in connection.execute(query.where(answers.c.question.in_(part)))
    }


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
