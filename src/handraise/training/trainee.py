"""The model whose weights are trained, and where this machine finds them."""

from handraise import extras
from handraise.errors import InputError
from handraise.learning import served
from handraise.learning.adapters import Trainable
from handraise.models.local import LocalModel
from handraise.run.pipeline import Pipeline
from handraise.run.roster import Roster
from handraise.settings.team import Settings


def check_trainee(roster: Roster, option: str) -> Trainable:
    """`option` is the one that asks for training."""
    if roster.trainee is None:
        raise InputError(
            f"{option} trains a local: model or one on vLLM, and the team has none; "
            "add one, as in --model local:HuggingFaceTB/SmolLM2-135M-Instruct, or name it in --backbone"
        )
    extras.require("local", option)
    return roster.trainee


def check_train_weights(settings: Settings, roster: Roster) -> Trainable:
    """Not among the settings' own checks, since handraise.toml may state it for every command."""
    if settings.frozen or settings.shadow or settings.protocol == "paper":
        raise InputError("--train-weights does not go with --frozen, --shadow or --protocol paper")
    if settings.scope:
        raise InputError("an adapter serves every scope, so --train-weights does not go with --scope")
    model = check_trainee(roster, "--train-weights")
    decides = roster.policy is not None and roster.policy.name == "backbone"
    if not (roster.apprentice or model in roster.members or decides):
        raise InputError(
            f"under this --policy, {model.name} would neither draft nor decide; name it in --model"
        )
    return model


def base_weights(pipeline: Pipeline, model: Trainable) -> str:
    """A server is asked, so this fails unless it is vLLM and takes adapters."""
    if isinstance(model, LocalModel):
        return model.source
    assert model.server
    return served.trainable_weights(pipeline.home.database, model.server, pipeline.settings.base_weights)
