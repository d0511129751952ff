"""The program behind `symbolic.py`: reads pairs of expressions and writes 1 or 0 for each.

It ends with its parent: when its input closes or, in the middle of a comparison, at the alarm.
"""

import json
import os
import resource
import signal
import sys
from typing import Any

MEMORY = 2**30


def parsed(expression: str) -> Any:
    from math_verify import LatexExtractionConfig, parse

    return parse(
        f"\\boxed{{{expression}}}", [LatexExtractionConfig(boxed_match_priority=0)], parsing_timeout=None
    )


def equivalent(first: str, second: str) -> bool:
    from math_verify import verify

    one, other = parsed(first), parsed(second)
    return bool(verify(one, other, timeout_seconds=None) or verify(other, one, timeout_seconds=None))


def serve() -> None:
    sys.path[:] = json.loads(sys.argv[1])
    if sys.platform == "linux":  # macOS has no such cap.
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    verdicts, sys.stdout = sys.stdout.fileno(), sys.stderr
    for line in sys.stdin:
        first, second, seconds = json.loads(line)
        signal.setitimer(signal.ITIMER_REAL, seconds)
        verdict = equivalent(first, second)
        signal.setitimer(signal.ITIMER_REAL, 0)
        os.write(verdicts, b"1" if verdict else b"0")


if __name__ == "__main__":
    serve()
