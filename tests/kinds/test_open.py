from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handraise.kinds.open import Open
from handraise.kinds.open_details import details
from handraise.models.encoder import Encoder
from handraise.questions.types import Question

QUESTION, ENCODE = Question("Can I cancel my booking?"), Encoder().encode
DRAFT = "Yes, you can cancel until 5 May. We will refund the deposit to your card."
FACT = "The deposit goes back to your card."
TERMS = " ".join(f"Room {n} has a view of the garden." for n in range(150))


def never(*texts):
    raise AssertionError("a model was asked")


class Judge:
    def __init__(self, *verdicts):
        self.verdicts, self.calls = verdicts, []

    def __call__(self, premise, claim):
        self.calls.append((premise, claim))
        return self.verdicts[len(self.calls) - 1]


KIND = Open(never, encode=ENCODE)


@pytest.mark.parametrize(
    "chatty",
    [
        f"Good question. {FACT}",
        f"Sure, {FACT.lower()}",
        f"Hi Noor, {FACT.lower()} Have a lovely evening!",
        f"Excellent question: {FACT}",
        f"Just so you know, {FACT.lower()}",
        f"Here is what I found:\n\n{FACT}\n\nIt is quite simple.",
        f"{FACT[:-1]}, hope that helps!",
        f"I am glad to tell you that {FACT.lower()}",
        f"Dear Mr Ito,\nI understand how frustrating this is. {FACT}\nKind regards,\nLucy",
        f"{FACT} If you have more questions, just let me know.",
    ],
)
def test_small_talk_needs_no_judge(chatty):
    assert KIND.states(chatty, FACT, QUESTION)
    assert KIND.same(chatty, FACT, QUESTION)


@pytest.mark.parametrize(
    "commitment",
    [
        "Yes.",
        "No.",
        "We will call you.",
        "Please contact your bank.",
        "Thanks for your 3 messages.",
        "Let me know at help@example.com.",
        "I will ask a colleague to get back to you.",
        "Let us know your postcode.",
        "Lo sentimos, no podemos cancelarlo.",
        "很抱歉，不能取消。",
    ],
)
def test_a_commitment_is_kept(commitment):
    assert KIND.claims(f"Thanks for asking! {FACT} {commitment}") == [FACT, commitment]


def test_only_the_courteous_clause_goes():
    assert KIND.claims("Sorry, we cannot refund it.") == ["we cannot refund it."]
    assert KIND.claims("So sorry about that, we will resend it.") == ["we will resend it."]


def test_a_reply_that_is_all_small_talk_is_kept_whole():
    assert KIND.claims("Of course! Have a nice day.") == ["Of course!", "Have a nice day."]
    assert KIND.states("Of course! Have a nice day.", "Of course!", QUESTION)
    assert not KIND.states(FACT, "Of course!", QUESTION, ask=False)


def test_without_an_encoder_nothing_is_small_talk():
    assert Open().claims(f"Good question. {FACT}") == ["Good question.", FACT]


