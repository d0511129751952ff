"""Scripted members and experts, and synthetic questions whose difficulty is known."""

import inspect
import random
from collections import Counter
from importlib.resources import files

from handraise import Columns, Reply, Team
from handraise.questions.reading import read_rows


class Scripted:
    """Replies with `script(request, n)`, where n counts its earlier replies to that question."""

    def __init__(self, script, name="scripted"):
        self.name, self.script, self.requests, self._counts = name, script, [], Counter()

    async def reply(self, request):
        self.requests.append(request)
        self._counts[request.question.key] += 1
        reply = self.script(request, self._counts[request.question.key] - 1)
        reply = await reply if inspect.isawaitable(reply) else reply
        return reply if isinstance(reply, Reply) else Reply(str(reply), 10, 5)


def saying(*texts, name="scripted"):
    """Gives each question these replies in turn."""
    return Scripted(lambda request, n: texts[n % len(texts)], name)


class Person:
    name = "a test's expert"

    def __init__(self, answer):
        self._answer, self.tickets = answer, []

    async def answer(self, ticket):
        self.tickets.append(ticket)
        return self._answer(ticket) if callable(self._answer) else self._answer


def plain_team(model, **options):
    """A team for tests of logic: numbers, vote margin, no encoder and no audits, unless told otherwise."""
    return Team(model, **{"kind": "number", "policy": "margin", "encoder": "none", "audit_rate": 0} | options)


def synthetic(count, seed=0, hard=0.35, deceptive=0.0, start=0):
    """Rows with three recorded drafts. Hard ones split the team; deceptive ones unite it in error."""
    dice, rows = random.Random(seed), []
    for number in range(start, start + count):
        skill = 0.35 if dice.random() < hard else 0.96
        said = [number if dice.random() < skill else number + dice.randint(1, 4) for _ in range(3)]
        said = [number + 1] * 3 if dice.random() < deceptive else said
        drafts = [{"model": name, "text": f"The answer is {n}."} for name, n in zip("abc", said, strict=True)]
        name = "".join(chr(ord("a") + int(digit)) for digit in str(number))
        rows.append(
            {
                "id": f"q{number}",
                "question": f"Which number is called {name}?",
                "kind": "number",
                "gold": str(number),
                "expert": str(number),
                "drafts": drafts,
            }
        )
    return rows


def shop_messages():
    """The demo's model-written messages, and their labels."""
    rows = read_rows(str(files("handraise.cli") / "demo.csv"), Columns(gold="queue", expert="queue"))
    return rows, sorted({row.gold for row in rows})


def prompt_of(request):
    return "\n".join(message["content"] for message in request.messages)
