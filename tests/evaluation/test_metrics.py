import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from handraise.evaluation import metrics
from handraise.evaluation.methods.cache import sources
from handraise.evaluation.methods.trained import price_for
from handraise.policy.gate import Aim

questions = st.lists(st.tuples(st.integers(0, 3), st.booleans(), st.booleans()), min_size=1, max_size=6)


def test_a_curve_worked_by_hand():
    curve = metrics.deferral_curve([9, 1, 5, 0], team=[0, 1, 0, 1], expert=[1, 1, 1, 1])
    assert curve.tolist() == [0.5, 0.75, 1, 1, 1]
    assert metrics.apgr(curve, weak=0.5, strong=1) == 0.75
    assert (metrics.cpt(curve, 0.5, 1), metrics.cpt(curve, 0.5, 1, 0.8)) == (0.25, 0.5)
    assert metrics.share_for(curve * 0.9, 0.95) is None


@given(questions)
def test_ties_count_as_the_mean_over_every_order(rows):
    urgency, team, expert = np.array(rows, float).T
    orders = [o for o in itertools.permutations(range(len(rows))) if (np.diff(urgency[list(o)]) <= 0).all()]
    gains = np.mean([np.r_[0, np.cumsum((expert - team)[list(order)])] for order in orders], axis=0)
    curve = metrics.deferral_curve(urgency, team, expert)
    assert curve == pytest.approx(team.mean() + gains / len(rows))
    for count in range(len(rows) + 1):
        asked = metrics.most_urgent(urgency, count)
        assert asked.sum() == pytest.approx(count)
        assert np.mean(asked * expert + (1 - asked) * team) == pytest.approx(curve[count])
    assert (metrics.deferral_curve(expert - team, team, expert) >= curve - 1e-9).all()


def test_calibration_error_is_the_weighted_gap_of_the_bins():
    confidence = np.array([0.95, 0.95, 1.0, 0.25])
    assert metrics.calibration_error(confidence, [1, 0, 1, 0]) == pytest.approx((0.9 + 0.25) / 4)


def test_intervals_cover_the_truth_and_pairing_narrows_them():
    dice = np.random.default_rng(0)
    ends = np.array([metrics.accuracy_interval(dice.random(300) < 0.8, seed) for seed in range(200)])
    assert 0.9 < np.mean((ends[:, 0] <= 0.8) & (ends[:, 1] >= 0.8)) < 0.99
    first = (dice.random(300) < 0.7).astype(float)
    second = np.maximum(first, dice.random(300) < 0.1)
    assert metrics.interval(first)[1] > metrics.interval(second)[0]
    assert metrics.interval(second - first)[0] > 0


def test_a_few_right_answers_are_no_certainty():
    assert metrics.accuracy_interval([1] * 5) == pytest.approx((0.478, 1), abs=0.001)


@pytest.mark.parametrize(
    ("aim", "asks"),
    [
        (Aim(defer_cost=0.3), 3),
        (Aim(target_accuracy=0.8), 2),
        (Aim(target_accuracy=0.4), 0),
        (Aim(budget=0.2), 1),
        (Aim(target_accuracy=1, budget=0.4), 2),
    ],
)
def test_the_price_that_meets_an_aim(aim, asks):
    gains = np.array([0.9, 0.7, 0.5, 0.2, 0.1])
    assert (gains > price_for(aim, gains, np.array([0, 0, 0, 1, 1]), np.ones(5))).sum() == asks


def test_the_cache_is_the_plain_loop_at_every_threshold():
    vectors = np.random.default_rng(0).normal(size=(300, 4)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    thresholds = np.array([-1, 0.6, 0.9, 2])
    for threshold, taken in zip(thresholds, sources(vectors, thresholds), strict=True):
        asked = []
        for place, vector in enumerate(vectors):
            near = vectors[asked] @ vector
            if asked and near.max() >= threshold:
                assert taken[place] == asked[near.argmax()]
            else:
                assert taken[place] == place
                asked.append(place)
