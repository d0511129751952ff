"""A Parquet file's rows.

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
from typing import Any

from handraise.errors import InputError
from handraise.questions.files import MAX_BYTES, check_size, read_bytes

WORKER = Path(__file__).with_name("parquet_worker.py")
MEMORY = 2 * MAX_BYTES
"""For decoding, beside the file itself. A few rows and a page of each column are in it at a time."""


def parquet_batches(path: Path) -> Generator[tuple[list[dict[str, Any]], int], None, None]:
    """Some rows at a time, with the count of values in them. `ValueError` if the file is damaged."""
    content, size = read_bytes(path), 0
    settings = json.dumps([[*map(str, sys.path)], MAX_BYTES, MEMORY + 2 * len(content)])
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
                yield rows, count
        except (EOFError, pickle.UnpicklingError):
            cause = f"a few of its rows take more than {MEMORY:,} bytes once unzipped, or it is damaged"
            raise InputError(f"{path}: {cause}; shorten its cells, or save it again") from None
        finally:
            worker.kill()
