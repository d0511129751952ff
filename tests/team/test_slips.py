"""Under a target, an expert's label that is very unexpected is asked again."""

import random
from collections import Counter

from scored_world import LABELS, accuracy, scored_rows, scored_team
from scripted import Person

from handraise.inbox.reasons import ASKED_AGAIN, with_note
from handraise.inbox.review import Review
from handraise.settings.service import ServiceSettings

ROWS = scored_rows(500, lean=0, skill=4.5)
TRUTH = {row["question"]: row["expert"] for row in ROWS}


def slipping(rate):
    dice = random.Random(0)
    return lambda ticket: LABELS[LABELS.index(TRUTH[ticket.question.text]) ^ (dice.random() < rate)]


def test_slips_are_asked_again_which_spares_many_more_asks():
    expert, stubborn = Person(slipping(0.12)), Person(slipping(0.12))
    stubborn.repeats = True
    with scored_team(expert=expert, target_accuracy=0.95) as team:
        results = team.run(ROWS)
        assert team.run(ROWS).summary.asked == results.summary.asked == len(expert.tickets)
    with scored_team(expert=stubborn, target_accuracy=0.95, home="other") as team:
        unchecked = team.run(ROWS)
    assert accuracy(results, ROWS) >= 0.95 > accuracy(unchecked, ROWS)
    assert results.summary.asked < 0.6 * unchecked.summary.asked
    assert 2 <= max(Counter(ticket.id for ticket in expert.tickets).values()) <= 3


def test_a_careful_expert_is_hardly_asked_twice_even_if_the_model_is_confidently_wrong():
    rows = [
        row | {"expert": LABELS[row["expert"] == "fraud"]} if i % 10 == 0 else row
        for i, row in enumerate(ROWS)
    ]
    truth = {row["question"]: row["expert"] for row in rows}
    expert = Person(lambda ticket: truth[ticket.question.text])
    with scored_team(expert=expert, target_accuracy=0.95) as team:
        assert accuracy(team.run(rows), rows) >= 0.95
    assert len(expert.tickets) - len({ticket.id for ticket in expert.tickets}) <= 5


def test_in_the_inbox_it_is_blind_says_why_and_counts_against_the_budget():
    answer, again = slipping(0.2), []
    with scored_team(expert="inbox", target_accuracy=0.95, budget=0.25) as team:
        seen, results = set(), team.run(ROWS)
        while tickets := team.inbox.list():
            assert team.run(ROWS).summary.open_tickets == len(tickets)
            for ticket in tickets:
                if ticket.id in seen:
                    again.append(with_note(team.home.database, ticket))
                    page = Review(team.home, ServiceSettings()).show(ticket.id, "ann")
                    assert (page.why, page.answer, page.history) == (ASKED_AGAIN, None, [])
                seen.add(ticket.id)
                team.inbox.answer(ticket.id, answer(ticket))
            results = team.run(ROWS)
    assert again and all(ticket.note == ASKED_AGAIN and not ticket.drafts for ticket in again)
    assert len(seen) + len(again) == results.summary.asked <= 125 and results.summary.answered == len(ROWS)
