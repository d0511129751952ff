"""A trace says why its question was asked, released or held, and the numbers bear that out."""

import html
import re

import pytest
from scored_world import scored_rows, scored_team
from scripted import Scripted, plain_team, saying, synthetic
from serving import eventually, serving

from handraise import Team

NUMBER = r"(?:over |under )?([\d.]+)"


def why(result):
    return result.trace()[-1]["why"]


def check(result, cost=None, target=None, budget=None):
    """Against what the result says, and against the aim that was given."""
    said = why(result)
    if result.ticket:
        assert said.startswith(
            "It was drawn at random" if result.reason == "audit" else "It was asked, because"
        )
    elif result.status == "waiting":
        assert said.startswith("It was held")
    else:
        assert said.startswith("It was not asked" if result.reason == "sure" else "It would have been asked")
    is_sure = said.startswith(("It was not asked", "It was held until"))
    if compared := re.search(rf"save {NUMBER} wrong answers.*, (no more|more) than the {NUMBER} that", said):
        gain, relation, price = compared.groups()
        assert float(price) == cost and (float(gain) > cost) == (relation == "more") == (not is_sure), said
    elif "no draft held" in said:
        assert not any(event.get("answer") for event in result.trace())
    elif result.reason != "audit":
        assert (f"target of {target:.0%}" if target else f"budget of {budget:.0%}") in said, said
    stated = re.findall(rf"{NUMBER}% likely right", said) + re.findall(rf"counted as {NUMBER}%", said)
    if result.source != "expert":
        assert all(abs(float(each) / 100 - result.confidence) < 0.0051 for each in stated), said
    return re.sub(r"\d[\d.]*", "N", said)


@pytest.mark.parametrize(
    ("aim", "expected"),
    [
        (
            {"defer_cost": 0.3},
            ["more than the N", "no more than", "until people have confirmed", "earlier tickets"],
        ),
        (
            {"target_accuracy": 0.9},
            ["needs the riskiest", "can do without", "for an audit", "It was held until"],
        ),
        ({"budget": 0.6, "audit_rate": 0}, ["goes where asking saves most", "too little for a place"]),
        ({"defer_cost": 0.1, "budget": 0.1}, ["But the budget had no room"]),
        ({"defer_cost": 0.3, "daily_asks": 5}, ["no more could be asked that day"]),
        ({"defer_cost": 0.3, "expert": "none"}, ["But there is no expert"]),
    ],
)
def test_every_sentence_of_a_file_agrees_with_its_numbers(aim, expected):
    rows, seen = synthetic(120, deceptive=0.03), set()
    truth = {row["question"]: row["expert"] for row in rows}
    with Team("recorded", encoder="none", **aim) as team:
        while True:
            for result in team.run(rows):
                seen.add(check(result, aim.get("defer_cost"), aim.get("target_accuracy"), aim.get("budget")))
            if not (tickets := team.inbox.list()):
                break
            for ticket in tickets:
                team.inbox.answer(ticket.id, truth[ticket.question.text])
    assert all(any(words in said for said in seen) for words in expected), seen


def test_a_labels_own_aim_is_named_where_it_decided():
    rows = scored_rows(120, share=0.12, lean=-0.5, skill=2.5)
    with scored_team(target_recall={"fraud": 0.9}) as team:
        for_recall = [result for result in team.run(rows) if "90% of those are to be found" in why(result)]
    assert for_recall and all(result.ticket and "likely to be fraud" in why(result) for result in for_recall)
    with scored_team(error_cost={"fraud": 20}, home="costs") as team:
        assert any("with what missing fraud costs" in check(result, cost=0.3) for result in team.run(rows))


def sentence(client, id):
    return html.unescape(re.search(r'id="why">([^<]+)', client.get(f"/traces/{id}").text)[1])


def test_a_correction_is_not_taken_for_an_earlier_answer():
    with serving(team := plain_team(saying("#### 4"))) as served:
        admin = served.client()

        def ask(client, **more):
            return client.post(
                "/api/questions", json={"question": "Two and three?", "wait": 30} | more
            ).json()

        first, other = ask(admin, user="ann"), ask(served.client("application"), user="bob")
        ticket = admin.post(f"/api/questions/{first['id']}/feedback", json={"correct": False}).json()[
            "ticket"
        ]
        admin.post(f"/api/tickets/{ticket}/answer", json={"text": "5", "general": True})
        repeat = ask(admin, user="ann")
        eventually(lambda: "has since become its result" in sentence(admin, first["id"]))
        for id in (first["id"], other["id"]):
            assert sentence(admin, id).startswith("It was not asked, because")
            assert "from memory" not in admin.get(f"/traces/{id}").text
        assert repeat["source"] == "memory" and "nobody was asked" in sentence(admin, repeat["id"])
        assert "<dt>File</dt>" not in admin.get(f"/traces/{first['id']}").text
    team.close()


def test_a_guess_that_went_out_at_the_deadline_says_so(pass_time):
    with serving(plain_team(saying("1", "2", "3")), deadline=60, on_overdue="release") as served:
        admin = served.client()
        id = admin.post("/api/questions", json={"question": "Hard?"}).json()["id"]
        served.drain()
        assert "deadline" not in sentence(admin, id)
        pass_time(61)
        eventually(lambda: sentence(admin, id).endswith("by the deadline, so the team's guess went out."))


def test_a_trace_names_its_files_and_rows(tmp_path):
    (tmp_path / "march.csv").write_text("question\nOne?\nTwo?\n")
    (team := plain_team(Scripted(lambda request, n: "#### 4"))).run("march.csv")
    with serving(team) as served:
        admin = served.client()
        admin.post("/ask/uploads", files={"file": ("April.csv", b"id,question\nT-7,Two?")})
        served.drain()
        page = admin.get("/traces/T-7").text
    assert re.findall(r"<dt>File</dt><dd[^>]*>([^<]+)", page) == [
        "march.csv, row 2",
        "April.csv, row T-7",
    ]
