"""One copy of the model, in a Ray actor."""

import asyncio
from collections.abc import Awaitable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from handraise.errors import HandraiseError
from handraise.models.base import Reply, Request
from handraise.models.local import LocalModel


class Replica:
    """Each call names its adapter, so a replica that has just restarted needs no catching up."""

    def __init__(self, source: str, options: Mapping[str, Any]) -> None:
        self._model = LocalModel(source, **options)
        self._switching = asyncio.Lock()
        self._key = ""
        self._folder: TemporaryDirectory[str] | None = None

    async def ping(self) -> None:
        pass

    async def reply(
        self, request: Request, key: str, files: Sequence[Awaitable[Mapping[str, bytes]]]
    ) -> Reply | HandraiseError:
        """`files` holds one reference. Inside a list, Ray does not fetch it for every call."""
        async with self._switching:
            if key != self._key:
                self._folder, self._key = _written(await files[0]), key
                self._model.use_adapter(Path(self._folder.name) if self._folder else None)
        _in_use = self._folder  # it is deleted when neither the replica nor any call holds it
        try:
            return await self._model.reply(request)
        except HandraiseError as error:
            return type(error)(str(error))  # if it were raised, Ray would add a traceback to its message

    async def close(self) -> None:
        if self._folder:
            self._folder.cleanup()


def _written(files: Mapping[str, bytes]) -> TemporaryDirectory[str] | None:
    if not files:
        return None
    folder = TemporaryDirectory(prefix="handraise-adapter-")
    for name, content in files.items():
        Path(folder.name, name).write_bytes(content)
    return folder
