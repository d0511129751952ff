"""The program inside the sandbox: caps itself, runs the code and reports each step. Standard library only."""

import hashlib
import json
import os
import resource
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from types import ModuleType
from typing import Any

LIMITS = {
    resource.RLIMIT_AS: 2**29,
    resource.RLIMIT_NPROC: 0,
    resource.RLIMIT_NOFILE: 32,
    resource.RLIMIT_CORE: 0,
}


def confine(user: int) -> None:
    if os.getuid() == 0:
        os.setgroups([])
        os.setgid(user)
        os.setuid(user)
    for limit, value in LIMITS.items():
        resource.setrlimit(limit, (value, value))
    os.environ.clear()
    with suppress(BlockingIOError):
        os.fork()
        sys.exit("the limit on processes does not hold")


def describe(value: object) -> str:
    """Like repr, but blind to the order of sets and dicts, and to the last digits of floats."""
    if isinstance(value, float):
        rounded = float(f"{value:.9g}")
        exact = value if value.is_integer() else rounded
        return repr(int(exact) if exact.is_integer() else rounded)
    if isinstance(value, dict):
        return f"dict({sorted(map(describe, value.items()))})"
    if isinstance(value, set | frozenset):
        return f"set({sorted(map(describe, value))})"
    if isinstance(value, list | tuple | Iterator):
        return f"{type(value).__name__}({', '.join(map(describe, value))})"
    return repr(value)


def evaluate(source: str, namespace: dict[str, Any], seconds: float) -> str | None:
    """The fingerprint of an expression's value, or of None for statements. None itself if it fails."""
    try:
        signal.setitimer(signal.ITIMER_PROF, seconds)
        try:
            code = compile(source, "<answer>", "eval")
        except SyntaxError:
            code = compile(source, "<answer>", "exec")
        return hashlib.sha256(describe(eval(code, namespace)).encode()).hexdigest()[:32]
    except BaseException:
        return None


def main() -> None:
    request = json.load(sys.stdin)
    confine(request["user"])
    reports, token = os.dup(1), request["token"]
    os.write(reports, f"{token} ready\n".encode())
    for stream in (0, 1, 2):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    namespace = vars(sys.modules.setdefault("answer", ModuleType("answer")))
    # The timer's signal ends the process: generated code could swallow an exception.
    if evaluate(request["program"], namespace, request["seconds"]):
        for index, step in enumerate(request["steps"]):
            if value := evaluate(step, namespace, request["seconds"]):
                os.write(reports, f"{token} {index} {value}\n".encode())
    os._exit(0)


if __name__ == "__main__":
    main()
