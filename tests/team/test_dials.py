import asyncio
from statistics import fmean

import pytest
from scripted import Scripted, plain_team, saying, synthetic

from handraise import Team


def replaying(**options):
    return Team("recorded", **{"expert": "stored", "encoder": "none"} | options)


def stream(team, rows):
    async def in_turn():
        return [
            await team.aask(row["question"], **{k: v for k, v in row.items() if k != "question"})
            for row in rows
        ]

    return asyncio.run(in_turn())


def test_a_higher_cost_asks_less():
    asked = [
        replaying(home=str(cost), defer_cost=cost).run(synthetic(300)).summary.asked
        for cost in (0.1, 0.4, 0.95)
    ]
    assert asked[0] > asked[1] > asked[2]


@pytest.mark.parametrize("policy", ["value", "margin"])
def test_a_budget_is_spent_in_full_where_it_gains_most(policy):
    rows = synthetic(300, hard=0) + synthetic(100, hard=1, start=300)
    results = replaying(budget=0.1, policy=policy).run(rows)
    assert results.summary.asked == 40 and results.summary.answered == 400 and not results.summary.notes
    assert sum(r.expert_calls for r in results[300:]) >= 30


def test_a_budget_counts_across_runs_and_settings():
    rows = synthetic(100, hard=1)
    assert replaying(budget=0.2).run(rows).summary.asked == 20
    assert replaying(budget=0.2, seed=1).run(rows).summary.asked == 0
    small_files = [replaying(budget=0.2).run(synthetic(3, hard=1, start=100 + 3 * n)) for n in range(10)]
    assert 4 <= sum(results.summary.asked for results in small_files) <= 6


def test_a_budget_wins_over_a_target_and_says_so():
    team = replaying(budget=0.05, target_accuracy=0.99)
    summary = team.run(synthetic(400, hard=0.8)).summary
    assert summary.asked <= 20 and "conflict" in summary.notes[0] and "99% is not met" in summary.notes[1]
    assert team.status()["runs"][-1]["notes"] == summary.notes


def test_a_target_without_an_expert_is_not_missed_silently():
    assert (
        "no expert"
        in replaying(expert="none", target_accuracy=0.99).run(synthetic(50, hard=1)).summary.notes[0]
    )


@pytest.mark.parametrize(("policy", "deceptive"), [("value", 0), ("value", 0.25), ("margin", 0.25)])
def test_a_target_is_met_even_where_the_team_agrees_in_error(policy, deceptive):
    # One run in twenty misses by design, hence the slack. benchmarks/targets.py counts the misses.
    summary = replaying(target_accuracy=0.9, policy=policy).run(synthetic(1200, deceptive=deceptive)).summary
    assert 0.88 <= summary.accuracy < 0.985 and summary.audits > 0 and not summary.notes
    assert summary.estimate.low - 0.02 < summary.accuracy < summary.estimate.high + 0.02
    assert summary.estimate.meaning == "agreement with the expert"


def test_a_stream_never_passes_its_budget_and_follows_a_shift():
    results = stream(replaying(budget=0.15), synthetic(200, hard=0.1) + synthetic(200, hard=0.7, start=200))
    asked = 0
    for count, result in enumerate(results, 1):
        asked += result.expert_calls
        assert asked <= 0.15 * count + 1e-9
    late = [result for result in results[250:] if result.reason == "unsure"]
    assert asked >= 50 and fmean(result.trace()[-2]["confidence"] for result in late) < 0.5


def test_a_stream_recovers_its_target_after_a_drift_and_owns_up_to_the_loss():
    team = replaying(target_accuracy=0.9)
    results = stream(team, synthetic(300, hard=0.1) + synthetic(450, deceptive=0.4, start=300))
    assert fmean(r.expert_calls for r in results[200:300]) < 0.3
    assert fmean(r.correct for r in results[-200:]) >= 0.9
    estimate = team.status()["runs"][-1]["estimate"]
    assert estimate["low"] < fmean(r.correct for r in results) < estimate["high"]


def test_audits_are_logged_with_their_probability_and_frozen_runs_have_none():
    results = replaying(audit_rate=0.1).run(synthetic(300, hard=0))
    audits = [result.trace()[-1] for result in results if result.reason == "audit"]
    assert 20 <= len(audits) <= 35 and all(0 < audit["ask_probability"] < 0.5 for audit in audits)
    team = replaying(audit_rate=0.1, frozen=True, home="frozen")
    assert team.run(synthetic(300)).summary.audits == 0
    assert team.status()["versions"] == [] and team.status()["expert_answers"] > 0


def test_the_daily_cap_on_asks_holds_the_rest_until_tomorrow(pass_time):
    rows, model = [f"{n}?" for n in range(10)], saying("#### 1", "#### 2", "#### 3")
    for _ in range(2):
        summary = plain_team(model, daily_asks=4).run(rows).summary
        assert (summary.asked, summary.waiting) == (4, 10) and summary.notes
    pass_time(86400)
    assert plain_team(model, daily_asks=4).run(rows).summary.asked == 8


