"""An encoder's files, from a folder or the hub."""

import json
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import Any


class Files:
    """A downloaded file is read from the hub's cache. `listed` spares asking the hub which others exist."""

    def __init__(self, source: str, listed: Collection[str] | None = None) -> None:
        self._source, self._is_folder, self._listed = source, Path(source).is_dir(), listed

    def find(self, name: str) -> Path | None:
        if self._is_folder:
            return path if (path := Path(self._source, name)).is_file() else None
        from huggingface_hub import hf_hub_download

        if cached := self._cached(name):
            return cached
        return Path(hf_hub_download(self._source, name)) if name in self._on_hub else None

    def require(self, name: str) -> Path:
        if path := self.find(name):
            return path
        raise FileNotFoundError(f"it has no {name!r}")

    def settings(self, name: str) -> Any:
        """What a JSON file holds, or nothing if there is no such file."""
        return json.loads(path.read_text("utf-8")) if (path := self.find(name)) else {}

    def _cached(self, name: str) -> Path | None:
        from huggingface_hub import try_to_load_from_cache

        cached = try_to_load_from_cache(self._source, name)
        return Path(cached) if isinstance(cached, str) else None

    @cached_property
    def _on_hub(self) -> Collection[str]:
        from huggingface_hub import list_repo_files

        try:
            return list_repo_files(self._source) if self._listed is None else self._listed
        except Exception:  # the hub's errors and its HTTP client's share no base class
            if self._cached("tokenizer.json"):  # an earlier load had fetched the settings by then
                return ()
            raise
