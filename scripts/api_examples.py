"""Records the API reference's examples, by calling every route of a real service.

Run it after changing a route or a reply's fields, and then scripts/reference.py. The texts are model-written.
"""

import json
import sys
from collections import defaultdict
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from scripted import Scripted
from serving import eventually, serving

from handraise import Team
from handraise.server.api_routes import USUAL
from handraise.server.openapi import EXAMPLES

REFUND = "Refunds reach your account within 14 days."
LAPTOPS = [
    {"name": "Aero 13", "brand": "Acer", "price": 650},
    {"name": "Brick 15", "brand": "Dell", "price": 480},
    {"name": "Slate 14", "brand": "Asus", "price": 900},
]
METRIC = "handraise_open_tickets"


def model(request, n):
    """It knows one product, and is of three minds about all else."""
    if request.allowed:  # are two answers the same?
        return "no"
    if "17 times 23" in request.question.text:
        return "17 × 23 = 391. The answer is 391."
    if request.question.kind == "number":
        return f"The answer is {(144, 124, 122)[n % 3]}."
    return ("Usually within a week.", "It takes 30 days.", "Right away.")[n % 3]


class Recorder:
    def __init__(self, served):
        self.served, self.calls = served, defaultdict(dict)
        self._routes = {
            operation["operationId"]: (method, path)
            for path, operations in served.app.state.reference()["paths"].items()
            for method, operation in operations.items()
        }

    def caller(self, role, name):
        client = self.served.client(role, name)

        def call(operation, body=None, example=USUAL, status=None, **parameters):
            """An `example` of None is not kept. Without a `status`, the call must succeed."""
            method, path = self._routes[operation]
            query = {name: value for name, value in parameters.items() if f"{{{name}}}" not in path}
            response = client.request(method, path.format(**parameters), params=query, json=body)
            assert response.status_code == status if status else response.is_success, response.text
            is_json = response.content and "json" in response.headers["content-type"]
            reply = response.json() if is_json else "\n".join(_lines_about(METRIC, response.text))
            if example:
                sent = {"parameters": parameters, "body": body}
                self.calls[operation][example] = sent | {"status": response.status_code, "reply": reply}
            return reply

        return call


def _lines_about(name, text):
    return [line for line in text.splitlines() if name in line]


def questions(shop):
    body = {"question": "What is 17 times 23?", "kind": "number", "wait": 30}
    id = shop("submit_question", body, "answered")["id"]
    shop("get_result", id=id, wait=30)
    shop("send_feedback", {"correct": True}, id=id)
    shop("get_result", None, "unknown", 404, id="000000000000")
    shop("submit_question", body | {"wait": -1}, "invalid", 422)


def ticket_for(shop, question, example=None):
    asked = shop(
        "submit_question", {"question": question, "topic": "refunds", "user": "ann", "wait": 1}, example
    )
    return eventually(lambda: shop("get_result", None, None, id=asked["id"])["ticket"])


def tickets(shop, ana, ben, admin):
    id = ticket_for(shop, "How long does a refund take?", "waiting")
    admin("set_route", {"topics": ["refunds"]}, reviewer="ana")
    ana("list_routes")
    ana("list_tickets", words="refund")
    ana("next_ticket")
    ana("lease_ticket", id=id)
    ben("lease_ticket", None, "taken", 409, id=id)
    for operation in ("get_ticket", "release_ticket", "skip_ticket", "unskip_ticket"):
        ana(operation, id=id)
    ana("answer_ticket", {"draft": 1}, "accept a draft", id=id)
    ana("undo_answer", id=id)
    ana("pass_ticket", {"to": "ben", "note": "You know the new terms."}, id=id)
    ben("answer_ticket", {"text": REFUND}, "write the answer", id=id)
    ana("answer_ticket", {"text": "Within a month."}, "too late", id=id)
    standing = ana("get_ticket", None, None, id=id)
    ana("settle_conflict", {"keep": standing["answer"]["id"], "revision": standing["revision"]}, id=id)
    ana("make_general", id=id)
    ana("make_private", id=id)
    shop("list_tickets", None, "wrong role", 403)


