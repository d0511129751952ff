import pytest
from scripted import Scripted

from handraise import Reply, Team
from handraise.errors import InputError
from handraise.kinds.choice import Choice
from handraise.questions.types import Question

KIND, QUESTION = (
    Choice(),
    Question("Which city?", choices=("Paris", "New York", "None", "Cannot be determined")),
)


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("B", "B"),
        ("B. New York", "B"),
        ("(A) is tempting, but the answer is (B).", "B"),
        ("The correct option is **C**", "C"),
        ('{"answer": "d"}', "D"),
        (r"\boxed{\text{A}}", "A"),
        ("The answer is New York.", "B"),
        ("Cannot be determined", "D"),
        ("The answer is (A).\n\nQ: Which river?\nThe answer is (C).", "A"),
        ("Think of France.\nSo option A fits best.", "A"),
        ("The answer is a city in Europe", None),
        ("A city comes to mind", None),
        ("(a) First find the distance, which is", None),
        ("The answer is (A) or (B).", None),
        ("The answer is not (A).", None),
        ("A. Paris\nB. New York", None),
        ("The answer is (H).", None),
    ],
)
def test_reads_what_models_write(reply, answer):
    assert KIND.extract(reply, QUESTION) == answer


def test_a_letter_in_cut_off_reasoning_is_no_answer():
    assert KIND.extract("Consider (B), which", QUESTION, cut_off=True) is None


@pytest.mark.parametrize(("text", "answer"), [("b", "B"), ("(B)", "B"), (" new york ", "B"), ("None", "C")])
def test_reads_what_people_write(text, answer):
    assert KIND.extract_trusted(text, QUESTION) == answer


def test_numbers_are_the_text_of_a_choice_and_never_its_position():
    question = Question("?", choices=("2", "1", "7"))
    assert KIND.allowed(question) == ("A", "B", "C")
    assert KIND.grade("B", "1", question)
    with pytest.raises(InputError):
        KIND.check(question, "3")


def test_a_letter_that_is_also_another_choice_is_refused():
    blood = Question("Which blood group?", choices=("O", "A", "B", "AB"))
    assert [KIND.extract_trusted(text, blood) for text in ("A", "(A)", "O", "AB")] == [None, "A", "A", "D"]
    with pytest.raises(InputError, match="no single choice"):
        KIND.check(blood, "A")


def test_an_answer_key_stands_where_few_choices_are_letters():
    elements = Question("Which element?", choices=("Al", "Tl", "Si", "B"))
    assert KIND.grade("B", "B", elements)
    assert KIND.extract_trusted("B", elements) is None


@pytest.mark.parametrize("choices", [(), tuple(map(str, range(27)))])
def test_refuses_choices_that_cannot_be_lettered(choices):
    with pytest.raises(InputError, match="2 to 26"):
        KIND.check(Question("?", choices=choices), None)


def test_a_model_is_held_to_the_sentence_that_it_is_asked_for():
    def script(request, n):
        return Reply(request.allowed[1], probabilities={request.allowed[0]: 0.1, request.allowed[1]: 0.9})

    model = Scripted(script)
    result = Team(model, expert="none", encoder="none").ask(QUESTION.text, choices=QUESTION.choices)
    [instruction, _], allowed = model.requests[0].messages, model.requests[0].allowed
    assert allowed[1] == "The answer is (B)" and allowed[1].replace("B", "X") in instruction["content"]
    draft = next(step for step in result.trace() if step["event"] == "move")
    assert result.answer == "B" and draft["probabilities"]["B"] == pytest.approx(0.9, abs=0.01)
