"""What an evaluation takes beyond a team's settings, and the sweeps over both."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from handraise.errors import InputError
from handraise.learning.weights import Recipe
from handraise.policy.cues import CUE_GROUPS
from handraise.policy.rewards import Costs
from handraise.settings.team import AIMS, Settings, Share, load_settings

PARTS = ("model", "expert", "policy", "kind", "backbone")
"""Settings that may be objects."""
TRAINING = ("sft_weight", "epochs", "groups", "learning_rate", "batch_size", "processes")
"""Options that replace a field of the recipe."""
SWEEPABLE = (
    *("model", "backbone", "adapter", "policy", "agents", "rounds", "max_tokens", "seed", "hints", "cues"),
    *("expert", "expert_error", "expert_delay", "defer_cost", "target_accuracy", "budget"),
    *("create_cost", "sft_weight", "epochs", "groups", "learning_rate"),
)
MOST_VARIANTS = 100
Sweeps = Mapping[str, Sequence[Any]] | Sequence[str]


class EvalOptions(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    methods: tuple[str, ...] = ()
    work: Path | None = None
    adapter: Path | None = None
    hints: Literal["file", "none", "expert"] = "file"
    expert_error: Share = 0
    expert_delay: Annotated[float, Field(ge=0)] = 0
    expert_price: Annotated[float, Field(ge=0)] = 0

    cues: tuple[str, ...] = tuple(CUE_GROUPS)
    grpo: Any = None
    dlpo: Any = None
    train: Any = None
    train_limit: Annotated[int, Field(ge=1)] = 1000
    recipe: Recipe | None = None
    create_cost: Share = Costs().create
    sft_weight: float | None = None
    epochs: int | None = None
    groups: int | None = None
    learning_rate: float | None = None
    batch_size: int | None = None
    processes: int | None = None

    advice: bool = False
    catalog: Path | None = None

    @field_validator("methods", mode="before")
    @classmethod
    def _split(cls, value: Any) -> Any:
        listed = ",".join([value] if isinstance(value, str) else value).split(",")
        return tuple(dict.fromkeys(name.strip() for name in listed if name.strip()))

    @field_validator("cues", mode="before")
    @classmethod
    def _groups(cls, value: Any) -> Any:
        named = (
            {"all": CUE_GROUPS, "none": ()}.get(value, value.split("+")) if isinstance(value, str) else value
        )
        if not set(named) <= set(CUE_GROUPS):
            raise ValueError(f"write all, none, or any of {'+'.join(CUE_GROUPS)}")
        return tuple(group for group in CUE_GROUPS if group in named)


@dataclass(frozen=True, slots=True)
class Setup:
    """All that was chosen for one comparison."""

    given: Mapping[str, Any]
    settings: Settings
    options: EvalOptions
    recipe: Recipe

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Setup":
        given = {name: value for name, value in given.items() if value is not None}
        for name in {"home", "protocol", "frozen"} & given.keys():
            raise InputError(
                f"an evaluation takes no {name!r}: it has its own home, and the methods set the rest"
            )
        try:
            options = EvalOptions(**{name: given[name] for name in given.keys() & EvalOptions.model_fields})
        except ValidationError as error:
            problem = error.errors()[0]
            flag, why = str(problem["loc"][0]).replace("_", "-"), problem["msg"].removeprefix("Value error, ")
            raise InputError(f"--{flag} {problem['input']!r}: {why.lower()}") from None
        own = {
            name: value for name, value in given.items() if name not in (*EvalOptions.model_fields, *PARTS)
        }
        settings, training = load_settings(**own), options.model_dump(include={*TRAINING}, exclude_none=True)
        if options.train is None and (idle := sorted({*TRAINING, "create_cost"} & given.keys())):
            flag = idle[0].replace("_", "-")
            raise InputError(f"--{flag} shapes the training of adapters, so it needs --train")
        return cls(
            given, settings, options, replace(options.recipe or Recipe(seed=settings.seed), **training)
        )

    def part(self, name: str) -> Any:
        return self.given.get(name) or getattr(self.settings, name)

    def varied(self, name: str, value: Any) -> "Setup":
        replaced = dict.fromkeys(AIMS) if name in AIMS else {}
        return Setup.of(
            {**self.given, **replaced, name: None if (name, value) == ("adapter", "none") else value}
        )


def read_sweeps(sweeps: Sweeps) -> dict[str, list[Any]]:
    """The values of each setting. As text, a sweep is `agents=1,3,5`."""
    if isinstance(sweeps, Mapping):
        pairs = [*sweeps.items()]
    else:
        texts = [text.partition("=") for text in ([sweeps] if isinstance(sweeps, str) else sweeps)]
        pairs = [(name, [v.strip() for v in values.split(",") if v.strip()]) for name, _, values in texts]
    if sum(len(values) for _, values in pairs) > MOST_VARIANTS:
        raise InputError(f"the sweeps may have {MOST_VARIANTS} values in all")
    read: dict[str, list[Any]] = {}
    for written, values in pairs:
        if (name := written.strip().replace("-", "_")) not in SWEEPABLE or not values:
            names = ", ".join(SWEEPABLE).replace("_", "-")
            raise InputError(f"--sweep {written!r}: write NAME=A,B,C, where NAME is one of {names}")
        read.setdefault(name, []).extend(values)
    return read


def label_of(value: Any) -> str:
    if isinstance(value, list | tuple):
        return " + ".join(map(label_of, value))
    return str(value if isinstance(value, Path) else getattr(value, "name", value))
