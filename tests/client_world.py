"""A shop's model that every client can talk to, and the one way in which tests drive a client.

A client is a function of a `Job`. It gives what its application would see: `{"output": …}`, `{"waiting": ID}`
for the waiting message, or `{"error": its message, "status": its HTTP status}`. `ran` has the tools' calls.
An agent that an error stopped goes on from that turn when it gets the same prompt again.
"""

import json
import uuid
from contextlib import chdir
from dataclasses import dataclass, field

from agent_world import call, calling
from scripted import Scripted, plain_team
from serving import serving

from handraise import QuestionError
from handraise.questions.chat import chat_of
from handraise.questions.messages import text_of

ORDER = {"order": 7, "note": None}
SAID = {"json": f"```json\n{json.dumps(ORDER)}\n```", "label": "Billing.", "tags": "shipping, billing"}
RULES = {"kind": "text", "always_ask": ["refund"], "never_ask": ["get_order", ":text"]}
LABELS = ["billing", "shipping", "other"]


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
    """Looks an order up, and then refunds it. It has no answer to `hard`, and fails at `broken`."""

    def script(request, n):
        text, kind, last = request.question.text, request.question.kind, request.messages[-1]
        if "broken" in text:
            raise QuestionError("the model refused")
        if "hard" in text:
            return json.dumps(ORDER)[:-1] if kind == "json" else ""
        if kind != "tool":
            return SAID.get(kind, "Hello")
        id = f"call_{uuid.uuid4().hex}"
        if last["role"] != "tool" and "get_order" in chat_of(request.question).functions:
            return calling(call("get_order", id, order=7), text="One moment.")
        if last["role"] != "tool" or text_of(last) == "lost":
            return calling(call("refund", id, order=7, amount=5))
        return f"Done: {text_of(last)}"

    return Scripted(script)


def submissions(served):
    with served.team.home.database.read() as connection:
        return connection.exec_driver_sql("SELECT count(*) FROM submissions").scalar()


def served_shop(folders, **options):
    """For a fixture that a module shares."""
    with chdir(folders.mktemp("shop")):
        team = plain_team(shop_model(), **options)
    with serving(team, wait=0) as served:
        yield served
