import asyncio
import csv
import json
import math
import random
import threading
from datetime import date

import numpy as np
import pytest
from agent_world import TOOLS, approving, arguments_of, said
from pydantic import BaseModel
from scripted import Person, saying
from serving import eventually, serving
from typer.testing import CliRunner

from handraise import Columns, InputError, RejectedError, Service, Team, WaitingError
from handraise.cli import app


def test_a_check_needs_no_model_and_its_ticket_shows_the_callers_answer():
    team = Team(encoder="none")
    result = team.check("When do you open?", "At nine.")
    assert (result.status, result.provisional, result.tokens) == ("waiting", "At nine.", 0)
    assert team.check("When do you open?", "At ten.").ticket != result.ticket
    team.inbox.answer(result.ticket, "At eight.")
    assert team.check("When do you open?", "At nine.").answer == "At eight."
    with pytest.raises(InputError, match="--model"):
        team.ask("When do you open?")


@pytest.mark.parametrize("policy", ["value", "margin"])
def test_the_homes_model_votes_but_its_answer_never_takes_the_callers_place(policy):
    team = Team(saying("Answer: 4"), kind="number", encoder="none", expert="none", policy=policy)
    agreed, opposed = team.check("2 + 2?", "4"), team.check("Two and two?", "5")
    assert (agreed.answer, opposed.answer) == ("4", "5")
    assert policy == "value" or opposed.confidence < 0.3 < 0.8 < agreed.confidence
    assert team.check("2 + 2?", "no idea").status == "failed"


def test_the_teams_record_earns_the_caller_no_trust():
    team = Team(saying("Answer: 4"), kind="number", encoder="none", expert=Person("4"))
    assert [team.ask(f"Sum {n}?").source for n in range(30)][-5:].count("team") >= 4
    assert team.check("Sum 99?", "4", 0.99).source == "expert"


def own_answers(path, count, seed):
    dice, rows = random.Random(seed), []
    for n in range(count):
        sure = dice.random() < 0.75
        is_right = dice.random() < (0.99 if sure else 0.4)
        rows.append([f"Sum number {n}?", n if is_right else n + 1, "97%" if sure else "0,55", n, n])
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([["question", "mine", "score", "expert", "gold"], *rows])
    return path


def test_a_files_own_answers_are_gated_by_their_confidence(tmp_path):
    team = Team(kind="number", encoder="none", expert="stored")
    summary = team.run(
        own_answers(tmp_path / "q.csv", 400, 0), columns=Columns(draft="mine", confidence="score")
    ).summary
    assert summary.unaided_accuracy < 0.88 and summary.accuracy > 0.97 and summary.asked < 150


def test_bad_checks_are_refused(tmp_path):
    team = Team(encoder="none")
    for arguments, cause in [(("Hi", " "), "draft is missing"), (("Hi", "Yes", 85), "from 0 to 1")]:
        with pytest.raises(InputError, match=cause):
            team.check(*arguments)
    with pytest.raises(InputError, match="needs --draft-column"):
        team.run(own_answers(tmp_path / "q.csv", 3, 0), columns=Columns(confidence="score"))


def test_records_and_tags_are_checked():
    class Order(BaseModel):
        item: str
        count: int = 1

    result = Team(schema=Order, encoder="none").check("Two teas", Order(item="teas", count=2), 0.9)
    assert result.provisional == {"item": "teas", "count": 2} and set(result.fields) == {"item", "count"}
    tagged = Team(kind="tags", labels=["a", "b"], encoder="none").check("Hi", ["B", "a"])
    assert tagged.provisional == ["a", "b"]


def test_the_rest_route_checks_in_a_service_without_a_model():
    with serving(Team(encoder="none")) as served:
        client = served.client("application")
        sent = client.post("/api/checks", json={"question": "Open?", "draft": "Yes.", "confidence": 0.9})
        served.drain()
        result = client.get(sent.headers["location"]).json()
        assert (result["status"], result["provisional"]) == ("waiting", "Yes.")
        hint = served.client().post(f"/api/tickets/{result['ticket']}/hint", json={"text": "Again."})
        assert "caller's own" in hint.json()["detail"]
        served.client().post(f"/api/tickets/{result['ticket']}/answer", json={"draft": 1})
        assert client.get(sent.headers["location"]).json()["answer"] == "Yes."
        assert client.post("/api/checks", json={"question": "Open?"}).status_code == 422


def guarded(team, **options):
    ran = []

    @team.approval(**options)
    def refund(order: int, day: date, *, note: str = "") -> str:
        """Pay an order back."""
        ran.append((order, day, note))
        return "done"

    return refund, ran


DAY = date(2030, 1, 2)


def test_a_guarded_function_runs_once_for_each_approval():
    team = Team(model := saying("unused"), encoder="none")
    refund, ran = guarded(team, wait=0)
    with pytest.raises(WaitingError) as waited:
        refund(7, DAY)
    assert not ran and refund.__doc__ == "Pay an order back."
    team.inbox.answer(waited.value.result.ticket, waited.value.result.provisional)
    assert refund(7, day=DAY) == "done"
    with pytest.raises(WaitingError):
        refund(7, DAY)
    assert ran == [(7, DAY, "")] and not model.requests


