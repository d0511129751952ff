import random
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from value_worlds import STUDENT, drafted, graded, guess, plan, start, student_lessons, team_lessons, voted

from handraise.learning import value
from handraise.learning.value import fit_value, forecast
from handraise.policy.state import EXPERT, Move
from handraise.policy.value import ValuePolicy
from handraise.policy.value_model import ValueModel
from handraise.questions.types import Question


def fitted(lessons):
    return ValuePolicy(ValueModel.from_bytes(fit_value(lessons)[0].to_bytes()))


def student(stated, *models):
    return drafted(start(STUDENT, *models), 0, 0, confidence=stated)


def test_the_reliable_member_drafts_first_and_outweighs_two_weak_ones():
    policy = fitted(team_lessons(600, [0.3, 0.3, 0.97]))
    assert plan(policy, voted(seats="abc")).moves == (Move(2, "create"),)
    assert plan(policy, drafted(voted(seats="abc"), 2, 0)).moves == ()
    assert plan(policy, voted(1, 1, 0)).take == 2


def test_forecasts_are_calibrated():
    _, held_out = fit_value(team_lessons(1500, [0.7, 0.5, 0.4]))
    bins = (held_out.confidence * 5).astype(int)
    assert np.abs(np.bincount(bins, held_out.confidence - held_out.right)).sum() / 1500 < 0.04


def test_forecasts_are_out_of_fold():
    dice = random.Random(0)
    noise = [{str(name): dice.gauss() for name in range(60)} for _ in range(400)]
    lessons = [graded(drafted(start("a"), 0, guess(dice, 0.5), signals=signals)) for signals in noise]
    model, held_out = fit_value(lessons)
    seen = forecast(model, lessons)
    assert np.corrcoef(seen.confidence, seen.right)[0, 1] > 0.25
    assert np.corrcoef(held_out.confidence, held_out.right)[0, 1] < 0.1


def test_forecasts_are_of_the_state_at_the_decision():
    lessons = [graded(voted(1, 0, 0), decided_at=steps) for steps in (0, 1, None)]
    for forecasts in (forecast(ValueModel.prior(), lessons), fit_value(lessons)[1]):
        assert forecasts.right.tolist() == [False, False, True]
        assert forecasts.confidence[0] == 0


def test_an_overconfident_student_is_corrected():
    policy = fitted(student_lessons(1500, truth=lambda stated: stated**3))
    assert plan(policy, student(0.8)).confidence == pytest.approx(0.8**3, abs=0.07)


@pytest.mark.parametrize("price", [0.05, 0.3, 1])
def test_a_useless_model_is_not_called(price):
    policy = fitted(student_lessons(500, models=[0.11]))
    assert all(plan(policy, student(stated, "a"), price).moves == () for stated in (0.3, 0.5, 0.7, 0.9))


def test_a_good_model_is_called_only_where_the_student_is_unsure():
    policy = fitted(student_lessons(500, models=[0.11, 0.9]))
    assert plan(policy, student(0.5, "a", "b")).moves == (Move(2, "create"),)
    assert plan(policy, student(0.99, "a", "b")).moves == ()


def test_drafting_goes_on_where_only_the_whole_round_can_clear_the_bar():
    dice = random.Random(0)
    chances = (dice.choice([0.1, 0.8]) for _ in range(1500))
    policy = fitted(
        [graded(voted(*(0 if dice.random() < c else dice.randint(1, 2) for _ in "abc"))) for c in chances]
    )
    price = 0.99 - plan(policy, voted(0, 0)).confidence
    assert plan(policy, voted(0, seats="abc"), price).moves


@pytest.mark.parametrize("pays", [True, False])
def test_a_revision_is_tried_where_history_shows_that_it_pays(pays):
    dice = random.Random(0)
    firsts = [guess(dice, 0.5) for _ in range(400)]
    lessons = [graded(drafted(voted(a), 0, guess(dice, 0.95) if pays else a), decided_at=1) for a in firsts]
    assert bool(plan(fitted(lessons), voted(0)).moves) is pays


def test_the_expert_is_not_asked_where_it_fails():
    dice = random.Random(0)

    def state(topic):
        return drafted(start("a", question=Question("Why?", topic=topic)), 0, guess(dice, 0.5))

    skills = {"private-law": 0.4, "private-maths": 0.95}
    lessons = [
        graded(state(t), by_gold=True, expert_right=dice.random() < skills[t]) for t in [*skills] * 400
    ]
    policy = fitted(lessons)
    assert policy.model.by_gold
    assert plan(policy, state("private-law")).gain < 0.05
    assert plan(policy, state("private-maths")).gain > 0.3
    assert b"private" not in policy.model.to_bytes()