@pytest.mark.parametrize(
    "cap", [{"daily_tokens": 900}, {"daily_spend": 0.9, "input_price": 1000, "output_price": 1000}]
)
def test_the_daily_cap_on_spend_is_never_passed(cap):
    team = plain_team(saying("#### 1"), max_tokens=5, **cap)
    results = team.run([f"{n}?" for n in range(40)])
    assert 0 < team.status()["today"]["tokens"] <= 900
    assert results.summary.answered > 0 and "used up" in results[-1].error


def test_training_on_gold_learns_the_members_and_the_experts_errors():
    def rows(start):
        made = synthetic(400, hard=1, start=start, seed=start)
        for number, row in enumerate(made):
            row["drafts"][2]["text"] = f"The answer is {row['gold']}."  # the last member is always right
            row["expert"] = row["gold"] if number % 2 else "-1"
        return made

    trained = replaying().train(rows(0))
    assert (trained.imported, trained.lessons) == (400, 400)
    assert replaying().status()["asked"] == 0
    summary = replaying(frozen=True).run(rows(1000)).summary
    assert summary.accuracy > 0.97 and summary.asked == 0 and summary.estimate.meaning == "accuracy"


def test_late_answers_in_any_order_are_learned_from():
    rows, team = synthetic(150, hard=0.8), replaying(expert="inbox")
    answers = {row["question"]: row["expert"] for row in rows}
    assert team.run(rows).summary.open_tickets <= 30
    while tickets := team.inbox.list():
        for ticket in reversed(tickets):
            team.inbox.answer(ticket.id, answers[ticket.question.text])
    summary = team.run(rows).summary
    assert summary.answered == 150 and team.status()["versions"][-1]["report"]["lessons"] >= 50


def test_the_inbox_asks_nothing_more_for_an_abandoned_aim():
    rows = synthetic(300, hard=0.8)
    replaying(expert="inbox", target_accuracy=0.99).run(rows)
    team = replaying(expert="inbox", budget=0.1)
    team.run(rows)
    assert len([team.inbox.answer(ticket, "1") for ticket in team.inbox.review()]) <= 30


def test_skipped_tickets_do_not_hold_the_next_wave_back():
    team = replaying(expert="inbox", audit_rate=0)
    team.run(synthetic(100, hard=1))
    for ticket in (first := team.inbox.list()):
        team.inbox.skip(ticket)
    assert len(team.inbox.list()) > len(first) == 25


def test_a_target_that_was_never_audited_says_so():
    summary = replaying(frozen=True, target_accuracy=0.9).run(synthetic(300, deceptive=0.35)).summary
    assert "is unverified" in summary.notes[0]


def test_status_counts_an_audit_as_soon_as_it_is_answered():
    team = replaying(expert="inbox", audit_rate=0.2, policy="margin", defer_cost=0.9)
    before = team.run(synthetic(150, hard=0)).summary.estimate.accuracy
    for ticket in team.inbox.list():
        team.inbox.answer(ticket, "-1")
    assert team.status()["runs"][0]["estimate"]["accuracy"] < before - 0.2


def test_calls_at_once_wait_for_room_under_the_daily_cap():
    async def slowly(request, n):
        await asyncio.sleep(0.01)
        return "#### 1"

    assert (
        plain_team(Scripted(slowly), daily_tokens=5000).run([f"{n}?" for n in range(30)]).summary.failed == 0
    )


def test_a_target_spends_none_of_its_tolerance_on_questions_without_an_answer():
    rows = [{"question": f"{n}?", "expert": "1"} for n in range(40)]
    assert plain_team("none", expert="stored", target_accuracy=0.8).run(rows).summary.answered == 40


def test_a_budget_that_binds_buys_no_extra_audits():
    assert replaying(target_accuracy=0.99, budget=0.2).run(synthetic(100, hard=0.8)).summary.audits <= 2


@pytest.mark.parametrize("cap", [{"budget": 0.25}, {"daily_asks": 5}])
def test_forgetting_gives_no_asks_back(cap):
    team = plain_team(saying("#### 1", "#### 2", "#### 3"), **cap)
    asked = 0
    for number in range(20):
        if ticket := team.ask(f"Question {number}?").ticket:
            asked += 1
            team.forget(ticket)
    assert 0 < asked <= 5


def test_no_estimate_rests_on_the_answers_of_people_alone_while_rows_are_held():
    team, rows = replaying(expert="inbox", target_accuracy=0.99, wave=25), synthetic(30)
    team.run(rows)
    for ticket in team.inbox.list():
        team.inbox.answer(ticket.id, "1")
    [run] = team.status()["runs"]
    assert 15 < run["decided"] < 30 and run["estimate"] is None
