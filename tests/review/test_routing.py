"""Who is offered which ticket."""

import json

import pytest
from agent_world import TOOLS, obedient, said
from reviewing import review_of, split, sums, waiting
from scripted import plain_team, saying
from serving import serving
from typer.testing import CliRunner

from handraise import InputError
from handraise.cli import app
from handraise.clock import DAY
from handraise.server.tokens import Tokens
from handraise.store import tickets

LABELS = ("refund_card", "refund_cash", "delivery")
ROWS = [
    split("Where is it?", "delivery", "refund_cash"),
    split("Pay me back.", "refund_card", "delivery"),
    split("Is it lost?", "delivery", "refund_card", topic="Wholesale"),
]


def queue(review, name, view="waiting"):
    return [line.id for line in review.list(name, view).tickets]


def handraise(*words, input=None):
    return CliRunner().invoke(app, ["inbox", *words], input, catch_exceptions=False).output


def test_routes_by_label_and_topic_hold_for_waiting_tickets_and_later_ones():
    team, [plain, refund, bulk] = waiting(ROWS, kind="label", labels=LABELS)
    review = review_of(team)
    team.inbox.route("ann", labels="REFUND_*")
    team.inbox.route("ben", topics=["whole*"], labels=["refund_cash"])
    [later] = [result.ticket for result in team.run([split("Cash, please.", "refund_cash", "delivery")])]
    assert [{*queue(review, name)} - {plain} for name in ("ann", "ben", "cy")] == [
        {refund, later},
        {bulk, later},
        set(),
    ]
    assert {*queue(review, "cy", "others")} == {refund, bulk, later} and review.left("cy") == 1
    assert review.peek("ann")[-1] == plain and review.show(later, "cy").assigned_to == ("ann", "ben")
    assert review.answer(later, "cy", "delivery").stands

    team.inbox.route("ann")
    assert queue(review, "cy") == [plain, refund] and [r.reviewer for r in team.inbox.routes()] == ["ben"]
    with pytest.raises(InputError, match=r"no label matches 'delivry' \(close: delivery"):
        team.inbox.route("ann", labels="delivry")


def test_routes_by_tool_and_by_tag():
    team = plain_team(obedient(), kind=None)
    team.inbox.route("ann", tools="refund", labels="b")
    refund, _ = [team.ask(messages=said(f"{name} 7"), tools=TOOLS).ticket for name in ("refund", "get_order")]
    rows = [split("One?", "a, b", "a"), split("Two?", "a", "a, b")]
    _, [tagged, _] = waiting(rows, kind="tags", labels=("a", "b"))
    assert {*queue(review_of(team), "ben", "others")} == {refund, tagged}


@pytest.mark.parametrize("cause", ["a day", "the deadline", "a skip", "a revoked token", "a first answer"])
def test_a_ticket_that_its_people_will_not_answer_is_everyones_again(cause, pass_time):
    team, [ticket] = waiting([sums(1)[0] | {"topic": "sums"}])
    review = review_of(team, deadline=600 if cause == "the deadline" else None, second_review=1)
    (tokens := Tokens(team.home.database)).create("ann", "reviewer")
    team.inbox.route("ann", topics="sums")
    pass_time(599)
    assert review.next("ben") is None and list(team.inbox.review("ben")) == []
    {
        "a day": lambda: pass_time(DAY),
        "the deadline": lambda: pass_time(2),
        "a skip": lambda: review.skip(ticket, "ann"),
        "a revoked token": lambda: tokens.revoke("ann"),
        "a first answer": lambda: review.answer(ticket, "ann", "0"),
    }[cause]()
    assert review.next("ben") == ticket


def test_a_blind_audit_is_routed_alike_whatever_the_team_answered():
    seen = []
    for label in LABELS[1:]:
        team = plain_team(saying(label), kind="label", labels=LABELS, home=label, audit_rate=1)
        team.inbox.route("ann", labels="delivery")
        team.inbox.route("ben", topics="shop")
        audits = team.run([{"question": "Which?"}, {"question": "And this?", "topic": "shop"}])
        team.inbox.route("cy", labels="refund_cash")
        seen.append([team.inbox.get(result.ticket).assigned_to for result in audits])
    assert seen == [[(), ("ben",)]] * 2


