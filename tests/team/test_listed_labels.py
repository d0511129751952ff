"""A list of labels holds against what a file says."""

from pathlib import Path

import pytest
from scripted import plain_team, saying
from serving import serving
from typer.testing import CliRunner

from handraise import InputError
from handraise.cli import app

LABELS = ["billing", "shipping"]
ANSWERS = ["Billing", "N/A", "shiping", "N/A", "shipping"]
ROWS = [{"question": f"Message {n}", "expert": answer} for n, answer in enumerate(ANSWERS)]


def team(model="none", **options):
    return plain_team(model, **{"kind": None, "labels": LABELS} | options)


def offered():
    team(model := saying("billing"), labels=None).ask("Another message")
    return list(model.requests[0].allowed)


def test_an_imported_answer_outside_the_list_is_reported_and_is_no_label():
    trained = team().train(ROWS)
    assert trained.imported == 2 and offered() == LABELS
    assert [(each.answer, each.rows, each.close) for each in trained.unlisted] == [
        ("N/A", ("2", "4"), ()),
        ("shiping", ("3",), ("shipping",)),
    ]
    assert team(labels=[*LABELS, "N/A"]).train(ROWS).imported == 2


def test_gold_outside_the_list_is_reported_and_grades_nothing():
    trained = team(saying("billing")).train([{"question": r["question"], "gold": r["expert"]} for r in ROWS])
    assert ([each.answer for each in trained.unlisted], trained.lessons) == (["N/A", "shiping"], 2)


def test_an_import_with_no_listed_answer_is_refused():
    with pytest.raises(InputError, match="close: shipping"):
        team().train(ROWS[2:3])


def test_the_command_names_the_rows():
    Path("past.csv").write_text("question,expert\nCharged twice,billing\nLate,shiping\n")
    Path("labels.txt").write_text("\n".join(LABELS))
    said = CliRunner().invoke(app, "train past.csv --labels labels.txt --model none --encoder none").output
    assert "'shiping' is not a known label (close: shipping): row 2" in said


def test_a_stored_answer_outside_the_list_waits_for_a_person(caplog):
    results = team(saying("?"), expert="stored").run(ROWS)
    assert [result.answer for result in results] == ["billing", None, None, None, "shipping"]
    assert results.summary.waiting == 3 and offered() == LABELS
    assert caplog.text.count("'N/A' is not a known label: rows 2, 4") == 1


def test_without_a_list_the_answers_make_the_labels():
    assert team(kind="label", labels=None).train(ROWS[:1]).imported == 1
    assert team(saying("?"), labels=None, expert="stored").run(ROWS[4:])[0].answer == "shipping"
    assert team(labels=None).train(ROWS[1:2]).unlisted == ()


@pytest.mark.parametrize("kinds", [("Complaint", ""), ("Text", "Code"), ("open", "closed")])
def test_a_column_of_the_users_called_kind_does_not_override_the_labels(kinds):
    Path("mail.csv").write_text("question,Kind,expert\nFirst,{},billing\nSecond,{},billing\n".format(*kinds))
    assert [result.answer for result in team(saying("Billing.")).run("mail.csv")] == ["billing"] * 2
    assert team().train("mail.csv").imported == 2
    assert [task["kind"] for task in team().status()["tasks"]] == ["label"]


def test_a_file_may_still_mix_labels_with_other_kinds():
    rows = [{"question": "Which?"}, {"question": "Say?", "kind": "text"}]
    assert [result.answer for result in team(saying("Billing")).run(rows)] == ["billing", "Billing"]


WITH_LEGACY = [*LABELS, "legacy"]
OLD = {"question": "My old plan", "expert": "It belongs in legacy."}


def test_a_label_that_is_taken_off_the_list_is_not_given_to_an_exact_repeat():
    team(labels=WITH_LEGACY).train([OLD, ROWS[0]])
    assert team(saying("?"), labels=WITH_LEGACY).ask(OLD["question"]).answer == "legacy"

    now = team(saying("billing"))
    assert [(r.answer, r.source) for r in now.run([OLD, ROWS[0]])] == [
        ("billing", "team"),
        ("billing", "memory"),
    ]
    assert now.ask(OLD["question"]).answer == "billing"
    with serving(now) as served:
        id = served.service.submit(OLD["question"], one_party=True)
        served.drain()
        assert served.service.result(id).answer == "billing"
    assert team(saying("?"), labels=WITH_LEGACY).ask(OLD["question"]).answer == "legacy"


def test_such_a_question_is_asked_once_more_and_its_new_answer_outlasts_the_labels_return():
    Path("old.csv").write_text("question\nMy old plan\n")
    before = team(saying("?"), labels=WITH_LEGACY)
    before.inbox.answer(before.run("old.csv")[0].ticket, "legacy")

    now = team(saying("?"))
    [waiting] = now.run("old.csv")
    with pytest.raises(InputError, match="taken off the list"):
        now.inbox.answer(waiting.ticket, "Legacy", new_label=True)
    now.inbox.answer(waiting.ticket, "shipping")
    assert now.run("old.csv")[0].answer == now.ask("My old plan").answer == "shipping"
    assert team(saying("?"), labels=WITH_LEGACY).ask("My old plan").answer == "shipping"


def test_a_tag_that_is_taken_off_the_list_is_dropped_from_an_exact_repeat():
    team(kind="tags", labels=WITH_LEGACY).train([{"question": "Old bill", "expert": "legacy, billing"}])
    assert team(saying("?"), kind="tags").ask("Old bill").answer == ["billing"]
