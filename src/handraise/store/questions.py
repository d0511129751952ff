"""Questions by their content, with their embeddings and the experts' answers to them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    bindparam,
    case,
    exists,
    func,
    insert,
    select,
    update,
)

from handraise import clock
from handraise.errors import InputError
from handraise.questions.types import Question, Row
from handraise.store import news, ticket_closing
from handraise.store.backends.sql import insert_new
from handraise.store.database import chunks, unindexed
from handraise.store.home_state import Moment
from handraise.store.scopes import Sources, content_of, starting
from handraise.store.tables import aliases, answers, generals, questions, recalls

LONGEST_LOOKUP = 256
"""More characters than any id has."""
ID_LENGTH = 12
"""A ticket's id is this much of its question's key."""
RETRACTION = ""
"""Appended to take the answer before it back. No kind can read it, so the question waits again."""
IMPORTED, STORED = FROM_FILES = ("imported", "stored")
"""The authors of the answers that came with a file, by `train` and by `--expert stored`."""
QUESTION = TypeAdapter(Question)
ROW = TypeAdapter(Row)
_LAST_ANSWER, _LAST_GENERAL = select(func.max(answers.c.id)), select(func.max(generals.c.id))
_ANSWERS_TO = select(answers).where(answers.c.question.in_(bindparam("keys"))).order_by(answers.c.id)
_EMBEDDINGS = select(questions.c.key, questions.c.embedding).where(
    questions.c.encoder == bindparam("encoder"), questions.c.key.in_(bindparam("keys"))
)
_ALL_KEYS = select(questions.c.key)
_CHANGE = update(questions).where(questions.c.key == bindparam("of"))
_ADD_QUESTIONS, _ADD_ALIASES, _ADD_RECALLS = map(insert_new, (questions, aliases, recalls))


@dataclass(frozen=True, slots=True)
class Answer:
    """Answers are only appended. The latest to a question supersedes the others."""

    id: int
    question: str
    kind: str
    text: str
    author: str
    created: float
    scope: str = ""


def add_questions(connection: Connection, rows: Sequence[Row], origin: str) -> None:
    now = clock.now()
    for part in chunks(rows):
        asked = [(row.question.key, row.question, row.id) for row in part]
        connection.execute(
            _ADD_QUESTIONS,
            [
                {
                    "key": key,
                    "scope": q.scope,
                    "task": q.task,
                    "body": QUESTION.dump_json(q).decode(),
                    "created": now,
                    "content": content_of(q) if q.scope else key,
                }
                for key, q, _ in asked
            ],
        )
        connection.execute(
            _ADD_ALIASES,
            [{"id": name, "origin": origin, "question": key} for key, _, name in asked],
        )


def existing(connection: Connection, keys: Iterable[str]) -> set[str]:
    return {
        key for part in chunks(keys) for key in connection.scalars(_ALL_KEYS.where(questions.c.key.in_(part)))
    }


def came_with(connection: Connection, keys: Iterable[str], origin: str) -> set[str]:
    """Those of these questions that this file has had."""
    query = select(aliases.c.question).where(unindexed(aliases.c.origin) == origin)
    return {
        key for part in chunks(keys) for key in connection.scalars(query.where(aliases.c.question.in_(part)))
    }


def collect(connection: Connection, key: str, episode: str) -> str:
    """Give a question's answer to this episode alone, unless another has it. Returns the one that has."""
    free = (questions.c.key == key, questions.c.collector.is_(None))
    connection.execute(update(questions).where(*free).values(collector=episode))
    return collectors(connection, [key]).get(key, "")


def collectors(connection: Connection, keys: Iterable[str]) -> dict[str, str]:
    query = select(questions.c.key, questions.c.collector).where(questions.c.collector.is_not(None))
    found = (connection.execute(query.where(questions.c.key.in_(part))) for part in chunks(keys))
    return {key: episode for rows in found for key, episode in rows}


def embeddings(connection: Connection, keys: Iterable[str], encoder: str) -> dict[str, bytes]:
    return {
        key: vector
        for part in chunks(keys)
        for key, vector in connection.execute(_EMBEDDINGS, {"keys": part, "encoder": encoder})
    }


def add_embeddings(connection: Connection, vectors: Mapping[str, bytes], encoder: str) -> None:
    connection.execute(
        _CHANGE, [{"of": key, "embedding": v, "encoder": encoder} for key, v in vectors.items()]
    )


def add_recalls(connection: Connection, pairs: Iterable[tuple[str, str]]) -> None:
    if rows := [{"question": question, "solved": solved} for question, solved in pairs]:
        connection.execute(_ADD_RECALLS, rows)


def add_answers(connection: Connection, given: Sequence[tuple[Question, str]], author: str) -> None:
    """Append experts' answers, and close the tickets that waited for them."""
    now = clock.now()
    for part in chunks(given):
        rows = [
            {
                "question": q.key,
                "scope": q.scope,
                "kind": q.kind,
                "text": text,
                "author": author,
                "created": now,
            }
            for q, text in part
        ]
        connection.execute(insert(answers), rows)
        keys = [question.key for question, _ in part]
        ticket_closing.close(connection, keys, "answered", now)
        news.add(connection, keys)


def standing(connection: Connection, asked: Iterable[Question]) -> dict[str, Answer]:
    """The latest answer to each question or, failing that, to the same one marked as general."""
    return {key: given for key, given in last_word(connection, asked).items() if given.text != RETRACTION}


