"""Runs generated Python under bubblewrap: no network, home, environment, writable file or new process."""

import errno
import json
import os
import platform
import secrets
import shutil
import struct
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from handraise.errors import UnavailableError

WALL_SECONDS = 20.0
MAX_OUTPUT = 2**16
NOBODY = 65534
APPARMOR_RESTRICTS = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
"""It holds 1 on Ubuntu 24.04 and later, where bubblewrap then needs a profile of its own."""

_RUNNER = Path(__file__).with_name("sandbox_runner.py")
_LIBRARIES = ("/usr/lib", "/usr/lib64", "/usr/local/lib", "/lib", "/lib64", "/etc/ld.so.cache")
_SLOTS = threading.BoundedSemaphore(os.cpu_count() or 1)
# System calls that hold memory outside the cap or reach the kernel's shared state, in this order: shmget,
# semget, msgget, memfd_create, unshare, add_key, request_key, keyctl, io_uring_setup, socket.
_FORBIDDEN_CALLS = {  # machine: its audit code, the calls' numbers
    "x86_64": (0xC000003E, (29, 64, 68, 319, 272, 248, 249, 250, 425, 41)),
    "aarch64": (0xC00000B7, (194, 190, 186, 279, 97, 217, 218, 219, 425, 198)),
}


def run(program: str, steps: Sequence[str], *, cpu_seconds: float = 1.0) -> list[str | None]:
    """Run the program, then each step, and give a fingerprint of each step's value: equal for equal values.

    The program and each step get `cpu_seconds`. A step that raises, runs out of time or is never reached has
    None. Results carry a random token, so that nothing the program prints, and no exit, passes as one.
    """
    token = secrets.token_hex(16)
    request = {"program": program, "steps": steps, "seconds": cpu_seconds, "token": token, "user": NOBODY}
    with _SLOTS:
        output = _communicate(json.dumps(request).encode())
    if not output.startswith(f"{token} ready\n"):
        cause = output.strip().rpartition("\n")[2] or "it gave no output"
        raise UnavailableError(
            f"generated code is not run, because the sandbox does not start: {cause}{_cure()}"
        )
    reports = (line.split() for line in output.splitlines() if line.startswith(token))
    values = {report[1]: report[2] for report in reports if len(report) == 3}
    return [values.get(str(index)) for index in range(len(steps))]


@cache
def require() -> None:
    """Raise `UnavailableError` unless code can run in a sandbox here."""
    run("", [])


def _cure() -> str:
    """AppArmor's own profile for bubblewrap leaves the restriction on for every other program."""
    if not (APPARMOR_RESTRICTS.exists() and APPARMOR_RESTRICTS.read_text().strip() == "1"):
        return ""
    if os.getuid() == 0:  # that profile denies the runner the capability to become nobody
        return ". If AppArmor confines bubblewrap here, run Handraise as an ordinary user"
    return (
        ". AppArmor restricts user namespaces here. To allow them for bubblewrap alone, run: "
        "sudo apt install apparmor-profiles && "
        "sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && "
        "sudo apparmor_parser --replace /etc/apparmor.d/bwrap-userns-restrict"
    )


def _communicate(request: bytes) -> str:
    bubblewrap = shutil.which("bwrap")
    if bubblewrap is None or platform.machine() not in _FORBIDDEN_CALLS:
        raise UnavailableError(
            "generated code is not run without a sandbox: install bubblewrap (Linux on x86-64 or ARM64)"
        )
    rules, writer = os.pipe()
    with os.fdopen(rules, "rb"):
        with os.fdopen(writer, "wb") as pipe:
            pipe.write(_seccomp_filter())
        process = subprocess.Popen(
            [bubblewrap, "--seccomp", str(rules), *_arguments()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=[rules],
            env={"PYTHONHASHSEED": "0"},
            start_new_session=True,  # Ctrl-C must not look like a failed test.
        )
    deadline = threading.Timer(WALL_SECONDS, process.kill)
    with process:
        assert process.stdin and process.stdout
        try:
            deadline.start()
            with suppress(BrokenPipeError), process.stdin:
                process.stdin.write(request)
            return process.stdout.read(MAX_OUTPUT).decode(errors="replace")
        finally:
            deadline.cancel()
            process.kill()


def _arguments() -> list[str]:
    """Only the interpreter and libraries are visible, wherever they live."""
    python = str(Path(sys.executable).resolve())
    own_libraries = [str(Path(sys.base_prefix, name).resolve()) for name in ("lib", sys.platlibdir)]
    arguments = ["--die-with-parent", "--new-session", "--cap-drop", "ALL", "--chdir", "/"]
    arguments += ["--unshare-net", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"]
    if (
        os.getuid() == 0
    ):  # No process limit binds root, even in a user namespace, so the runner becomes nobody.
        arguments += ["--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"]
    for path in dict.fromkeys([*_LIBRARIES, *own_libraries, python]):
        arguments += ["--dir", str(Path(path).parent), "--ro-bind-try", path, path]
    arguments += ["--dir", "/dev", "--dev-bind", "/dev/null", "/dev/null", "--remount-ro", "/"]
    return [*arguments, python, "-S", "-P", "-B", "-X", "utf8", "-c", _RUNNER.read_text(encoding="utf-8")]


def _seccomp_filter() -> bytes:
    """Classic BPF that refuses the forbidden calls, and every call made through another ABI."""
    architecture, calls = _FORBIDDEN_CALLS[platform.machine()]
    load, if_equal, if_at_least, give = 0x20, 0x15, 0x35, 0x06
    refuse, allow = (give, 0, 0, 0x0005_0000 | errno.EPERM), (give, 0, 0, 0x7FFF_0000)
    program = [(load, 0, 0, 4), (if_equal, 1, 0, architecture), refuse]
    program += [(load, 0, 0, 0), (if_at_least, 0, 1, 0x4000_0000), refuse]
    for call in calls:
        program += [(if_equal, 0, 1, call), refuse]
    return b"".join(struct.pack("HBBI", *instruction) for instruction in [*program, allow])
