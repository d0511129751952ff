import math
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from value_worlds import drafted, start

from handraise.policy.arithmetic import plain, steps
from handraise.policy.features import evidence
from handraise.questions.types import Question


def cues(question, text, answer):
    state = drafted(start("a", question=question), 0, 0, text=text)
    return evidence(replace(state, drafts=(replace(state.drafts[0], answer=answer),))).drafts[0]


@pytest.mark.parametrize(
    ("text", "verdicts"),
    [
        ("She has 16 - 3 = 13 eggs. Then 13 x $2 = $28.", [True, False]),
        ("So 4 boxes * 1,200 nails per box = <<4*1200=4800>>4,800 nails", [True]),
        (r"$2 \times (3 + 4) = 15$ and so \frac{1}{4} + 1 = 1.25", [False, True]),
        ("10 / 3 = 3.33, 2(3 + 1) = 8", [True, True]),
        ("12 + 3 * 2 = 12 + 6 = 18", [True]),
        ("x + 2 * 3 = 10, y^2 + 1 = 5, 2 ** 9 ** 9 + 1 = 1, 1 / 0 = 3", []),
        ("1 + " * 50 + "1 = 51", []),
    ],
)
def test_only_plain_sums_are_checked(text, verdicts):
    assert [step.holds for step in steps(plain(text))] == verdicts


def test_a_flawed_solution_draws_more_doubt():
    question = Question("Ann has 12 pens and buys 6. She loses 50% of them. How many are left?")
    sound = cues(question, "12 + 6 = 18, and 18 * 0.5 = 9.", "9")
    flawed = cues(question, "Assuming none is lost, 12 + 6 = 17.5, which is", "17.5")
    for name in ("wrong sums", "numbers ignored", "hedges", "odd fraction", "unfinished"):
        assert flawed[name] > sound[name] == 0
    assert flawed["doubt"] > sound["doubt"]


def test_a_choice_is_compared_with_the_working():
    question = Question("How far?", choices=("12.5 km", "40 km"))
    led, leapt = (cues(question, "It goes 25 / 2 = 12.5 km.", letter) for letter in "AB")
    assert (led["choice derived"], led["choice near"], led["choice in text"]) == (1, 1, 1)
    assert (leapt["choice derived"], leapt["choice near"], leapt["choice in text"]) == (0, 0, 0)


def test_overlap_leaves_out_the_questions_own_words():
    state = start(*"abc", question=Question("Count the 7 sheep"))
    for agent, text in enumerate(["Count the 7 sheep twice: 14", "twice gives 14", "Count the 7 sheep"]):
        state = drafted(state, agent, 0, text=text)
    assert evidence(state).overlaps == [(0, 1, 2 / 3, 1), (0, 2, 0, 0), (1, 2, 0, 0)]


TEXTS = st.text() | st.text("0123456789.,+-*/()=x% \n²٣", max_size=200)


@given(TEXTS, st.lists(TEXTS, max_size=3), TEXTS, st.none() | st.just("A") | TEXTS)
def test_any_text_gives_finite_cues(question, choices, text, answer):
    assert all(map(math.isfinite, cues(Question(question, choices=tuple(choices)), text, answer).values()))
