from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handraise.kinds.open import MAX_CLAIMS, Open
from handraise.questions.types import Question

KIND, QUESTION = Open(), Question("Can I cancel my booking?")
DRAFT = "Yes, you can cancel until 5 May. We will refund the deposit to your card."
TERMS = " ".join(f"Room {n} has a view of the garden." for n in range(150))


def no_judge(premise, claim):
    raise AssertionError("the model was asked")


@pytest.mark.parametrize(
    "edit",
    [
        DRAFT.replace("deposit", "depsoit"),
        "You can cancel until May 5. The deposit will be refunded to your card.",
        f"Hello Jo,\n\n{DRAFT.replace('We will', 'We’ll')}\n\nKind regards,\nSam",
    ],
)
def test_a_light_edit_agrees(edit):
    assert KIND.same(edit, DRAFT, QUESTION)


@pytest.mark.parametrize(
    "edit",
    [
        DRAFT.replace("Yes, you can", "No, you cannot"),
        DRAFT.replace("5 May", "6 May"),
        DRAFT.replace("May", "March"),
        DRAFT.replace("will", "will not"),
        DRAFT.replace("card", "card if you booked online"),
        DRAFT.replace("the deposit", "half the deposit"),
        "Yes, you can cancel until 5 May.",
        f"{DRAFT} Sorry, but this excludes group bookings.",
        f"{DRAFT}\nThanks,\nbut call us first",
    ],
)
def test_an_edit_of_substance_does_not(edit):
    assert not KIND.same(edit, DRAFT, QUESTION)


def test_the_question_gives_a_short_answer_its_meaning():
    assert KIND.same("Yes.", "Yes, you can cancel your booking.", QUESTION)
    assert not KIND.same("No.", "You can cancel your booking.", QUESTION)


def test_a_changed_qualifier_counts():
    assert not KIND.same("About 3 days.", "At least 3 days.", Question("How long?"))


def test_the_end_of_a_long_answer_counts():
    first = f"{TERMS} Breakfast is included."
    assert KIND.same(first, f"{TERMS} The stay includes breakfast.", QUESTION)
    assert not KIND.same(first, f"{TERMS} Breakfast is not included.", QUESTION)


def test_threads_share_one_kind():
    edits = [DRAFT.replace("We will", verb) for verb in ("We shall", "We won't")] * 4
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda edit: KIND.same(edit, DRAFT, QUESTION), edits)) == [True, False] * 4


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (DRAFT, DRAFT.upper()),
        (DRAFT, f"Dear Dr. Ng,\nThanks for reaching out! {DRAFT} Hope this helps.\nBest,\nSam Lee"),
        ("1. Sign in\n2. Press **Cancel**", "- Sign in.\n- Press Cancel."),
        ("可以取消。", "可以取消"),
        (TERMS * 100, TERMS * 100),
    ],
    ids=["case", "courtesies", "layout", "Chinese", "very long"],
)
def test_equal_content_needs_no_model(first, second):
    assert Open(no_judge).same(first, second, QUESTION)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("It is 5.", "It is -5."),
        ("It is 5.", "It is 5!"),
        ("It takes five days.", "It takes six days."),
        ("Use version 1.1.", "Use version 1.10."),
        ("Ask Jon Smith.", "Ask John Smith."),
        ("Jon won it.", "John won it."),
        ("Hello Kitty, the cat.", "Hello Dolly, the cat."),
        ("Write to a@example.com.", "Write to b@example.com."),
        ("Call and write.", "Call or write."),
        ("When x < y.", "When x > y."),
        ("Run ls -a", "Run ls -A"),
        ("```\nif x:\n  a()\n  b()\n```", "```\nif x:\n  a()\nb()\n```"),
        ("1. Save it\n2. Close it", "1. Close it\n2. Save it"),
        ("可以取消", "不可以取消"),
        ("Это можно.", "Это нельзя."),
        ("word " * 300 + "yes", "word " * 300 + "no"),
        ("It is. " * 10_000 + "Yes", "It is. " * 10_000 + "No"),
        ("It is so. " * MAX_CLAIMS, "It is thus. " * MAX_CLAIMS),
    ],
    ids=lambda text: text[:20],
)
def test_what_the_model_would_overlook_or_cannot_read_differs_without_it(first, second):
    assert not Open(no_judge).same(first, second, QUESTION)


def test_other_languages_in_plain_letters_are_not_judged():
    assert not Open(no_judge).same("Ja, das geht.", "Ja, das ginge.", Question("Kann ich stornieren?"))


PIECES = ["Hi Al,", "Thanks", "It is. ", "no", "5", "-", "\n", "1. ", "`", "```", " ", "é", "\ud800", "!"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


@given(TEXTS, TEXTS)
def test_agreement_is_reflexive_and_symmetric(first, second):
    kind = Open(lambda premise, claim: float(len(premise) >= len(claim)))
    assert kind.same(first, first, QUESTION)
    assert kind.same(first, second, QUESTION) == kind.same(second, first, QUESTION)
