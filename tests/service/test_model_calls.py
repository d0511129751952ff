"""A stream buys the model's calls that it needs, and no more."""

import random
import re

import pytest
from scripted import Scripted
from waiting import decided, running

from handraise import Team

QUEUES = ["billing", "delivery", "returns", "account"]
TROUBLES = ["I was charged twice", "the parcel is late", "I want to send it back", "I cannot sign in"]


def serve(team, messages, truth):
    """Each one's answer and model calls. A reviewer answers the tickets at once."""
    with running(team) as service:
        for order, text in enumerate(messages):
            before = len(team_model(team).requests)
            result = decided(service, text, caller="app")
            if result.status == "waiting":
                team.inbox.answer(result.ticket, truth(order))
                service.wake()
            yield result, len(team_model(team).requests) - before


def team_model(team):
    return team.roster.members[0]


def knowing(truth):
    return Scripted(lambda request, n: truth(int(re.search(r"\d+", request.question.text)[0])))


def test_a_student_that_guesses_blindly_never_answers_for_near_copies():
    def truth(order):
        return random.Random(order).choice(QUEUES)

    things = ["kettle", "desk lamp", "rain coat", "bookshelf", "pair of boots", "radio", "tent"]
    messages = [f"About my {things[n % 7]}, order {n}: {TROUBLES[n % 4]}." for n in range(70)]
    served = list(serve(Team(knowing(truth), labels=QUEUES), messages, truth))
    sent = {order: result.answer for order, (result, _) in enumerate(served) if result.status == "answered"}
    assert len(sent) > 30 and sent == {order: truth(order) for order in sent}


def test_a_student_that_has_proved_itself_spares_the_model():
    def truth(order):
        return QUEUES[order % 4]

    messages = [f"About order {n}: {TROUBLES[n % 4]}." for n in range(50)]
    served = list(serve(Team(knowing(truth), labels=QUEUES), messages, truth))
    assert sum(calls for _, calls in served[-20:]) <= 4
    assert all(result.answer in (None, truth(order)) for order, (result, _) in enumerate(served))


@pytest.mark.parametrize(("target", "calls"), [(0.8, 1), (0.995, 2)])
def test_a_target_with_room_to_spare_is_kept_on_single_drafts(target, calls):
    team = Team(knowing(str), kind="number", encoder="none", target_accuracy=target)
    served = list(serve(team, [f"What is {n}?" for n in range(80)], str))
    assert min(2, sorted(count for _, count in served[-21:])[10]) == calls
