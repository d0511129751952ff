"""Real `serve` processes and a `run`, each in its own home, on one PostgreSQL database."""

import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import count

from fake_openai import SILENCE, FakeOpenAI
from scripted import plain_team, synthetic
from serve_process import ADMIN, GONE, Caller, ServeProcess
from sqlalchemy import func, select
from waiting import until

from handraise.server.tokens import Tokens
from handraise.store import tables
from handraise.store.submissions import submissions

BUDGET, STUCK, LATER, STORM = 0.25, 8, 24, 60


def test_they_share_one_queue_and_one_budget_and_outlive_a_kill(postgres):
    url, drafts, killed = postgres.new(), Counter(), threading.Event()
    team = plain_team("recorded", home="run", database=url, budget=BUDGET)
    tokens = Tokens(team.home.database)
    shop, reviewer = tokens.create("shop", "application"), tokens.create("ann", "reviewer")
    tokens.set_one_party("shop")

    def model(call):
        drafts[call.prompt] += 1
        if "stuck" in call.prompt and not killed.is_set():
            return SILENCE
        return "1" if "easy" in call.prompt else str(drafts[call.prompt])

    def call(server, path, body=None, token=shop):
        with closing(Caller(server.port, token)) as caller:
            return caller(path, body)

    def ask(server, text):
        id = call(server, "/api/questions", {"question": text})["id"]
        return decided(server, id)

    def decided(server, id):
        return until(
            lambda: ((r := call(server, f"/api/questions/{id}"))["ticket"] or r["status"] != "waiting") and r
        )

    def stored(*columns):
        with team.home.database.read() as connection:
            return connection.execute(select(*columns)).all()

    with team, FakeOpenAI(model, latency=0.02) as provider, ThreadPoolExecutor(8) as pool:
        options = ["--model", f"openai:m@{provider.url}", "--database", url, "--budget", str(BUDGET)]
        options += ["--defer-cost", "0.3", "--timeout", "600"]
        options += ["--kind", "number", "--policy", "margin", "--encoder", "none", "--audit-rate", "0"]
        with ServeProcess("--home", "a", "--concurrency", "64", *options) as first:
            stuck = [call(first, "/api/questions", {"question": f"stuck {n}"})["id"] for n in range(STUCK)]
            until(lambda: len(drafts) == STUCK)
            with ServeProcess("--home", "b", *options) as second:
                both = [first, second]
                easy = pool.map(ask, both * 10, [f"easy {n}" for n in range(20)])
                assert {result["answer"] for result in easy} == {"1"}

                same = list(pool.map(ask, both * 3, ["the same hard one"] * 6))
                [ticket] = {result["ticket"] for result in same} - {None}
                assert sum(result["expert_calls"] for result in same) == 1
                waited = next(result["id"] for result in same if result["ticket"])
                waiting = pool.submit(call, second, f"/api/questions/{waited}?wait=100")
                call(first, f"/api/tickets/{ticket}/answer", {"text": "42"}, reviewer)
                assert waiting.result()["answer"] == "42"
                assert max(made for prompt, made in drafts.items() if "stuck" in prompt) <= 3

                later = [
                    call(both[n % 2], "/api/questions", {"question": f"hard {n}"})["id"] for n in range(LATER)
                ]
                run = pool.submit(team.run, synthetic(20, hard=1))
                killed.set()
                first.kill()
                results = [decided(second, id) for id in stuck + later]
                assert {result["status"] for result in results} == {"waiting", "answered"}
                assert len(run.result()) == 20
                assert ask(second, "the same hard one")["source"] == "memory"

        admitted = len(stored(submissions.c.id)) + 20
        assert admitted == STUCK + 20 + 6 + LATER + 1 + 20 == len(stored(tables.episodes.c.id))
        assert stored(func.sum(tables.budgets.c.admitted)) == [(admitted,)]
        asked = 1 + sum(result["expert_calls"] for result in results) + run.result().summary.asked
        assert len(stored(tables.tickets.c.id)) == asked <= BUDGET * admitted
        assert "budget_spent" in {result["reason"] for result in results}


def test_repeats_resends_and_general_answers_race_in_three_of_them_while_one_is_killed(postgres):
    url, dice, drafts = postgres.new(), random.Random(0), count()
    team = plain_team("recorded", home="own", database=url)
    tokens = Tokens(team.home.database)
    keys, answered = [tokens.create(name, "application") for name in "ab"], {}
    sent = [
        (
            dice.choice(keys),
            f"{dice.choice(['easy', 'hard'])} {dice.randrange(n // 4 + 1)}",
            dice.choice("xy"),
        )
        for n in range(STORM)
    ]

    def call(server, path, body=None, token=ADMIN):
        """It is sent again if its server has gone."""
        try:
            with closing(Caller(server.port, token)) as caller:
                return caller(path, body)
        except GONE:
            assert server is servers[0]
            return call(servers[1], path, body, token)

    def submit(turn):
        """Each question goes to two servers at once."""
        if turn == STORM:
            servers[0].kill()
        key, text, user = sent[turn // 2]
        body = {"question": text, "user": user, "idempotency_key": str(turn // 2), "wait": 0.1}
        return call(servers[turn % 3], "/api/questions", body, key)["id"]

    def review(server):
        while not is_over.wait(0.02):
            if ticket := call(server, "/api/tickets/next", {}):
                text = str(int(ticket["id"], 16))
                call(server, f"/api/tickets/{ticket['id']}/answer", {"text": text, "general": text[-1] < "5"})
                answered[ticket["id"]] = text

    def stored(query):
        with team.home.database.read() as connection:
            return connection.exec_driver_sql(query).all()

    provider = FakeOpenAI(
        lambda call: "1" if "easy" in call.prompt[-200:] else str(next(drafts)), latency=0.02
    )
    with team, provider, ThreadPoolExecutor(10) as pool, ExitStack() as stack:
        options = ["--model", f"openai:m@{provider.url}", "--database", url, "--daily-tokens", "1000000000"]
        options += ["--kind", "number", "--policy", "margin", "--encoder", "none", "--rate", "1000000"]
        servers = list(pool.map(stack.enter_context, [ServeProcess("--home", n, *options) for n in "abc"]))
        stack.callback((is_over := threading.Event()).set)
        reviewing = pool.map(review, [servers[0], servers[2]])
        ids = list(pool.map(submit, range(2 * STORM)))
        until(lambda: not stored("SELECT id FROM jobs"))
        is_over.set()
        list(reviewing)
        until(lambda: not stored("SELECT 1 FROM jobs UNION SELECT 1 FROM news"))

    assert ids[::2] == ids[1::2] and {id for (id,) in stored("SELECT key FROM episodes")} == set(ids)
    assert len(set(ids)) == STORM and stored("SELECT count(*) FROM submissions") == [(STORM,)]
    assert stored("SELECT 1 FROM generals") and stored("SELECT 1 FROM episodes WHERE ticket IS NULL")
    assert set(answered.items()) == set(stored("SELECT left(question, 12), text FROM answers"))
    assert stored("SELECT sum(asked) FROM spending") == stored("SELECT count(*) FROM tickets")
    still_open = "SELECT question FROM tickets WHERE closed IS NULL"
    assert set(stored("SELECT question FROM episodes WHERE stage != 'answered'")) <= set(stored(still_open))
    served = "SELECT key FROM questions JOIN generals USING (content)"
    assert not set(stored(f"{still_open} AND reason != 'audit'")) & set(stored(served))
    assert postgres.deadlocks(url) == 0
