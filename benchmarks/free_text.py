"""How many free-text questions need a person, at a target of 95%, beside a similarity cache.

    python benchmarks/free_text.py DATA bank            # one at a time in Python, with no model
    python benchmarks/free_text.py DATA bank --model chatty    # through /v1, each from a new user
    python benchmarks/free_text.py DATA bank --change silent   # five replies change midway
    python benchmarks/free_text.py DATA shop            # through /v1 with no model; half get one-off answers
    python benchmarks/free_text.py DATA bank --topics 8 --limit 200 --every 50 --at-once 10 \\
        --model local:HUB_ID

The messages are Banking77's (Casanueva et al. 2020, CC BY 4.0) and HINT3's (Arora et al. 2020, ODbL), and
their labels stand in for the reviewer, who answers each ticket at once. The replies are model-written.
Rules were chosen with `--split train`.
"""

import argparse
import csv
import random
import re
import sys
import tempfile
import time
import tomllib
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from cached_encoder import cache_embeddings

from handraise import Reply, Team
from handraise.evaluation.methods.cache import sources

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from serving import serving

TARGET, CHANGED = 0.95, 5
OPENINGS = ("", "Good question.", "Thanks for getting in touch!", "Happy to help.", "I see what you mean.")
ENDINGS = (
    "",
    "Hope that helps!",
    "Let me know if there is anything else.",
    "Our help centre has more on this.",
)


@dataclass
class Message:
    text: str
    topic: str | None
    """None if it gets a one-off answer."""
    reply: str


def bank(data, split, topics, seed):
    replies = tomllib.loads(Path(__file__).with_name("bank_replies.toml").read_text("utf-8"))
    kept = random.Random(seed).sample(sorted(replies), topics or len(replies))
    rows = read(data / f"streams/banking77-{split}.csv")
    rows = random.Random(seed).sample(rows, 3080) if split == "train" else rows
    return [Message(text, topic, replies[topic]) for text, topic in rows if topic in kept]


def shop(data):
    def reply(number, topic):
        if topic == "NO_NODES_DETECTED":
            return f"I have looked into this for you myself, and noted it as case {1000 + number}."
        return f"For {topic.replace('_', ' ').lower()}, see page {len(topic) + 7} of our help centre."

    rows = enumerate(read(data / "streams/shop-live.csv"))
    return [
        Message(text, None if "NO_NODES" in topic else topic, reply(n, topic)) for n, (text, topic) in rows
    ]


def read(path):
    with path.open(encoding="utf-8") as file:
        return [(row["text"].strip(), row["category"]) for row in csv.DictReader(file)]


