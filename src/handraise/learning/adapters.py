"""Adapter versions as folders. The store holds each as one zip file; the folders are a cache of it."""

import copy
import io
import shutil
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TypeGuard

from filelock import FileLock

from handraise.errors import UnavailableError
from handraise.learning import served
from handraise.models.base import Model
from handraise.models.local import LocalModel
from handraise.models.lora import FILES, content_name, read_adapter
from handraise.models.openai import OpenAIModel
from handraise.store import versions
from handraise.store.database import Database
from handraise.store.disk_full import writing_to
from handraise.store.versions import Version

__all__ = ["FILES", "erase_unused", "folder_of", "on_trial", "pack", "training_folder", "use_live"]


Trainable = LocalModel | OpenAIModel


def can_train(model: Model | None) -> TypeGuard[Trainable]:
    """Whether a server really is vLLM shows only when it is called."""
    return isinstance(model, LocalModel) or (isinstance(model, OpenAIModel) and model.server is not None)


def understudy_of(database: Database, model: Trainable) -> Trainable:
    """The same model with its live adapter, on which another can be tried while the first goes on serving."""
    understudy = model.untuned() if isinstance(model, LocalModel) else copy.copy(model)
    _use(database, understudy, None)
    use_live(database, [understudy], {})
    return understudy


def pack(folder: Path) -> bytes:
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name in FILES:
            archive.write(folder / name, name)
    return packed.getvalue()


def folder_of(database: Database, version: Version) -> Path:
    """The version as a PEFT folder, which appears whole or not at all."""
    folder = database.home / "adapters" / _cached_as(version)
    with writing_to(folder), FileLock(database.home / "adapters.lock"):
        if not folder.exists():
            folder.parent.mkdir(exist_ok=True)
            with database.read() as connection:
                payload, _ = versions.contents(connection, version)
            shutil.rmtree(unfinished := folder.with_name("unfinished"), ignore_errors=True)
            zipfile.ZipFile(io.BytesIO(payload)).extractall(unfinished)
            unfinished.rename(folder)
    return folder


def _cached_as(version: Version) -> str:
    """A home may serve one database after another, and each counts its versions from one."""
    return f"{version.id}-{version.created * 1000:.0f}"


def training_folder(database: Database) -> Path:
    return database.home / "training"


def erase_unused(database: Database) -> None:
    """Remove unfinished training, and every adapter that is not live from the cache and from vLLM."""
    with database.read() as connection:
        live = [version for version in versions.adapters(connection) if version.status == "live"]
    if copies := served.copies(database):
        in_use = {content_name(read_adapter(folder_of(database, version))) for version in live}
        for each in copies:
            if each.name not in in_use:
                served.withdraw(database, each)
    kept = set(map(_cached_as, live))
    with FileLock(database.home / "adapters.lock"):
        stale = [folder for folder in database.home.glob("adapters/*") if folder.name not in kept]
        for folder in [*stale, training_folder(database)]:
            if folder.exists():
                shutil.rmtree(folder)


def use_live(database: Database, models: Iterable[Model | None], in_use: dict[str, int | None]) -> None:
    """Run each model with its live adapter, which another process may have changed."""
    for model in {id(model): model for model in models}.values():
        if isinstance(model, LocalModel | OpenAIModel):
            with database.read() as connection:
                live = versions.live(connection, "adapter", model.name)
            if in_use.get(model.name) != (version := live.id if live else None):
                _use(database, model, partial(_unless_retired, database, live) if live else None)
                in_use[model.name] = version


@contextmanager
def on_trial(database: Database, model: Trainable, candidate: Path, live: Path | None) -> Iterator[None]:
    """Run the model with a candidate, and then as before. No server keeps the candidate."""
    before = model.adapter if isinstance(model, OpenAIModel) else None
    _use(database, model, lambda: candidate)
    try:
        yield
    finally:
        if isinstance(model, LocalModel):
            model.use_adapter(live)
        else:
            tried, model.adapter = model.adapter, before
            for each in served.copies(database):
                if tried and each.name == tried.name and not (before and before.name == tried.name):
                    served.withdraw(database, each, model.server)


def _use(database: Database, model: Trainable, folder: Callable[[], Path] | None) -> None:
    if isinstance(model, LocalModel):
        model.use_adapter(folder() if folder else None)
    elif model.server:
        model.adapter = served.AdapterFolder(database, model.server).adapter(folder) if folder else None


def _unless_retired(database: Database, version: Version) -> Path:
    """A run that began before a `forget` must not put what was forgotten back on a server."""
    with database.read() as connection:
        if (stored := versions.get(connection, version.id)) is None or stored.status == "retired":
            raise UnavailableError(f"adapter {version.id} was forgotten while in use; run the command again")
    return folder_of(database, version)
