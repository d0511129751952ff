"""Settings: arguments beat the environment, which beats handraise.toml."""

import difflib
import reprlib
import tomllib
import warnings
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, Field, SecretStr, ValidationError, field_validator
from pydantic_settings import (
    BaseSettings,
    InitSettingsSource,
    NoDecode,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    TomlConfigSettingsSource,
)

from handraise.errors import InputError
from handraise.kinds.schema import MAX_CHARACTERS, schema_from
from handraise.policy.gate import Aim
from handraise.policy.rewards import Costs
from handraise.questions.files import read_lines
from handraise.questions.json_values import dump, parse
from handraise.questions.labels import MAX_LABELS
from handraise.questions.rows import MAX_NAME_CHARS, MAX_QUESTION_CHARS

Share = Annotated[float, Field(ge=0, le=1)]
Label = Annotated[str, Field(max_length=MAX_NAME_CHARS)]
AIMS = ("defer_cost", "target_accuracy")
LABEL_AIMS = ("target_recall", "error_cost")
SHARES = ("target_accuracy", "target_recall", "budget", "audit_rate")
LONGEST_SCOPE = 1_000
"""It may hold the names of a key and of an end user."""
OF_SERVE = frozenset(
    {"host", "port", "url", "webhook", "catalog", "wait", "deadline", "on_overdue", "second_review", "rate"}
    | {"lease_seconds", "ticket_seconds", "max_body", "max_upload", "max_nesting", "max_open", "max_backlog"}
    | {"waiting_message", "notify_every", "notify_questions"}
)
"""The names in handraise.toml that `ServiceSettings` reads."""

# Pydantic's models have a deprecated method of that name.
warnings.filterwarnings("ignore", 'Field name "schema" in .* shadows an attribute', UserWarning)


class Layered(BaseSettings):
    """Each subclass takes its own names from the one handraise.toml."""

    of_serve: ClassVar[bool] = False

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        try:
            stated = TomlConfigSettingsSource(cls, "handraise.toml")()
        except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
            raise InputError(f"handraise.toml: {error}") from None
        if secrets := stated.keys() & {"token", "webhook_secret", "notify"}:
            raise InputError(f"handraise.toml takes no secrets; set HANDRAISE_{min(secrets).upper()} instead")
        own = {name: value for name, value in stated.items() if (name in OF_SERVE) == cls.of_serve}
        return init_settings, env_settings, InitSettingsSource(cls, own)


class Settings(Layered):
    model_config = SettingsConfigDict(
        env_prefix="HANDRAISE_",
        env_ignore_empty=True,
        frozen=True,
        allow_inf_nan=False,
    )

    home: Path = Path(".handraise")
    database: SecretStr | None = None
    """A PostgreSQL URL. An empty one sets aside that of the environment or of handraise.toml."""
    model: Annotated[tuple[str, ...], NoDecode] = ()
    backbone: str | None = None
    expert: str = "inbox"
    policy: str = "value"
    protocol: Literal["team", "paper"] = "team"
    kind: str | None = None
    labels: Annotated[tuple[Label, ...], Field(max_length=MAX_LABELS, fail_fast=True)] | Path | None = None
    schema: str | None = None  # type: ignore[assignment]
    """As JSON. It may be given as a file, a dict or a pydantic model."""
    instructions: Annotated[str, Field(max_length=MAX_QUESTION_CHARS)] | None = None
    scope: Annotated[str, Field(max_length=LONGEST_SCOPE)] = ""
    knowledge: Path | None = None
    fit_answers: bool = False

    defer_cost: Annotated[float, Field(ge=0)] | None = None
    target_accuracy: Annotated[float, Field(gt=0, le=1)] | None = None
    target_recall: Annotated[dict[Label, Annotated[float, Field(gt=0, le=1)]] | None, NoDecode] = None
    error_cost: Annotated[dict[Label, Annotated[float, Field(gt=0, le=1e6)]] | None, NoDecode] = None
    budget: Share | None = None
    audit_rate: Share | None = None
    always_ask: Annotated[tuple[Label, ...] | None, NoDecode] = None
    never_ask: Annotated[tuple[Label, ...] | None, NoDecode] = None
    shadow: bool = False
    wave: Annotated[int, Field(ge=1, le=1_000_000)] | None = None
    daily_asks: Annotated[int, Field(ge=0)] | None = None
    daily_tokens: Annotated[int, Field(ge=0)] | None = None
    daily_spend: Annotated[float, Field(ge=0)] | None = None
    input_price: Annotated[float, Field(ge=0)] = 0
    output_price: Annotated[float, Field(ge=0)] = 0
    currency: Annotated[str, Field(min_length=1, max_length=12)] = "USD"

    frozen: bool = False
    train_weights: bool = False
    memory: bool | None = None
    memory_tokens: Annotated[int, Field(ge=0)] = 600
    encoder: str | None = None
    agents: Annotated[int, Field(ge=1, le=20)] = 3
    rounds: Annotated[int, Field(ge=1, le=20)] = 3
    max_tokens: Annotated[int, Field(ge=1, le=10_000_000)] | None = None
    seed: Annotated[int, Field(ge=0)] = 0
    concurrency: Annotated[int, Field(ge=1, le=1024)] = 16
    timeout: Annotated[float, Field(gt=0)] = 120
    ray: str | None = None
    replicas: Annotated[int, Field(ge=1, le=1024)] | None = None
    replica_size: Annotated[float, Field(ge=0.01)] | None = None
    adapter_dir: str | None = None
    base_weights: str | None = None

    @field_validator("schema", mode="before")
    @classmethod
    def _as_json(cls, value: object) -> str | None:
        return None if value is None else schema_text(value)

    @field_validator("model", "always_ask", "never_ask", mode="before")
    @classmethod
    def _one_or_more(cls, value: object) -> object:
        return value.split(",") if isinstance(value, str) else value

    @field_validator(*LABEL_AIMS, mode="before")
    @classmethod
    def _by_label(cls, value: object) -> object:
        """A mapping, or texts such as `fraud=0.95`."""
        pairs = value.split(",") if isinstance(value, str) else value
        if not isinstance(pairs, list | tuple):
            return value or None
        parts = [str(pair).rpartition("=") for pair in pairs]
        if not all(label.strip() and "=" not in label for label, _, _ in parts):
            raise ValueError("write one LABEL=NUMBER, and repeat the option for more")
        if len({label.strip().casefold() for label, _, _ in parts}) < len(parts):
            raise ValueError("a label is named twice")
        return {label.strip(): number.strip() for label, _, number in parts} or None

    @property
    def names_aim(self) -> bool:
        return self._names_overall_aim or bool(self.target_recall or self.error_cost)

    @property
    def _names_overall_aim(self) -> bool:
        return (self.defer_cost, self.target_accuracy, self.budget) != (None, None, None)

    def money(self, prompt_tokens: float, reply_tokens: float) -> float:
        return (prompt_tokens * self.input_price + reply_tokens * self.output_price) / 1e6

    @property
    def aim(self) -> Aim:
        cost = (
            Costs().defer
            if not self._names_overall_aim or (self.protocol == "paper" and self.defer_cost is None)
            else self.defer_cost
        )
        return Aim(
            cost, self.target_accuracy, self.budget, self.audit_rate, self.target_recall, self.error_cost
        )

    @property
    def remembers(self) -> bool:
        """The paper's protocol has no memory unless it is asked for."""
        return self.protocol != "paper" if self.memory is None else self.memory


