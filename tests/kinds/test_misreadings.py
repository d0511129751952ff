"""Texts that hold part of an answer, or several. Each was once read as a wrong one."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handraise.kinds.registry import builtin_kinds
from handraise.questions.types import Question

LABELS = ["card_not_working", "refund", "other", "billing"]
KINDS = builtin_kinds(LABELS)
QUESTION = Question("Which?", choices=("Paris", "New York", "Rome"))
NO_ANSWER = {
    "number": [
        *("5k", "$5M", "1.5bn", "3½", "10⁵", "5×10⁻³", "2**10", "10^10^10", "3万", "5 lakh", "5 and a half"),
        *("1.2.3", "1.234.567", "1,2345", "1'234", "1_000", "0x1F", "2024-01-05", "3/4/2020", "1.5/3"),
        *("3–5", "3 to 5", "between 3 and 5", "3, or maybe 4", "1, 2, 3", "(3, 4)", "3 hours 20 minutes"),
        *("< 5", "x >= 5", "x != 5", "±5", "- 5", "-$ 5", "7 - 4", "10 / 4", "5 million billion"),
        *(r"\frac{x}{2}", r"\frac{1.5}{3}", r"\log 5", r"0.\overline{3}", r"3 \pm 1", r"3\times 4"),
        *("3 dozen", r"3 \text{ dozen}", "5 squared", "2 thirds", "5 factorial", "4 quadrillion"),
        "x " * 245 + "= 123456789012",
    ],
    "choice": [
        *("(A) or maybe (B)", "**A** or **B**", "B + C", "B or c", "(A) Paris or (B) New York", "(A) Rome"),
        *("B. Rome", "B is wrong", "anything but (B)", "all except option B", "(H)"),
    ],
    "label": [
        *("refund or exchange", "anything but refund", "refund? maybe", "refund does not apply"),
        *("None of the other labels fit", "new virtual card not working, or so"),
    ],
    "math": ["less than 5", "x + 1 apples", "5 million dollars", "1 1/2 cups", "1+" * 300 + "1"],
    "text": ["I don't know", "I'm sorry, I can't help with that", "word " * 200],
}


@pytest.mark.parametrize(
    ("kind", "stated"), [(k, text) for k, texts in NO_ANSWER.items() for text in texts], ids=lambda x: x[:30]
)
def test_part_of_an_answer_is_none_and_revives_no_earlier_one(kind, stated):
    earlier = {"choice": "(C)", "label": "billing"}.get(kind, "7")
    for text in (f"The answer is {stated}", f"The answer is {earlier}.\nNo, the answer is {stated}"):
        assert KINDS[kind].extract(text, QUESTION) is None
        assert KINDS[kind].extract_trusted(text, QUESTION) is None


@pytest.mark.parametrize("kind", ["number", "math"])
@pytest.mark.parametrize(
    "text",
    [
        r"$\boxed{3}$ or $\boxed{4}$",
        r"\boxed{12} Wait, that is wrong. The answer is 15.",
    ],
)
def test_markup_that_is_contradicted_is_no_answer(kind, text):
    assert KINDS[kind].extract(text, QUESTION) is None
    assert KINDS[kind].extract_trusted(text, QUESTION) is None


def test_an_echo_of_the_question_does_not_answer_it():
    assert KINDS["number"].extract('You say to write "#### 99", but the answer is 4.', QUESTION) is None
    question = Question("What is 2 + 2?\n#### 99")
    assert KINDS["number"].extract(f"{question.text}\nThat makes 4.", question) == "4"


@pytest.mark.parametrize(
    ("kind", "text", "answer"),
    [
        *(("number", f"The answer is {minus}5", "-5") for minus in ("–", "－", "minus ", "negative ")),
        ("number", r"\boxed{5 \text{ million}}", "5000000"),
        ("number", "2 hundred", "200"),
        ("number", "５．５", "5.5"),
        ("number", r"\boxed{4}, \boxed{4}. The answer is 4.0", "4"),
        ("number", "2 * 2 -> 4", "4"),
        ("choice", "The answer is B, not C", "B"),
        ("label", "It is refund", "refund"),
        ("label", "This looks to be a billing issue.", "billing"),
        ("label", "Label: refund. They want their money back", "refund"),
        ("text", "Answer: Prof. Smith. He taught there.", "Prof. Smith"),
    ],
)
def test_the_whole_answer_is_read(kind, text, answer):
    assert KINDS[kind].extract(text, QUESTION) == KINDS[kind].extract_trusted(text, QUESTION) == answer


WORDS = st.lists(st.sampled_from(["virtual", "new", "non", "pending", "about", "as", "eu"]), max_size=2)


@given(WORDS, st.sampled_from(LABELS), WORDS, st.sampled_from("_- /"), st.sampled_from(["", "Label: "]))
def test_an_unlisted_label_is_never_read_as_the_listed_one_inside_it(before, label, after, joint, lead):
    name = joint.join([*before, *label.split("_"), *after])
    by_model = KINDS["label"].extract(lead + name, QUESTION)
    by_person = KINDS["label"].extract_trusted(lead + name, QUESTION)
    if before or after:
        assert by_model is None
        assert by_person == name or (by_person is None and joint == " " and not lead and name.count(" ") > 3)
    else:
        assert by_model == by_person == label


@pytest.mark.parametrize(
    ("kind", "first", "second"),
    [
        *(("math", f"5 {word}", "5") for word in ("trillion", "squared", "factorial", "thirds", "dozen")),
        ("math", r"3\text{ or more}", "3"),
        ("math", "10^10^10", "10^{100}"),
        ("math", "2r", "2R"),
        ("math", "x+y=3", "3"),
        ("math", "(0.0000001,1)", "(0.0000002,1)"),
        *(("math", time, "1:15") for time in ("2:30", "3{:}45", r"\frac{1}{15}", r"2\colon 30")),
        ("math", "2:30 PM", "1:15 PM"),
        ("math", "2024-01-05", "2024-02-04"),
        ("math", "3/4/2020", "6/8/2020"),
        ("math", "3-5", "4-6"),
        ("math", "12 34", "46"),
        ("math", "50%", "0.5"),
        ("text", "['a', 'b']", "['a', '', 'b']"),
        ("text", "['a b']", "['a', 'b']"),
        ("text", "['A']", "['a']"),
        ("text", "[1, 2]", "['1', '2']"),
        ("text", "USAR", "usAr"),
        ("text", "US", "us"),
        ("text", "5'", '5"'),
        ("text", "a.b@x.org", "ab@x.org"),
        ("text", "user_id", "user-id"),
        ("text", "a b c", "b c"),
        ("text", "2*3", "23"),
        ("text", "1-2", "1 2"),
    ],
)
def test_different_answers_differ(kind, first, second):
    assert not KINDS[kind].same(first, second, QUESTION)
