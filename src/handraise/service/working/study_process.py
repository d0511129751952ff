"""A large home's `Study`, in a process of low priority, where it cannot hold Python's lock against a request.

The two share only the database: the service takes up the versions that are stored here.
"""

import asyncio
import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

from pydantic import SecretStr

from handraise.service.engine import LoopThread, log
from handraise.service.working.study import TICK, Study
from handraise.team.home import Home

NICENESS = 10
GAP = 0.1
"""Seconds between its writes. SQLite's other writers poll, and would never find a turn otherwise."""
RESTART_SECONDS = 60
URL = "HANDRAISE_DATABASE"
"""No argument, since other users can read those."""


class StudyProcess:
    def __init__(self, home: Home, scope: str, frozen: bool) -> None:
        self._arguments = json.dumps([str(home.path), home.encoder, scope, frozen])
        self._url = home.database.url
        self._process: subprocess.Popen[bytes] | None = None
        self._next_start = 0.0

    def keep_running(self) -> None:
        if self._process and (status := self._process.poll()) is not None:
            log.error("the learning process ended with status %s, and will be started again", status)
            self.stop()
        if self._process is None and time.monotonic() >= self._next_start:
            self._next_start = time.monotonic() + RESTART_SECONDS
            command = [sys.executable, "-P", "-m", __name__, self._arguments]
            environment = os.environ | {URL: self._url.get_secret_value() if self._url else ""}
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, env=environment
            )

    def stop(self) -> None:
        """At once. Each of its writes is one transaction, and a lost fit is made again."""
        if process := self._process:
            self._process = None
            process.kill()
            process.communicate()


def _end_with_the_service() -> None:
    """Its pipe closes however the service ends."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def _main(path: str, encoder: str, scope: str, frozen: bool) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the service too, which then ends this
    if hasattr(os, "nice"):
        os.nice(NICENESS)
    threading.Thread(target=_end_with_the_service, daemon=True).start()
    study = Study(
        Home(Path(path), encoder, {}, SecretStr(os.environ[URL])), scope, frozen, lambda _: None, GAP
    )
    asyncio.run(LoopThread("learning").repeat(study.step, TICK))


if __name__ == "__main__":
    _main(*json.loads(sys.argv[1]))
