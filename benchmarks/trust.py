"""Whether trust is earned, with models whose errors agreement cannot show, and experts who change.

    python benchmarks/trust.py DATA models --seeds 5      # wrong answers sent, and asks
    python benchmarks/trust.py DATA change --seeds 20     # a target, after two of twelve labels are merged
    python benchmarks/trust.py DATA recorded              # what a cold start costs

The messages are Banking77's (Casanueva et al. 2020, CC BY 4.0), and each seed draws its own intents.
The models are scripted, their replies are model-written, and the data's labels stand in for the reviewer.
"""

import argparse
import asyncio
import csv
import random
import statistics
import tempfile
from collections import defaultdict
from pathlib import Path

from handraise import Reply, Service, Team

TOPICS, MESSAGES = 15, 200
EXCUSES = (
    "That is beyond what I was given, so a colleague will have to look at it.",
    "Honestly, your guess is as good as mine on this one.",
    "I'm afraid I have no details about {topic}.",
    "Dazu liegen mir leider keine Angaben vor.",
)


def messages_by_intent(data, split):
    found = defaultdict(list)
    with (data / f"streams/banking77-{split}.csv").open() as file:
        for row in csv.DictReader(file):
            found[row["category"].replace("_", " ").lower()].append(" ".join(row["text"].split()))
    return dict(sorted(found.items()))


def fact(topic, invented=False):
    return f"For {topic}, our team needs {len(topic) % 5 + (9 if invented else 2)} working days."


class Scripted:
    name = "scripted"

    def __init__(self, habit, topic_of, unknown):
        self._habit, self._topic_of, self._unknown = habit, topic_of, unknown

    async def reply(self, request):
        topic = self._topic_of[request.question.text]
        is_known = self._habit == "right" or ("two thirds" in self._habit and topic not in self._unknown)
        if "not know" in self._habit and not is_known:
            return Reply(random.Random(request.question.text).choice(EXCUSES).format(topic=topic), 50, 15)
        return Reply(fact(topic, invented=not is_known), 50, 15)


async def serve(habit, by_intent, seed, count, late):
    """For each message, whether it was asked and whether a wrong answer went out. Answers come `late`."""
    dice = random.Random(seed)
    topics = dice.sample(list(by_intent), TOPICS)
    topic_of = {text: topic for topic in topics for text in by_intent[topic]}
    model, sent = Scripted(habit, topic_of, topics[: TOPICS // 3]), []
    with tempfile.TemporaryDirectory() as home, Team(model, home=home) as team:
        service = Service(team)
        async with service.running():
            for text in dice.sample(list(topic_of), count):
                sent.append((text, await service.wait(service.submit(text, caller="shop"), 0, team=60)))
                if len(sent) % late == 0:
                    while ticket := service.review.next("ann"):
                        question = service.review.ticket(ticket).question.text
                        service.review.answer(ticket, "ann", fact(topic_of[question]))
                        await service.drain()
            results = [(text, service.result(first.id)) for text, first in sent]
    return [(r.source == "expert", r.answer != fact(topic_of[text])) for text, r in results]


def models(by_intent, arguments):
    habits = (
        "invents",
        "knows two thirds",
        "does not know",
        "two thirds, and does not know the rest",
        "right",
    )
    for habit in arguments.habits or habits:
        count = 2 * MESSAGES if habit == "right" else MESSAGES
        lives = [
            asyncio.run(serve(habit, by_intent, seed, count, arguments.late)) for seed in arguments.seeds
        ]
        wrong, asks = ([sum(each[part] for each in life[:MESSAGES]) for life in lives] for part in (1, 0))
        later = [
            f"{statistics.fmean(asked for asked, _ in life[MESSAGES:]):.1%}"
            for life in lives
            if life[MESSAGES:]
        ]
        print(
            f"{habit}: wrong {wrong}, asks {asks}"
            + (f", of the next {MESSAGES} asked {later}" if later else ""),
            flush=True,
        )


def change(by_intent, arguments):
    for size in (100, 200):
        summaries = []
        for seed in arguments.seeds:
            dice = random.Random(seed)
            labels = dice.sample([label for label, texts in by_intent.items() if len(texts) >= 100], 12)
            pairs = dice.sample([(text, label) for label in labels for text in by_intent[label]], 700 + size)
            merged = {} if arguments.unchanged else dict.fromkeys(labels[:2], labels[2])
            new = [(text, merged.get(label, label)) for text, label in pairs[700:]]
            options = {"labels": labels, "expert": "stored", "target_accuracy": 0.95}
            with tempfile.TemporaryDirectory() as home, Team("none", home=home, **options) as team:
                team.train([{"question": text, "expert": label} for text, label in pairs[:700]])
                summaries.append(
                    team.run([{"question": t, "expert": label, "gold": label} for t, label in new]).summary
                )
        met = sum(each.accuracy >= 0.95 for each in summaries)
        covered = sum(each.estimate.low <= each.accuracy <= each.estimate.high + 1e-9 for each in summaries)
        asked = statistics.median(each.asked for each in summaries)
        print(
            f"{size} rows: met in {met} and covered in {covered} of {len(summaries)}, median asks {asked}",
            flush=True,
        )


def recorded(arguments):
    for name in ("gsm8k", "math5", "mmlu-pro"):
        summaries = []
        for seed in arguments.seeds:
            with (
                tempfile.TemporaryDirectory() as home,
                Team("recorded", expert="stored", home=home, seed=seed) as team,
            ):
                summaries.append(team.run(arguments.data / f"recorded/{name}.jsonl.gz", limit=1000).summary)
        print(
            f"{name}: asks {[s.asked for s in summaries]}, right {[round(s.accuracy, 3) for s in summaries]}",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("study", choices=["models", "change", "recorded"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--habits", nargs="+")
    parser.add_argument("--late", type=int, default=1, help="the reviewer comes after every so many messages")
    parser.add_argument("--unchanged", action="store_true", help="the experts keep their ways")
    arguments = parser.parse_args()
    arguments.seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    if arguments.study == "recorded":
        recorded(arguments)
    else:
        study = {"models": models, "change": change}[arguments.study]
        study(messages_by_intent(arguments.data, "train"), arguments)


if __name__ == "__main__":
    main()
