"""Approved answers over HTTP: the JSON routes, the pages as plain forms, and what a ticket shows."""

import asyncio

import pytest
from reviewing import review_of
from scripted import saying
from serving import eventually, serving
from shop_answers import (
    ABROAD,
    HOURS,
    NEW_REFUND,
    ON_PASSWORDS,
    ON_REFUNDS,
    REFUND,
    contradicted,
    shop,
    tickets_for,
    write_article,
)

from handraise.server.mcp_tools import Tools


def test_an_answers_life_as_json():
    with serving(shop()) as served:
        client = served.client("reviewer", "ana")
        refund, hours, abroad = (
            client.post("/api/answers", json={"text": t}).json() for t in (REFUND, HOURS, ABROAD)
        )
        path = f"/api/answers/{refund['id']}"

        def listed(**query):
            return [each["text"] for each in client.get("/api/answers", params=query).json()["answers"]]

        assert listed(search="when do I get my money back") == [REFUND]
        assert listed(limit=1, offset=1) == [HOURS]
        edit = {"text": NEW_REFUND, "revision": refund["revision"]}
        assert client.post(f"{path}/edit", json=edit).json()["text"] == NEW_REFUND
        assert client.post(f"{path}/edit", json=edit | {"text": "Never."}).status_code == 409
        assert "is no date" in client.post(f"{path}/end", json={"ends": "soon"}).json()["detail"]
        assert client.post(f"{path}/end", json={"ends": "2020-01-31"}).json()["state"] == "ended"
        assert client.post(f"/api/answers/{hours['id']}/retire").json()["state"] == "retired"
        assert listed(view="retired") == [HOURS, NEW_REFUND]
        assert client.post(f"{path}/keep").json()["ends"] is None
        merged = client.post(f"{path}/merge", json={"into": abroad["id"]}).json()
        assert {entry["author"] for entry in merged["history"]} == {"ana"}
        assert client.get(path).status_code == 404

        as_json = client.get("/answers", headers={"Accept": "application/json"}).json()
        assert as_json == client.get("/api/answers").json()
        assert as_json["counts"] == {"current": 1, "contradicted": 0, "retired": 1}
        assert ABROAD in client.get("/answers").text
        assert "/api/answers/{id}/merge" in client.get("/api/docs").text


def test_a_pick_sends_only_the_text_that_was_shown():
    team = shop()
    [ticket] = tickets_for(team, ON_REFUNDS[0])
    refund, hours = team.answers.add(REFUND), team.answers.add(HOURS)
    with serving(team) as served:
        client, path = served.client("reviewer"), f"/api/tickets/{ticket}"
        assert [each["id"] for each in client.get(path).json()["suggestions"]] == [refund.id, hours.id]
        assert [each["id"] for each in client.get(f"{path}/approved?search=weekdays").json()] == [hours.id]
        edited = team.answers.edit(refund.id, NEW_REFUND)
        pick = {"approved": refund.id, "approved_revision": refund.revision}
        assert client.post(f"{path}/answer", json=pick).status_code == 409
        stale = client.post(f"/inbox/{ticket}", data={"do": f"pick:{refund.id}:{refund.revision}"})
        assert stale.status_code == 409 and NEW_REFUND in stale.text
        assert client.get(path).json()["answer"] is None
        given = client.post(f"{path}/answer", json=pick | {"approved_revision": edited.revision})
        assert given.json()["answer"] == NEW_REFUND


def test_a_second_review_is_offered_no_approved_answer():
    team = shop()
    [ticket], review = tickets_for(team, ON_REFUNDS[0]), review_of(team, second_review=1)
    review.answer(ticket, "ana", REFUND, general=True)
    assert review.show(ticket, "ana").suggestions and review.suggest(ticket, "refund", reviewer="ana")
    assert not review.show(ticket, "ben").suggestions and not review.suggest(ticket, "refund", reviewer="ben")


def test_a_form_that_fails_keeps_what_was_typed():
    team = shop()
    refund, hours = team.answers.add(REFUND), team.answers.add(HOURS)
    with serving(team) as served:
        client, path = served.client("reviewer"), f"/answers/{refund.id}"
        form = {"do": "edit", "text": "Mine <b>too</b>", "revision": refund.revision}
        escaped = "Mine &lt;b&gt;too&lt;/b&gt;</textarea>"
        assert escaped in client.post(path, data=form | {"do": "end", "ends": "2099-01-31"}).text
        assert (team.answers.get(refund.id).text, str(team.answers.get(refund.id).last_day)) == (
            REFUND,
            "2099-01-31",
        )
        team.answers.edit(refund.id, NEW_REFUND)
        stale = client.post(path, data=form)
        assert stale.status_code == 409 and escaped in stale.text and NEW_REFUND in stale.text
        team.answers.merge(refund.id, hours.id)
        gone = client.post(path, data=form)
        assert gone.status_code == 404 and escaped in gone.text
        undated = client.post("/answers", data=form | {"ends": "soon"})
        assert undated.status_code == 400 and escaped in undated.text


