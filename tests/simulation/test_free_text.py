import pytest

from simulation.free_text import live


@pytest.mark.parametrize("seed", range(1, 4))
def test_no_customer_gets_anothers_answer_or_a_withdrawn_one(seed):
    live(seed)  # which checks that after each step


def test_a_seed_replays_the_same_life():
    assert live(0) == live(0)
