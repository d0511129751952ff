"""Conditions that find words in stored text, in any case and script: "über" finds "Über"."""

from typing import Any

from sqlalchemy import ColumnElement, and_, func, literal, true

from handraise.store.backends.sql import Folded, JsonField, Position, Text
from handraise.store.tables import questions

MOST_WORDS = 10


def has_words(search: str, *texts: ColumnElement[Any]) -> ColumnElement[bool]:
    """Each word of the search is part of one of the texts, which may be null. No index helps with it."""
    whole: ColumnElement[str] = literal("", Text)
    for text in texts:
        whole = whole + func.coalesce(text, "", type_=Text) + " "
    words = search.split()[:MOST_WORDS]
    return and_(true(), *(Position(Folded(whole), Folded(literal(word, Text))) > 0 for word in words))


def question_has_words(search: str, *fields: str) -> ColumnElement[bool]:
    """In these fields of a question, and not in the names of its stored fields.

    Parsing a body costs more than searching it, so it is first searched whole for the words that JSON leaves
    as they are.
    """
    plain = " ".join(filter(str.isalnum, search.split()[:MOST_WORDS]))
    texts = (JsonField(questions.c.body, field) for field in fields)
    return has_words(plain, questions.c.body) & has_words(search, *texts)
