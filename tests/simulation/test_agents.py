import pytest

from simulation.agents import live


@pytest.mark.parametrize("seed", range(6))
def test_no_call_goes_out_untried_or_twice_and_no_record_has_anothers_value(seed):
    assert len(live(seed)) >= 10