def approved_answers(shop, ana):
    ids = [ticket_for(shop, f"How do I {verb} my password?") for verb in ("reset", "change", "recover")]
    eventually(lambda: ana("list_gaps"))
    added = ana("add_answer", {"text": "Choose “Forgot password” when you sign in."})
    other, id = ana("add_answer", {"text": "Reset it on the sign-in page."}, None)["id"], added["id"]
    ana("suggest_answers", id=ids[0], search="password")
    ana("answer_ticket", {"approved": id}, "give an approved answer", id=ids[0])
    ana("send_hint", {"text": "There is a link on the sign-in page."}, id=ids[1])
    ana("list_answers", search="forgot password", limit=1)
    ana("get_answer", id=id)
    edit = {"text": "Choose “Forgot password”, and we send you a link.", "revision": added["revision"]}
    ana("edit_answer", edit, id=id)
    ana("edit_answer", edit | {"text": "Call us."}, "edited meanwhile", 409, id=id)
    ana("end_answer", {"ends": "2099-12-31"}, id=id)
    ana("merge_answer", {"into": id}, id=other)
    for operation in ("approve_answer", "retire_answer", "keep_answer"):
        ana(operation, id=id)


def openai(shop):
    shop("list_models")
    shop("get_model", name="handraise")
    messages = [{"role": "user", "content": "What is 17 times 23?"}]
    chat = {"model": "handraise", "messages": messages, "handraise": {"kind": "number"}}
    shop("retrieve_completion", id=shop("create_completion", chat, "answered")["id"])
    unsure = {"messages": [{"role": "user", "content": "Where is my parcel?"}], "user": "ann"}
    shop("create_completion", chat | unsure | {"handraise": {"wait": 0, "on_wait": "error"}}, "waiting", 425)
    shop("create_completion", chat | {"n": 2}, "unsupported", 400)
    response = {"model": "handraise", "input": "What is 17 times 23?", "handraise": {"kind": "number"}}
    shop("retrieve_response", id=shop("create_response", response)["id"])


def advice(shop):
    wish = {"request": "A laptop", "require": ["price <= 700"], "user": "ann", "catalog": LAPTOPS}
    id = shop("advise", wish, "recommended")["id"]
    shop("get_advice", id=id)
    id = shop("revise_advice", {"require": ["price <= 500"]}, id=id)["id"]
    shop("decide_on_advice", {"accepted": True}, id=id)
    unsure = shop("advise", {"request": "Anything but an Acer", "user": "bob", "catalog": LAPTOPS}, "unsure")
    shop("clarify_advice", {"answer": 2}, id=unsure["id"])


def record():
    """In the current folder. Gives each operation's calls, by their names."""
    with serving(Team(Scripted(model, "my-model"), policy="margin", audit_rate=0)) as served:
        recorder = Recorder(served)
        shop, admin = recorder.caller("application", "shop"), recorder.caller("admin", "owner")
        ana, ben = (recorder.caller("reviewer", name) for name in ("ana", "ben"))
        questions(shop)
        tickets(shop, ana, ben, admin)
        approved_answers(shop, ana)
        openai(shop)
        shop(
            "check_answer", {"question": "What is 12 times 12?", "kind": "number", "draft": "144", "wait": 1}
        )
        admin("health")
        admin("metrics")
    with serving(Team("none", encoder="none", home="advice")) as served:
        advice((adviser := Recorder(served)).caller("application", "shop"))
    return recorder.calls | adviser.calls


if __name__ == "__main__":
    with TemporaryDirectory() as folder, chdir(folder):
        calls = record()
    lines = (f"{json.dumps(name)}: {json.dumps(calls[name], ensure_ascii=False)}" for name in sorted(calls))
    Path(str(EXAMPLES)).write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")
