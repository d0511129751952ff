"""Symbolic equality, decided in a worker process that can be killed.

math-verify's own time-outs work only on a main thread, and cannot stop one huge multiplication.
"""

import atexit
import json
import os
import select
import subprocess
import sys
import threading
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from handraise.errors import UnavailableError

SECONDS = 5.0
"""The processor time for one comparison. Expressions that take longer count as different."""
_WALL_SECONDS = 120.0  # Generous, so that a busy machine does not change a verdict.


class Worker:
    """Starts on first use, and again after each kill. It serves one caller at a time."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def equivalent(self, first: str, second: str, seconds: float = SECONDS) -> bool:
        with self._lock:
            verdict = None
            try:
                if self._process is None or self._process.poll() is not None:
                    self._start()
                verdict = self._exchange(first, second, seconds)
            finally:
                if verdict is None:  # A late verdict must not reach the next caller.
                    self.stop()
            return bool(verdict)

    def stop(self) -> None:
        if process := self._process:
            self._process = None
            with process:
                process.kill()

    def _start(self) -> None:
        self.stop()
        self._process = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("symbolic_worker.py"), json.dumps(sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            env={name: os.environ[name] for name in ("LD_LIBRARY_PATH", "PYTHONHOME") if name in os.environ},
            start_new_session=True,  # Ctrl-C is for the parent.
        )
        if not self._exchange("1/2", "0.5", _WALL_SECONDS):
            raise UnavailableError(
                "math answers cannot be compared: math-verify does not start; reinstall it"
            )

    def _exchange(self, first: str, second: str, seconds: float) -> bool | None:
        """The verdict, or None if the worker died or ran out of time."""
        assert self._process and self._process.stdin and self._process.stdout
        with suppress(BrokenPipeError):
            self._process.stdin.write(json.dumps([first, second, seconds]).encode() + b"\n")
        replies = select.poll()
        replies.register(self._process.stdout, select.POLLIN)
        return (
            {b"1": True, b"0": False}.get(self._process.stdout.read(1))
            if replies.poll(_WALL_SECONDS * 1000)
            else None
        )


_worker = Worker()
atexit.register(_worker.stop)
_cached = lru_cache(maxsize=16_384)(_worker.equivalent)


def equivalent(first: str, second: str) -> bool:
    """Whether two expressions are equal, whichever comes first."""
    return _cached(*sorted((first, second)))
