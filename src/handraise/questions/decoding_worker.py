"""Decodes the Parquet file or workbook on standard input, as a program with a limit on its memory.

It writes pickles: lists of rows, each with their bytes and their count of values, and at the end None or what
was wrong with the file. It imports nothing of Handraise's, so as to start at once.
"""

import io
import json
import pickle
import resource
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any
from uuid import UUID

ROWS_AT_ONCE = 64
NO_MEMORY = "PyObject pointer is null"
"""The library's panic when Python has no room for a value."""


def parquet_batches(content: bytes) -> Iterator[list[dict[str, Any]]]:
    from arro3.core import DataType
    from arro3.io import read_parquet

    reader = read_parquet(content, batch_size=ROWS_AT_ONCE)
    types = dict(zip(reader.schema.names, reader.schema.types, strict=True))
    uuids = [name for name, type in types.items() if type == DataType.binary(16)]
    for batch in reader:
        rows = batch.to_struct_array().to_pylist()
        yield [row | {name: row[name] and UUID(bytes=row[name]) for name in uuids} for row in rows]


def workbook_batches(content: bytes) -> Iterator[list[dict[str, Any]]]:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    for about in book.sheets_metadata:
        if (about.typ, about.visible) == (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible):
            sheet = book.get_sheet_by_name(about.name, load_merged_cells=False)
            rows = iter(sheet.iter_rows() if sheet.height else ())
            while batch := [{"sheet": about.name, "cells": row} for row in islice(rows, ROWS_AT_ONCE)]:
                yield batch


def measure(rows: list[dict[str, Any]]) -> tuple[int, int]:
    """The length of their texts, and how many values they hold."""
    size = count = 0
    level: list[Any] = rows
    while level:
        values = [*chain.from_iterable(each.values() if isinstance(each, dict) else each for each in level)]
        level = [each for each in values if isinstance(each, (dict, list, tuple))]
        size += sum(len(each) for each in values if isinstance(each, (str, bytes)))
        count += len(values) - len(level)
    return size, max(count, len(rows))


def send(message: object) -> None:
    pickle.dump(message, sys.stdout.buffer)
    sys.stdout.buffer.flush()


def main() -> None:
    sys.path[:], format, most_bytes, most_memory = json.loads(sys.argv[1])
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # it has a lower limit already, or macOS takes none
        resource.setrlimit(resource.RLIMIT_DATA, (most_memory, most_memory))
    batches = parquet_batches if format == "parquet" else workbook_batches
    try:
        for rows in batches(sys.stdin.buffer.read()):
            size, count = measure(rows)
            send((rows if size <= most_bytes else [], size, count))
    except BaseException as error:  # the library panics at damage, and a panic is no `Exception`
        if isinstance(error, MemoryError) or NO_MEMORY in str(error):
            raise
        send(str(error) or type(error).__name__)
    else:
        send(None)


if __name__ == "__main__":
    main()
