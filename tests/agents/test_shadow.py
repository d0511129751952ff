import random
from types import SimpleNamespace
from uuid import UUID

import pytest
from agent_world import TOOLS, call, calling, said
from scripted import Person, Scripted, saying
from serving import serving

from handraise import InputError, Team


def unsteady():
    """Gives a question's number, but wavers and errs on every fifth."""

    def script(request, n):
        number = int(request.question.text.split()[-1])
        return f"Answer: {number + (n + 1) * (number % 5 == 0)}"

    return Scripted(script)


def test_shadow_mode_passes_every_first_reply_on_and_measures_the_targets(monkeypatch):
    dice = random.Random(0)  # each reply's id decides whether it is graded
    monkeypatch.setattr(
        "handraise.team.team.uuid", SimpleNamespace(uuid4=lambda: UUID(int=dice.getrandbits(128)))
    )
    person = Person(lambda ticket: ticket.question.text.split()[-1])
    team = Team(unsteady(), kind="number", encoder="none", expert=person, shadow=True)
    results = [team.ask(f"Say {n}") for n in range(150)]
    assert [r.answer for r in results] == [str(n + (n % 5 == 0)) for n in range(150)]
    assert {(r.status, r.reason) for r in results} == {("answered", "shadow")}

    [report] = team.status()["shadow"]
    assert report["replies"] == 150 and report["graded"] == len(person.tickets) < 90
    assert 0.7 < report["accuracy"] < 0.9
    asks = [each["asks"] for each in report["targets"]]
    assert asks == sorted(asks) and 15 < asks[0] < 100
    assert all(each["accuracy"] >= each["target"] - 0.02 for each in report["targets"])

    live = Team(unsteady(), kind="number", encoder="none", expert=person)
    assert [live.ask(f"Say {5 * n + 1}").source for n in range(50, 60)].count("team") >= 8


def test_shadow_mode_holds_nothing_back_and_replays_no_answer():
    replies = iter([calling(call("drop_database")), "{broken", "first", "second"])
    # The model also judges answers, in the background, which must not use a reply up.
    model = Scripted(
        lambda request, n: next(replies) if request.messages[-1]["content"] in ("Go.", "Hi.") else "No"
    )
    with serving(Team(model, encoder="none", shadow=True, agents=1, rounds=1, audit_rate=1)) as served:
        app = served.client("application")

        def send(**body):
            result = app.post("/api/questions", json=body | {"user": "ann"}).json()
            served.drain()
            return result

        assert send(messages=said("Go."), tools=TOOLS)["answer"]["tool_calls"] == [call("drop_database")]
        assert send(question="Go.", schema={"type": "object"})["solution"] == "{broken"
        first = send(question="Hi.")
        ticket = app.get(f"/api/questions/{first['id']}").json()["ticket"]
        served.client().post(f"/api/tickets/{ticket}/answer", json={"text": "Hello."}).raise_for_status()
        assert (first["answer"], send(question="Hi.")["answer"]) == ("first", "second")


def test_shadow_mode_needs_a_model():
    with pytest.raises(InputError, match="--shadow needs a model"):
        Team("none", encoder="none", shadow=True).ask("Hi.")
    assert Team(saying("x"), encoder="none", shadow=True).check("Hi.", "Hello.").answer == "Hello."
