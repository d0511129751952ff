"""What the experts teach can overrule a biased model."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scored_world import LABELS, accuracy, scored_rows, scored_team
from scripted import Scripted, shop_messages

from handraise import Columns, InputError, Reply, Team
from handraise.policy.correction import listed_probabilities


def test_a_biased_model_is_corrected_and_a_later_process_goes_on_from_that():
    rows = scored_rows(400)
    wrong = sum(row["drafts"][0]["text"] != row["expert"] for row in rows)
    with scored_team(target_accuracy=0.9) as team:
        results = team.run(rows)
        corrected = [
            r
            for r, row in zip(results, rows, strict=True)
            if r.source == "team" and r.answer != row["drafts"][0]["text"]
        ]
    # Only taking the draft or asking, all but 40 of the wrong ones would have to be asked.
    assert accuracy(results, rows) >= 0.9 and results.summary.asked < wrong - 40
    assert corrected[0].trace()[-2]["correction"] == corrected[0].answer == corrected[0].solution == "fine"

    later = scored_rows(200, seed=1)
    with scored_team(expert="none") as team:
        assert accuracy(team.run(later), later) > 0.9


def test_with_no_history_the_draft_stands_however_unsure():
    drafts = [{"model": "cheap", "text": "fraud", "confidence": 0.2}]
    with scored_team(expert="none") as team:
        assert team.run([{"question": "Payment", "drafts": drafts}])[0].answer == "fraud"


def test_two_labels_that_a_model_swaps_are_put_right_without_probabilities():
    rows, labels = shop_messages()
    truth = {row.question.text: row.gold for row in rows}
    swapped = {labels[0]: labels[1], labels[1]: labels[0]}
    model = Scripted(lambda request, n: swapped.get(label := truth[request.question.text], label))
    with Team(model, expert="stored", labels=labels, encoder="none", agents=1) as team:
        team.train(rows[:150])
    with Team(model, expert="none", labels=labels, encoder="none", agents=1) as team:
        results = team.run([row for row in rows[150:] if row.gold in swapped])
    assert len(results) > 10 and results.summary.accuracy == 1


def test_a_callers_own_answer_is_doubted_but_never_replaced():
    rows = scored_rows(300)
    own = [
        {
            **row,
            "drafts": None,
            "draft": (d := row["drafts"][0])["text"],
            "confidence": d["probabilities"][d["text"]],
        }
        for row in rows
    ]
    with Team(expert="stored", labels=LABELS, encoder="none", target_accuracy=0.9) as team:
        results = team.run(own, columns=Columns(draft="draft", confidence="confidence"))
    released = [(r.answer, row["draft"]) for r, row in zip(results, own, strict=True) if r.source == "team"]
    assert len(released) > 80 and all(answer == draft for answer, draft in released)
    assert accuracy(results, rows) >= 0.9


@pytest.mark.parametrize("is_scored", [True, False])
def test_a_model_that_gives_its_probabilities_is_not_sampled_again(is_scored):
    reply = Reply("fine", probabilities={"fine": 0.7, "fraud": 0.3} if is_scored else None)
    model = Scripted(lambda request, n: reply)
    with Team(model, labels=LABELS, encoder="none") as team:
        team.ask("Payment")
    assert [request.temperature > 0 for request in model.requests] == [False] + [True, True] * (not is_scored)


@pytest.mark.parametrize(
    ("probabilities", "cause"),
    [
        ([0.9, 0.1], "must be an object"),
        ({"fraud": 0.9, "fine": 0.9}, "add up to 1.8"),
        ({"fraud": -1}, "0 to 1"),
    ],
)
def test_bad_probabilities_are_refused(probabilities, cause):
    row = {"question": "Payment", "drafts": [{"model": "m", "text": "fine", "probabilities": probabilities}]}
    with scored_team() as team, pytest.raises(InputError, match=cause):
        team.run([row])


@given(st.integers(1, 30), st.lists(st.floats(0, 0.2), max_size=5), st.none() | st.floats(0, 1))
def test_listed_probabilities_are_a_distribution_that_holds_the_answer(count, chances, confidence):
    allowed = [f"label {i}" for i in range(count)]
    listed = listed_probabilities(allowed[-1], allowed, dict(zip(allowed, chances, strict=False)), confidence)
    assert allowed[-1] in listed and all(chance > 0 for chance in listed.values())
    assert math.isclose(sum(listed.values()), 1, abs_tol=1e-6) or (
        len(listed) < count and sum(listed.values()) < 1
    )
