"""With many labels, a model is shown those that could be right."""

import pytest
from scripted import Person, Scripted

from handraise import Reply, Team

GOODS = "apples bicycles candles drums engines flags guitars hats ink jam kites lamps maps nails oars".split()
GOODS += (
    "pianos quilts ropes saddles tents umbrellas violins wigs yachts zips bread cheese soap tea wool".split()
)
LABELS = [*GOODS, "Q7"]
PAST = [
    {"question": asking.format(good), "expert": good}
    for good in GOODS
    for asking in ("Do you sell {}?", "I am looking for {}")
]


@pytest.fixture
def shown():
    """Asks a trained team, whose model gives the first of `replies` that it is offered, or else its last."""
    with Team("none", labels=LABELS) as team:
        team.train(PAST)

    def ask(question, *replies):
        def script(request, n):
            return Reply(next((each for each in replies if each in request.allowed), replies[-1]), 100, 1)

        with Team(
            model := Scripted(script), agents=1, rounds=1, expert=Person("violins"), defer_cost=0.03
        ) as team:
            result = team.ask(question)
        for request in model.requests:
            listed = request.messages[0]["content"].split("\n\n")[0].splitlines()[1:]
            assert listed == list(request.allowed)
        return [list(request.allowed) for request in model.requests], result

    return ask


def test_the_likely_and_the_unanswered_labels_are_listed_in_their_order(shown):
    [[*labels, last]], result = shown("Do you have any violins?", "violins")
    assert {"violins", "Q7"} <= {*labels} and len(labels) < 15 and last == "none of these"
    assert labels == sorted(labels, key=LABELS.index) and result.answer == "violins"


def test_a_model_that_takes_none_is_shown_them_all_and_both_calls_are_paid_for(shown):
    (few, every), result = shown("Do you have any violins?", "none of these", "soap")
    assert len(few) < 16 and every == LABELS and result.tokens == 202


def test_a_question_that_the_student_cannot_place_gets_the_whole_list(shown):
    assert shown("Why is the sky blue at noon but red at dusk?", "Q7")[0] == [LABELS]
