from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handraise.errors import InputError
from handraise.kinds.number import Number
from handraise.questions.types import Question

KIND, QUESTION = Number(), Question("How many apples are left?")


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("4.0", "4"),
        ("-0.0", "0"),
        ("100", "100"),
        ('```json\n{"answer": "5", "reasoning": "2 + 3, over 7 days"}\n```', "5"),
        ('{"reasoning": "he said "so" 3 times, "answer": 12}', "12"),
        ('{"reasoning": "9 * 2", "answer": "She makes $18 a day"}', "18"),
        (r"So \boxed{\frac{3}{4}} of 8 are left", "0.75"),
        (r"\boxed{1{,}000}", "1000"),
        (r"\boxed{-\dfrac{1}{3}}", "-1/3"),
        ("9 * 2 = <<9*2=18>>18\n#### 18", "18"),
        ("#### 1. Count\nThere are 7", "7"),
        ("The answer is **$1,234.50** for 3 people.", "1234.5"),
        ("**Final Answer:** 12 apples in 3 bags", "12"),
        ("Answer: Tom has 3 apples and buys 4. Now he has 7.", "7"),
        ("Answer:\n1. Tom has three\n2. He ends with 7", "7"),
        ("The answer is 3 + 4 = 7.", "7"),
        ("The answer is 5. Wait, no. The answer is 6.", "6"),
        ("It falls to −5 degrees", "-5"),
        ("a loss, so -$20", "-20"),
        ("She keeps 2 1/2 cups", "2.5"),
        ("25%", "25"),
        ("1.5 million", "1500000"),
        ("2.5e-3", "0.0025"),
        (r"3 \times 10^{4}", "30000"),
        ("1.234,5", "1234.5"),
        ("0,125", "0.125"),
        ("1,00,000", "100000"),
        ("12 m^2 is the area, so the answer is 12 m^2", "12"),
        ("#### 8\n\nQuestion: How old is Sam?\nAnswer: 40\n#### 40", "8"),
        ("Q: How old is Sam?\n#### 40\nQ: How many apples are left?\n#### 8", "8"),
        ("<think>The answer is 3.</think>It is 4.", "4"),
        ("<think>The answer is 3.", None),
        ('{"reasoning": "He has 3", "answer": "unknown"}', None),
        ("He has 3 bags. The total cannot be determined.", None),
        ("The answer is 3 or 4", None),
        ("The answer is 2^10", None),
        (r"\boxed{2\sqrt{3}}", None),
        ("1/0", None),
        ("1e999999999", None),
        pytest.param("9" * 5000, None, id="5000 digits"),
        ("", None),
    ],
)
def test_reads_what_models_write(reply, answer):
    assert KIND.extract(reply, QUESTION) == answer


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("First, 3 + 4 = 7. Then", None),
        ("The answer is 12", None),
        ("The answer is 12.", None),
        ('{"answer": "12', None),
        (r"\boxed{12", None),
        ("The answer is 12. To check this, 3", "12"),
        (r"\boxed{12} and then 5", "12"),
        ("She has 12.\nQuestion: How old is", "12"),
    ],
)
def test_a_cut_off_reply_needs_a_whole_stated_answer(reply, answer):
    assert KIND.extract(reply, QUESTION, cut_off=True) == answer


@given(st.decimals(-(10**12), 10**12, places=4))
def test_every_spelling_of_a_number_has_one_form(value):
    answer = KIND.extract(f"The answer is {value:,f}.", QUESTION)
    assert Decimal(answer) == value
    assert KIND.extract(answer, QUESTION) == KIND.extract(f"#### {value:f}", QUESTION) == answer


def test_gold_goes_through_extraction():
    assert KIND.grade("1200", "600 * 2 = 1200\n#### 1,200", QUESTION)
    assert not KIND.grade("600", "600 * 2 = 1200\n#### 1,200", QUESTION)
    with pytest.raises(InputError, match="no number"):
        KIND.check(QUESTION, "many")


@pytest.mark.parametrize(
    "text",
    [
        *("(4)", "4-", "4−", "4.00 -", "($4.00)", "$(1,234.50)", "( 4 )", "(4%)", "(USD 4)", "(4 million)"),
        *("The answer is (4).", "Net income: 4- EUR", "#### 4-", "10 - 14 = (4)", "Answer: (4). We lost 4"),
    ],
)
def test_an_accountants_negative_is_never_read_as_positive(text):
    assert KIND.extract_trusted(text, QUESTION) is None
    with pytest.raises(InputError, match="no number"):
        KIND.check(QUESTION, text)


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("(-4)", "-4"),
        (r"So \(4\) are left", "4"),
        ("The answer is 4 - she ate the rest", "4"),
        ("a 4-day week", "4"),
        ("Step (4) leaves 2 * 2\n#### 4", "4"),
    ],
)
def test_other_brackets_and_dashes_leave_the_sign_alone(text, answer):
    assert KIND.extract_trusted(text, QUESTION) == answer
