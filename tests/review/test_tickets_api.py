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
    ana, ben = served.client("reviewer", "ana"), served.client("reviewer", "ben")
    assert ana.get("/api/tickets?limit=2").json()["counts"]["waiting"] == 24
    ticket = ana.post("/api/tickets/next").json()
    path = f"/api/tickets/{ticket['id']}"
    assert [draft["votes"] for draft in ticket["drafts"]] == [2, 1]
    assert ben.post(f"{path}/lease").status_code == 409
    assert ben.get(path).json()["held_by"] == "ana"
    assert ana.delete(f"{path}/lease").status_code == ben.post(f"{path}/lease").status_code == 204

    assert ben.post(f"{path}/skip").status_code == 204
    assert [line["id"] for line in ben.get("/api/tickets?view=skipped").json()["tickets"]] == [ticket["id"]]
    assert ben.delete(f"{path}/skip").status_code == 204

    given = ana.post(f"{path}/answer", json={"draft": 2, "general": True}).json()
    assert (given["answer"], given["role"]) == (ticket["drafts"][1]["answer"], "first")
    assert ben.post(f"{path}/answer", json={"text": "999"}).json()["conflict"]
    shown = ben.get(path).json()
    assert (shown["answer"]["author"], shown["general"]) == ("ana", True)
    assert ben.post(f"{path}/settle", json={"keep": shown["answer"]["id"]}).status_code == 204
    assert ben.delete(f"{path}/general").status_code == 204
    assert not ben.get(path).json()["general"]
    assert ben.post(f"{path}/undo").json()["state"] == "answered"
    assert ana.post(f"{path}/undo").json()["state"] == "open"
    assert ana.post(f"{path}/hint", json={"text": "Add them."}).status_code == 204
    assert ana.get(path).json()["hints"][0]["text"] == "Add them."


def test_refusals_name_their_cause(served):
    ana = served.client("reviewer", "ana")
    path = f"/api/tickets/{ana.post('/api/tickets/next').json()['id']}"
    assert served.client("application").post(f"{path}/answer", json={"text": "1"}).status_code == 403
    assert served.client("application").get(path).status_code == 403
    assert served.client(None).get("/api/tickets").status_code == 401
    assert ana.get("/api/tickets/nothing").status_code == 404
    for body, cause in [
        ({}, "text"),
        ({"text": "no idea"}, "found no number"),
        ({"text": "1" * 100_001}, "100,000"),
        ({"draft": 7}, "no such draft"),
        ({"answer": "1"}, "answer"),
        ({"text": "1", "replaces": 2**70}, "replaces"),
    ]:
        refused = ana.post(f"{path}/answer", json=body)
        assert refused.status_code in (400, 422) and cause in refused.json()["detail"]
    assert "only your own" in ana.post(f"{path}/undo").json()["detail"]
    assert ana.get(path).json()["state"] == "open"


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
