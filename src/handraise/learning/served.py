"""Adapters on vLLM: the copies that a server reads, and a record of them by which `forget` finds them."""

import logging
import shutil
import tempfile
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath

from handraise.errors import InputError, UnavailableError
from handraise.learning.weights import write_untrained
from handraise.models.lora import content_name, read_adapter
from handraise.models.openai_endpoint import Endpoint
from handraise.models.vllm import ServedAdapter, Vllm
from handraise.store import versions
from handraise.store.database import Database

UNLOAD_SECONDS = 10
_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Copy:
    name: str
    model: str
    url: str
    folder: str


class AdapterFolder:
    """The folder that a server reads adapters from."""

    def __init__(self, database: Database, server: Vllm) -> None:
        self._database, self._server = database, server
        here, _, there = (server.adapter_dir or "").partition("=")
        self._here = Path(here or database.home / "served").expanduser().resolve()
        self._there = PurePosixPath(there or self._here)

    def adapter(self, folder: Callable[[], Path]) -> ServedAdapter:
        """`folder` is called for each load, and raises if the adapter has been forgotten by then."""
        name = content_name(read_adapter(folder()))
        copy = Copy(name, self._server.model, self._server.url, str(self._here / name))

        def place() -> str:
            _record(self._database, copy, True)  # first, so that no copy is ever unrecorded
            return self._write(name, read_adapter(folder()))

        return ServedAdapter(name, place)

    def check(self, source: str) -> None:
        """Find out before training, and not after it, that the server cannot load what it will give."""
        name, files = f"check-{uuid.uuid4().hex}", _untrained(source)
        try:
            self._server.check(name, self._write(name, files))
        finally:
            shutil.rmtree(self._here / name, ignore_errors=True)

    def _write(self, name: str, files: Mapping[str, bytes]) -> str:
        """The folder appears whole, whichever process is first. The server may run as another user."""
        try:
            if not (self._here / name).is_dir():
                self._here.mkdir(parents=True, exist_ok=True)
                with tempfile.TemporaryDirectory(prefix=f"{name}.", dir=self._here) as private:
                    (unfinished := Path(private, name)).mkdir()
                    for file, content in files.items():
                        (unfinished / file).write_bytes(content)
                    with suppress(OSError):
                        unfinished.rename(self._here / name)
        except OSError as error:
            raise UnavailableError(f"cannot write adapters to {self._here}: {error.strerror}") from error
        return str(self._there / name)


def trainable_weights(database: Database, server: Vllm, given: str | None) -> str:
    """The served model's weights as this machine finds them, once the server is known to take adapters."""
    served = server.base_weights()
    source = given or served
    if Path(source).is_dir():
        source = str(Path(source).resolve())
    elif source.startswith(("/", ".")) or "://" in source:
        raise InputError(f"there are no weights at {source} on this machine; name them with --base-weights")
    AdapterFolder(database, server).check(source)
    return source


@lru_cache(maxsize=1)  # it takes loading the model
def _untrained(source: str) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as folder:
        write_untrained(source, Path(folder))
        return read_adapter(Path(folder))


def copies(database: Database) -> list[Copy]:
    with database.read() as connection:
        return [Copy(*row) for row in versions.served_copies(connection)]


def withdraw(database: Database, copy: Copy, server: Vllm | None = None) -> None:
    """Unload it and delete its folder. If the server is away, the record stays for the next `forget`."""
    try:
        (server or Vllm(copy.model, Endpoint(copy.url, None), UNLOAD_SECONDS)).unload(copy.name)
        _record(database, copy, False)
    except UnavailableError as error:
        _log.warning("%s may still be loaded; run forget again, or restart the server. %s", copy.name, error)
    for folder in Path(copy.folder).parent.glob(f"{copy.name}*"):  # with what a killed process half wrote
        shutil.rmtree(folder)


def _record(database: Database, copy: Copy, exists: bool) -> None:
    with database.write() as connection:
        versions.record_served_copy(connection, asdict(copy), exists)
