"""A file that is worked in parts behaves as one file."""

import asyncio
import json
from functools import partial

import pytest
from scripted import Person, plain_team, synthetic

from handraise import InputError, Question, Team
from handraise.questions.types import Row
from handraise.run.files import parts
from handraise.run.files import spill as shelf
from handraise.store import home_state
from handraise.store.database import Database
from handraise.store.grouping import GroupWriter


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(parts, "PART", 100)
    monkeypatch.setattr(shelf, "KEPT_IN_MEMORY", 150)


def test_parts_give_the_results_of_one_batch_in_the_files_order(monkeypatch, tmp_path):
    rows = synthetic(300)
    rows += [row | {"id": f"again {row['id']}"} for row in rows[::3]]
    seen = []
    split = plain_team("recorded", expert="stored", frozen=True, home="a").run(
        rows, "out.jsonl", progress=seen.append
    )
    monkeypatch.setattr(parts, "PART", 10_000)
    whole = plain_team("recorded", expert="stored", frozen=True, home="b").run(rows)

    assert split == whole and split[-2:] == list(whole)[-2:]
    assert [r.trace() for r in split[:20]] == [r.trace() for r in whole[:20]]
    assert [json.loads(line)["id"] for line in (tmp_path / "out.jsonl").open()] == [r["id"] for r in rows]
    assert split.summary.asked == whole.summary.asked == seen[-1].asked > 50
    assert split.summary.estimate.accuracy == pytest.approx(whole.summary.estimate.accuracy)
    assert (seen[-1].done, seen[-1].total) == (400, 400)
    [run] = Team(home="a").status()["runs"]
    assert run["questions"] == run["decided"] == 400


def test_a_bad_last_row_stops_a_long_file_before_anyone_is_asked():
    person, rows = Person("1"), synthetic(400)
    del rows[-1]["drafts"]
    with pytest.raises(InputError, match="q399"):
        plain_team("recorded", expert=person).run(rows)
    assert not person.tickets


def test_a_file_sorted_by_difficulty_spends_its_budget_on_the_hard_end():
    rows = synthetic(320, hard=0) + synthetic(80, hard=1, start=320)
    results = plain_team("recorded", expert="stored", budget=0.1).run(rows)
    assert 36 <= results.summary.asked <= 40
    assert sum(result.expert_calls for result in results[320:]) >= 30


def test_parts_share_one_wave_and_the_inbox_works_through_them_all():
    team, rows = Team("recorded", encoder="none", target_accuracy=0.9), synthetic(300)
    gold = {row["question"]: row["gold"] for row in rows}
    assert 0 < team.run(rows).summary.open_tickets <= 25
    for ticket in team.inbox.review():
        team.inbox.answer(ticket, gold[ticket.question.text])
    summary = team.run(rows).summary
    assert summary.answered > 270 and summary.accuracy >= 0.9


def test_a_write_that_fails_or_is_cancelled_undoes_no_other(tmp_path):
    database = Database(tmp_path / "home")

    async def main():
        write = GroupWriter(database)
        writes = [
            partial(home_state.change, encoder="a"),
            lambda c: 1 / 0,
            partial(home_state.change, address="b"),
        ]
        tasks = [asyncio.create_task(write(each)) for each in writes]
        await asyncio.sleep(0)
        tasks[2].cancel()
        return await asyncio.gather(*tasks, return_exceptions=True)

    assert isinstance(asyncio.run(main())[1], ZeroDivisionError)
    assert (database.state().encoder, database.state().address) == ("a", "b")


@pytest.mark.parametrize(("kind", "count"), [("number", 10), ("label", 2)])
def test_labels_have_larger_parts(kind, count, tmp_path):
    rows = [Row(str(n), Question(f"Message {n}", kind)) for n in range(1000)]
    assert len(list(parts.Parts(rows, tmp_path))) == count
