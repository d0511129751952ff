"""Limits of rate and nesting, cheap enough to apply before anything is parsed."""

import time
from collections import OrderedDict

import numpy as np

BURST_SECONDS = 10
KEYS_KEPT = 10_000
_STEPS = np.zeros(256, np.int8)
_STEPS[list(b"[{")], _STEPS[list(b"]}")] = 1, -1


class Rate:
    """A token bucket for each key, which holds ten seconds' worth."""

    def __init__(self, per_minute: float) -> None:
        self._gap = 60 / per_minute
        self._due = OrderedDict[str, float]()

    def wait(self, key: str) -> float:
        """Zero, and the request is counted; or the seconds until one will be allowed."""
        now = time.monotonic()
        due = max(self._due.get(key, now), now)
        if (early := due - now - max(0, BURST_SECONDS - self._gap)) > 0:
            return early
        self._due[key] = due + self._gap
        self._due.move_to_end(key)
        if len(self._due) > KEYS_KEPT:
            self._due.popitem(last=False)
        return 0


def nesting(json: bytes) -> int:
    """The depth of a JSON text's arrays and objects, in linear time and without recursion."""
    outside_strings = b"".join(json.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"')[::2])
    return int(_STEPS[np.frombuffer(outside_strings, np.uint8)].cumsum(dtype=np.int32).max(initial=0))
