import itertools
import json
import random

import pytest
from scripted import saying

from handraise import InputError, Team

LABELS = ["refund", "late_delivery", "angry", "Card, lost"]
PHRASES = {
    "refund": ["I want my money back", "please refund me", "pay me back"],
    "late_delivery": ["my parcel is late", "the delivery has not come", "still waiting for the parcel"],
    "angry": ["this is outrageous", "I am furious", "what awful service"],
}


def tags_team(model, **options):
    return Team(model, **{"kind": "tags", "labels": LABELS, "encoder": "none"} | options)


@pytest.mark.parametrize(
    ("reply", "tags"),
    [
        ('{"tags": ["angry", "refund", "angry"]}', ["refund", "angry"]),
        ('```json\n["Late delivery"]\n```', ["late_delivery"]),
        ("refund, ANGRY", ["refund", "angry"]),
        ("card, lost, refund", ["refund", "Card, lost"]),
        ("[]", []),
        ("None.", []),
        ('["refund", "happy"]', None),
        ("It is not about a refund.", None),
    ],
)
def test_tags_are_read_as_a_set_of_listed_labels(reply, tags):
    assert tags_team(saying(reply), expert="none").ask("Hi").answer == tags


def test_a_reviewers_tags_are_checked_and_none_is_an_answer():
    team = tags_team("none")
    ticket = team.ask("Hi").ticket
    with pytest.raises(InputError, match=r"'refnud' is not a known tag \(close: refund"):
        team.inbox.answer(ticket, "angry, refnud")
    team.inbox.answer(ticket, [])
    result = Team().ask("Hi")
    assert (result.status, result.answer) == ("answered", [])


def test_tags_need_their_list_and_outlive_a_change_in_it():
    with pytest.raises(InputError, match="needs --labels"):
        Team("none", kind="tags", encoder="none").ask("Hi")
    tags_team("none").train([{"question": "Hi", "expert": ["angry", "refund"]}])
    assert Team(labels=[each for each in LABELS if each != "angry"]).ask("Hi").answer == ["refund"]


def test_a_student_learns_tags_with_no_model(tmp_path):
    dice, rows = random.Random(0), []
    sets = [each for size in (1, 2, 3) for each in itertools.combinations(PHRASES, size)]
    for n in range(300):
        tags = dice.choice(sets)
        text = ", ".join(dice.sample([dice.choice(PHRASES[tag]) for tag in tags], len(tags)))
        rows.append({"question": f"Order {n}: {text}", "expert": [*tags], "gold": [*tags]})
    team = Team("none", kind="tags", labels=[*PHRASES], expert="stored")
    summary = team.run(rows, "out.jsonl").summary
    assert summary.accuracy >= 0.97 and summary.asked < 100
    assert isinstance(json.loads((tmp_path / "out.jsonl").read_text().splitlines()[0])["answer"], list)