def test_a_guarded_function_gets_the_reviewers_arguments_or_does_not_run():
    edited = {"name": "refund", "arguments": {"order": 8, "day": "2030-02-03", "note": ""}}
    refund, ran = guarded(Team(encoder="none", expert=Person(edited)))
    refund(7, DAY)
    assert ran == [(8, date(2030, 2, 3), "")]
    team = Team(encoder="none", expert=Person(lambda ticket: ticket.rejection("Too late for that.")))
    with pytest.raises(RejectedError, match="Too late for that"):
        guarded(team)[0](9, DAY)
    refund, ran = guarded(team, as_text=True)
    assert "Too late for that." in refund(9, DAY) and not ran


def test_a_guarded_function_waits_for_a_late_answer_and_two_calls_need_two():
    team = Team(encoder="none")
    refund, ran = guarded(team, wait=None)
    threads = [threading.Thread(target=refund, args=(7, DAY), daemon=True) for _ in range(2)]
    for thread in threads:
        thread.start()
    for count in (1, 2):
        [ticket] = eventually(team.inbox.list)
        team.inbox.answer(ticket, approving(ticket))
        eventually(lambda count=count: len(ran) == count)
    assert team.status()["expert_answers"] == 2


def test_a_function_that_people_always_approve_comes_to_run_unasked():
    team = Team(encoder="none", expert=(person := Person(approving)), audit_rate=0)

    @team.approval(hide=["secret"])
    async def look_up(lock: type(threading.Lock()), order, secret="hunter2"):
        return order

    lock = threading.Lock()
    assert [asyncio.run(look_up(lock, {"id": n})) for n in range(20)] == [{"id": n} for n in range(20)]
    assert len(person.tickets) == 10 and "hunter2" not in repr(person.tickets)


def test_mcp_gives_records_and_checks_calls():
    mcp = pytest.importorskip("mcp")
    from handraise.server.mcp_tools import create_server

    async def session():
        team = Team(saying('{"city": "Oslo"}'), encoder="none", never_ask=["get_*"], frozen=True)
        async with mcp.Client(create_server(Service(team))) as client:
            record = await client.call_tool("ask", {"question": "To Oslo", "schema": {"type": "object"}})
            chat = {"messages": said("Go."), "tools": TOOLS, "wait": 1}
            look = await client.call_tool(
                "check", chat | {"draft": {"name": "get_order", "arguments": {"order": 1}}}
            )
            drop = await client.call_tool("check", chat | {"draft": {"name": "drop_database"}})
        return [each.structured_content for each in (record, look, drop)]

    record, look, drop = asyncio.run(session())
    assert (record["answer"], arguments_of(look["answer"])) == ({"city": "Oslo"}, [{"order": 1}])
    assert (drop["status"], drop["answer"]) == ("waiting", None)


def test_a_reworded_answer_that_a_person_has_just_corrected_is_asked_again():
    team = Team(expert=Person(approving), encoder="none", audit_rate=0, kind="number")
    for n in range(25):
        team.check(f"When does shop {n} open?", "10", 0.95)
    team.inbox.answer(
        Team(encoder="none", defer_cost=0).check("When does shop 77 open?", "4", 0.95).ticket, "12"
    )
    team = Team(encoder="none", audit_rate=0)
    drafts = ["At 4.", "10", "At 12."]
    assert [team.check("When does shop 77 open?", d, 0.95).status for d in drafts] == [
        "waiting",
        "waiting",
        "answered",
    ]


@pytest.mark.parametrize("user", [None, lambda call: call["ctx"]["user"]])
def test_an_approval_is_for_all_that_the_call_was_given(user):
    team = Team(encoder="none")

    @team.approval(wait=0, hide=["ctx"], user=user)
    def drop(ctx, rows, share=math.nan):
        return ctx["user"]

    rows, other = np.arange(2000), np.r_[np.arange(1000), -1, np.arange(1001, 2000)]
    with pytest.raises(WaitingError) as waited:
        drop({"user": "ann"}, rows)
    team.inbox.answer(waited.value.result.ticket, waited.value.result.provisional)
    for arguments in [({"user": "bob"}, rows), ({"user": "ann"}, other)]:
        with pytest.raises(WaitingError):
            drop(*arguments)
    assert drop({"user": "ann", **({"turn": 2} if user else {})}, rows.copy()) == "ann"


def test_the_command_remembers_the_column_of_drafts(tmp_path):
    (tmp_path / "q.csv").write_text("text,bot\nWhere is it?,In Oslo\nWhen?,\n")

    def run(*flags):
        assert CliRunner().invoke(app, ["run", "q.csv", *flags], catch_exceptions=False).exit_code == 0
        return [json.loads(line) for line in (tmp_path / "results.jsonl").read_text().splitlines()]

    first, blank = run("--draft-column", "bot")
    assert (first["provisional"], blank["status"]) == ("In Oslo", "waiting")
    Team().inbox.answer(first["ticket"], "In Oslo")
    assert [row["answer"] for row in run()] == ["In Oslo", None]
