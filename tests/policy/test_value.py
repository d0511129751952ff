import asyncio
import math
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter
from value_worlds import STUDENT, drafted, plan, start, team_lessons, voted

from handraise.errors import InputError
from handraise.kinds.number import Number
from handraise.learning.value import fit_value
from handraise.models.recorded import RecordedModel
from handraise.policy.base import options
from handraise.policy.rewards import TEMPERATURE
from handraise.policy.state import EXPERT, Move, Seat, State
from handraise.policy.value import ValuePolicy
from handraise.policy.value_model import ValueModel
from handraise.questions.types import RecordedDraft
from handraise.run.agents import Agents

PRIOR = ValuePolicy()
FITTED = ValuePolicy(fit_value(team_lessons(300, [0.8, 0.6, 0.4], by_gold=True, expert_right=True))[0])


@pytest.mark.parametrize("answers", [(0,), (0, 0), (0, 0, 0), (0, 0, 0, 0, 0)])
def test_a_unanimous_team_is_taken(answers):
    verdict = plan(PRIOR, voted(*answers))
    assert (verdict.moves, verdict.take, verdict.expert) == ((), 0, 1)
    assert verdict.gain == 1 - verdict.confidence < 0.3


@pytest.mark.parametrize("answers", [(0, 1), (1, 0, 0), (0, 1, 2), (0, 0, None), (0, 0, 0, 0, 1)])
def test_a_split_vote_is_asked(answers):
    state = voted(*answers)
    verdict = plan(PRIOR, state)
    assert (verdict.moves, verdict.take) == ((), state.leader)
    assert verdict.gain > 0.3


def test_a_lone_draft_is_checked_but_two_that_agree_need_no_third():
    assert plan(PRIOR, voted(seats="abc")).moves == (Move(0, "create"),)
    assert plan(PRIOR, voted(0, seats="abc")).moves == (Move(1, "create"),)
    assert plan(PRIOR, voted(0, 0, seats="abc")).moves == ()
    assert plan(PRIOR, voted(0, 1, seats="abc")).moves == (Move(2, "create"),)


def test_without_an_expert_the_team_still_votes_and_never_defers():
    assert plan(PRIOR, voted(0, seats="abc"), price=1).moves
    assert plan(PRIOR, voted(0, 1, seats="abc"), price=1).moves
    assert asyncio.run(PRIOR.weigh(voted(None, None), 0, 1)).moves[Move(0, "defer")] == 0


def test_code_that_fails_its_examples_loses_to_code_that_passes():
    state = start(*"abc")
    for agent, passed in enumerate([0.5, 0.5, 1.0]):
        state = drafted(state, agent, int(passed), signals={"examples_passed": passed})
    assert plan(PRIOR, state).take == 2


def test_a_students_confidence_is_used_as_it_is_and_a_sure_one_saves_the_call():
    sure, unsure = (drafted(start(STUDENT, "a"), 0, 0, confidence=stated) for stated in (0.97, 0.5))
    assert plan(PRIOR, sure).confidence == pytest.approx(0.97)
    assert plan(PRIOR, sure).moves == ()
    assert plan(PRIOR, unsure).moves == (Move(1, "create"),)


def test_a_student_without_a_guess_does_not_count_against_the_model():
    state = drafted(drafted(start(STUDENT, "a"), 0, None), 1, 0)
    assert plan(PRIOR, state).confidence == plan(PRIOR, voted(0)).confidence


def test_a_revision_is_tried_only_while_there_is_no_answer():
    assert plan(PRIOR, voted(None, seats="ab")).moves == (Move(1, "create"),)
    assert plan(PRIOR, voted(None)).moves == (Move(0, "create"),)
    assert plan(PRIOR, drafted(voted(None), 0, 0)).moves == ()


def test_repeating_oneself_adds_no_confidence():
    assert plan(PRIOR, drafted(voted(0), 0, 0)).confidence == pytest.approx(plan(PRIOR, voted(0)).confidence)


