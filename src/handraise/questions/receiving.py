"""An uploaded file, for as long as it takes to read it."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from handraise.errors import InputError

MAX_NAME_BYTES = 200
"""File systems allow 255, and a download adds to the name."""


def safe_name(name: str | None) -> str:
    """A sender's name for a file, fit for a path, a header and a page. Its ending gives the format."""
    last = re.split(r"[/\\]", name or "")[-1]
    plain = "".join(each if each.isprintable() and each not in '<>:"|?*' else "_" for each in last)
    if not (plain := plain.encode()[-MAX_NAME_BYTES:].decode(errors="ignore").lstrip(". ")):
        raise InputError("choose a file")
    return plain


@contextmanager
def received(name: str, content: IO[bytes]) -> Iterator[Path]:
    """Errors in the block name the file as its sender did."""
    with TemporaryDirectory(prefix="handraise-") as folder:
        with (path := Path(folder) / name).open("wb") as file:
            shutil.copyfileobj(content, file)
        try:
            yield path
        except InputError as error:
            raise InputError(str(error).replace(str(path), name)) from None
