"""A user's file as bytes or as lines of text, unzipped and within the size limit."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from handraise.errors import InputError

MAX_BYTES = 200_000_000
MAX_LINES = 2_000_000

# Bytes that UTF-8 could not decode, and the zeros that UTF-16 leaves between letters.
_NOT_UTF8 = re.compile("[\0\udc80-\udcff]")


def format_of(path: Path) -> str:
    """The suffix that names a file's format: ".csv" for both a.csv and a.CSV.gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path}: holds more than {MAX_BYTES:,} bytes once unzipped; split it")


def read_bytes(path: Path) -> bytes:
    with _opened(path) as stream:
        content = stream.read(MAX_BYTES + 1)
    check_size(path, len(content))
    return content


def read_lines(path: Path) -> Iterator[str]:
    """Lines with their own endings, read only as far as they are asked for."""
    with _opened(path) as stream, io.TextIOWrapper(stream, "utf-8-sig", "surrogateescape", "") as text:
        number = size = 0
        while line := text.readline(MAX_BYTES + 1 - size):
            number += 1
            if _NOT_UTF8.search(line):
                raise InputError(
                    f"{path}, line {number}: the text is not in the UTF-8 encoding, or holds a NUL; "
                    'save it as UTF-8 (in Excel, "CSV UTF-8" or .xlsx)'
                )
            size += len(line.encode())
            check_size(path, size)
            if number > MAX_LINES:
                raise InputError(f"{path}: has more than {MAX_LINES:,} lines; split it")
            yield line


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            yield cast(IO[bytes], stream)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: is not a whole gzip file ({error})") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from error