def change_midway(messages, seed):
    """A figure changes in five replies. Gives each old reply's successor."""
    old = random.Random(seed).sample(sorted({message.reply for message in messages}), CHANGED)
    new = {reply: re.sub(r"\d+", lambda found: str(int(found[0]) + 7), reply, count=1) for reply in old}
    for message in messages[len(messages) // 2 :]:
        message.reply = new.get(message.reply, message.reply)
    return new


class Chatty:
    """It knows what is being asked, but a fact only once it is in its prompt. Otherwise it makes one up."""

    name = "chatty"

    def __init__(self):
        self.known = {}

    async def reply(self, request):
        if (facts := self.known.get(request.question.text)) is None:  # it is being asked to judge
            return Reply("Good question.", 150, 3)
        prompt, dice = "\n".join(each["content"] for each in request.messages), random.Random(request.seed)
        invented = re.sub(r"\d+", lambda found: str(int(found[0]) + 1), facts[0])
        fact = next((each for each in facts if each in prompt), invented)
        return Reply(f"{dice.choice(OPENINGS)} {fact} {dice.choice(ENDINGS)}".strip(), len(prompt) // 4, 30)


def in_python(team, stack):
    def ask(messages):
        results = [team.ask(message.text, expert=message.reply) for message in messages]
        return [(result.expert_calls, result.solution, result.tokens) for result in results]

    return ask


def through_v1(team, stack):
    """The messages of one call come at the same time, and the reviewer after them."""
    served, threads = stack.enter_context(serving(team, wait=0)), stack.enter_context(ThreadPoolExecutor(32))
    application, reviewer = served.client("application"), served.client("reviewer")

    def send(message):
        body = {
            "model": "handraise",
            "user": uuid.uuid4().hex,
            "messages": [{"role": "user", "content": message.text}],
        }
        result = application.post("/v1/chat/completions", json=body, timeout=None).json()["handraise"]
        while result["working"]:
            result = application.get(f"/api/questions/{result['id']}", params={"wait": 1}).json()
        return result

    def review(message, result):
        if result["status"] != "waiting":
            return 0, result["solution"], result["tokens"]
        answer = {"text": message.reply, "general": message.topic is not None}
        reviewer.post(f"/api/tickets/{result['ticket']}/answer", json=answer).raise_for_status()
        return 1, message.reply, result["tokens"]

    def ask(messages):
        results = list(threads.map(send, messages))
        has_tickets = any(result["status"] == "waiting" for result in results)
        if has_tickets:
            served.drain()  # their further drafts
        outcomes = list(map(review, messages, results))
        if has_tickets:
            served.drain()
        return outcomes

    return ask


def cache_in_hindsight(messages, encode):
    """The fewest asks of a cache that reuses the nearest asked message's reply, over all its thresholds."""
    vectors, replies = encode([m.text for m in messages]), np.array([m.reply for m in messages])
    taken = np.array(sources(vectors, np.r_[np.arange(0.6, 1, 0.005), 1.01]))
    asks, accuracy = (taken == np.arange(len(messages))).sum(axis=1), (replies[taken] == replies).mean(axis=1)
    return asks[accuracy >= TARGET].min()


def play(messages, successors, options):
    """For each message: whether it was asked, what went out, and its tokens."""
    chatty, outcomes = Chatty(), []
    model = chatty if options.model == "chatty" else options.model
    is_served = model != "none" or options.set == "shop"  # whose many "Hi"s come from different people
    settings = {
        "target_accuracy": TARGET,
        "seed": options.seed,
        "expert": "inbox" if is_served else "stored",
    }
    with ExitStack() as stack:
        team = stack.enter_context(
            Team(model, home=stack.enter_context(tempfile.TemporaryDirectory()), **settings)
        )
        ask, predecessors = (
            (through_v1 if is_served else in_python)(team, stack),
            {v: k for k, v in successors.items()},
        )
        for start in range(0, len(messages), options.at_once):
            if options.change == "edited" and start == len(messages) // 2:
                for answer in team.answers.list():
                    team.answers.edit(answer.id, successors.get(answer.text, answer.text))
            for message in (part := messages[start : start + options.at_once]):
                chatty.known[message.text] = [message.reply, predecessors.get(message.reply, message.reply)]
            outcomes += ask(part)
            if options.every and (done := len(outcomes)) % options.every == 0:
                print(
                    f"  to {done}: {describe(messages, outcomes, slice(done - options.every, done))}",
                    flush=True,
                )
        print("  approved answers:", dict(Counter(each.state for each in team.answers.list(shown="all"))))
    return outcomes


def describe(messages, outcomes, part=slice(None)):
    pairs = list(zip(messages[part], outcomes[part], strict=True))
    asks, tokens = (sum(outcome[column] for _, outcome in pairs) for column in (0, 2))
    wrong = sum(message.reply not in (sent or "") for message, (_, sent, _) in pairs)
    right, each = 1 - wrong / len(pairs), tokens / len(pairs)
    return f"{asks} asks and {wrong} wrong of {len(pairs)} ({right:.1%} right), {each:.0f} tokens each"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("set", choices=["bank", "shop"])
    parser.add_argument("--model", default="none", help="none, chatty, or any that --model takes")
    parser.add_argument("--change", choices=["silent", "edited"])
    parser.add_argument("--split", choices=["test", "train"], default="test")
    for name in ("--topics", "--limit", "--every"):
        parser.add_argument(name, type=int)
    parser.add_argument("--at-once", type=int, default=1, help="messages between the reviewer's visits")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir()) / "handraise-embeddings")
    options = parser.parse_args()
    encode = cache_embeddings(options.cache)
    messages = (
        shop(options.data)
        if options.set == "shop"
        else bank(options.data, options.split, options.topics, options.seed)
    )
    messages = messages[: options.limit]
    successors = change_midway(messages, options.seed) if options.change else {}
    print(f"similarity cache in hindsight: {cache_in_hindsight(messages, encode)} asks", flush=True)

    began, outcomes = time.monotonic(), play(messages, successors, options)
    print(f"all: {describe(messages, outcomes)}, in {time.monotonic() - began:.0f} s")
    print(f"last third: {describe(messages, outcomes, slice(-(len(messages) // 3), None))}")
    sent = [(message, text) for message, (_, text, _) in zip(messages, outcomes, strict=True)]
    if successors:
        later = [text in successors for message, text in sent if message.reply in successors.values()]
        print(f"old replies sent after the change: {sum(later)} of {len(later)}")
    if one_offs := {message.reply for message in messages if message.topic is None}:
        print("one-off answers reused:", sum(text in one_offs - {message.reply} for message, text in sent))


if __name__ == "__main__":
    main()
