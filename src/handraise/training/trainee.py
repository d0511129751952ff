"""The model whose weights are trained, and where this machine finds them."""

from handraise import extras
from handraise.errors import InputError
from handraise.learning import served
from handraise.learning.adapters import Trainable
from handraise.models.local import LocalModel
from handraise.run.pipeline import Pipeline
from handraise.run.roster import Roster


def check_trainee(roster: Roster, option: str) -> Trainable:
    """`option` is the one that asks for training."""
    if roster.trainee is None:
        raise InputError(
            f"{option} trains a local: model or one on vLLM, and the team has none; "
            "add one, as in --model local:HuggingFaceTB/SmolLM2-135M-Instruct, or name it in --backbone"
        )
    extras.require("local", option)
    return roster.trainee


def base_weights(pipeline: Pipeline, model: Trainable) -> str:
    """A server is asked, so this fails unless it is vLLM and takes adapters."""
    if isinstance(model, LocalModel):
        return model.source
    assert model.server
    return served.trainable_weights(pipeline.home.database, model.server, pipeline.settings.base_weights)
