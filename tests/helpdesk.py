"""A model-written shop's help desk: facts, many ways to ask for each, and a chatty model that knows none."""

import asyncio
import random
from contextlib import contextmanager
from itertools import count, product

from scripted import Scripted, prompt_of
from serving import serving

from handraise import Team

FACTS = {
    "returns": "You can return any item within 30 days of delivery.",
    "shipping": "Shipping costs £4 for each order.",
    "hours": "Our shop is open from 9 until 17 on weekdays.",
    "password": "Reset your password with the 6-digit code that we email you.",
}
_WAYS = {
    "returns": (
        "how long do I have to return an item",
        "can I return an item",
        "what is the time limit to return an item",
    ),
    "shipping": ("how much is shipping", "what does shipping cost", "what do you charge for shipping"),
    "hours": ("when is the shop open", "what hours is the shop open", "what time is the shop open until"),
    "password": ("how do I reset my password", "where can I reset my password", "can I reset my password"),
}
_LEADS, _TAILS = (
    ("", "Hello, ", "Quick question: ", "Hi there, ", "Please tell me, "),
    ("?", "? Thanks.", " please?", "??"),
)
TOPIC_OF = {
    f"{lead}{way}{tail}": topic
    for topic, ways in _WAYS.items()
    for lead, way, tail in product(_LEADS, ways, _TAILS)
}


def messages(seed=0):
    """Each of the 240 once."""
    return random.Random(seed).sample(list(TOPIC_OF), len(TOPIC_OF))


def chatty(*facts):
    """It gives the fact that a question needs if that is in its prompt, and otherwise makes one up."""
    known = [*facts, FACTS]

    def script(request, n):
        topic, prompt = TOPIC_OF.get(request.question.text), prompt_of(request)
        fact = next((each[topic] for each in known if topic in each and each[topic] in prompt), None)
        opening = random.Random(request.seed).choice(("", "Good question. ", "Thanks for asking! "))
        return f"{opening}{fact or 'That takes 99 days.'} Hope that helps!"

    return Scripted(script)


class Desk:
    """A running service, at which each message comes from a new end user."""

    def __init__(self, served):
        self.served, self.service, self.review = served, served.service, served.service.review
        self.answers, self.facts, self._users = served.team.answers, dict(FACTS), count()

    def ask(self, text, user=None, **fields):
        id = self.service.submit(text, caller="shop", user=user or f"user {next(self._users)}", **fields)
        return asyncio.run(self.service.wait(id, 0, team=60))

    def answer(self, result, text, **options):
        self.served.drain()
        given = self.review.answer(result.ticket, "reviewer", text, **options)
        self.served.drain()
        return given

    def serve(self, texts, general=True):
        """The first result of each. A reviewer answers each ticket at once."""
        results = []
        for text in texts:
            results.append(result := self.ask(text))
            if result.status == "waiting":
                self.answer(result, self.facts[TOPIC_OF[text]], general=general)
        return results

    def approved(self, topic):
        [found] = [each for each in self.answers.list(shown="all") if each.text == self.facts[topic]]
        return found


@contextmanager
def desk(model="none", service=None, **options):
    with Team(model, **options) as team, serving(team, **service or {}) as served:
        yield Desk(served)


def trained(team, rows=80, approve=True):
    """Past tickets. Gives the messages that are left."""
    texts = messages()
    team.train([{"question": text, "expert": FACTS[TOPIC_OF[text]]} for text in texts[:rows]])
    for answer in team.answers.list() if approve else ():
        team.answers.approve(answer.id)
    return texts[rows:]


def about(topic, texts):
    return [text for text in texts if TOPIC_OF[text] == topic]
