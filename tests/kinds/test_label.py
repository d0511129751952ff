import pytest
from hypothesis import given
from hypothesis import strategies as st

from handraise.kinds.label import Label
from handraise.questions.types import Question

KIND, QUESTION = (
    Label(["card_arrival", "card", "top_up_failed", "NA", "None", "退款"]),
    Question("Where is it?"),
)


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("card_arrival", "card_arrival"),
        ('**"Card Arrival".**', "card_arrival"),
        ("topup failed", "top_up_failed"),
        ('{"label": "top-up failed"}', "top_up_failed"),
        ("This is about card arrival, clearly.", "card_arrival"),
        ("card_arrival\nIt is unlike top_up_failed.", "card_arrival"),
        ("<think>card?</think>NA", "NA"),
        ("退款。", "退款"),
        ("card_arrival or top_up_failed", None),
        ("It is not top_up_failed", None),
        ("refund", None),
    ],
)
def test_models_give_only_known_labels(reply, answer):
    assert KIND.extract(reply, QUESTION) == answer


def test_a_cut_off_label_may_be_the_start_of_another():
    assert KIND.extract("card", QUESTION, cut_off=True) is None
    assert KIND.extract("card\nBecause the", QUESTION, cut_off=True) == "card"


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("Card arrival", "card_arrival"),
        ("none", "None"),
        ("Lost wallet", "Lost wallet"),
        ("Label: lost_wallet", "lost_wallet"),
        ("card arrival delay", "card arrival delay"),
        ("balance not updated after a cash deposit", "balance not updated after a cash deposit"),
        ("I would file this under top up failed.", "top_up_failed"),
        ("card_arrival or top_up_failed", None),
        ("I don't know", None),
        ("???", None),
        (" ", None),
    ],
)
def test_people_may_introduce_a_label(text, answer):
    assert KIND.extract_trusted(text, QUESTION) == answer


def test_signs_and_digits_keep_labels_apart():
    labels = ("C", "C++", "C#", "1", "-1", "1.1", "11", "A", "A-", "A+")
    assert Label(labels).labels == labels
    assert KIND.same("Card arrival", "card_arrival", QUESTION)
    assert not KIND.same("C", "C++", QUESTION)


def test_labels_may_start_empty():
    assert Label().extract("billing", QUESTION) is None
    assert Label().extract_trusted("billing", QUESTION) == "billing"


def test_the_instruction_lists_labels_and_ignores_the_question():
    assert KIND.instruction(QUESTION) == KIND.instruction(Question("Another"))
    assert KIND.instruction(QUESTION).splitlines()[1:] == list(KIND.allowed(QUESTION))


@given(st.lists(st.text(max_size=12), max_size=8))
def test_every_listed_label_reads_as_itself(labels):
    kind = Label(labels)
    for label in kind.labels:
        assert kind.extract(label, QUESTION) == kind.extract_trusted(label, QUESTION) == label
