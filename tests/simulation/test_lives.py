import pytest

from simulation.life import play_twice
from simulation.scenario import draw


@pytest.mark.parametrize("seed", range(36))
def test_a_whole_life(seed):
    play_twice(draw(seed, largest=400))