def schema_text(given: object) -> str:
    """A JSON Schema, checked and in one line, from a file, its text, a dict or a pydantic model."""
    if isinstance(given, type) and issubclass(given, BaseModel):
        given = given.model_json_schema()
    is_file = isinstance(given, PathLike) or (isinstance(given, str) and not given.lstrip().startswith("{"))
    source = f"{given}: " * is_file
    if is_file:
        given = "".join(read_lines(Path(str(given)), most=10 * MAX_CHARACTERS))
    try:
        text = dump(parse(given) if isinstance(given, str) else given)
        schema_from(text)
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{source}the schema is not JSON: {error}") from None
    except InputError as error:
        raise InputError(f"{source}{error}") from None
    return text


def load_settings(**options: Any) -> Settings:
    """Settings from these options, of which None means not given."""
    given = {name: value for name, value in options.items() if value is not None}
    if any(aim in given for aim in AIMS):  # an aim given here replaces the other one from further down
        given = dict.fromkeys(AIMS) | given
    try:
        settings = Settings(**given)
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0])
        if problem["type"] == "extra_forbidden":
            close = difflib.get_close_matches(name, [*Settings.model_fields, *OF_SERVE], 1)
            raise InputError(
                f"there is no setting {name!r}" + (f"; did you mean {close[0]!r}?" if close else "")
            ) from None
        given = problem["input"]
        given = given[0] if isinstance(given, list) and len(given) == 1 else given
        value = "" if name == "database" else f" {reprlib.repr(given)}"  # that one may hold a password
        cause = str(problem["ctx"]["error"]) if problem["type"] == "value_error" else problem["msg"].lower()
        if name in SHARES and problem["type"] in ("less_than_equal", "float_parsing"):
            cause = "give a share of at most 1, such as 0.95 for 95%"
        raise InputError(f"--{name.replace('_', '-')}{value}: {cause}") from None
    if settings.defer_cost is not None and settings.target_accuracy:
        raise InputError("give --defer-cost or --target-accuracy, not both")
    if settings.protocol == "paper" and settings.shadow:
        raise InputError("the paper's protocol has no shadow mode")
    if settings.protocol == "paper" and (settings.target_accuracy or settings.aim.labels):
        raise InputError("the paper's protocol has a cost and no target; use --defer-cost")
    if settings.daily_spend is not None and not (settings.input_price or settings.output_price):
        raise InputError("--daily-spend needs --input-price and --output-price, per million tokens")
    return settings
