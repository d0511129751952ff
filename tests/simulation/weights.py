"""An apprentice's life: files come, people answer, and trainings are cut off, rolled back and forgotten."""

import math
import random
import re
import tempfile
from collections import Counter
from contextlib import suppress

from fake_openai import completion
from fake_vllm import FakeVllm
from scripted import Scripted

from handraise import Team

LABELS = ["account", "billing", "delivery"]
EVENTS = {"run": 4, "answer": 5, "file": 1, "cut off": 2, "roll back": 1, "forget": 1}


def label_of(text):
    return LABELS[int(re.search(r"Order (\d+)", text)[1]) % 3]


def orders(count, start=0):
    texts = [f"Order {number}" for number in range(start, start + count)]
    return [
        {"id": text, "question": text, "gold": label_of(text), "expert": label_of(text)} for text in texts
    ]


def guess(text, skill, salt):
    dice = random.Random(f"{text} {salt}")
    return label_of(text) if dice.random() < skill else dice.choice(LABELS)


def api(skill=0.45):
    return Scripted(lambda request, n: guess(request.question.text, skill, request.seed), "api")


def pupil(skill=1.0):
    """A script for vLLM. It is wrong until it has an adapter, and always sure of itself."""

    def script(call, folder):
        if not (order := re.search(r"Order \d+$", call.prompt)):
            return "I cannot say."
        said = guess(order[0], skill, "pupil") if folder else min({*LABELS} - {label_of(order[0])})
        return completion(said, tokens=[(said, math.log(0.999))])

    return script


def adapters(team):
    return [version for version in team.status()["versions"] if version["kind"] == "adapter"]


class CutOffError(Exception):
    pass


def cut_off(progress):
    if progress.activity == "examining" or (progress.activity == "training" and progress.done == 2):
        raise CutOffError


def play(seed, tiny, steps=12):
    """`tiny` holds the weights that are trained. Every command is a new process."""
    dice, model, answered, files = random.Random(seed), api(), {}, [orders(120)]
    with (
        tempfile.TemporaryDirectory() as home,
        FakeVllm("small", pupil(dice.choice([1, 0.5])), root=tiny) as server,
    ):
        options = {"home": home, "labels": LABELS, "encoder": "none", "rounds": 1, "wave": 55}
        options |= dice.choice([{"defer_cost": 0.1}, {"target_accuracy": 0.95}])
        options |= dice.choice([{"model": model, "backbone": server.spec}, {"model": server.spec}])
        options |= {
            "policy": dice.choice(["value", "value", "margin"] if "backbone" not in options else ["value"])
        }

        def act(event):
            with Team(train_weights=True, **options) as team:
                if event == "answer":
                    for ticket in team.inbox.list():
                        text = ticket.question.text
                        assert text not in answered, "a question was asked twice"
                        team.inbox.answer(ticket.id, answered.setdefault(text, label_of(text)))
                elif event == "file":
                    files.append(orders(60, 1000 * len(files)))
                elif event == "roll back" and any(each["status"] == "live" for each in adapters(team)):
                    team.rollback()
                elif event == "forget" and answered:
                    team.forget(text := dice.choice(sorted(answered)))
                    del answered[text]
                    files[:] = [[row for row in rows if row["id"] != text] for rows in files]
                elif event in ("run", "cut off"):
                    with suppress(CutOffError):
                        results = team.run(files[-1], progress=cut_off if event == "cut off" else None)
                        assert not results.summary.failed
                        assert all(each.correct for each in results if each.id in answered), (
                            "an answer was lost"
                        )
                        return results.summary.waiting
            return None

        for event in ["run", "answer", *dice.choices(list(EVENTS), list(EVENTS.values()), k=steps)]:
            act(event)
        for _ in range(20):
            if not act("run"):
                break
            act("answer")
        else:
            raise AssertionError("the last file never ends")
        assert len(answered) < 55 or adapters(Team(home=home)), "nothing was trained"
    assert max(Counter(each.seed for each in model.requests).values(), default=1) == 1, (
        "a draft was bought twice"
    )
