"""A shop's model that every client can talk to, and the one way in which tests drive a client.

A client is a function of a `Job`. It gives what its application would see: `{"output": …}`, `{"waiting": ID}`
for the waiting message, or `{"error": its message, "status": its HTTP status}`. `ran` has the refunds made.
"""

import json
from dataclasses import dataclass, field

from agent_world import call, calling
from scripted import Scripted

from handraise import QuestionError, UnavailableError
from handraise.questions.messages import text_of

ORDER = {"order": 7, "note": None}


@dataclass
class Job:
    url: str
    key: str
    task: str
    """text, json or tools."""
    prompt: str
    stream: bool
    headers: dict = field(default_factory=dict)


def shop_model():
    """Wavers if the prompt says `hard`, and fails if it says `broken` or `down`."""

    def script(request, n):
        text, kind, last = request.question.text, request.question.kind, request.messages[-1]
        if "broken" in text:
            raise QuestionError("the model refused")
        if "down" in text:
            raise UnavailableError("the provider is down")
        turn = n % 3 if "hard" in text else 0
        if kind == "tool" and last["role"] == "tool":
            return f"Done: {text_of(last)}"
        if kind == "tool":
            return calling(call("refund", order=7, amount=5), text="One moment.")
        if kind == "json":
            return f"```json\n{json.dumps(ORDER | {'order': 7 + turn})}\n```"
        if kind == "tags":
            return json.dumps({"tags": ["shipping", "billing", "other"][turn:]})
        if kind == "label":
            return ["Billing.", "shipping", "other"][turn]
        return ["Hello", "Goodbye", "Later"][turn]

    return Scripted(script)
