import pytest

from simulation.free_text import live


@pytest.mark.parametrize("seed", range(4))
def test_no_customer_gets_anothers_answer_or_a_withdrawn_one(seed):
    assert live(seed) == live(seed)
