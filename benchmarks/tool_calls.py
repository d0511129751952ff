"""Which of real models' tool calls the gate puts to a reviewer, who is taken to be right.

    python benchmarks/tool_calls.py DATA bfcl [--development]
    python benchmarks/tool_calls.py DATA airline
    python benchmarks/tool_calls.py DATA whole

DATA/agents holds the Berkeley Function Calling Leaderboard (ShishirPatil/gorilla, Apache-2.0) with the
replies in HuanzhiMao/BFCL-Result, and GPT-4o's conversations in sierra-research/tau-bench (MIT).
Every third row of BFCL is for development, and --development reads no other.
"""

import argparse
import asyncio
import gzip
import json
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from openai import OpenAI

from handraise import Reply, Team
from handraise.kinds.tool import Tool
from handraise.learning.lesson import Lesson
from handraise.learning.value import fit_value
from handraise.models.recorded import RecordedModel
from handraise.policy.state import Seat, State
from handraise.policy.value import ValuePolicy
from handraise.questions.reading import rows_from
from handraise.run.agents import Agents

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from fake_openai import FakeOpenAI, completion
from serving import serving

TARGET, FOLDS, SHUFFLES = 0.95, 10, 5
CHANGING = ("book", "cancel", "update", "send")


def read(path):
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


async def lesson_of(record):
    """The three replies as a first round, graded by the published verdicts."""
    [row] = rows_from(
        [{"messages": record["messages"], "tools": record["tools"], "drafts": record["replies"]}]
    )
    agents = Agents(dict(enumerate(map(RecordedModel, row.drafts))), Tool())
    state = State(row.question, tuple(Seat(draft.model, 1) for draft in row.drafts), 1)
    state = await agents.step(state, state.create())
    verdicts = zip(state.drafts, record["published_verdicts"], strict=False)
    return Lesson(state, tuple(draft.answer is not None and right for draft, right in verdicts))


def asks_needed(confidence, right):
    """The fewest asks that deliver the target, on average over the orders of ties."""
    dice, needed = np.random.default_rng(0), []
    for _ in range(200):
        wrong = ~right[np.lexsort((dice.random(len(right)), confidence))]
        needed.append(int((np.cumsum(wrong[::-1]) > (1 - TARGET) * len(right)).sum()))
    return np.mean(needed)


async def bfcl(data, development):
    records = read(data / "agents" / "bfcl.jsonl.gz")[:: 3 if development else 1]
    lessons = [await lesson_of(record) for record in records]

    def is_right(takes):
        return np.array(
            [take is not None and each.right[take] for each, take in zip(lessons, takes, strict=True)]
        )

    rankings = {
        "vote margin": [([each.state.margin for each in lessons], [each.state.leader for each in lessons])]
    }
    rankings["value policy"] = []
    for seed in range(SHUFFLES):
        folds, plans = np.random.default_rng(seed).permutation(len(lessons)) % FOLDS, {}
        for fold in range(FOLDS):
            model, _ = fit_value([each for each, own in zip(lessons, folds, strict=True) if own != fold])
            held = np.flatnonzero(folds == fold).tolist()
            plans |= zip(
                held, await ValuePolicy(model).plan_all([lessons[i].state for i in held], 0.3), strict=True
            )
        in_order = [plans[i] for i in range(len(lessons))]
        rankings["value policy"].append(([p.confidence for p in in_order], [p.take for p in in_order]))

    parts = {"all": np.ones(len(lessons), bool)} | (
        {} if development else {"untouched": np.arange(len(lessons)) % 3 > 0}
    )
    for part, rows in parts.items():
        for name, runs in rankings.items():
            asks = [
                asks_needed(np.array(confidence)[rows], is_right(takes)[rows]) for confidence, takes in runs
            ]
            alone = np.mean([is_right(takes)[rows].mean() for _, takes in runs])
            print(f"{part} ({rows.sum()}), {name}: {alone:.1%} alone; asks: {np.round(asks, 1)}")


def airline_turns(data):
    """Each of the agent's turns: its task, the messages before it, its own, and whether that is right."""
    talks, turns = read(data / "agents" / "airline.jsonl.gz"), []
    for talk in talks:
        wanted = [(action["name"], action["kwargs"]) for action in talk["right_actions"]]
        for place, message in enumerate(talk["messages"]):
            if message["role"] == "assistant":
                made = [(name, json.loads(arguments)) for name, arguments in calls_of(message)]
                is_right = all(call in wanted for call in made if call[0].startswith(CHANGING))
                turns.append((talk["task"], talk["messages"][:place], message, is_right))
    names = sorted({name for _, _, message, _ in turns for name, _ in calls_of(message)})
    # The data lacks the tools' schemas.
    return turns, [
        {"type": "function", "function": {"name": name, "parameters": {"type": "object"}}} for name in names
    ]


