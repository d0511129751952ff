from scripted import Person, Scripted, plain_team, saying, synthetic

from handraise.run.files.forecast import Usage


def splits_on_hard():
    return Scripted(lambda request, n: f"#### {n if 'Hard' in request.question.text else 4}")


def test_questions_are_new_repeated_waiting_or_done():
    team = plain_team(model := splits_on_hard(), input_price=2, output_price=10, max_tokens=100, rounds=1)
    team.run(["Easy?", "Hard one?", "Hard two?"])
    team.inbox.answer(team.inbox.list()[0], "7")
    questions, calls = ["Easy?", "Easy?", "Hard one?", "Hard two?", "New?", "New?"], len(model.requests)
    seen = team.dry_run(questions)
    assert (seen.questions, seen.done, seen.waiting, seen.new, seen.repeats, seen.most_asks) == (
        6,
        3,
        1,
        1,
        1,
        1,
    )
    assert seen.most.output_tokens == 300 and len(model.requests) == calls
    assert seen.most.money == (2 * seen.most.input_tokens + 10 * 300) / 1e6
    team.run(questions)
    assert len(model.requests) - calls == seen.likely.calls == seen.most.calls == 3


def test_another_aim_reuses_the_drafts_and_another_seed_does_not():
    plain_team(model := saying("#### 4")).run(["One?"])
    assert plain_team(model, defer_cost=0.1).dry_run(["One?"]).likely.calls == 0
    assert plain_team(model, seed=1).dry_run(["One?"]).likely.calls == 3


def test_recorded_drafts_are_free_and_a_budget_bounds_the_asks():
    team = plain_team("recorded", budget=0.2, expert=Person("1"))
    seen = team.dry_run(rows := synthetic(50))
    assert seen.likely == seen.most == Usage()
    assert seen.likely_asks == seen.most_asks == team.run(rows).summary.asked == 10
    assert plain_team("recorded", expert="none").dry_run(synthetic(5, start=50)).most_asks == 0


def test_a_model_expert_is_counted():
    team = plain_team(model := splits_on_hard(), expert=(expert := saying("#### 1", name="big")), rounds=1)
    seen = team.dry_run(["Hard?"])
    team.run(["Hard?"])
    assert seen.most.calls == len(model.requests) + len(expert.requests) == 4
