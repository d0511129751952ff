"""The rows of a Parquet file, or of an .xls or .ods workbook.

A value that repeats is stored once, so a few hundred bytes can stand for gigabytes, and nothing in the file
need say so. Another process therefore decodes it, with a limit on its memory.
"""

import json
import os
import pickle
import subprocess
import sys
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from handraise.errors import InputError
from handraise.questions.files import MAX_BYTES, check_size, read_bytes
from handraise.questions.records import check_cell_count

WORKER = Path(__file__).with_name("decoding_worker.py")
MEMORY = 2 * MAX_BYTES
"""For decoding, beside the file itself. It holds a whole sheet, or a page of each Parquet column."""


def decoded_rows(path: Path, format: Literal["parquet", "workbook"]) -> Generator[dict[str, Any], None, None]:
    """A workbook's row has its `sheet` and its `cells`. `ValueError` if the file is damaged."""
    content, size, values = read_bytes(path), 0, 0
    settings = json.dumps([[*map(str, sys.path)], format, MAX_BYTES, MEMORY + 2 * len(content)])
    with subprocess.Popen(
        [sys.executable, "-P", WORKER, settings],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"RUST_BACKTRACE": "0"},  # printing one with no memory left hangs
        start_new_session=True,  # Ctrl-C is for the parent
    ) as worker:
        assert worker.stdin and worker.stdout
        try:
            with suppress(BrokenPipeError), worker.stdin:
                worker.stdin.write(content)
            del content
            while (message := pickle.load(worker.stdout)) is not None:
                if isinstance(message, str):
                    raise ValueError(message)
                rows, added, count = message
                check_size(path, size := size + added)
                check_cell_count(path, values := values + count)
                yield from rows
        except (EOFError, pickle.UnpicklingError):
            cause = f"a few of its rows take more than {MEMORY:,} bytes once unzipped, or it is damaged"
            raise InputError(f"{path}: {cause}; shorten its cells, or save it again") from None
        finally:
            worker.kill()