def calls_of(message):
    return [
        (call["function"]["name"], call["function"]["arguments"]) for call in message.get("tool_calls") or ()
    ]


def changes_something(turn):
    return any(name.startswith(CHANGING) for name, _ in calls_of(turn[2]))


class Replay:
    """The agent as it was recorded, and a reviewer who knows the right actions."""

    name, automatic = "replay", True

    async def reply(self, request):
        return Reply(self.turn[2]["content"] or "", tool_calls=tuple(self.turn[2].get("tool_calls") or ()))

    async def answer(self, ticket):
        return self.turn[2] if self.turn[3] else "That is not what the policy allows."


def play(turns, tools, **options):
    """The result of each turn, in one stream."""
    with (
        tempfile.TemporaryDirectory() as home,
        Team(replay := Replay(), expert=replay, home=home, **options) as team,
    ):
        for replay.turn in turns:
            yield replay.turn, team.ask(messages=replay.turn[1], tools=tools)


def airline(data):
    turns, tools = airline_turns(data)
    changing = [turn for turn in turns if changes_something(turn)]
    ways = {"always asking": {"always_ask": ["*"]}, "never asking": {"never_ask": ["*"]}, "ours": {}}
    for name, options in ways.items():
        counts = Counter()
        for fold in range(5):  # a home meets the other folds' tasks first, and then this fold's
            held = [turn for turn in changing if turn[0] % 5 == fold]
            others = [turn for turn in changing if turn[0] % 5 != fold] if name == "ours" else []
            for turn, result in play([*others, *held], tools, **options):
                if turn[0] % 5 == fold:
                    counts.update(
                        calls=1, asks=result.expert_calls, wrong=result.source == "team" and not turn[3]
                    )
        print(name, dict(counts), flush=True)

    tasks = random.Random(0).sample(range(50), 50)
    counts = Counter()
    for turn, result in play(sorted(turns, key=lambda turn: tasks.index(turn[0])), tools):
        sort = "changes" if changes_something(turn) else "other calls" if calls_of(turn[2]) else "texts"
        counts.update(
            {sort: 1, f"{sort} asked": result.expert_calls, "wrong": result.source == "team" and not turn[3]}
        )
    print("every turn, with no flags", dict(sorted(counts.items())))


def whole(data):
    """Every turn through the official client, the service and an HTTP provider."""
    turns, tools = airline_turns(data)
    now, counts = {}, Counter()

    def provider(call):
        now["checks" if call.body["max_tokens"] == 16 else "received"].append(call.body)
        message = dict(now["message"])
        usage = {"prompt_tokens": len(json.dumps(call.body)) // 4, "completion_tokens": 1}
        return completion(message.pop("content"), usage=usage, **message)

    with (
        tempfile.TemporaryDirectory() as home,
        FakeOpenAI(provider) as fake,
        serving(Team(f"openai:replay@{fake.url}", home=home, never_ask=["*"])) as served,
    ):
        client, began = (
            OpenAI(base_url=f"{served.url}/v1", api_key=served.token("application")),
            time.perf_counter(),
        )
        for _, messages, message, _ in turns:
            now |= {"message": message, "received": [], "checks": []}
            got = client.chat.completions.create(model="any", messages=messages, tools=tools).to_dict()
            got = got["choices"][0]["message"]
            counts.update(
                turns=1,
                model_calls=len(now["received"]),
                checks_for_a_cut=len(now["checks"]),
                requests_unchanged=all(
                    (b["messages"], b["tools"]) == (messages, tools) for b in now["received"]
                ),
                replies_unchanged=all(got.get(key) == message.get(key) for key in ("content", "tool_calls")),
            )
        print(dict(counts), f"{1000 * (time.perf_counter() - began) / len(turns):.0f} ms a turn")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("study", choices=["bfcl", "airline", "whole"])
    parser.add_argument("--development", action="store_true")
    given = parser.parse_args()
    if given.study == "bfcl":
        asyncio.run(bfcl(given.data, given.development))
    else:
        {"airline": airline, "whole": whole}[given.study](given.data)
