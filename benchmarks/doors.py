"""Times every feature but advice through Python, the command line and HTTP, with peak memory.

    python benchmarks/doors.py [SIZE ...]   # by default 100, and 10,000 for ten times a usual file

SIZE is the rows of a synthetic file of recorded drafts. Settings are the defaults, and
the expert is `stored`. Single questions go to a loopback model that answers at once. The baseline of `run`
is a bare loop that extracts each draft's answer and writes the vote, with no policy, encoder or store.
"""

import json
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import chdir
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import httpx
from fake_openai import FakeOpenAI
from measuring import command, timed
from scripted import synthetic
from serve_process import ADMIN, ServeProcess

from handraise import Evaluation, Question, Team
from handraise.kinds.number import Number

NEW = "What is two and two?"
EVALUATED = "single,margin,random,handraise"


def write_inputs(size):
    Path("q.jsonl").write_text("".join(json.dumps(row) + "\n" for row in synthetic(size)))


def bare_vote():
    with Path("q.jsonl").open() as rows, Path("bare.jsonl").open("w") as out:
        for row in map(json.loads, rows):
            votes = Counter(Number().extract(d["text"], Question(row["question"])) for d in row["drafts"])
            out.write(json.dumps({"id": row["id"], "answer": votes.most_common(1)[0][0]}) + "\n")


def through_python(model):
    team, live = Team("recorded", home="py", expert="stored"), Team(model, home="py", kind="number")
    yield "run --dry-run", timed(lambda: live.dry_run("q.jsonl"))
    yield "run", timed(lambda: team.run("q.jsonl", "py.csv"))
    yield "run again, results", timed(lambda: team.run("q.jsonl", "py.csv"))
    yield "ask, the first", timed(lambda: live.ask(NEW))
    yield "ask, the next", timed(lambda: live.ask(f"{NEW} Be quick."))
    yield "inbox list", timed(team.inbox.list)
    yield "inbox answer", timed(lambda: team.inbox.answer("q1", "7"))
    yield "status", timed(team.status)
    yield "train", timed(team.train)
    yield "export", timed(lambda: team.export("py-chats.jsonl"))
    yield "rollback", timed(team.rollback)
    yield "forget the file", timed(lambda: team.forget(file="q.jsonl"))
    yield "eval", timed(lambda: Evaluation("recorded", methods=EVALUATED).run("q.jsonl", "py-eval"))


def through_the_command_line(model):
    run = ("run", "q.jsonl", "--out", "cli.csv", "--model", "recorded", "--expert", "stored")
    yield "run --dry-run", command("run", "q.jsonl", "--model", model, "--dry-run")
    yield "run", command(*run)
    yield "run again, results", command(*run)
    yield "ask, the first", command("ask", NEW, "--model", model, "--kind", "number")
    yield "inbox list", command("inbox", "list")
    yield "inbox answer", command("inbox", "answer", "q1", "7")
    yield "status", command("status")
    yield "train", command("train", "--model", "recorded")
    yield "export", command("export", "cli-chats.jsonl")
    yield "rollback", command("rollback")
    yield "forget the file", command("forget", "--file", "q.jsonl")
    yield "eval", command("eval", "q.jsonl", "--out", "cli-eval", "--methods", EVALUATED)


class Served(ServeProcess):
    def __init__(self, *options):
        super().__init__("--home", "http", "--kind", "number", "--rate", "100000", *options)
        headers, url = {"Authorization": f"Bearer {ADMIN}"}, f"http://127.0.0.1:{self.port}"
        self._client = httpx.Client(base_url=url, headers=headers, timeout=600, trust_env=False)

    def call(self, method, path, **body):
        self.reply = self._client.request(method, path, **body)
        assert not self.reply.is_error, self.reply.text
        return self.reply

    def timed(self, method, path, **body):
        return timed(lambda: self.call(method, path, **body), self.process.pid)

    def run(self):
        file = {"file": ("q.jsonl", Path("q.jsonl").read_bytes())}
        self.upload = self.call("POST", "/ask/uploads", files=file).headers["location"]
        while 'data-refresh="1"' in self.call("GET", self.upload).text:
            time.sleep(0.25)


def through_http(model):
    with Served("--model", "recorded", "--expert", "stored") as server:
        yield "run", timed(server.run, server.process.pid)
        yield "run again, results", server.timed("GET", upload := f"{server.upload}/results.csv")
        yield "inbox list", server.timed("GET", "/api/tickets")
        [ticket] = server.call("GET", "/api/tickets?view=answered&limit=1").json()["tickets"]
        yield "inbox answer", server.timed("POST", f"/api/tickets/{ticket['id']}/answer", json={"text": "7"})
        yield "status", server.timed("GET", "/dashboard")
        yield "rollback", server.timed("POST", "/dashboard/rollback")
    with Served("--model", model) as server:
        yield "ask, the first", server.timed("POST", "/api/questions", json={"question": NEW, "wait": 60})
        chat = {"model": "m", "messages": [{"role": "user", "content": f"{NEW} Be quick."}]}
        yield "ask, the next", server.timed("POST", "/v1/chat/completions", json=chat)
        yield "forget the file", server.timed("POST", upload.replace("results.csv", "forget"))


def main():
    for size in map(int, sys.argv[1:] or (100, 10_000)):
        with (
            tempfile.TemporaryDirectory() as folder,
            chdir(folder),
            FakeOpenAI(lambda call: "#### 4") as provider,
        ):
            write_inputs(size)
            print(f"\n{size:,} rows; the bare vote takes {timed(bare_vote)[0]:.3f} s", flush=True)
            table = defaultdict(dict)
            for door in (doors := (through_python, through_the_command_line, through_http)):
                for feature, (seconds, memory) in door(f"openai:m@{provider.url}"):
                    table[feature][door] = f"{seconds:.2f} s, {memory:.0f} MB"
            print("| feature | Python | command line | HTTP |\n| --- | --- | --- | --- |")
            for feature, cells in table.items():
                print("|", " | ".join([feature, *(cells.get(door, "–") for door in doors)]), "|", flush=True)


if __name__ == "__main__":
    main()
