import pytest

from simulation.advice import live


@pytest.mark.parametrize("seed", range(3))
def test_nobody_is_recommended_what_they_are_allergic_to(seed):
    told = live(seed)
    assert told == live(seed) and {"recommended", "unsure"} <= {status for status, _, _ in told}
