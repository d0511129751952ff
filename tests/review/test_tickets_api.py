from concurrent.futures import ThreadPoolExecutor

import pytest
from reviewing import sums, waiting
from serving import serving
from sqlalchemy import select

from handraise.store import tables


@pytest.fixture
def served():
    with serving(waiting(sums(24))[0]) as served:
        yield served


def test_every_action(served):
    one, two = served.client("reviewer", "one"), served.client("reviewer", "two")
    assert one.get("/api/tickets?limit=2").json()["counts"]["waiting"] == 24
    ticket = one.post("/api/tickets/next").json()
    path = f"/api/tickets/{ticket['id']}"
    assert [draft["votes"] for draft in ticket["drafts"]] == [2, 1]
    assert two.post(f"{path}/lease").status_code == 409
    assert two.get(path).json()["held_by"] == "one"
    assert one.delete(f"{path}/lease").status_code == two.post(f"{path}/lease").status_code == 204

    assert two.post(f"{path}/skip").status_code == 204
    assert [line["id"] for line in two.get("/api/tickets?view=skipped").json()["tickets"]] == [ticket["id"]]
    assert two.delete(f"{path}/skip").status_code == 204

    given = one.post(f"{path}/answer", json={"draft": 2, "general": True}).json()
    assert (given["answer"], given["role"]) == (ticket["drafts"][1]["answer"], "first")
    assert two.post(f"{path}/answer", json={"text": "999"}).json()["conflict"]
    shown = two.get(path).json()
    assert (shown["answer"]["author"], shown["general"]) == ("one", True)
    assert two.post(f"{path}/settle", json={"keep": shown["answer"]["id"]}).status_code == 204
    assert two.delete(f"{path}/general").status_code == 204
    assert not two.get(path).json()["general"]
    assert two.post(f"{path}/undo").json()["state"] == "answered"
    assert one.post(f"{path}/undo").json()["state"] == "open"
    assert one.post(f"{path}/hint", json={"text": "Add them."}).status_code == 204
    assert one.get(path).json()["hints"][0]["text"] == "Add them."


def test_refusals_name_their_cause(served):
    one = served.client("reviewer", "one")
    path = f"/api/tickets/{one.post('/api/tickets/next').json()['id']}"
    assert served.client("application").post(f"{path}/answer", json={"text": "1"}).status_code == 403
    assert served.client("application").get(path).status_code == 403
    assert served.client(None).get("/api/tickets").status_code == 401
    assert one.get("/api/tickets/nothing").status_code == 404
    for body, cause in [
        ({}, "text"),
        ({"text": "no idea"}, "found no number"),
        ({"text": "1" * 100_001}, "100,000"),
        ({"draft": 7}, "no such draft"),
        ({"answer": "1"}, "answer"),
        ({"text": "1", "replaces": 2**70}, "replaces"),
    ]:
        refused = one.post(f"{path}/answer", json=body)
        assert refused.status_code in (400, 422) and cause in refused.json()["detail"]
    assert "only your own" in one.post(f"{path}/undo").json()["detail"]
    assert one.get(path).json()["state"] == "open"


def test_reviewers_at_once_never_share_a_ticket_and_a_double_submit_counts_once(served):
    def work(client):
        done = []
        while ticket := client.post("/api/tickets/next").json():
            path = f"/api/tickets/{ticket['id']}/answer"
            first, again = (client.post(path, json={"draft": 1}).json() for _ in range(2))
            assert first == again and first["role"] == "first"
            done.append(ticket["id"])
        return done

    with ThreadPoolExecutor(6) as pool:
        shares = list(pool.map(work, [served.client("reviewer", f"r{n}") for n in range(6)]))
    done = [ticket for share in shares for ticket in share]
    assert len(done) == len(set(done)) == 24
    with served.team.home.database.read() as connection:
        assert len(connection.execute(select(tables.answers)).all()) == 24
