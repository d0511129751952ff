"""Finding questions by their words, on both engines."""

from sqlalchemy import select

from handraise.questions.types import Question, Row
from handraise.store import questions
from handraise.store.tables import questions as table
from handraise.store.word_search import question_has_words

SEARCHES = {
    "How do I top up?": ["top", "UP? how"],
    "Über die Straße": ["über", "ÜBER", "u\u0308ber", "strasse", "STRAẞE"],
    "ΟΔΟΣ Привет": ["οδος", "οδοσ", "пРИВЕТ"],
    'Say "100%" in C:\\temp': ['"100%"', "%", "c:\\TEMP"],
    "before\0after\nline ﬁle": ["after before", "line", "FILE"],
}


def test_words_are_found_in_the_text_alone_and_in_any_case(database):
    rows = [Row(str(n), Question(text, topic="billing", scope="shop")) for n, text in enumerate(SEARCHES)]
    with database.write() as connection:
        questions.add_questions(connection, rows, "file")

    def found(search, *more):
        with database.read() as connection:
            bodies = connection.scalars(select(table.c.body).where(question_has_words(search, "text", *more)))
            return [questions.QUESTION.validate_json(body).text for body in bodies]

    for text, searches in SEARCHES.items():
        for search in searches:
            assert found(search) == [text], search
    for search in ("topic", "null", "billing", "_", "nline", "top über", "\0\1"):
        assert found(search) == [], search
    assert len(found(" ")) == len(SEARCHES)
    assert found("SHOP über", "context", "scope") == ["Über die Straße"]
