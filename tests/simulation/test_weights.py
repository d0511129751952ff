import pytest
from tiny_model import write_tiny_model

from simulation.weights import play


@pytest.mark.parametrize("seed", [7])
def test_an_apprentices_life(seed, tmp_path):
    play(seed, write_tiny_model(tmp_path, hidden_size=8, num_hidden_layers=1), steps=8)