def test_a_reply_may_say_more_but_is_then_not_the_same():
    longer, judge = f"We keep the booking fee. {FACT}", Judge(0)
    assert KIND.states(longer, FACT, QUESTION)
    assert not KIND.states(FACT, longer, QUESTION, ask=False)
    assert not Open(judge).same(longer, FACT, QUESTION) and len(judge.calls) == 1


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        (f"It is not true that {FACT.lower()}", FACT),
        (f"I would not say that {FACT.lower()}", FACT),
        (f"If you booked online, {FACT.lower()}", FACT),
        (f"{FACT[:-1]}, unless you paid cash.", FACT),
        (f"For members:\n{FACT}", FACT),
        ("Never share it.", "Share it."),
        ("1. Close it\n2. Save it", "1. Save it\n2. Close it"),
        ("Basic\n$9\nPro\n$5", "Basic\n$5\nPro\n$9"),
        ("Basic\n$3\nPro\n$5", "Basic\n$5"),
    ],
)
def test_the_same_words_in_another_setting_are_for_the_judge(reply, answer):
    assert not KIND.states(reply, answer, QUESTION, ask=False)
    assert Open(Judge(1), encode=ENCODE).states(reply, answer, QUESTION)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (DRAFT, "You can cancel until May 5th. The deposit will be refunded to your card."),
        ("It takes five days.", "Allow 5 days."),
        ("It takes one day.", "Allow 1 day."),
        ("It costs $1,200.00!", "The price is 1200 dollars. 🙂"),
        ("可以取消，请写信到a@example.com。", "请联系a@example.com，即可取消。"),
        ("需要3天。", "请等待 3 天。"),
        ("Ja, das geht.", "Ja, das ist möglich."),
    ],
)
def test_other_words_take_one_call_each_way_with_the_question(first, second):
    assert Open(judge := Judge(0.9, 0.9)).same(first, second, QUESTION)
    assert len(judge.calls) == 2 and all(QUESTION.text in text for call in judge.calls for text in call)
    assert not Open(Judge(0.9, 0.7)).same(first, second, QUESTION)
    assert not Open().same(first, second, QUESTION)


def test_a_detail_of_the_question_need_not_be_repeated():
    asked = Question("Has order A-17 shipped?")
    assert Open(Judge(1, 1)).same("Yes, A-17 has shipped.", "Yes.", asked)
    assert not KIND.same("Yes, A-17 has shipped.", "Yes, A-18 has shipped.", asked)


def test_threads_share_one_kind():
    kind, edits = Open(encode=ENCODE), [f"Thanks! {DRAFT}", f"No. {DRAFT}"] * 4
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda edit: kind.same(edit, DRAFT, QUESTION), edits)) == [True, False] * 4


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (DRAFT, DRAFT.upper()),
        ("1. Sign in\n2. Press **Cancel**", "- Sign in.\n- Press Cancel."),
        ("可以取消。", "可以取消"),
        (TERMS * 100, TERMS * 100),
    ],
    ids=["case", "layout", "Chinese", "very long"],
)
def test_equal_texts_need_neither_judge_nor_encoder(first, second):
    assert Open(never, encode=never).same(first, second, QUESTION)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("It is 5.", "It is -5."),
        ("It takes five days.", "It takes six days."),
        ("It takes one day.", "It takes two days."),
        ("You get $20 off.", "You get 20% off."),
        ("Use version 1.1.", "Use version 1.10."),
        ("Write to a@example.com.", "Write to b@example.com."),
        ("When x < y.", "When x > y."),
        ("Run ls -a", "Run ls -A"),
        ("```\nif x:\n  a()\n  b()\n```", "```\nif x:\n  a()\nb()\n```"),
        ("需要3天。", "需要5天。"),
        ("It is. " * 10_000 + "Yes", "It is. " * 10_000 + "No"),
    ],
    ids=lambda text: text[:20],
)
def test_a_changed_detail_differs_whatever_the_judge_would_say(first, second):
    assert not KIND.same(first, second, QUESTION)
    assert not KIND.states(first, second, QUESTION) and not KIND.states(second, first, QUESTION)


def test_details():
    text = "Pay $1,200.00 within five days, or write to a@example.com. One form is at example.com/f."
    assert details(text) == {"1200", "5", "a@example.com", "example.com/f"}


PIECES = ["Hi Al,", "Thanks", "It is. ", "no", "5", "-", "\n", "1. ", "`", "```", " ", "é", "\ud800", "!"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


@given(TEXTS, TEXTS)
def test_agreement_is_reflexive_and_symmetric(first, second):
    kind = Open(lambda premise, claim: float(len(premise) >= len(claim)))
    assert kind.same(first, first, QUESTION)
    assert kind.same(first, second, QUESTION) == kind.same(second, first, QUESTION)
