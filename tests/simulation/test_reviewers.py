import pytest

from simulation.reviewers import play

pytest.importorskip("apprise")


@pytest.mark.parametrize("seed", range(2))
def test_every_ticket_reaches_someone_and_is_announced_once(seed):
    play(seed)
