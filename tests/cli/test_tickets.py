"""The commands of docs/tickets.md, against a scripted API that errs on one message in six."""

import json
import random
import re
import sqlite3
from collections import Counter
from contextlib import closing
from datetime import datetime
from pathlib import Path

import openpyxl
import pytest
from fake_openai import FakeOpenAI, completion
from manual import run, shell_lines
from scripted import shop_messages

from handraise.inbox.experts.terminal import Entry, TerminalExpert

HEADER = ("Ticket No", "Opened", "Subject", "Body", "status")
MESSAGES, QUEUES = shop_messages()
TICKETS = [
    (f"{number:04}", datetime(2026, 1, 5, 9, number % 60), "Help", row.question.text, "open")
    for number, row in enumerate(MESSAGES[:240])
]
QUEUE_OF = {row.question.text: row.gold for row in MESSAGES}


def body_in(text):
    return re.search("Body: (.*)", text)[1]


def sheet_of(name):
    return list(openpyxl.load_workbook(name).active.values)


@pytest.fixture
def api():
    def reply(call):
        body = body_in(call.body["messages"][-1]["content"])
        skill, dice = random.Random(body).betavariate(0.85, 0.15), random.Random(f"{body}{call.body['seed']}")
        queue = QUEUE_OF[body] if dice.random() < skill else dice.choice(QUEUES)
        tokens = len(call.prompt) // 4 + 4 * len(call.body["messages"])
        server.tokens += tokens
        return completion(queue, usage={"prompt_tokens": tokens, "completion_tokens": 3})

    with FakeOpenAI(reply) as server:
        server.tokens = 0
        yield server


def test_a_support_leads_two_days(api, monkeypatch):
    Path("queues.txt").write_text("\n".join(QUEUES))
    for name, tickets in (("monday.xlsx", TICKETS[:160]), ("tuesday.xlsx", TICKETS[100:])):
        book = openpyxl.Workbook()
        for row in (HEADER, *tickets):
            book.active.append(row)
        book.save(name)
    commands = [command.replace("MODEL", f"mini@{api.url}") for command in shell_lines("tickets.md")]
    estimate, ana, ben, collect, estimate_again, next_day = commands[:6]
    start = estimate.removesuffix(" --dry-run")
    asked = Counter()

    def review(person, ticket, suggest):
        asked[body := body_in(ticket.question.text)] += 1
        person.left = asked.total() == 10  # the first reviewer leaves the rest to the second
        return Entry(QUEUE_OF[body])

    def finish(command):
        for _ in range(5):
            run(ana), run(ben)
            if "Waiting" not in (summary := run(command)):
                return summary
        pytest.fail(summary)

    def check(forecast, calls, tokens):
        for name, used in (("calls", calls), ("input_tokens", tokens)):
            assert used / 3 < forecast["likely"][name] < used * 3 and used < forecast["most"][name]

    monkeypatch.setattr(TerminalExpert, "prompt", review)
    assert re.search(r"160 new.*95% right.*costing 0\.0\d+.*cannot be known", run(estimate), re.S)
    forecast = json.loads(run(f"{estimate} --json"))
    assert not api.calls and sorted(map(str, Path().iterdir())) == [
        "monday.xlsx",
        "queues.txt",
        "tuesday.xlsx",
    ]

    assert "open tickets" in run(start)
    assert "95% right" in finish(collect)
    check(forecast, len(api.calls), api.tokens)
    header, *rows = sheet_of("monday-routed.xlsx")
    assert header[:8] == (*HEADER[:4], "status (input)", "id", "status", "answer")
    assert [row[:5] for row in rows] == TICKETS[:160]
    assert sum(row[7] == QUEUE_OF[row[3]] for row in rows) >= 0.95 * 160 > asked.total()

    calls, tokens, before = len(api.calls), api.tokens, stored()
    forecast = json.loads(run(f"{estimate_again} --json"))
    assert (forecast["done"], forecast["new"], len(api.calls), stored()) == (60, 80, calls, before)
    assert forecast["likely"]["money"] > 0 and 0 < forecast["likely_asks"] <= forecast["most_asks"] == 80
    run(next_day)
    finish(next_day)
    check(forecast, len(api.calls) - calls, api.tokens - tokens)
    redrafted = {body_in(call.body["messages"][-1]["content"]) for call in api.calls[calls:]}
    assert redrafted.isdisjoint(row[3] for row in rows) and max(asked.values()) == 1
    assert [row[:8] for row in sheet_of("tuesday-routed.xlsx")[1:61]] == [row[:8] for row in rows[100:]]


def test_past_answers_and_unequal_errors():
    Path("queues.txt").write_text("\n".join(QUEUES))
    Path("last-year.csv").write_text("Body,Queue\nWhere is it?,delivery\nI paid twice,biling\n")
    Path("labels.txt").write_text("fraud\nfine\n")
    Path("payments.csv").write_text("question\nA gift card at night\nThe rent\n")
    train, by_recall, by_cost = shell_lines("tickets.md")[6:]
    assert "'biling' is not a known label (close: billing)" in run(train)
    assert "95% of fraud found" in run(by_recall) and "missing fraud costs 20" in run(by_cost)


def stored():
    with closing(sqlite3.connect(".handraise/handraise.db")) as connection:
        return list(connection.iterdump())


def test_the_version():
    assert re.fullmatch(r"handraise \d+\.\d+\S*\n", run("handraise --version"))
