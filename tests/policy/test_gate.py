import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from handraise import Plan
from handraise.policy import gate
from handraise.policy.calibration import Calibration, Evidence
from handraise.policy.ledger import Ledger
from handraise.policy.trust import Earned, Neighbourhoods

NO_EVIDENCE = Calibration(Evidence(np.zeros(0), np.zeros(0, bool)))
confidences = st.lists(st.floats(0, 1), min_size=1, max_size=40)


def ranking(values, calibration=NO_EVIDENCE):
    plans = [Plan(take=0, confidence=value, gain=1 - value) for value in values]
    return gate.Ranking(
        plans,
        [1] * len(plans),
        calibration,
        np.random.default_rng(0),
        Neighbourhoods.empty(len(plans)),
        Earned(np.ones(len(plans)), np.zeros(len(plans), bool)),
    )


@given(
    confidences,
    st.sampled_from([gate.Aim(0.3), gate.Aim(None, 0.9), gate.Aim(budget=0.2)]),
    st.integers(0, 50),
)
def test_a_ruling_is_a_partition_within_the_room_and_asks_the_least_sure(values, aim, room):
    ranked = ranking(values)
    ruling = gate.rule(aim, ranked, Ledger(), room)
    assert sorted([*ruling.wanted, *ruling.refused, *ruling.sure]) == list(range(len(values)))
    assert len(ruling.wanted) <= room
    assert min(ranked.gain[ruling.wanted], default=1) >= max(ranked.gain[ruling.sure], default=0)


@given(confidences, st.floats(0.5, 1), st.floats(0.5, 1))
def test_a_higher_target_never_asks_less(values, one, other):
    asks = [
        len(gate.rule(gate.Aim(None, target), ranking(values), Ledger(), 99).wanted)
        for target in sorted([one, other])
    ]
    assert asks[0] <= asks[1]


def test_calibration_finds_overconfidence_and_evidence_shrinks_its_doubt():
    dice, pool = np.random.default_rng(0), np.arange(1000)
    said = dice.uniform(0.5, 0.99, 3000)
    calibrated = Calibration(Evidence(said, dice.random(3000) < said - 0.2))
    assert np.allclose(calibrated.apply(np.array([0.6, 0.9]))[0], [0.4, 0.7], atol=0.04)
    assert ranking(said[pool], calibrated).doubts(pool).sum() < ranking(said[pool]).doubts(pool).sum() / 5


def test_weighed_audits_correct_a_wrong_estimate_and_the_interval_covers():
    dice, covered = np.random.default_rng(0), 0
    for _ in range(100):
        said = dice.uniform(0.7, 0.99, 4000)
        right, chance = dice.random(4000) > 1.8 * (1 - said), 0.25 * np.sqrt(1 - said)
        audited = dice.random(4000) < chance
        errors = (1 - said[~audited]).sum()
        ledger = Ledger(4000, errors, errors / 2, errors).audited(
            zip(said[audited], chance[audited], right[audited], strict=True)
        )
        _, low, high = ledger.accuracy()
        covered += low <= (right | audited).mean() <= high and high - low < 0.15
    assert covered >= 90