@pytest.mark.parametrize("cue", ["logprobs", "signals", "text", "embedding"])
def test_it_learns_from_each_source_of_evidence(cue):
    dice = random.Random(0)

    def state(good, answer=0):
        fields = {
            "logprobs": (-0.1, -0.2 if good else -3.0),
            "signals": {"passed": float(good)},
            "text": "So 2 * 3 = 6." if good else "So 2 * 3 = 7.",
        }
        made = drafted(start("a"), 0, answer, **{name: fields[name] for name in fields if name == cue})
        return replace(made, embedding=np.eye(4)[int(good)]) if cue == "embedding" else made

    policy = fitted([graded(state(good, guess(dice, 0.9 if good else 0.3))) for good in [True, False] * 400])
    middle = [plan(policy, replace(voted(0), embedding=other)).confidence for other in (None, np.ones(7))]
    assert plan(policy, state(True)).confidence > plan(policy, state(False)).confidence + 0.25
    assert middle[0] == middle[1]


def test_audits_undo_the_bias_of_asking_only_when_unsure():
    dice, lessons = random.Random(1), []
    for lesson in team_lessons(4000, [0.8, 0.8, 0.8]):
        probability = 0.1 if lesson.state.margin == 1 else 1
        if dice.random() < probability:
            lessons.append(replace(lesson, probability=probability))
    assert np.mean([lesson.right[0] for lesson in lessons]) < 0.66
    assert plan(fitted(lessons), voted(0, seats="abc")).confidence == pytest.approx(0.8, abs=0.06)


def test_one_rare_audit_does_not_dominate():
    lessons = student_lessons(200)
    unlucky = graded(drafted(start(STUDENT), 0, 1, confidence=0.95), probability=0.001)
    before, after = (plan(fitted(some), student(0.95)).confidence for some in (lessons, [*lessons, unlucky]))
    assert before - 0.03 < after < before


@pytest.mark.parametrize("seed", range(5))
def test_a_few_split_votes_keep_the_order_of_the_vote(seed):
    policy = fitted([x for x in team_lessons(40, [0.6] * 3, seed) if x.state.margin < 1][:10])
    gains = [plan(policy, voted(*answers)).gain for answers in ((0, 0, 0), (1, 0, 0), (0, 1, 2))]
    assert gains == sorted(gains)


def test_it_adapts_after_a_drift():
    policy = fitted(team_lessons(2000, [0.9, 0.5]) + team_lessons(150, [0.2, 0.9], seed=1))
    assert plan(policy, voted(1, 0)).take == 1


def test_the_majority_standard_gives_confidence_its_meaning():
    by_gold, by_expert = team_lessons(600, [0.9], by_gold=True), team_lessons(400, [0.6])
    mixed = random.Random(0).sample(by_gold + by_expert, 1000)
    policy = fitted(mixed)
    assert policy.model.by_gold
    assert plan(policy, voted(0)).confidence == pytest.approx(0.9, abs=0.04)
    assert not fitted(by_expert).model.by_gold


def test_what_agents_copy_from_the_expert_teaches_nothing():
    plain = team_lessons(300, [0.4])
    copied = [graded(drafted(drafted(x.state, 0, 0, member=EXPERT), 0, 0), decided_at=1) for x in plain]
    assert plan(fitted(copied), voted(0)).moves == ()
    assert plan(fitted(copied), voted(0)).confidence == pytest.approx(0.4, abs=0.06)


def test_lessons_beyond_the_limit_are_forecast_but_not_fitted(monkeypatch):
    monkeypatch.setattr(value, "MOST_LESSONS", 100)
    lessons = team_lessons(50, [0.1]) + team_lessons(100, [0.9])
    model, forecasts = fit_value(lessons)
    assert model.to_bytes() == fit_value(lessons[50:])[0].to_bytes()
    assert forecasts.right.tolist() == [lesson.right[0] for lesson in lessons]


ODD = st.sampled_from([0.0, 1.0, 0.5, float("nan")])
DRAFTS = st.tuples(
    st.integers(0, 2), st.none() | st.integers(0, 2), st.none() | ODD, ODD | st.just(float("inf"))
)


@settings(max_examples=40)
@given(
    st.lists(st.tuples(st.lists(DRAFTS, max_size=5), st.booleans(), st.none() | st.booleans()), max_size=6)
)
def test_any_history_gives_sound_forecasts(histories):
    lessons = []
    for drafts, by_gold, expert_right in histories:
        state = start(STUDENT, "a", "a")
        for agent, answer, stated, signal in drafts:
            state = drafted(state, agent, answer, confidence=stated, signals={"odd": signal})
        lessons.append(graded(state, by_gold=by_gold, expert_right=expert_right))
    model, held_out = fit_value(lessons)
    for forecasts in (held_out, forecast(model, lessons)):
        assert len(forecasts.confidence) == len(forecasts.right) == len(lessons)
        assert ((forecasts.confidence >= 0) & (forecasts.confidence <= 1)).all()
    assert 0 < plan(ValuePolicy(model), voted(0, 1)).expert <= 1
