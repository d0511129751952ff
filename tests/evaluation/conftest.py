import pytest

from handraise.evaluation.methods import trained


@pytest.fixture(autouse=True, scope="module")
def _one_draw():
    """Further draws only smooth the learning curve, and would take most of these tests' time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trained, "MOST_DRAWS", 1)
        yield
