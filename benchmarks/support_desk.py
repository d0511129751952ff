"""A synthetic support desk for timing `serve`: four kinds of request, a provider, clients and a reviewer.

What is right follows from an order's number. The provider is wrong about one request in a hundred in every
sample, and unsteady about two in a hundred, so one call of it is right 97.7% of the time.
"""

import asyncio
import itertools
import json
import random
import re
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import aiohttp
from fake_openai import calling, tool_call

DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"]
QUEUES = ["billing", "delivery", "returns", "account", "warranty", "other"]
THINGS = ["kettle", "desk lamp", "rain coat", "bookshelf", "pair of boots", "radio", "tent"]
OPENINGS = ["Hello, I need help with", "Any news about", "Please look into", "I am writing about"]
TROUBLES = ["I was charged twice", "the parcel is late", "I want to send it back", "I cannot sign in"]
SCHEMA = {
    "type": "object",
    "properties": {"order": {"type": "integer"}, "day": {"type": "string", "enum": DAYS}},
    "required": ["order", "day"],
}
TOOLS = [{"type": "function", "function": {"name": "book_delivery", "parameters": SCHEMA}}]
STANDARD_REPLIES = [
    "We have cancelled the second charge, and it will be back on your card within a week.",
    "The carrier is looking for your parcel, and we will write as soon as they find it.",
    "Print the label from your account page, and leave the parcel at any post office.",
    "Use the link under the sign-in form to choose a new password.",
]
ORDERS = itertools.count(100_000)


def message(order):
    dice = random.Random(order)
    thing, trouble = dice.choice(THINGS), TROUBLES[order % len(TROUBLES)]
    return f"{dice.choice(OPENINGS)} my {thing}, order {order}: {trouble}."


def right_choice(order):
    return random.Random(f"truth {order}").randrange(6)


def drafted_choice(order, seed):
    luck = random.Random(f"luck {order}").random()
    if luck < 0.01:
        return (right_choice(order) + 1) % 6
    is_slip = luck < 0.03 and (dice := random.Random(f"{order} {seed}")).random() < 0.65
    return (right_choice(order) + dice.randrange(1, 6)) % 6 if is_slip else right_choice(order)


@dataclass(frozen=True)
class Work:
    answer: object
    """From an order and one of six choices."""
    flags: tuple = ()
    body: dict = field(default_factory=dict)
    is_standard: bool = False
    """The reviewer approves each answer for reuse."""

    def right(self, order):
        return self.answer(order, right_choice(order))

    def provider(self, call):
        if "messages" not in call.body:  # LiteLLM probes a provider as it starts
            return ""
        if call.body["messages"][0]["content"] == "You compare texts.":
            reply, statement = re.findall(r"(?:Reply|Statement): (.*)", call.prompt)
            return "yes" if reply == statement else "no"
        order = int(re.findall(r"order (\d+)", call.body["messages"][-1]["content"])[-1])
        answer = self.answer(order, drafted_choice(order, call.body.get("seed")))
        if call.tools:
            return calling(tool_call("book_delivery", **answer))
        return answer if isinstance(answer, str) else json.dumps(answer)

    def is_right(self, order, reply):
        if calls := reply.get("tool_calls"):
            return json.loads(calls[0]["function"]["arguments"]) == self.right(order)
        is_text = isinstance(self.right(order), str)
        return (reply["content"] if is_text else json.loads(reply["content"])) == self.right(order)

    def review(self, order):
        if "tools" in self.body:
            return {"arguments": self.right(order)}
        return {"text": self.right(order), "general": self.is_standard}


def _booking(order, choice):
    return {"order": order, "day": DAYS[choice]}


LABELS = ("--labels", "queues.txt")
AS_JSON = {"response_format": {"type": "json_schema", "json_schema": {"name": "booking", "schema": SCHEMA}}}
WORKS = {
    "text": Work(lambda order, choice: f"Sorry about that. Order {order} will be seen to on {DAYS[choice]}."),
    "label": Work(lambda order, choice: QUEUES[choice], LABELS),
    "json": Work(_booking, body=AS_JSON),
    "tool": Work(_booking, body={"tools": TOOLS}),
    # In these two the message itself says what is right, so the student can learn it.
    "student": Work(lambda order, choice: QUEUES[order % len(TROUBLES)], LABELS),
    "approved": Work(lambda order, choice: STANDARD_REPLIES[order % len(TROUBLES)], is_standard=True),
}


@dataclass
class Served:
    seconds: list = field(default_factory=list)
    """Of each request."""
    asked: int = 0
    wrong: int = 0


class Desk:
    """Customers and a reviewer, at any server that speaks OpenAI's chat API."""

    def __init__(self, work, port, token):
        self._work, self._url, self._token = work, f"http://127.0.0.1:{port}", token
        self._unanswered = {}

    def serve(self, count, clients, *, reviewer=None, pause=0.0):
        """With a `reviewer`'s token the tickets are answered meanwhile, one in each `pause`."""
        return asyncio.run(self._serve(count, clients, reviewer, pause))

    async def _serve(self, count, clients, reviewer, pause):
        served, orders = Served(), itertools.islice(ORDERS, count)
        async with aiohttp.ClientSession(self._url) as session:
            asking = asyncio.gather(*(self._client(session, orders, served) for _ in range(clients)))
            while reviewer and (not asking.done() or (self._unanswered and not pause)):
                await asyncio.sleep(pause or 0.002)
                if self._unanswered:
                    ticket, order = self._unanswered.popitem()
                    await self._post(
                        session, f"/api/tickets/{ticket}/answer", self._work.review(order), reviewer
                    )
            await asking
        return served

    async def _client(self, session, orders, served):
        for order in orders:
            body = {"model": "m", "messages": [{"role": "user", "content": message(order)}]} | self._work.body
            began = time.perf_counter()
            reply = await self._post(session, "/v1/chat/completions", body, self._token)
            served.seconds.append(time.perf_counter() - began)
            if reply.get("handraise", {}).get("status") == "waiting":
                self._unanswered[reply["handraise"]["ticket"]] = order
                served.asked += 1
            else:
                served.wrong += not self._work.is_right(order, reply["choices"][0]["message"])

    @staticmethod
    async def _post(session, path, body, token):
        headers = {"Authorization": f"Bearer {token}", "Handraise-Wait": "0"}
        async with session.post(path, json=body, headers=headers) as response:
            assert response.status in (200, 425), await response.text()
            return await response.json()
