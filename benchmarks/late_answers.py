"""The README's job from start to end: a spreadsheet, an API model, and people who answer later.

    python benchmarks/late_answers.py DATA --rows 300 3000 --targets 0.9 0.95

The messages are Banking77's test split (Casanueva et al. 2020, CC BY 4.0), and their labels stand in for the
reviewers. The model is scripted, behind an OpenAI-compatible server on loopback. It is right 90% of the time:
on a twentieth of the messages it is always wrong, and on another twentieth's worth it slips at random.
"""

import argparse
import csv
import json
import random
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import httpx
from fake_openai import FakeOpenAI
from serve_process import ServeProcess

from handraise import Team
from handraise.server.tokens import Tokens


def scripted_model(gold, labels):
    def reply(call):
        text = call.body["messages"][-1]["content"].partition("\n\nYour solution")[0]
        text = text if text in gold else next(each for each in gold if text.startswith(each))
        of_message, of_call = random.Random(text), random.Random(f"{text} {call.body.get('seed')}")
        wrong = [label for label in labels if label != gold[text]]
        if of_message.random() < 0.05:
            return of_message.choice(wrong)
        return of_call.choice(wrong) if of_call.random() < 0.05 / 0.95 else gold[text]

    return reply


def by_run(options, gold):
    """`run`, then the terminal inbox until it is empty, and again until nothing waits."""
    command = [sys.executable, "-m", "handraise", "run", "tickets.csv", "--out", "routed.jsonl", *options]
    while True:
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        results = [json.loads(line) for line in Path("routed.jsonl").read_text().splitlines()]
        if all(result["status"] == "answered" for result in results):
            return results
        with Team() as team:
            answers = [
                team.inbox.answer(ticket, gold[ticket.question.text]) for ticket in team.inbox.review()
            ]
        assert answers, "questions wait, and no ticket is open"


def by_upload(options, gold):
    with Team() as team:
        headers = {"Authorization": f"Bearer {Tokens(team.home.database).create('admin', 'admin')}"}
    with (
        ServeProcess(*options) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{server.port}", headers=headers, timeout=60) as client,
    ):
        file = ("tickets.csv", Path("tickets.csv").read_bytes())
        place = client.post("/ask/uploads", files={"file": file}).headers["location"]
        while True:
            while ticket := client.post("/api/tickets/next").json():
                client.post(f"/api/tickets/{ticket['id']}/answer", json={"text": gold[ticket["question"]]})
            results = [json.loads(line) for line in client.get(f"{place}/results.jsonl").text.splitlines()]
            if all(result["status"] == "answered" for result in results):
                return results


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, nargs="+", default=[300, 3000])
    parser.add_argument("--targets", type=float, nargs="+", default=[0.9, 0.95])
    arguments = parser.parse_args()
    with (arguments.data / "streams/banking77-test.csv").open() as file:
        everything = [(" ".join(row["text"].split()), row["category"]) for row in csv.DictReader(file)]
    labels = sorted({label for _, label in everything})

    print("| rows | target | door | asked | delivered | model calls a row | seconds |\n|" + " --- |" * 7)
    for count in arguments.rows:
        rows, gold = everything[:count], dict(everything[:count])
        for target in arguments.targets:
            for name, door in (("`run`", by_run), ("upload", by_upload)):
                with (
                    tempfile.TemporaryDirectory() as folder,
                    chdir(folder),
                    FakeOpenAI(scripted_model(gold, labels)) as provider,
                ):
                    Path("queues.txt").write_text("\n".join(labels))
                    with Path("tickets.csv").open("w", newline="") as file:
                        csv.writer(file).writerows([("question",), *((text,) for text, _ in rows)])
                    options = ["--labels", "queues.txt", "--model", f"openai:scripted@{provider.url}"]
                    began = time.monotonic()
                    results = door([*options, "--target-accuracy", str(target)], gold)
                    seconds = time.monotonic() - began
                asked = sum(result["expert_calls"] for result in results)
                right = sum(
                    result["answer"] == label for result, (_, label) in zip(results, rows, strict=True)
                )
                figures = f"{asked} | {right / count:.1%} | {len(provider.calls) / count:.1f} | {seconds:.0f}"
                print(f"| {count:,} | {target:.0%} | {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
