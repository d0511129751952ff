"""Wall time with peak memory, on Linux."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path


def timed(work, pid="self"):
    """The seconds that `work` takes, and the most MB that the process holds meanwhile."""
    Path(f"/proc/{pid}/clear_refs").write_text("5")
    began = time.perf_counter()
    work()
    seconds = time.perf_counter() - began
    return seconds, int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def command(*arguments):
    """The same for one `handraise` command. GNU time starts it, since a child inherits its parent's peak."""
    line = ["time", "--format", "%M", sys.executable, "-m", "handraise", *map(os.fspath, arguments)]
    began = time.perf_counter()
    done = subprocess.run(line, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return time.perf_counter() - began, int(done.stderr.split()[-1]) / 1024
