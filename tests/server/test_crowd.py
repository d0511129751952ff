import json
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

from fake_openai import SILENCE, FakeOpenAI
from serve_process import GONE, Caller, ServeProcess
from sqlalchemy import text as sql
from waiting import until

from handraise import Team
from handraise.server.tokens import Tokens

CLIENTS, REVIEWERS, EACH = 50, 8, 2


def insisting(ended, caller, path, body=None):
    """Sends the same request until it is acknowledged."""
    while not ended.is_set():
        with suppress(*GONE):
            return caller(path, body)
        time.sleep(0.2)
    return None


def test_what_was_acknowledged_outlives_a_kill_once():
    tokens, drafts = Tokens(database := Team().home.database), Counter()
    submitted, answered, ended, killed = {}, {}, threading.Event(), threading.Event()

    def stored(query):
        with database.read() as connection:
            return [tuple(row) for row in connection.execute(sql(query))]

    def given():
        rows = stored("SELECT body, author FROM answers JOIN questions ON key = question")
        return [(json.loads(body)["text"], author) for body, author in rows]

    def model(call):
        if "easy 1000" in call.prompt and not killed.is_set():
            return SILENCE
        drafts[call.prompt] += 1
        return str(drafts[call.prompt]) if "hard" in call.prompt else "1"

    def client(number, token):
        with closing(Caller(server.port, token)) as call:
            for turn in range(EACH):
                text = f"{'hard' if (number + turn) % 2 else 'easy'} {1000 + number * EACH + turn}"
                body = {
                    "question": text,
                    "user": f"user {number}",
                    "idempotency_key": text,
                    "wait": 30 * (turn % 2),
                }
                submitted[text] = insisting(ended, call, "/api/questions", body)["id"]
            own = {
                text: id for text, id in list(submitted.items()) if (int(text[-4:]) - 1000) // EACH == number
            }
            return {text: insisting(ended, call, f"/api/questions/{id}?wait=100") for text, id in own.items()}

    def reviewer(name, token):
        with closing(Caller(server.port, token)) as call:
            while not ended.is_set():
                if ticket := insisting(ended, call, "/api/tickets/next", {}):
                    [(body,)] = stored(f"SELECT body FROM questions WHERE key LIKE '{ticket['id']}%'")
                    text = json.loads(body)["text"]
                    insisting(ended, call, f"/api/tickets/{ticket['id']}/answer", {"text": text[-4:]})
                    assert answered.setdefault(text, name) == name, "two reviewers got one ticket"
                else:
                    time.sleep(1)

    options = ["--kind", "number", "--policy", "margin", "--encoder", "none", "--audit-rate", "0"]
    options += ["--frozen"]  # or the overruled drafts would make it doubt the easy ones
    with (
        FakeOpenAI(model, latency=0.02) as provider,
        ThreadPoolExecutor(CLIENTS + REVIEWERS) as pool,
        ServeProcess("--model", f"openai:m@{provider.url}", *options) as server,
    ):
        try:
            names = [f"reviewer{number}" for number in range(REVIEWERS)]
            reviewers = [pool.submit(reviewer, name, tokens.create(name, "reviewer")) for name in names]
            keys = [tokens.create(f"app{number}", "application") for number in range(5)]
            clients = [pool.submit(client, number, keys[number % 5]) for number in range(CLIENTS)]
            until(lambda: len(answered) >= REVIEWERS or any(r.done() and r.result() for r in reviewers), 120)
            server.kill()
            killed.set()
            ids, answers = set(submitted.values()), set(answered.items())
            assert len(answers) < CLIENTS * EACH / 2
            assert stored("SELECT id FROM jobs WHERE due IS NOT NULL"), "the kill cut no work short"
            assert ids <= {id for (id,) in stored("SELECT id FROM submissions")}
            assert answers <= set(given())
            server.start()
            results = {text: result for each in clients for text, result in each.result().items()}
        finally:
            ended.set()
        for each in reviewers:
            each.result()

    assert len(results) == CLIENTS * EACH
    for text, result in results.items():
        expected = (text[-4:], "expert", 1) if "hard" in text else ("1", "team", 0)
        assert (result["answer"], result["source"], result["expert_calls"]) == expected
    for query in ("SELECT id FROM submissions", "SELECT key FROM episodes"):
        assert sorted(id for (id,) in stored(query)) == sorted(submitted.values())
    assert sorted(given()) == sorted(answered.items())
    assert stored("SELECT count(*), count(closed) FROM tickets") == [(len(answered), CLIENTS * EACH // 2)]
