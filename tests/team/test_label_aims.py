"""--target-recall and --error-cost, and the summary by label."""

import asyncio
import json
import subprocess
import sys

import pytest
from scored_world import LABELS, recall, scored_rows, scored_team
from typer.testing import CliRunner

from handraise import InputError, Service, Team
from handraise.cli import app

RARE = {"share": 0.12, "lean": -0.5, "skill": 2.5}


def test_a_recall_is_kept_where_the_usual_aim_misses_it():
    rows = scored_rows(800, **RARE)
    with scored_team(home="usual") as team:
        usual = team.run(rows)
    with scored_team(target_recall={"Fraud": 0.9}) as team:
        kept = team.run(rows)
    assert recall(usual, rows) < 0.8 and recall(kept, rows) >= 0.9 and kept.summary.asked < 0.6 * len(rows)
    estimated = kept.summary.labels["fraud"]
    assert not estimated.by_gold and estimated.recall == pytest.approx(recall(kept, rows), abs=0.08)
    assert not kept.summary.notes


def test_people_who_answer_late_get_the_recall_too():
    rows = scored_rows(250, **RARE)
    truth = {row["question"]: row["expert"] for row in rows}
    with scored_team(expert="inbox", target_recall="fraud=0.8", wave=60) as team:
        first = team.run(rows)
        assert first.summary.answered == 0
        while tickets := team.inbox.list():
            for ticket in tickets:
                team.inbox.answer(ticket.id, truth[ticket.question.text])
            results = team.run(rows)
    assert results.summary.answered == len(rows) > results.summary.asked and recall(results, rows) >= 0.8


def test_a_stream_asks_until_it_knows_where_the_label_hides():
    rows = scored_rows(130, share=0.4, lean=-0.5, skill=3)
    with scored_team(target_recall={"fraud": 0.9}) as team:
        results = [team.ask(row["question"], drafts=row["drafts"], expert=row["expert"]) for row in rows]
    assert recall(results, rows) >= 0.9
    assert not any(r.source == "team" and r.answer == "fine" for r in results[:25])
    assert sum(r.source == "team" and r.answer == "fine" for r in results[-50:]) > 10


def test_a_costly_label_is_asked_about_more_and_given_when_nobody_can_be_asked():
    rows, later = scored_rows(300, **RARE), scored_rows(400, seed=1, **RARE)
    with scored_team(error_cost={"fraud": 20}) as team:
        results = team.run(rows)
    assert recall(results, rows) >= 0.9

    def cost(**aim):
        with scored_team(expert="none", **aim) as team:
            pairs = zip(team.run(later), later, strict=True)
            return sum(
                (20 if row["expert"] == "fraud" else 1) * (r.answer != row["expert"]) for r, row in pairs
            )

    assert cost(error_cost={"fraud": 20}) < 0.75 * cost(defer_cost=0.3)


def test_the_summary_counts_the_answers_that_are_only_the_cheaper_mistake():
    with scored_team(error_cost={"fraud": 20}, budget=0.1) as team:
        results = team.run(scored_rows(300, **RARE))
    count = sum(any(step.get("cheapest") for step in r.trace()) for r in results if r.source == "team")
    assert count and any(
        note.endswith(f"more to miss: {count} of the answers.") for note in results.summary.notes
    )


def test_a_recall_that_the_budget_cannot_pay_for_is_reported():
    with scored_team(target_recall={"fraud": 0.99}, budget=0.1) as team:
        summary = team.run(scored_rows(300, **RARE)).summary
        assert "The caps conflict with the aim" in team.status()["runs"][0]["notes"][0]
    assert summary.asked <= 30 and any("recall of 99% for fraud is not met" in note for note in summary.notes)


def test_the_command_shows_the_labels_by_gold_and_remembers_the_aim(tmp_path):
    rows = [row | {"gold": row["expert"]} for row in scored_rows(120, **RARE)]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (tmp_path / "labels.txt").write_text("\n".join(LABELS))
    run = "run rows.jsonl --model recorded --expert stored --labels labels.txt --encoder none --out out.jsonl"
    shown = CliRunner().invoke(app, f"{run} --error-cost fraud=20 --target-recall fraud=0.8").output
    assert "80% of fraud found, missing fraud costs 20" in shown and "Label (by gold)" in shown

    again = json.loads(CliRunner().invoke(app, f"{run} --json").stdout)
    answers = [json.loads(line)["answer"] for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    found = sum(answer == row["gold"] == "fraud" for answer, row in zip(answers, rows, strict=True))
    assert again["labels"]["fraud"] == {
        "given": answers.count("fraud"),
        "recall": found / sum(row["gold"] == "fraud" for row in rows),
        "precision": found / answers.count("fraud"),
        "by_gold": True,
        "least_recall": None,
    }
    assert [run["aim"]["error_cost"] for run in Team().status()["runs"]] == [{"fraud": 20}]
    assert "missing fraud costs 20" in CliRunner().invoke(app, "status").output


def test_the_least_recall_allows_for_a_model_that_is_blind_to_a_label():
    rows = scored_rows(300, share=0.1, lean=0, skill=6)
    for row in rows[::2]:
        row["drafts"] = [{"model": "cheap", "text": "fine", "probabilities": {"fraud": 1e-5, "fine": 1}}]
    with scored_team() as team:
        results = team.run(rows)
    fraud = results.summary.labels["fraud"]
    assert fraud.least_recall < recall(results, rows) < fraud.recall


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"target_recall": "fruad=0.9"}, r"'fruad', which is not a listed label \(close: fraud\)"),
        ({"target_recall": ["0.9"]}, "--target-recall '0.9': write one LABEL=NUMBER"),
        ({"target_recall": ["fraud=0.9", "Fraud=0.5"]}, "named twice"),
        ({"target_recall": "fraud=95"}, "such as 0.95 for 95%"),
        ({"error_cost": {"fraud": 0}}, "greater than 0"),
        ({"error_cost": {"fraud": 5}, "policy": "margin"}, "need the value policy"),
        ({"error_cost": {"fraud": 5}, "labels": None, "kind": "text"}, "the kind `label`"),
    ],
)
def test_a_bad_aim_names_its_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        scored_team(**options).run(scored_rows(3))


def test_a_misspelt_label_stops_a_service_and_is_not_remembered(tmp_path):
    (tmp_path / "labels.txt").write_text("\n".join(LABELS))
    serve = "serve --port 0 --model recorded --labels labels.txt --encoder none --target-recall fruad=0.9"
    done = subprocess.run(
        [sys.executable, "-m", "handraise", *serve.split()], capture_output=True, timeout=60
    )
    assert done.returncode == 2 and b"(close: fraud)" in done.stderr
    assert scored_team().run(scored_rows(3)).summary.answered == 3

    with pytest.raises(InputError, match="close: fraud"):
        asyncio.run(Service(scored_team(target_recall="fruad=0.9")).running().__aenter__())
