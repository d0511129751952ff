"""Adapter versions as folders. The store holds each as one zip file; the folders are a cache of it."""

import io
import shutil
import tempfile
import zipfile
from collections.abc import Iterable
from pathlib import Path

from filelock import FileLock

from handraise.models.base import Model
from handraise.models.local import LocalModel
from handraise.store import versions
from handraise.store.database import Database
from handraise.store.versions import Version

FILES = ("adapter_config.json", "adapter_model.safetensors")


def pack(folder: Path) -> bytes:
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name in FILES:
            archive.write(folder / name, name)
    return packed.getvalue()


def folder_of(database: Database, version: Version) -> Path:
    """The version as a PEFT folder, which appears whole or not at all."""
    folder = database.home / "adapters" / _cached_as(version)
    with FileLock(database.home / "adapters.lock"):
        if not folder.exists():
            folder.parent.mkdir(exist_ok=True)
            with database.read() as connection:
                payload, _ = versions.contents(connection, version)
            unfinished = Path(tempfile.mkdtemp(dir=folder.parent))
            zipfile.ZipFile(io.BytesIO(payload)).extractall(unfinished)
            unfinished.rename(folder)
    return folder


def _cached_as(version: Version) -> str:
    """A home may serve one database after another, and each counts its versions from one."""
    return f"{version.id}-{version.created * 1000:.0f}"


def training_folder(database: Database) -> Path:
    return database.home / "training"


def erase_unused(database: Database) -> None:
    """Remove unfinished training, and every cached adapter that is not live."""
    with database.read() as connection:
        kept = {_cached_as(version) for version in versions.find(connection) if version.status == "live"}
    with FileLock(database.home / "adapters.lock"):
        stale = [folder for folder in database.home.glob("adapters/*") if folder.name not in kept]
        for folder in [*stale, training_folder(database)]:
            if folder.exists():
                shutil.rmtree(folder)


def use_live(database: Database, models: Iterable[Model | None], in_use: dict[str, int | None]) -> None:
    """Run each local model with its live adapter, which another process may have changed."""
    for model in models:
        if isinstance(model, LocalModel):
            with database.read() as connection:
                live = versions.live(connection, "adapter", model.name)
            if in_use.get(model.name) != (version := live.id if live else None):
                model.use_adapter(folder_of(database, live) if live else None)
                in_use[model.name] = version
