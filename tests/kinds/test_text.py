import pytest

from handraise.kinds.open import Open
from handraise.kinds.text import Text
from handraise.questions.types import Question

QUESTION = Question("Where?")


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Paris.", "Paris"),
        ("NA", "NA"),
        ("It is on a river.\nAnswer: **St. Louis**. It has an arch.", "St. Louis"),
        ('{"answer": "None"}', "None"),
        ("It could be here.\nOr there.", None),
        ("I don't know.", None),
        ('{"answer": {"a": 1}}', '{"a": 1}'),
        ('{"answer": ["a}", "b"], "why": "x"}', '["a}", "b"]'),
        ('{"answer": 5, "why": "x"}', "5"),
        ('Answer: {"a": "x. Y"}. That is all.', '{"a": "x. Y"}'),
        ('Answer: {\n"a": 1\n}\nDone.', '{\n"a": 1\n}'),
        ('Answer: {"a": 1', None),
        ("Answer: ```json\n1\n```", None),
        *((f"Answer: {whole}", whole) for whole in ("'a', 'b'", "__init__", "*.py", '5"')),
        *((reply, "Paris") for reply in ('"Answer: Paris"', "**Answer: Paris.**", 'Answer: **"Paris"**.')),
    ],
)
def test_short_answers(reply, answer):
    assert Text().extract(reply, QUESTION) == answer


def test_short_answers_agree_up_to_spelling():
    assert Text().same("The Eiffel-Tower", "eiffel tower!", QUESTION)
    for first, second in [("C++", "C"), ("1.5", "15"), ("1,5", "15"), ("-5", "5"), ("2²", "22")]:
        assert not Text().same(first, second, QUESTION)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("['a', 'b']", '["a","b"]'),
        ("U.S.", "US"),
        ("Washington, D.C.", "washington DC"),
        ("May 5, 2020", "may 5 2020"),
    ],
)
def test_what_prose_or_json_may_vary_agrees(first, second):
    assert Text().same(first, second, QUESTION)


def test_an_open_answer_is_the_whole_finished_reply():
    reply = "The answer is 4.\nQuestion: why?"
    assert Open().extract(f"<think>hm</think>\n{reply}\n", QUESTION) == reply
    assert Open().extract(reply, QUESTION, cut_off=True) is None
    assert Open().same("Restart  it.", "restart it", QUESTION)
