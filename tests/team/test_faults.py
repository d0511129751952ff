"""Kills, runs that meet in one home, and a provider that fails on a third of its calls."""

import asyncio
import json
import random
import re
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from fake_openai import GARBAGE, HANG_UP, SILENCE, FakeOpenAI, Response, completion, error
from scripted import Person, Scripted, plain_team
from serving import serving

from handraise import Team
from handraise.models import openai

KILLS = Path(__file__).parents[1] / "kills.py"
FAULTS = [error(429), error(500), GARBAGE, SILENCE, HANG_UP, Response({"choices": []})]
QUESTIONS = [f"Q{number}?" for number in range(100, 160)]


def test_killed_at_random_moments_nothing_is_lost_or_doubled(monkeypatch):
    monkeypatch.delenv("HANDRAISE_DATABASE", raising=False)
    command = [sys.executable, KILLS, "--count", "3", "--only", "run", "parts", "train"]
    ended = subprocess.run(command, capture_output=True, text=True, check=False)
    assert ended.returncode == 0 and ended.stdout.count("1 kills") == 3, ended.stderr


@pytest.mark.parametrize("budget", [None, 0.2])
def test_runs_of_overlapping_files_at_once_ask_once_and_share_the_budget(budget):
    async def split(request, n):
        await asyncio.sleep(0.01)
        return n

    person, files = Person("7"), [QUESTIONS[:40], QUESTIONS[20:], QUESTIONS[:40], QUESTIONS[::2]]
    with ThreadPoolExecutor() as pool:
        runs = list(
            pool.map(lambda file: plain_team(Scripted(split), expert=person, budget=budget).run(file), files)
        )
    asked = Counter(ticket.question.text for ticket in person.tickets)
    assert set(asked.values()) == {1} and (9 <= len(asked) <= 12 if budget else len(asked) == 60)
    assert Team().status()["asked"] == len(asked)
    for file, results in zip(files, runs, strict=True):
        assert results.summary.answered == len(file)
        assert all(
            text in asked for text, result in zip(file, results, strict=True) if result.source != "team"
        )


@pytest.fixture
def flaky(monkeypatch):
    """Says the question's number, unless the call is among the third that fail. None fails four times."""
    monkeypatch.setattr(openai, "FIRST_BACKOFF", 0.002)
    dice, failed = random.Random(0), Counter()

    def script(call):
        if len(server.calls) > 16 and failed[name := json.dumps(call.body)] < 3 and dice.random() < 1 / 3:
            failed[name] += 1
            return dice.choice(FAULTS)
        return completion(f"#### {re.search(r'Q(...)', call.prompt)[1]}")

    with FakeOpenAI(script) as server:
        yield plain_team(f"openai:m@{server.url}", timeout=2, concurrency=64)
    assert failed.total() > 50 and not Team().inbox.list()


def test_a_flaky_provider_costs_a_run_only_time(flaky):
    assert [f"Q{result.answer}?" for result in flaky.run(QUESTIONS)] == QUESTIONS


def test_a_flaky_provider_costs_a_service_only_time(flaky):
    with serving(flaky) as served:
        client = served.client()
        ids = [client.post("/api/questions", json={"question": text}).json()["id"] for text in QUESTIONS]
        assert [f"Q{client.get(f'/api/questions/{id}?wait=50').json()['answer']}?" for id in ids] == QUESTIONS
