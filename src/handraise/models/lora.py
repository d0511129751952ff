"""A PEFT LoRA adapter as bytes, for back ends that run on other machines."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from handraise.errors import UnavailableError

CONFIG, WEIGHTS = FILES = ("adapter_config.json", "adapter_model.safetensors")
RANK = 16
"""That of the adapters that are trained."""


def read_adapter(folder: Path) -> dict[str, bytes]:
    try:
        return {name: (folder / name).read_bytes() for name in FILES}
    except OSError as error:
        raise UnavailableError(f"Cannot load the adapter {folder}: {error.strerror}") from error


def content_name(files: Mapping[str, bytes]) -> str:
    """Other weights never get this name, so nothing that is cached under it can be stale."""
    return "handraise-" + hashlib.sha256(b"".join(files.values())).hexdigest()[:20]
