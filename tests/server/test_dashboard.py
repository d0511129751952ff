"""The dashboard's figures, and the traces."""

import random
import re

import pytest
from scripted import Scripted, plain_team, saying, synthetic
from serving import eventually, serving
from sqlalchemy import text as sql

from handraise import Team
from handraise.server.reports import dashboard, traces
from handraise.server.reports.figures import calibration, measure
from handraise.server.reports.served import Served

DAY = 86400


def stats(page):
    return dict(re.findall(r'class="label">([^<]+)</span><span class="value">([^<]+)', page))


def found(client, **query):
    return re.findall(r'class="line" href="/traces/\w+">([^<]+)', client.get("/traces", params=query).text)


def test_the_figures_are_the_runs_own_and_rollback_works():
    team = Team("recorded", expert="stored", encoder="none")
    results = team.run(synthetic(150, deceptive=0.1))
    team.run(synthetic(150, deceptive=0.1))
    summary, alone = results.summary, sum(result.source == "team" for result in results)
    with serving(team, ticket_seconds=3600) as served:
        page = served.client("reviewer").get("/dashboard").text
        shown = stats(page)
        assert shown["Questions"] == "150" and shown["Share asked"] == f"{summary.asked / 150:.1%}"
        assert shown["Estimated accuracy"] == f"{summary.estimate.accuracy:.1%}"
        assert f"{summary.estimate.low:.1%} to {summary.estimate.high:.1%}" in page
        assert shown["Reviewer time saved"] == f"{alone} h" and "assumed" in page
        assert "agreement with the expert" in page and "Roll back" not in page
        assert sum(band.count for band in measure(team.home).calibration) == summary.asked

        [live] = [version["id"] for version in team.status()["versions"] if version["status"] == "live"]
        for form, status in (({}, "rolled back"), ({"version": live}, "live")):
            page = served.client().post("/dashboard/rollback", data=form, follow_redirects=True).text
            assert re.search(rf"Policy {live}</strong> <[^>]+>{status}<", page)


def test_cost_is_a_headline_with_its_unit():
    def cost(**prices):
        (team := plain_team(saying("#### 4"), agents=1, **prices)).run([f"Two and two, {len(prices)}?"])
        with serving(team) as served:
            return stats(served.client("reviewer").get("/dashboard").text)["Model cost"]

    assert cost() == "15 tokens"
    assert cost(input_price=100_000, output_price=50_000, currency="EUR") == "1.25 EUR"
    assert Team("none").settings.currency == "EUR" and Team("none", home="other").settings.currency == "USD"


def test_periods_follow_the_questions_times_and_imports_count_for_nothing():
    team = plain_team(Scripted(lambda request, n: f"#### {n if 'Hard' in request.question.text else 4}"))
    team.run(["Hard old?", "Easy old?", "Easy new?", "Easy new?"])
    team.train([{"question": "Imported?", "expert": "4"}])
    with team.home.database.write() as connection:
        connection.execute(
            sql(f"UPDATE questions SET created = created - {20 * DAY} WHERE body LIKE '%old?%'")
        )
    figures = measure(team.home)
    counts = [(period.questions, period.asked, period.alone) for period in figures.periods]
    assert figures.step == DAY and counts == [(2, 1, 1), *[(0, 0, 0)] * 19, (1, 0, 1)]


def test_it_shows_who_answered_the_requests_and_what_people_caught():
    model = Scripted(lambda request, n: f"#### {n + 70 if 'Hard' in request.question.text else 4}")
    with serving(team := plain_team(model)) as served:
        shop, admin = served.client("application", "shop"), served.client()

        def ask(question):
            id = shop.post("/api/questions", json={"question": question, "user": "ann"}).json()["id"]
            return eventually(lambda: not (found := served.service.result(id)).working and found)

        first = [ask(question) for question in ("Easy?", "Hard?", "Hard too?")]
        team.inbox.answer(first[1].ticket, "9876", "ann")
        eventually(lambda: (now := measure(team.home)).caught and now.served.expert)
        assert ask("Hard?").source == "memory"
        figures = measure(team.home)
        tokens = sum(result.tokens for result in first)
        expected = Served(team=1, memory=1, expert=1, unanswered=1, drafts=len(model.requests), tokens=tokens)
        assert figures.served == expected and figures.caught == 1

        admin.post("/ask/uploads", files={"file": ("March tickets.csv", b"question\nEasy?")})
        page = eventually(lambda: "March tickets.csv" in (text := admin.get("/dashboard").text) and text)
        assert "questions from shop<br><small>Aim: an ask costs 0.3" in page and "4 requests" in page


