import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from handraise.advice.person import Decision, PersonModel, home_model
from handraise.advice.person.curve import Curve, Trait
from handraise.errors import InputError

SHIPPED = PersonModel.shipped()
GRID = np.linspace(0, 1, 41)

shares = st.floats(0, 1)
names = st.sampled_from([None, "ann", "bo"])
traits = st.none() | st.dictionaries(st.sampled_from(["age", "job"]), st.floats() | st.text(max_size=3))
decisions = st.builds(Decision, names, shares, st.booleans(), st.booleans(), traits)


def random_network(seed):
    rng = np.random.default_rng(seed)
    shapes = [(5, 24), (24, 12), (12, 1)]
    weights = [rng.normal(0, 0.5, shape).tolist() for shape in shapes]
    biases = [rng.normal(0, 0.5, width).tolist() for _, width in shapes]
    inputs = [Trait("age", None, 40, 10), Trait("job", "vet", 0.3)]
    return replace(SHIPPED, curve=Curve(weights, biases, inputs, 0.5, 0.95))


models = st.just(SHIPPED) | st.integers(0, 99).map(random_network)


def crowd(chance, count, seed=0):
    """Strangers' decisions on agreeing advice, accepted with `chance(shown)`."""
    rng = np.random.default_rng(seed)
    return [Decision(None, g, True, rng.random() < chance(g)) for g in rng.uniform(0.54, 0.92, count)]


@given(models, st.lists(decisions, max_size=12), st.sampled_from([1, 200]), names, st.booleans(), traits)
def test_acceptance_never_falls_as_shown_confidence_rises(model, some, repeats, person, agrees, about):
    adapted = model.adapted(some * repeats, person)
    chances = np.array([adapted.acceptance(shown, agrees, about) for shown in GRID])
    assert (np.diff(chances) >= 0).all()
    assert 0 <= chances[0] <= chances[-1] <= 1


def test_people_who_distrust_confidence_get_a_level_curve_at_their_own_rate():
    model = SHIPPED.adapted(crowd(lambda shown: 1.9 - 2 * shown, 5000), None)
    assert model.acceptance(0.55, True) == model.acceptance(0.9, True) == pytest.approx(0.44, abs=0.03)


@given(shares, shares)
def test_shown_confidence_keeps_its_order_and_the_range_of_the_data(one, other):
    low, high = (SHIPPED.shown_confidence(confidence, True) for confidence in sorted([one, other]))
    assert 0.54 <= low <= high <= 0.92
    assert SHIPPED.shown_confidence(one, False) == 1 - SHIPPED.shown_confidence(one, True)


def test_a_confidence_below_one_half_is_the_weakest_and_not_a_strong_one():
    assert SHIPPED.shown_confidence(0.02, True) == 0.54 < SHIPPED.shown_confidence(0.98, True)


def test_a_warning_is_advice_for_the_opposite():
    assert SHIPPED.acceptance(0.2, True) == pytest.approx(1 - SHIPPED.acceptance(0.8, False))


def test_nothing_is_extrapolated():
    assert SHIPPED.acceptance(1, False) == pytest.approx(SHIPPED.acceptance(0.92, False))


@pytest.mark.parametrize("bad", [-0.1, 80, float("nan")])
def test_a_confidence_that_is_no_share_is_refused(bad):
    with pytest.raises(InputError, match="from 0 to 1"):
        SHIPPED.shown_confidence(bad, True)
    with pytest.raises(InputError, match="from 0 to 1"):
        SHIPPED.adapted([Decision("ann", bad, True, True)], "ann")


def test_it_is_a_credited_prior_until_there_are_decisions():
    assert "card-guessing" in SHIPPED.credit and "Open Data Commons Attribution" in SHIPPED.credit
    assert SHIPPED.is_prior and SHIPPED.adapted([], "ann") == SHIPPED
    assert not SHIPPED.adapted([Decision("bo", 0.8, True, False)], "ann").is_prior


def test_rejections_count_most_for_their_maker_and_more_as_they_mount():
    def chance(count, person):
        return SHIPPED.adapted([Decision("ann", 0.8, True, False)] * count, person).acceptance(0.8, True)

    assert chance(30, "ann") < chance(3, "ann") < chance(3, "bo") < SHIPPED.acceptance(0.8, True)
    assert chance(30, "ann") < 0.15
    assert chance(3, "bo") == chance(3, None)


def test_a_large_deployment_gets_its_own_curve():
    model = SHIPPED.adapted(crowd(lambda shown: 1 / (1 + np.exp(10.5 - 15 * shown)), 100_000), None)
    assert [model.acceptance(g, True) for g in (0.6, 0.7, 0.8)] == pytest.approx([0.18, 0.5, 0.82], abs=0.02)
    assert model.acceptance(0.7, False) == pytest.approx(SHIPPED.acceptance(0.7, False))


def test_one_busy_person_does_not_speak_for_the_deployment():
    log = crowd(lambda _: 0.9, 200) + [Decision("ann", 0.7, True, False)] * 20_000
    assert SHIPPED.adapted(log, "bo").acceptance(0.7, True) > 0.8
    assert SHIPPED.adapted(log, "ann").acceptance(0.7, True) < 0.01


def test_adapting_again_does_not_count_decisions_twice():
    log = crowd(lambda _: 0.5, 20)
    assert SHIPPED.adapted(log, None).adapted(log, None) == SHIPPED.adapted(log, None)


def test_unknown_traits_count_as_average():
    model = random_network(0)
    average = model.acceptance(0.7, False)
    assert model.acceptance(0.7, False, {"age": "40", "height": 2}) == average
    assert model.acceptance(0.7, False, {"age": "old", "job": None}) == average
    assert model.acceptance(0.7, False, {"job": "Vet"}) != average


@given(models, st.lists(decisions, max_size=5))
def test_json_keeps_everything(model, some):
    adapted = model.adapted(some, "ann")
    assert PersonModel.from_json(adapted.to_json()) == adapted


def test_a_home_has_its_own_coefficients_or_the_shipped_ones(tmp_path):
    assert home_model(tmp_path / "absent") == SHIPPED
    random_network(1).save(tmp_path / "person.json")
    assert home_model(tmp_path) == random_network(1)
    assert [file.name for file in tmp_path.iterdir()] == ["person.json"]


def changed(**fields):
    return json.dumps(json.loads(SHIPPED.to_json()) | fields)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        SHIPPED.to_json()[:200],
        changed(alpha=-1),
        changed(beta=float("nan")),
        changed(spread=[[0] * 4] * 4),
        changed(adjustment={"scale": [-1, 1], "shift": [0, 0]}),
        changed(curve={"weights": [[[1]]], "biases": [[0]], "traits": [], "lowest": 0.5, "highest": 1}),
    ],
    ids=range(8),
)
def test_a_damaged_file_is_named(tmp_path, text):
    (tmp_path / "person.json").write_text(text)
    with pytest.raises(InputError, match=r"person\.json: not a model of the person.*fit-people"):
        home_model(tmp_path)


def test_inference_needs_only_numpy():
    script = (
        "import sys; from handraise.advice.person import *;"
        "PersonModel.shipped().adapted([Decision('a', 0.7, True, True)], 'a').acceptance(0.7, True);"
        "assert not {'scipy', 'sklearn', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