def last_word(connection: Connection, asked: Iterable[Question]) -> dict[str, Answer]:
    """As `standing`, and with the retraction where an answer was taken back."""
    by_key = {question.key: question for question in asked}
    found = _latest(connection, {key: question.kind for key, question in by_key.items()})
    unanswered = [key for key in by_key if key not in found or found[key].text == RETRACTION]
    if unanswered and last_general(connection):
        contents = {key: content_of(by_key[key]) for key in unanswered}
        marked: dict[str, str] = {}
        for part in chunks(set(contents.values())):
            query = select(generals.c.content, generals.c.question).where(generals.c.content.in_(part))
            marked |= dict(connection.execute(query.order_by(generals.c.id)).all())
        source = {key: marked[content] for key, content in contents.items() if content in marked}
        given = _latest(connection, {other: by_key[key].kind for key, other in source.items()})
        found |= {key: given[other] for key, other in source.items() if other in given}
    return found


def answer_to(connection: Connection, question: Question) -> Answer | None:
    return standing(connection, [question]).get(question.key)


def get_answer(connection: Connection, id: int) -> Answer:
    return Answer(*connection.execute(select(answers).where(answers.c.id == id)).one())


def find_answer(connection: Connection, id: int) -> Answer | None:
    row = connection.execute(select(answers).where(answers.c.id == id)).first()
    return Answer(*row) if row else None


def answers_of(connection: Connection, kind: str, after: int, count: int) -> list[Answer]:
    """The first so many of this kind after that id."""
    query = select(answers).where(answers.c.id > after, answers.c.kind == kind).order_by(answers.c.id)
    return [Answer(*row) for row in connection.execute(query.limit(count))]


def history(connection: Connection, question: str) -> list[Answer]:
    """All that was ever appended for a question, the oldest first."""
    return [Answer(*row) for row in connection.execute(_ANSWERS_TO, {"keys": [question]})]


def author_of(question: ColumnElement[str]) -> ColumnElement[Any]:
    """Who gave the latest answer to the question in this column. Null if there is none, or it is undone."""
    return _of_latest(question, answers.c.author)


def text_of_answer(question: ColumnElement[str]) -> ColumnElement[Any]:
    """What that answer says."""
    return _of_latest(question, answers.c.text)


def _of_latest(question: ColumnElement[str], column: ColumnElement[str]) -> ColumnElement[Any]:
    value = select(case((answers.c.text != RETRACTION, column)))
    return (
        value.where(answers.c.question == question).order_by(answers.c.id.desc()).limit(1).scalar_subquery()
    )


def count_all(connection: Connection) -> int:
    return connection.scalar(select(func.count(questions.c.key))) or 0


def count_answered(connection: Connection) -> int:
    latest = answers.c.id.in_(select(func.max(answers.c.id)).group_by(answers.c.question))
    return connection.scalar(select(func.count()).where(latest, answers.c.text != RETRACTION)) or 0


def _latest(connection: Connection, kinds: Mapping[str, str | None]) -> dict[str, Answer]:
    """An answer that was given under the question's kind comes first."""
    found: dict[str, Answer] = {}
    for part in chunks(kinds):
        for row in connection.execute(_ANSWERS_TO, {"keys": part}):
            kind = kinds[row.question]
            if row.kind == kind or row.question not in found or found[row.question].kind != kind:
                found[row.question] = Answer(*row)
    return found


def answered_since(connection: Connection, after: int) -> set[str]:
    return set(connection.scalars(select(answers.c.question).where(answers.c.id > after)))


def answers_since(connection: Connection, seen: Moment, sources: Sources) -> list[tuple[Question, Answer]]:
    """The answers that came, or became general, after that moment. Oldest first, with corrections."""
    new = answers.c.id > seen.answer
    conditions: list[ColumnElement[bool]] = [new & (answers.c.scope == scope) for scope in sources.scopes]
    if sources.users:
        conditions.append(new & starting(unindexed(answers.c.scope), sources.users))
    if sources.general:
        conditions.append(new & exists().where(generals.c.question == answers.c.question))
        marked = select(generals.c.question).where(generals.c.id > seen.general)
        conditions.append(answers.c.question.in_(marked))
    query = select(questions.c.body, answers).join_from(answers, questions)
    rows = {row.id: row for where in conditions for row in connection.execute(query.where(where))}
    return [(QUESTION.validate_json(rows[id][0]), Answer(*rows[id][1:])) for id in sorted(rows)]


def ever_given(connection: Connection, keys: Iterable[str]) -> set[tuple[str, str]]:
    """Each of these questions' keys with each text that it was ever answered with."""
    query = select(answers.c.question, answers.c.text)
    found = (
        row for part in chunks(keys) for row in connection.execute(query.where(answers.c.question.in_(part)))
    )
    return {(key, text) for key, text in found}


def last_answer(connection: Connection) -> int:
    return connection.scalar(_LAST_ANSWER) or 0


def last_general(connection: Connection) -> int:
    return connection.scalar(_LAST_GENERAL) or 0


def named(
    connection: Connection, name: str, among: Select[str] = _ALL_KEYS, origin: str | None = None
) -> set[str]:
    """The questions with this id: a row's, or the start of a question's key, as a ticket's is."""
    name = name[:LONGEST_LOOKUP].encode(errors="replace").decode()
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