def test_the_list_has_pages():
    team = shop(encoder="none")
    for number in range(30):
        team.answers.add(f"Aisle {number} is upstairs.")
    with serving(team) as served:
        first, second = (served.client().get(f"/answers?search=aisle&page={n}").text for n in (1, 2))
    assert (first.count("is upstairs"), second.count("is upstairs")) == (25, 5)
    assert "search=aisle&amp;page=2" in first


def test_a_contradiction_is_explained_wherever_it_shows():
    team = shop()
    old = contradicted(team, general=False)
    assert [(other.text, other.author) for other in old.instead] == [(NEW_REFUND, "ben")]
    [ticket] = tickets_for(team, "How long does my refund take?")
    view = review_of(team).show(ticket, "ana")
    assert view.withheld.id == old.id and "contradicted" in view.why
    assert [case.answer for case in view.similar] == [NEW_REFUND]
    with serving(team) as served:
        client = served.client()
        assert "An approved answer has been contradicted" in client.get("/inbox").text
        assert NEW_REFUND in client.get("/answers?view=contradicted").text
        assert "is in doubt and is held back" in client.get(f"/traces/{view.trace}").text
        client.post(f"/answers/{old.id}", data={"do": "keep"})
        assert "been contradicted" not in client.get("/inbox").text


@pytest.mark.parametrize(
    "change", [lambda answers: answers.edit(1, NEW_REFUND), lambda answers: answers.retire(1)]
)
def test_similar_cases_hold_no_outdated_answer(change):
    team = shop()
    first, second = tickets_for(team, *ON_REFUNDS[:2])
    team.inbox.answer(first, REFUND, general=True)
    assert [case.answer for case in review_of(team).show(second, "ana").similar] == [REFUND]
    change(team.answers)
    assert review_of(team).show(second, "ana").similar == []


def test_the_students_draft_is_called_an_approved_answer():
    team = shop(audit_rate=1)
    first, second = tickets_for(team, *ON_REFUNDS[:2])
    for ticket in (first, second):
        team.inbox.answer(ticket, REFUND, general=True)
    view = review_of(team).show(tickets_for(team, ON_REFUNDS[2])[0], "ana")
    assert [(draft.members, draft.approved) for draft in view.drafts] == [(("approved answer",), 1)]
    assert "approved answer" in view.why
    with serving(team) as served:
        chosen, empty = (served.client().get(f"/traces/{id}").text for id in (view.trace, first))
    assert "The student chooses an approved answer" in chosen
    assert "has learned no answer that fits" in empty and "No answer was found" not in empty


def test_sources_reach_every_door():
    with serving(shop(saying(REFUND), knowledge=write_article(), audit_rate=1)) as served:
        client, passage = served.client(), {"source": "returns.md", "heading": "Refunds", "text": REFUND}
        result = asyncio.run(Tools(served.service).ask(ON_REFUNDS[0], wait=0))
        ticket = eventually(lambda: served.service.result(result["id"]).ticket)
        assert asyncio.run(Tools(served.service).check_ticket(ticket, wait=0))["sources"] == [passage]
        assert client.get(f"/api/questions/{result['id']}").json()["sources"] == [passage]
        assert client.get(f"/api/tickets/{ticket}").json()["sources"] == [passage]
        assert "returns.md: Refunds" in client.get(f"/inbox/{ticket}").text
    with serving(shop(saying(REFUND), knowledge="help", expert="none")) as served:
        client = served.client()
        page = client.post("/ask", data={"question": ON_REFUNDS[1]}).headers["location"]
        eventually(lambda: "returns.md: Refunds" in client.get(page).text)


def test_gaps_are_listed_largest_first_with_what_covers_them():
    team = shop(knowledge=write_article())
    ids = tickets_for(team, *ON_PASSWORDS, *ON_REFUNDS, "Do you sell bicycles?")
    team.inbox.answer(ids[3], REFUND, general=True)
    refunds, passwords = team.answers.gaps()
    assert (refunds.size, refunds.waiting, refunds.approved, refunds.article) == (
        5,
        4,
        1,
        "returns.md: Refunds",
    )
    assert (passwords.size, passwords.approved, passwords.article) == (3, None, None)
    assert {each.ticket for each in passwords.questions} == set(ids[:3])
    with serving(team) as served:
        assert served.client().get("/api/answers/gaps").json()[-1]["size"] == 3
        assert f"/inbox/{ids[0]}" in served.client().get("/dashboard").text


def test_a_gap_closes_once_an_approved_answer_takes_its_questions():
    team = shop(defer_cost=0.6)
    for ticket in tickets_for(team, *ON_REFUNDS):
        team.inbox.answer(ticket, REFUND, general=True)
    assert [gap.size for gap in team.answers.gaps()] == [5]
    alone = 0
    for greeting in ("Hi.", "Hello.", "Hey,", "Good morning.", "Sorry,", "Please:", "Hi there.", "Well,"):
        for question in ON_REFUNDS:
            if (result := team.ask(f"{greeting} {question}")).ticket:
                team.inbox.answer(result.ticket, approved=1)
            alone += result.reason == "sure"
    assert alone > 10 and team.answers.gaps() == []
    team.answers.retire(1)
    assert [gap.approved for gap in team.answers.gaps()] == [None]
