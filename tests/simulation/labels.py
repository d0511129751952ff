"""One seed's file of labels: a biased model, aims for single labels, and late reviewers who slip."""

import random
from collections import Counter

from scored_world import LABELS, scored_rows, scored_team

from handraise.inbox.reasons import ASKED_AGAIN, with_note

AIMS = (
    {"target_accuracy": 0.95},
    {"target_recall": {"fraud": 0.8}},
    {"error_cost": {"fraud": 10}},
    {"target_accuracy": 0.9, "target_recall": {"fine": 0.9}, "error_cost": {"fraud": 5}},
)


def play(seed):
    dice = random.Random(seed)
    rows = scored_rows(
        dice.randint(60, 160), share=dice.choice([0.15, 0.5]), lean=dice.uniform(-2, 2), seed=seed
    )
    truth, slip_rate = {row["question"]: row["expert"] for row in rows}, dice.choice([0, 0.2])
    settings = AIMS[seed % len(AIMS)] | {
        "budget": dice.choice([None, None, 0.4]),
        "expert": "inbox",
        "seed": seed,
    }
    said, times = {}, Counter()
    for _ in range(100):
        with scored_team(**settings) as team:  # a new process each time
            results, tickets = team.run(rows), team.inbox.list()
            for row, result in zip(rows, results, strict=True):
                assert result.answer == said.get(row["question"], result.answer), "a person's answer is lost"
            if not tickets:
                break
            for ticket in dice.sample(tickets, dice.randint((len(tickets) + 1) // 2, len(tickets))):
                text = ticket.question.text
                is_announced = with_note(team.home.database, ticket).note == ASKED_AGAIN
                assert is_announced == (text in said), "it is asked twice by accident"
                said[text] = LABELS[LABELS.index(truth[text]) ^ (dice.random() < slip_rate)]
                team.inbox.answer(ticket.id, said[text], "ann")
                times[text] += 1
    summary = results.summary
    assert summary.answered == len(rows) and summary.asked == times.total() and max(times.values()) <= 3
    assert summary.asked <= (settings["budget"] or 3) * len(rows) + 1
    assert sum(score.given for score in summary.labels.values()) == len(rows)
    for label, target in settings.get("target_recall", {}).items():
        is_reported = any(f"for {label} is not met" in note for note in summary.notes)
        assert is_reported == (summary.labels[label].recall < target)
        assert settings["budget"] or not is_reported
