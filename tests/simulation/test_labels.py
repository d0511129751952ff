import pytest

from simulation.labels import play


@pytest.mark.parametrize("seed", range(4))
def test_a_file_of_labels(seed):
    play(seed)
