"""Two real `serve` processes and a `run`, each in its own home, on one PostgreSQL database."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from fake_openai import SILENCE, FakeOpenAI
from scripted import plain_team, synthetic
from serve_process import Caller, ServeProcess
from sqlalchemy import func, select
from waiting import until

from handraise.server.tokens import Tokens
from handraise.store import tables
from handraise.store.submissions import submissions

BUDGET, STUCK, LATER = 0.25, 8, 24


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
                assert max(count for prompt, count in drafts.items() if "stuck" in prompt) <= 3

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
