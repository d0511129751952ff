"""The pages beside the inbox, with records, tags, calls, checks and shadow mode."""

import html
import json
import re

from agent_world import TOOLS, call, calling, said
from form_world import BOOKING, ORDER, RECORD, TAGS
from scripted import Person, Scripted, plain_team, saying
from serving import eventually, serving
from typer.testing import CliRunner

from handraise import Team
from handraise.cli import app


def words(client, path):
    page = client.get(path).raise_for_status().text
    text = " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())
    assert not re.search(r"""\{'|\['|\\"|\bNone\b|"role":""", text), text
    return text


def submitted(served, **body):
    id = served.client().post("/api/questions", json=body).raise_for_status().json()["id"]
    served.drain()
    return id


def test_records_tags_and_calls_are_readable_on_the_answers_page_and_in_traces():
    def script(request, n):
        if request.tools:
            return calling(call(request.question.text, order=7))
        return json.dumps(RECORD | {"nights": 3 + n % 2}) if request.schema else "Answer: 4"

    team = plain_team(Scripted(script), never_ask=["get_*"], always_ask=["drop_*"])
    with serving(team) as served:
        client = served.client()
        record = submitted(served, question=BOOKING, schema=ORDER)
        assert re.search(r"guess so far.*to\.city Oslo \d+%", words(client, f"/ask/{record}"))
        ticket = client.get(f"/api/questions/{record}").json()["ticket"]
        client.post(f"/api/tickets/{ticket}/answer", json={"fields": {"nights": 9}})
        assert "nights 9" in words(client, f"/ask/{record}") and "nights: 9" in words(
            client, f"/traces/{record}"
        )

        for name, rule in [("get_order", "--never-ask rule"), ("drop_database", "--always-ask rule")]:
            id = submitted(served, messages=said(name), tools=TOOLS)
            for text in (words(client, f"/ask/{id}"), words(client, f"/traces/{id}")):
                assert rule in text and f"{name}(order=7)" in text and "You work for a shop." in text

        checked = served.team.check("What is 2 + 2?", "5")
        assert "The caller brought this answer" in words(client, f"/traces/{checked.ticket}")
        assert "The caller’s own" in words(client, f"/inbox/{checked.ticket}")
        assert "told never to ask" in words(client, "/traces")
        assert "Questions 4" in words(client, "/dashboard")
        assert "handraise_questions 4" in client.get("/metrics").text


def test_an_uploads_rows_show_their_answers():
    model = Scripted(lambda request, n: calling(call("get_order", order=1)) if request.tools else "[]")
    rows = [{"question": "Hi"}, {"messages": said("Where?"), "tools": TOOLS}]
    with serving(plain_team(model, kind="tags", labels=TAGS, never_ask=["*"])) as served:
        client = served.client()
        sent = client.post("/ask/uploads", files={"file": ("a.jsonl", "\n".join(map(json.dumps, rows)))})
        page = sent.headers["location"]
        eventually(lambda: "get_order(order=1) · team, never asked about" in words(client, page))
        assert "(none) · team" in words(client, page)


def test_shadow_mode_says_what_each_target_would_have_done():
    person = Person(lambda ticket: "2" if ticket.question.text.endswith("5") else "1")
    team = Team(
        saying("Answer: 1"),
        kind="number",
        encoder="none",
        policy="margin",
        expert=person,
        shadow=True,
        audit_rate=0.9,
    )
    for n in range(25):
        team.ask(f"Say {n}")
    [report] = team.status()["shadow"]
    asks = report["targets"][0]["asks"]
    with serving(team) as served:
        page = words(served.client(), "/dashboard")
    assert (
        f"Replies passed on 25 at once and unchanged Graded {report['graded']} {report['wrong']} of" in page
    )
    assert f"90% {asks} (" in page and "time saved" not in page
    status = CliRunner().invoke(app, ["status"]).stdout
    assert "25 replies were passed on" in status and f"A target of 90% would have cost {asks} asks" in status


def test_a_shadow_ticket_is_only_graded():
    refund = calling(call("refund", order=7, amount=5))
    model = Scripted(lambda request, n: refund if request.tools else "{}" if n else "{")
    with serving(plain_team(model, shadow=True, audit_rate=1)) as served:
        client = served.client()
        for body, was_valid in [
            ({"messages": said("refund 7"), "tools": TOOLS}, True),
            ({"question": "Go.", "schema": {"type": "object"}}, False),
        ]:
            id = submitted(served, **body)
            ticket = client.get(f"/api/questions/{id}").json()["ticket"]
            page = words(client, f"/inbox/{ticket}")
            assert (
                "already gone out" in page
                and "What went out" in page
                and "Approve" not in page.split("Keys")[1]
            )
            assert ("It was right" in page) == was_valid
            assert "In shadow mode" in words(client, f"/ask/{id}") and "drawn to be graded" in words(
                client, f"/traces/{id}"
            )
        assert "Once 10 replies are graded" in words(client, "/dashboard")
        assert "already gone out" in CliRunner().invoke(app, ["inbox", "show", ticket]).stdout
