import pytest

from simulation.life import play
from simulation.scenario import draw


@pytest.mark.parametrize("seed", range(24))
def test_a_whole_life(seed):
    play(draw(seed, largest=400))
