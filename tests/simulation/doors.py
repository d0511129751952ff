"""The ways in which questions come in and results go out. Each gives results as dicts, by row id."""

import json
import re
from dataclasses import asdict
from pathlib import Path

from typer.testing import CliRunner

from handraise import UnavailableError
from handraise.cli import app
from handraise.questions.writing import as_record


def stat(page, label):
    """A headline figure of a page, and the number that its note begins with."""
    value, note = re.search(rf'>{label}</span><span class="value">(.*?)<.*?"note">(.*?)<', page).groups()
    return value.replace(",", ""), note.replace(",", "").split()[0]


def check_counts(results, answered, waiting, failed):
    statuses = [result["status"] for result in results.values()]
    assert [answered, waiting, failed] == [statuses.count(each) for each in ("answered", "waiting", "failed")]


class PythonFile:
    """`Team.run`. Looking at a file's results is running it again."""

    def __init__(self, life, name, rows):
        self.life, self.name, self.rows = life, name, rows

    def results(self):
        """None while the provider is down."""
        if not self.rows:
            return {}
        Path(self.name).write_text(
            "".join(json.dumps({"id": id} | row) + "\n" for id, row in self.rows.items())
        )
        try:
            results, summary = self.run()
        except UnavailableError:
            assert self.life.model.is_down
            return None
        check_counts(results, summary["answered"], summary["waiting"], summary["failed"])
        assert not (summary["estimate"] and summary["waiting"] > 0.6 * len(results)), "an estimate of nothing"
        waited_on = {result["ticket"] for result in results.values() if result["status"] != "answered"}
        assert summary["open_tickets"] == len(waited_on - {None})
        assert summary["asked"] == sum(result["expert_calls"] for result in results.values())
        return results

    def run(self):
        results = self.life.team.run(self.name)
        return {result.id: as_record(result) for result in results}, asdict(results.summary)

    def retry(self):
        """Every run does."""

    def forget(self):
        self.life.team.forget(file=self.name)


class CommandFile(PythonFile):
    """`handraise run`, with the model behind an OpenAI-compatible server."""

    def run(self):
        words = ["run", self.name, "--out", "out.jsonl", "--json", "--model", self.life.model_name()]
        for name, value in self.life.settings.items():
            if name == "labels":
                Path(value := "labels.txt").write_text("\n".join(self.life.settings["labels"]))
            if value is not None:
                words += [f"--no-{name}"] if value is False else [f"--{name.replace('_', '-')}", str(value)]
        summary = json.loads(CliRunner().invoke(app, words, catch_exceptions=False).stdout)
        return {r["id"]: r for r in map(json.loads, Path("out.jsonl").read_text().splitlines())}, summary


class Upload:
    def __init__(self, life, name, rows):
        self.life, self.name, self.rows = life, name, rows
        content = "".join(json.dumps({"id": id} | row) + "\n" for id, row in rows.items())
        self.place = life.client.post("/ask/uploads", files={"file": (name, content)}).headers["location"]
        life.drain()

    def results(self):
        client = self.life.client
        if not self.rows:
            assert client.get(self.place).status_code == 404
            return {}
        self.life.drain()
        page = client.get(self.place).text
        if "the provider is down" in page or "HTTP 401" in page:
            return None
        results = {
            r["id"]: r for r in map(json.loads, client.get(f"{self.place}/results.jsonl").text.splitlines())
        }
        answered, (waiting, with_people) = int(stat(page, "Answered")[0]), map(int, stat(page, "Waiting"))
        check_counts(results, answered, waiting, len(results) - answered - waiting)
        tickets = {result["ticket"]: result["status"] for result in results.values() if result["ticket"]}
        assert int(stat(page, "Asked")[1]) == len(tickets)
        assert with_people == len(
            {r["ticket"] for r in results.values() if r["status"] != "answered"} - {None}
        )
        assert client.get("/dashboard").text.count(f">{self.name}<") <= 1
        return results

    def retry(self):
        self.life.client.post(f"{self.place}/run")

    def forget(self):
        assert self.life.client.post(f"{self.place}/forget").status_code == 303


class AskStream:
    """`Team.ask`. Its caller asks again for whatever had no answer."""

    def __init__(self, life, name, rows):
        self.life, self.rows, self.last = life, rows, {}
        for id in rows:
            self.send(id)

    def send(self, id):
        self.life.arrivals += 1
        try:
            self.last[id] = as_record(self.life.team.ask(**self.rows[id]))
        except UnavailableError:
            assert self.life.model.is_down
            self.last[id] = {"status": "failed", "ticket": None, "error": "the provider is down"}

    def results(self):
        for id, row in self.rows.items():
            if self.last[id]["status"] == "waiting" or row["question"] in self.life.people.touched:
                self.send(id)
        return {id: self.last[id] for id in self.rows}

    def retry(self):
        for id, result in self.results().items():
            if result["status"] == "failed":
                self.send(id)


class RestStream(AskStream):
    """`/api/questions`, where a result is fetched by its id."""

    def send(self, id):
        self.life.arrivals += 1
        self.last[id] = self.post(self.rows[id], None if self.life.scenario.has_strangers else "kim")
        self.life.drain()

    def post(self, row, user):
        body = row | ({"user": user} if user else {})
        return self.life.client.post("/api/questions", json=body).raise_for_status().json()["id"]

    def check_strangers(self):
        """What a reviewer told one customer is no answer to another, who also gets no ticket of theirs."""
        people = self.life.people
        answered = {row["question"]: row for row in self.rows.values() if row["question"] in people.standing}
        for row in list(answered.values())[:2]:
            tickets = [people.acknowledged[row["question"]][0]]
            for id in filter(None, [self.post(row, user) for user in ("lee", None, None)]):
                self.life.drain()
                result = self.life.client.get(f"/api/questions/{id}").json()
                assert result["source"] != "memory" and result["ticket"] not in tickets, result
                tickets += filter(None, [result["ticket"]])

    def results(self):
        self.life.drain()
        results = {id: self.life.client.get(f"/api/questions/{self.last[id]}").json() for id in self.rows}
        return None if any(result["working"] and result["error"] for result in results.values()) else results

    def retry(self):
        for id, result in (self.results() or {}).items():
            if result["status"] == "failed":
                self.send(id)


class ChatStream(RestStream):
    """`/v1/chat/completions`, with a system message."""

    def post(self, row, user):
        messages = [{"role": "system", "content": "Be exact."}, {"role": "user", "content": row["question"]}]
        body = {"model": "any", "messages": messages, "user": user, "handraise": {"wait": 0}}
        reply = self.life.client.post("/v1/chat/completions", json=body)
        if reply.status_code in (200, 425):
            return reply.json()["handraise"]["id"]
        may_fail = self.life.model.is_down or self.life.scenario.model in ("failing", "refusing")
        assert may_fail or "used up" in reply.text, reply.text
        return None

    def results(self):
        self.life.drain()
        failed = {"status": "failed", "ticket": None, "error": "the provider is down"}
        get = self.life.client.get
        return {
            id: get(f"/api/questions/{self.last[id]}").json() if self.last[id] else failed for id in self.rows
        }


DOORS = {
    "python": PythonFile,
    "command": CommandFile,
    "upload": Upload,
    "ask": AskStream,
    "rest": RestStream,
    "chat": ChatStream,
}
