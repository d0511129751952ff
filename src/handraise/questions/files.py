"""A user's file as bytes or as lines of text, unzipped and within the size limit."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, tee
from pathlib import Path
from typing import cast

from handraise.errors import InputError
from handraise.questions.notes import FileNotes

MAX_BYTES = 200_000_000
MAX_STREAMED_BYTES = 2_000_000_000
MAX_LINES = 5_000_000
MAX_ROW_CHARS = 10_000_000
SAMPLE_BYTES, SEARCHED_BYTES = 20_000, 2_000_000
WINDOWS_ENCODINGS = (*(f"cp{page}" for page in (*range(1250, 1259), 874, 932, 949, 950)), "gb18030")
"""Those that Excel saves plain CSV in."""

_AS_UTF8 = 'save the file as UTF-8 (in Excel, "CSV UTF-8" or .xlsx)'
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
    path: Path,
    encoding: str | None = None,
    most: int | None = None,
    longest: int = MAX_ROW_CHARS,
    notes: FileNotes | None = None,
) -> Iterator[str]:
    """Lines with their own endings, read only as far as they are asked for.

    Unicode shows its encoding in its first bytes. Any other is named, or else guessed if `notes` can say so.
    """
    with _opened(path) as stream:
        shown = json.detect_encoding(stream.peek(4)[:4])
        may_guess = shown == "utf-8" and not encoding
        encoding, number, size = encoding if encoding and shown == "utf-8" else shown, 0, 0
        try:
            with io.TextIOWrapper(stream, encoding, "surrogateescape", "") as text:
                lines: Iterator[str] = iter(partial(text.readline, longest + 1), "")
                for line in _utf8_or_windows(lines, notes) if may_guess and notes else lines:
                    if _NOT_TEXT.search(line):
                        raise UnicodeError
                    number, size = number + 1, size + len(line.encode())
                    check_size(path, size, most)
                    if len(line) > longest:
                        raise InputError(f"{path}, line {number}: has more than {longest:,} characters")
                    if number > MAX_LINES:
                        raise InputError(f"{path}: has more than {MAX_LINES:,} lines; split it")
                    yield line.removeprefix("\ufeff")  # files that were joined each had their mark
        except LookupError:
            raise InputError(f"--encoding {encoding!r}: no encoding of text has this name") from None
        except UnicodeError:
            cause = "mixes encodings" if may_guess and notes else f"is not in the {encoding.upper()} encoding"
            raise InputError(
                f"{path}, line {number + 1}: the text {cause}, or holds a NUL; {_AS_UTF8}"
            ) from None


def _utf8_or_windows(lines: Iterator[str], notes: FileNotes) -> Iterator[str]:
    """ASCII reads alike in all of them, so the first line that has anything else decides."""
    for number, line in enumerate(lines, 1):
        if line.isascii():
            yield line
        elif _NOT_TEXT.search(line):
            yield from _as_windows(chain([line], lines), number, notes)
        else:
            yield line
            yield from lines


def _as_windows(lines: Iterable[str], number: int, notes: FileNotes) -> Iterator[str]:
    import chardet

    raw, ahead = tee(line.encode(errors="surrogateescape") for line in lines)
    sample, size = bytearray(), 0
    for line in ahead:
        sample += line if size < SAMPLE_BYTES / 10 or not line.isascii() else b""  # accents may be rare
        if (size := size + len(line)) > SEARCHED_BYTES or len(sample) > SAMPLE_BYTES:
            break
    del ahead  # or it would keep every line
    encoding = chardet.detect(sample, include_encodings=WINDOWS_ENCODINGS)["encoding"] or "utf-8"
    notes.add(f"The text is read as {encoding}. If line {number} comes out garbled, {_AS_UTF8}.")
    return (line.decode(encoding, "surrogateescape") for line in raw)


@contextmanager
def _opened(path: Path) -> Iterator[io.BufferedReader]:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            yield cast(io.BufferedReader, stream)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: is not a whole gzip file ({error})") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from error


@contextmanager
def parsing(path: Path, what: str, way_out: str = "save it again") -> Iterator[None]:
    """A damaged binary file can make its library raise nearly anything."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"{path}: cannot be read as {what} ({cause}); open it, and {way_out}") from error