def test_without_seats_the_question_is_asked():
    verdict = plan(PRIOR, start())
    assert (verdict.moves, verdict.take, verdict.confidence, verdict.gain) == ((), None, 0, 1)
    assert asyncio.run(PRIOR.plan_all([], 0.3)) == []


def test_weights_are_the_softmax_of_expected_reward_at_any_price():
    state = voted(0, 0, 1)
    confidence = plan(PRIOR, state).confidence
    for price in (0.4, 0.5, 0.6):
        odds = asyncio.run(PRIOR.weigh(state, 2, price)).moves
        assert list(odds) == options(state, 2)
        assert sum(odds.values()) == pytest.approx(1)
        ratio = odds[Move(2, "defer")] / odds[Move(2, "eval", 0)]
        assert math.log(ratio) == pytest.approx((1 - price - confidence) / TEMPERATURE)


def test_an_experts_draft_is_endorsed_but_is_not_the_teams():
    state = drafted(voted(1, 2), 0, 0, member=EXPERT)
    odds = asyncio.run(PRIOR.weigh(state, 1, 0.3)).moves
    assert max(odds, key=odds.get) == Move(1, "eval", 2)
    assert plan(PRIOR, state).confidence == plan(PRIOR, voted(1, 2)).confidence


@given(
    st.lists(st.tuples(st.text(max_size=40) | st.sampled_from(["It is 1", "2 * 2 = 5"]), st.integers(1, 3))),
    st.floats(0, 1.5),
    st.sampled_from([PRIOR, FITTED]),
)
def test_every_episode_ends_in_a_sound_verdict(members, price, policy):
    names = list(zip("abcd", members, strict=False))
    agents = Agents([RecordedModel(RecordedDraft(name, text)) for name, (text, _) in names], Number())
    state = start(*(Seat(name, tries) for name, (_, tries) in names))
    while (verdict := plan(policy, state, price)).moves:
        state = asyncio.run(agents.step(state, verdict.moves))
    assert 0 <= verdict.confidence <= 1
    assert verdict.gain == verdict.expert - verdict.confidence
    if verdict.take is None:
        assert state.leader is None
        assert not state.create()
    else:
        assert state.drafts[verdict.take].answer is not None


@given(st.lists(st.lists(st.none() | st.integers(0, 2), max_size=3), max_size=8))
def test_states_do_not_affect_each_other_in_a_batch(votes):
    states = [voted(*answers, seats="abc") for answers in votes]
    for state, together in zip(states, asyncio.run(FITTED.plan_all(states, 0.3)), strict=True):
        alone = plan(FITTED, state)
        assert (together.moves, together.take) == (alone.moves, alone.take)
        assert together.gain == pytest.approx(alone.gain, abs=1e-5)


@pytest.mark.parametrize("policy", [PRIOR, FITTED])
def test_a_model_survives_saving(policy):
    loaded = ValueModel.from_bytes(policy.model.to_bytes())
    assert loaded.by_gold is policy.model.by_gold
    for state in (voted(0, seats="abc"), voted(0, 1, 1)):
        assert plan(ValuePolicy(loaded), state) == plan(policy, state)
    with pytest.raises(ValueError, match="read-only"):
        loaded.weights[:] = 0


@pytest.mark.parametrize("saved", [b"", b"not a model", safetensors.numpy.save({"weights": np.zeros(3)})])
def test_other_bytes_are_refused(saved):
    with pytest.raises(InputError, match="saved value policy"):
        ValueModel.from_bytes(saved)


def test_what_was_read_is_neither_stored_nor_inherited():
    state, adapter = voted(0, 1), TypeAdapter(State)
    unread = adapter.dump_json(state)
    plan(PRIOR, state)
    assert state.memo
    assert adapter.dump_json(state) == unread
    assert adapter.validate_json(unread) == state
    assert not replace(state).memo


def test_deciding_needs_no_fitting_library():
    script = (
        "import sys, handraise.policy.value; sys.exit(bool({'scipy', 'sklearn', 'torch'} & {*sys.modules}))"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