def test_a_ticket_that_is_asked_afresh_forgets_who_had_it_and_why():
    team, [ticket] = waiting(ROWS[:1], kind="label", labels=LABELS)
    review = review_of(team)
    team.inbox.route("ann", labels="delivery")
    review.pass_on(ticket, "ben", "ann", "Surely delivery.")
    review.answer(ticket, "ann", "delivery")
    with team.home.database.write() as connection:
        tickets.reopen(connection, ticket, reason="audit", drafts=[])
    view = review.show(ticket, "ben")
    assert (view.assigned_to, view.passed) == ((), None)
    assert not team.inbox.search(reviewer="ann") and not team.inbox.search(answer="delivery")


def test_passing_on_by_rest(pass_time):
    team, [ticket] = waiting(ROWS[:1], kind="label", labels=LABELS)
    with serving(team, second_review=1) as served:
        ann, ben, cy = (served.client("reviewer", name) for name in ("ann", "ben", "cy"))
        admin, path = served.client(), f"/api/tickets/{ticket}"
        served.token("application", "shop")

        def offered():
            return [each.get("/api/tickets").json()["counts"]["waiting"] for each in (ann, ben, cy)]

        assert ann.put("/api/routes/ann", json={"labels": ["delivery"]}).status_code == 403
        assert admin.put("/api/routes/ann", json={"labels": ["delivery"]}).status_code == 204
        assert ben.get("/api/routes").json()[0]["labels"] == ["delivery"] and offered() == [1, 0, 0]
        ann.post("/api/tickets/next")
        ben.post(f"{path}/skip")
        for to, cause in [("benn", "close: ben"), ("shop", "cannot review"), ("", "1 to 200")]:
            assert cause in ann.post(f"{path}/pass", json={"to": to}).json()["detail"]
        assert ann.post(f"{path}/pass", json={"to": "ben", "note": "I say delivery."}).status_code == 204
        admin.put("/api/routes/cy", json={"labels": ["*"]})
        assert offered() == [0, 1, 0]
        assert ben.post("/api/tickets/next").json()["passed"]["note"] == "I say delivery."
        ben.post(f"{path}/pass", json={"to": None, "note": "So do I."})
        assert offered() == [1, 0, 1]

        pass_time(1)
        ann.post(f"{path}/answer", json={"draft": 1})
        assert cy.get(path).json()["passed"] is None, "a second review shows what the first reviewers thought"
        assert "someone else" in cy.post(f"{path}/pass", json={"to": "ann"}).json()["detail"]
        cy.post(f"{path}/answer", json={"draft": 1})
        assert "no longer waits" in cy.post(f"{path}/pass", json={"to": "ben"}).json()["detail"]


def test_the_commands():
    _, [plain, refund, bulk] = waiting(ROWS, kind="label", labels=LABELS)
    assert "token create ann" in handraise("route", "ann", "--label", "refund*", "--topic", "wholesale")
    assert "ann  topics: wholesale; labels: refund*" in handraise("routes")
    with pytest.raises(InputError, match="or else --clear"):
        handraise("route", "ann")
    session = handraise("--author", "ben", input="/pass nobody\n/pass ann Yours, I think\n")
    assert "nobody named 'nobody'" in session and "assigned to ann" in session and "Pay me" not in session
    assert "ben passed this on to ann: Yours, I think" in handraise("show", plain)
    handraise("pass", refund, "--author", "ann")
    listed = {each["id"]: each["assigned_to"] for each in json.loads(handraise("list", "--json"))}
    assert listed == {plain: ["ann"], refund: [], bulk: ["ann"]}
    assert "3 answered" in handraise("--author", "ben", "--others", input="/1\n" * 3)
    assert "Answered by ben: refund_card" in handraise("show", refund)
    assert handraise("search", "LOST", "--answer", "deliv").split()[0] == bulk
