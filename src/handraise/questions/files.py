"""A user's file as bytes or as lines of text, unzipped and within the size limit."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

from handraise.errors import InputError

MAX_BYTES = 200_000_000
MAX_STREAMED_BYTES = 2_000_000_000
MAX_LINES = 5_000_000
MAX_ROW_CHARS = 10_000_000

# Bytes that could not be decoded, and the zeros of a file that is not text.
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")


def format_of(path: Path) -> str:
    """The suffix that names a file's format: ".csv" for both a.csv and a.CSV.gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def check_size(path: Path, size: int, most: int | None = None) -> None:
    if size > (most := most or MAX_BYTES):
        raise InputError(f"{path}: holds more than {most:,} bytes once unzipped; split it")


def read_bytes(path: Path, most: int | None = None) -> bytes:
    with _opened(path) as stream:
        content = stream.read((most or MAX_BYTES) + 1)
    check_size(path, len(content), most)
    return content


def read_lines(
    path: Path, encoding: str | None = None, most: int | None = None, longest: int = MAX_ROW_CHARS
) -> Iterator[str]:
    """Lines with their own endings, read only as far as they are asked for.

    Unicode shows its encoding in its first bytes. Any other cannot be told for sure, so it must be named.
    """
    with _opened(path) as stream:
        shown = json.detect_encoding(stream.peek(4)[:4])
        encoding, number, size = encoding if encoding and shown == "utf-8" else shown, 0, 0
        try:
            with io.TextIOWrapper(stream, encoding, "surrogateescape", "") as text:
                while line := text.readline(longest + 1):
                    if _NOT_TEXT.search(line):
                        raise UnicodeError
                    number, size = number + 1, size + len(line.encode())
                    check_size(path, size, most)
                    if len(line) > longest:
                        raise InputError(f"{path}, line {number}: has more than {longest:,} characters")
                    if number > MAX_LINES:
                        raise InputError(f"{path}: has more than {MAX_LINES:,} lines; split it")
                    yield line
        except LookupError:
            raise InputError(f"--encoding {encoding!r}: no encoding of text has this name") from None
        except UnicodeError:
            raise InputError(
                f"{path}, line {number + 1}: the text is not in the {encoding.upper()} encoding, or holds a "
                'NUL; save it as UTF-8 (in Excel, "CSV UTF-8" or .xlsx). A file of questions may instead be '
                "read with --encoding: cp1252 for Western Windows, cp1253 for Greek, gbk for Chinese"
            ) from None


@contextmanager
def _opened(path: Path) -> Iterator[io.BufferedReader]:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            yield cast(io.BufferedReader, stream)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: is not a whole gzip file ({error})") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from error
