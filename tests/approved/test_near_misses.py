"""A question that only resembles an approved answer's own does not get it unseen. All are model-written."""

import pytest

from handraise import Team

LEADS = ("", "Hi, ", "Hello, ", "Quick one: ", "Sorry, ", "Hey, ", "Good morning, ")
ASKED = {
    "You can cancel the Pro plan under Billing, with 7 days' notice.": (
        "how do I cancel the Pro plan?",
        "I want to cancel my Pro plan",
        "can I cancel the Pro plan today?",
    ),
    "A transfer of £50 is free.": (
        "is there a fee to transfer £50?",
        "what does it cost to transfer £50?",
        "will a transfer of £50 cost me anything?",
    ),
    "Turn alerts on under Settings.": (
        "how do I turn on alerts?",
        "please turn on my alerts",
        "I want to turn on alerts",
    ),
}


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    with Team("none", home=tmp_path_factory.mktemp("home"), audit_rate=0) as team:
        team.train(
            [
                {"question": lead + q, "expert": a}
                for a, asked in ASKED.items()
                for q in asked
                for lead in LEADS
            ]
        )
        yield team


@pytest.mark.parametrize(
    "question",
    [
        "how do I cancel the Basic plan?",
        "I would like to cancel my Family plan as soon as possible",
        "I don't want to cancel my Pro plan",
        "Please make sure that you never cancel the Pro plan for me",
        "is there a fee to transfer £5,000?",
        "I am about to transfer £900 to my sister, what is the cost?",
        "please turn off my alerts",
    ],
)
def test_a_near_miss_goes_to_a_person_with_no_guess(team, question):
    result = team.ask(question)
    assert (result.status, result.provisional) == ("waiting", None)


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("I would like to cancel my Pro plan as soon as possible", 0),
        ("what is the fee if I transfer £50 to my sister?", 1),
        ("is there some way that I can turn on the alerts?", 2),
    ],
)
def test_other_words_for_the_same_get_the_answer(team, question, answer):
    assert team.ask(question).answer == list(ASKED)[answer]
