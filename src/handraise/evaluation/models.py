"""The models of one comparison: counted, capped, and with their replies kept."""

import hashlib
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from handraise.errors import InputError
from handraise.evaluation.options import PARTS, Setup
from handraise.evaluation.work import KeptEncoder, KeptModel, Work, count
from handraise.learning.adapters import FILES
from handraise.models.base import Model, Reply, Request
from handraise.models.local import LocalModel
from handraise.models.recorded import RecordedModel
from handraise.policy.state import Seat
from handraise.questions.types import Row, digest
from handraise.run.meter import Meter
from handraise.run.roster import Roster
from handraise.settings.team import Settings
from handraise.team.team import Team

STORAGE = ("home", "database")
NOT_PASSED_ON = {*PARTS, *STORAGE, "protocol", "frozen", "daily_asks", "daily_tokens", "daily_spend"}


class EvalModels:
    def __init__(
        self, setup: Setup, work: Work, specs: Sequence[str | Model], backbone: Any, expert: Any = "none"
    ) -> None:
        self._setup, self._work, self._meter = setup, work, Meter(work.database, setup.settings)
        self._versions: dict[str, str] = {}
        self.roster = Roster(setup.settings, specs, expert, setup.part("policy"), backbone, self.kept)

    @classmethod
    def of(cls, setup: Setup, work: Work, specs: Any, expert: Any = "none") -> "EvalModels":
        """With `--adapter`, the backbone runs on it wherever it has a seat."""
        specs = [*specs] if isinstance(specs, list | tuple) else [specs]
        models = cls(setup, work, specs, setup.part("backbone"), expert)
        return models.trained(setup.options.adapter, expert) if setup.options.adapter else models

    def trained(self, weights: Path | str | Model, expert: Any = "none") -> "EvalModels":
        """These models with another backbone: its own on an adapter's folder, or a model that is named."""
        old = self.roster.backbone
        weights = Path(weights) if isinstance(weights, str) and ":" not in weights else weights
        new = _adapted(old, weights) if isinstance(weights, Path) else weights
        members = [new if member is old else member for member in self.roster.members]
        return EvalModels(
            self._setup, self._work, [*["recorded"] * self.roster.replays, *members], new, expert
        )

    def kept(self, model: Model) -> Model:
        if model.name not in self._versions:
            self._versions[model.name] = _version(model)
        return KeptModel(model.name, self._meter(model), self._work, self._versions[model.name])

    @property
    def versions(self) -> list[tuple[str, str]]:
        return [(model.name, _version(model)) for model in self.roster.members]

    @contextmanager
    def new_team(self, settings: Settings, **given: Any) -> Iterator[Team]:
        """A real `Team` of these models, in an empty home that lasts as long as it does."""
        players = [*["recorded"] * self.roster.replays, *map(self.kept, self.roster.members)] or ["none"]
        options = settings.model_dump(exclude=NOT_PASSED_ON, exclude_unset=True)
        options |= {"model": players, "policy": "value", "protocol": "team", "frozen": False, **given}
        options["database"] = ""
        with tempfile.TemporaryDirectory(dir=self._work.homes) as home, Team(home=home, **options) as team:
            if encoder := team.home.embeddings.encoder:
                team.home.embeddings.encoder = KeptEncoder(encoder.name, self._work)
            yield team

    def seat(self, row: Row, student: bool = False) -> tuple[tuple[Seat, ...], dict[int, Model]]:
        seats, members = self.roster.seat(row, student)
        recorded = [seat for seat, model in members.items() if isinstance(model, RecordedModel)]
        return seats, members | {
            seat: _Replay(draft) for seat, draft in zip(recorded, row.drafts, strict=False)
        }

    async def rest(self) -> None:
        """Free the weights and connections. A later request opens them again."""
        self._meter.save()
        for model in self.roster.used.values():
            if isinstance(model, LocalModel):
                model.close()
            elif hasattr(model, "aclose"):
                await model.aclose()


class _Replay(RecordedModel):
    async def reply(self, request: Request) -> Reply:
        return count(await super().reply(request))


def _adapted(base: Model | None, folder: Path) -> LocalModel:
    if not isinstance(base, LocalModel):
        raise InputError(f"the adapter {folder} needs a local: model; on a server, name the served adapter")
    if not all((folder / name).is_file() for name in FILES):
        raise InputError(f"{folder} is no adapter: it must hold {' and '.join(FILES)}")
    model = LocalModel(base.source, adapter=folder)
    model.name += (
        "+" + hashlib.sha256(b"".join((folder / name).read_bytes() for name in FILES)).hexdigest()[:8]
    )
    return model


def _version(model: Model) -> str:
    """A folder's weights may be replaced under the same name."""
    if not isinstance(model, LocalModel) or not Path(model.source).is_dir():
        return ""
    files = sorted(Path(model.source).glob("*.safetensors"))
    return digest([(file.name, file.stat().st_size, file.stat().st_mtime) for file in files])