def test_calibration_undoes_the_bias_of_who_was_checked():
    dice = random.Random(0)
    answers = [(dice.random() < 0.85) for _ in range(20_000)]
    chance = {True: 0.1, False: 0.5}
    [band] = calibration(
        [(0.85, 1 / chance[right], right) for right in answers if dice.random() < chance[right]]
    )
    assert band.low < 0.85 < band.high and band.high - band.low < 0.05
    assert band.confidence == pytest.approx(0.85)


def test_a_large_home_is_measured_in_the_background(monkeypatch):
    monkeypatch.setattr(dashboard, "SMALL", 0)
    monkeypatch.setattr(dashboard, "LEAST_PAUSE", 0.02)
    monkeypatch.setattr(dashboard, "DUTY", 1)
    (team := plain_team(saying("#### 4"))).ask("One?")
    with serving(team) as served:
        client = served.client()
        eventually(lambda: stats(client.get("/dashboard").text).get("Questions") == "1")
        team.ask("Two?")
        eventually(lambda: stats(client.get("/dashboard").text).get("Questions") == "2")


def test_an_episode_is_found_by_words_or_any_id():
    team = plain_team(Scripted(lambda request, n: f"#### {n + 70 if 'Hard' in request.question.text else 4}"))
    rows = [{"id": "x1", "question": 'Hard, "100%" café?'}, {"id": "x2", "question": "Easy, 1000 cafés?"}]
    ticket = team.run(rows)[0].ticket
    with serving(team) as served:
        client, hard = served.client("reviewer"), ["Hard, &#34;100%&#34; café?"]
        for query in ("x1", ticket, "café HARD", "100%", '"100'):
            assert found(client, q=query) == hard, query
        assert found(client, stage="waiting") == hard and found(client, q="tea") == []
        team.inbox.answer(ticket, "9876", "ann")
        page = client.get(f"/traces/{ticket}").text
        assert all(part in page for part in (">70<", ">72<", "The team asks", "ann answers", "9876"))


def test_a_search_that_runs_out_of_time_goes_on_without_gap_or_repeat(monkeypatch):
    (team := plain_team(saying("#### 4"))).run(
        [f"Number {n} is {'odd' if n % 2 else 'even'}" for n in range(23)]
    )
    monkeypatch.setattr(traces, "PAGE", 3)
    for stride, seconds in ((4, 0), (5, 60), (100, 0)):
        monkeypatch.setattr(traces, "STRIDE", stride)
        monkeypatch.setattr(traces, "SEARCH_SECONDS", seconds)
        pages = [traces.search(team.home.database, "even")]
        while pages[-1].before:
            pages.append(traces.search(team.home.database, "even", before=pages[-1].before))
        texts = [each.question.text for page in pages for each in page.found]
        assert texts == [f"Number {n} is even" for n in range(22, -1, -2)]


def test_no_page_unblinds_an_audit_or_a_second_review():
    team = plain_team(saying("It is a wombat"), kind="label", labels=("wombat", "quokka"), audit_rate=1)
    with serving(team, second_review=1) as served:
        admin, reviewer = served.client(), served.client("reviewer")
        place = admin.post("/ask", data={"question": "Which animal?"}).headers["location"]
        [ticket] = eventually(team.inbox.list)
        id = place.split("/")[-1]
        eventually(lambda: "Waiting for a person" in admin.get(place).text)
        assert ticket.reason == "audit" and "wombat" not in admin.get(place).text
        paths = ("/traces", f"/traces/{id}", f"/traces/{ticket.id}")
        assert not any("wombat" in client.get(path).text for path in paths for client in (admin, reviewer))
        assert found(reviewer, q="wombat") == [] and "Hidden for now" in reviewer.get(paths[1]).text

        for name in ("first", "second"):
            assert "quokka" not in reviewer.get(paths[1]).text
            given = served.client("reviewer", name).post(
                f"/api/tickets/{ticket.id}/answer", json={"text": "quokka"}
            )
            assert given.is_success
        assert "It is a wombat" in reviewer.get(paths[1]).text
        assert "on 100% of 1 tickets" in reviewer.get("/dashboard").text
