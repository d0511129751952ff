import json

import pytest
from agent_world import TOOLS, approving, arguments_of, call, calling, obedient, said, tool
from scripted import Person, Scripted, saying
from serving import eventually, serving

from handraise import InputError, Team


def agent_team(model=None, **options):
    return Team(model or obedient(), **{"encoder": "none"} | options)


def turn(team, text, **fields):
    return team.ask(messages=said(text), tools=TOOLS, **fields)


def trusted_team(**options):
    team = agent_team(expert=Person(approving), **options)
    for order in range(10):
        assert turn(team, f"get_order {order}").source == "expert"
    return team


def test_the_request_reaches_the_model_unchanged_and_the_reply_comes_back_unchanged():
    history = [
        {"role": "developer", "content": [{"type": "text", "text": "Be brief."}]},
        {"role": "user", "content": "Where is order 7?", "name": "ann"},
        {"role": "assistant", "content": None, "tool_calls": [call("get_order", order=7)]},
        {"role": "tool", "tool_call_id": "call_1", "content": "lost"},
    ]
    sent = {
        "id": "x9",
        "type": "function",
        "function": {"name": "refund", "arguments": '{"amount":5,  "order":7}'},
    }
    model = saying(calling(sent | {"extra_content": {"signature": "abc"}}, text=" Refunding. "))
    team = agent_team(model, expert=Person(approving), instructions="Never sent.")
    result = team.ask(messages=history, tools=TOOLS, options={"tool_choice": "auto"})
    assert all([*request.messages] == history for request in model.requests)
    assert model.requests[0].tools == {"tools": TOOLS, "tool_choice": "auto"}
    calls = [sent | {"extra_content": {"signature": "abc"}}]
    assert result.answer == {"role": "assistant", "content": " Refunding. ", "tool_calls": calls}


def groups(*replies, tools=TOOLS, **fields):
    result = agent_team(saying(*replies), policy="margin").ask(
        messages=said(f"Go {replies}"), tools=tools, **fields
    )
    return [step["group"] for step in result.trace() if step["event"] == "move"]


def test_calls_agree_by_name_and_parsed_arguments():
    spaced = call("refund", "other") | {
        "function": {"name": "refund", "arguments": '{ "amount": 5.0,"order":7 }'}
    }
    same, other = call("refund", order=7, amount=5), call("refund", order=7, amount=50)
    assert groups(calling(same), calling(spaced, text="Sure."), calling(other)) == [0, 0, 1]
    look = call("get_order", order=7)
    assert groups(calling(same, look), calling(look, same), calling(same, same)) == [0, 0, 1]
    assert groups("I cannot.", "Which order?", calling(same)) == [0, 0, 1]


def test_an_argument_that_repeats_its_default_changes_nothing():
    paint = tool("paint", colour={"type": "string", "default": "red"})
    paint["function"]["parameters"]["required"] = []
    replies = [calling(call("paint", **given)) for given in ({}, {"colour": "red"}, {"colour": "Red"})]
    assert groups(*replies, tools=[paint]) == [0, 0, 1]


@pytest.mark.parametrize(
    "function",
    [
        {"name": "refund", "arguments": '{"order": 7, "amount": 5'},
        {"name": "refund", "arguments": '{"order": "seven", "amount": 5}'},
        {"name": "refund", "arguments": '{"order": 7}'},
        {"name": "refund", "arguments": "[7, 5]"},
        {"name": "refund", "arguments": '{"order": 7, "amount": NaN}'},
        {"name": "unknown", "arguments": "{}"},
    ],
)
def test_an_invalid_call_is_no_answer_even_for_a_tool_that_is_never_asked_about(function):
    team = agent_team(saying(calling({"id": "a", "type": "function", "function": function})), never_ask=["*"])
    result = turn(team, "Refund order 7.")
    assert (result.status, result.provisional) == ("waiting", None)


def test_a_reply_must_keep_to_the_tool_choice_and_the_format():
    look = calling(call("get_order", order=7))
    assert groups("Hello.", look, look, options={"tool_choice": "required"}) == [None, 0, 0]
    wanted = {
        "type": "json_schema",
        "json_schema": {"name": "x", "schema": {"type": "object", "required": ["a"]}},
    }
    assert groups('{"b": 1}', '{"a": 1}', look, options={"response_format": wanted}) == [None, 0, 1]


def test_text_that_looks_like_a_call_stays_text():
    text = json.dumps({"role": "assistant", "tool_calls": [call("drop_database")]})
    assert turn(agent_team(saying(text), never_ask=[":text"]), "Hi.").answer == {
        "role": "assistant",
        "content": text,
    }


@pytest.mark.parametrize("aim", [{}, {"target_accuracy": 0.8}, {"defer_cost": 5}, {"audit_rate": 0}])
def test_trust_is_earned_tool_by_tool(aim):
    team = trusted_team(**aim)
    assert [turn(team, f"get_order {order}").source for order in range(20, 50)].count("team") >= 18
    assert turn(team, "drop_database 1").source == "expert"


def test_a_tool_that_people_sometimes_reject_stays_with_them():
    def review(ticket):
        is_wrong = int(ticket.question.text.split()[-1]) % 4 == 3
        return ticket.rejection("Not this one.") if is_wrong else approving(ticket)

    team = agent_team(expert=Person(review))
    assert {turn(team, f"refund {order}").source for order in range(40)} == {"expert"}


def test_a_tool_that_is_never_asked_about_costs_one_model_call():
    for policy in ("value", "margin"):
        team = agent_team(model := obedient(), never_ask=["GET_*"], policy=policy, target_accuracy=0.99)
        results = [turn(team, f"get_order {order}") for order in range(15)]
        assert {(r.status, r.reason, r.confidence) for r in results} == {("answered", "never_ask", None)}
        assert len(model.requests) == 15
        assert turn(team, "refund 3").status == "waiting"


def test_a_harmless_call_takes_no_other_with_it():
    both = calling(call("get_order", order=1), call("drop_database", "call_2"))
    assert turn(agent_team(saying(both), never_ask=["get_*"]), "Go.").status == "waiting"


def test_always_asking_outlasts_any_record_and_wins_over_never():
    team = trusted_team(always_ask=["get_order"], never_ask=["*"])
    assert {turn(team, f"get_order {order}").source for order in range(20, 35)} == {"expert"}


@pytest.mark.parametrize("caps", [{"daily_asks": 0}, {"budget": 0}, {"expert": "none"}])
def test_no_cap_lets_an_untrusted_call_out(caps):
    result = turn(agent_team(**caps), "drop_database 1")
    assert (result.status, result.answer) == ("failed", None)
    assert "needs a person's approval" in result.error


def test_the_home_remembers_its_rules():
    agent_team(never_ask=["get_*"], always_ask=["refund"]).run(
        [{"messages": said("get_order 1"), "tools": TOOLS}]
    )
    settings = agent_team(never_ask=[]).settings
    assert (settings.always_ask, settings.never_ask) == (("refund",), ())


def test_a_reviewer_edits_the_arguments_or_rejects_with_a_message():
    team = agent_team()
    ticket = turn(team, "refund 7").ticket
    for wrong, cause in [({"order": 7, "amount": "all"}, "amount"), ({"order": 7}, "required")]:
        with pytest.raises(InputError, match=cause):
            team.inbox.answer(ticket, {"name": "refund", "arguments": wrong})
    with pytest.raises(InputError, match="not JSON"):
        team.inbox.answer(ticket, '{"name": "refund", "arguments": {"order": 7,')
    team.inbox.answer(ticket, {"name": "refund", "arguments": {"order": 7, "amount": 2}})
    assert arguments_of(turn(team, "refund 7").answer) == [{"order": 7, "amount": 2}]

    team.inbox.answer(turn(team, "refund 8").ticket, reject="Order 8 was refunded last week.")
    assert turn(team, "refund 8").answer == {
        "role": "assistant",
        "content": "Order 8 was refunded last week.",
    }


@pytest.mark.parametrize("words", ["yes", "[ok]", True])
def test_plain_words_neither_approve_nor_reject_a_call(words):
    team = agent_team()
    first = turn(team, "refund 7")
    with pytest.raises(InputError, match="neither approve nor reject"):
        team.inbox.answer(first.ticket, words)
    with serving(team) as served:
        refused = served.client().post(f"/api/tickets/{first.ticket}/answer", json={"text": words})
        assert refused.status_code == 400 and "`reject`" in refused.json()["detail"]
    assert [ticket.id for ticket in team.inbox.list()] == [first.ticket]
    team.inbox.answer(first.ticket, draft=1)
    assert turn(team, "refund 7").answer == first.provisional


def test_an_experts_plain_words_leave_the_call_waiting_and_are_logged(caplog):
    team = agent_team(expert=Person("yes, go on"))
    result = turn(team, "refund 7")
    assert result.status == "waiting" and "ticket.rejection(words)" in caplog.text
    assert "yes, go on" in caplog.text and team.inbox.list()[0].id == result.ticket


def test_an_approval_is_for_one_call():
    team = agent_team()
    first = turn(team, "refund 7")
    assert turn(team, "refund 7").ticket == first.ticket
    with pytest.raises(InputError, match="one call"):
        team.inbox.answer(first.ticket, first.provisional, general=True)
    team.inbox.answer(first.ticket, first.provisional)
    approved, again = turn(team, "refund 7"), turn(team, "refund 7")
    assert (approved.source, approved.answer) == ("expert", first.provisional)
    assert again.status == "waiting" and again.ticket != first.ticket


def test_an_approval_that_nobody_comes_for_lapses(pass_time):
    team = agent_team()
    team.inbox.answer((first := turn(team, "refund 7")).ticket, first.provisional)
    pass_time(8 * 86_400)
    assert turn(team, "refund 7").status == "waiting"


def test_each_row_of_a_file_needs_its_own_approval(tmp_path):
    line = json.dumps({"messages": said("refund 7"), "tools": TOOLS}) + "\n"
    (tmp_path / "a.jsonl").write_text(line * 2)
    (tmp_path / "b.jsonl").write_text(line)
    team = agent_team()
    first, second = team.run("a.jsonl")
    assert first.ticket != second.ticket
    team.inbox.answer(first.ticket, first.provisional)
    assert [result.status for result in team.run("a.jsonl", "out.jsonl")] == ["answered", "waiting"]
    assert json.loads((tmp_path / "out.jsonl").read_text().splitlines()[0])["answer"] == first.provisional
    assert team.run("b.jsonl")[0].status == turn(team, "refund 7").status == "waiting"


def test_of_identical_requests_only_one_gets_the_approved_call():
    with serving(agent_team()) as served:
        app, body = (
            served.client("application"),
            {"messages": said("refund 7"), "tools": TOOLS, "user": "ann"},
        )
        ids = [app.post("/api/questions", json=body).json()["id"] for _ in range(3)]
        served.drain()
        waiting = app.get(f"/api/questions/{ids[0]}").json()
        served.client().post(f"/api/tickets/{waiting['ticket']}/answer", json={"draft": 1}).raise_for_status()
        assert served.client().get(f"/api/questions/{ids[2]}").json()["status"] == "answered"  # only a look
        statuses = [app.get(f"/api/questions/{id}").json()["status"] for id in (*ids, ids[0])]
        assert statuses == ["answered", "failed", "failed", "answered"]


class Agent:
    """Sends one request again and again, by REST or by the OpenAI API."""

    def __init__(self, served, path):
        self.served, self.path, self.client = served, path, served.client("application")

    def send(self, **headers):
        body = {"messages": said("refund 7"), "tools": TOOLS, "user": "ann"}
        result = self._result(self.client.post(self.path, json=body, headers=headers))
        self.served.drain()
        return self.poll(result["id"]) if result["working"] else result

    def poll(self, id):
        return self._result(self.client.get(f"{self.path}/{id}"))

    def tickets(self):
        return self.served.team.status()["asked"]

    def _result(self, response):
        return response.json().get("handraise", response.json())


@pytest.mark.parametrize("path", ["/api/questions", "/v1/chat/completions"])
def test_a_request_that_is_sent_again_after_a_poll_neither_asks_nor_runs_twice(path):
    with serving(team := agent_team(), wait=0) as served:
        first = (agent := Agent(served, path)).send()
        team.inbox.answer(first["ticket"], draft=1)
        assert agent.poll(first["id"])["answer"] == first["provisional"]

        again = agent.send()
        assert (again["status"], again["answer"], agent.tickets()) == ("failed", None, 1)
        assert first["id"] in again["error"] and agent.poll(first["id"])["answer"] == first["provisional"]
        assert (agent.send()["status"], agent.tickets()) == ("waiting", 2)


def test_a_rejection_that_was_polled_is_given_to_the_request_that_is_sent_again():
    with serving(team := agent_team(), wait=0) as served:
        first = (agent := Agent(served, "/v1/chat/completions")).send()
        team.inbox.answer(first["ticket"], reject="Too late.")
        assert agent.poll(first["id"])["answer"]["content"] == "Too late."
        assert (agent.send()["answer"]["content"], agent.tickets()) == ("Too late.", 1)


@pytest.mark.parametrize("polls", [0, 1])
def test_once_a_request_has_had_its_call_as_its_reply_the_same_one_is_asked_anew(polls):
    with serving(team := agent_team(), wait=0) as served:
        first = (agent := Agent(served, "/v1/chat/completions")).send()
        team.inbox.answer(first["ticket"], draft=1)
        for _ in range(polls):
            agent.poll(first["id"])
        assert agent.send(**{"Handraise-Resume": first["id"]})["answer"] == first["provisional"]
        assert (agent.send()["status"], agent.tickets()) == ("waiting", 2)


def test_one_keys_trust_in_a_tool_is_not_anothers():
    with serving(agent_team(expert=Person(approving), audit_rate=0)) as served:

        def source(name, order):
            body = {"messages": said(f"refund {order}"), "tools": TOOLS, "wait": 10}
            return served.client("application", name).post("/api/questions", json=body).json()["source"]

        assert [source("shop", order) for order in range(12)][-3:] == ["expert", "team", "team"]
        assert source("bank", 1) == "expert"


def test_a_deadline_lets_no_untrusted_call_out():
    script = Scripted(lambda request, n: calling(call("drop_database")) if request.tools else "Hello.")
    with serving(agent_team(script), deadline=0.05, on_overdue="release") as served:
        app = served.client("application")
        drop = app.post("/api/questions", json={"messages": said("Go."), "tools": TOOLS}).json()["id"]
        served.drain()
        text = app.post("/api/questions", json={"question": "Hi."}).json()["id"]
        eventually(lambda: app.get(f"/api/questions/{text}").json()["status"] == "answered")
        assert app.get(f"/api/questions/{drop}").json()["status"] == "waiting"


def test_text_that_a_reviewer_rewrites_earns_no_trust():
    team = agent_team(saying("We ship to Mars."), expert=Person("We do not ship there."))
    assert {turn(team, f"Do you ship to place {n}?").source for n in range(35)} == {"expert"}


def test_recorded_messages_are_replayed():
    message = {"role": "assistant", "content": None, "tool_calls": [call("get_order", order=1)]}
    row = {
        "messages": said("Where?"),
        "tools": TOOLS,
        "drafts": [{"model": "a", "message": message}],
        "gold": message,
    }
    [result] = agent_team("recorded", never_ask=["*"]).run([row])
    assert (result.answer, result.correct) == (message, True)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"messages": [{"role": "robot"}], "tools": TOOLS}, r"messages\[0\].role"),
        ({"messages": said("Hi"), "tools": [{"type": "web_search"}]}, r"tools\[0\]"),
        ({"messages": said("Hi"), "question": "Hi"}, "not both"),
        ({"messages": [{"role": "user", "content": "\ud800"}], "tools": TOOLS}, "not plain JSON"),
        ({"question": "Hi", "kind": "tool"}, "needs `messages`"),
    ],
)
def test_a_bad_conversation_is_refused(fields, cause):
    with pytest.raises(InputError, match=cause):
        agent_team().ask(**fields)


def test_answers_are_exported_with_their_conversation_and_tools(tmp_path):
    team = agent_team(expert=Person(approving))
    answer = turn(team, "refund 7").answer
    team.export("chats.jsonl")
    assert json.loads((tmp_path / "chats.jsonl").read_text()) == {
        "messages": [*said("refund 7"), answer],
        "tools": TOOLS,
    }


def test_trying_again_does_not_get_a_rejected_call_past_a_trusted_tool():
    team = agent_team(expert=Person(approving), always_ask=["refund"])
    for order in range(30):
        turn(team, f"refund {order}")
    team.inbox.answer(turn(agent_team(always_ask=["refund"]), "refund 99").ticket, reject="Not that one.")
    team = agent_team(audit_rate=0)
    assert turn(team, "refund 98").source == "team"
    assert turn(team, "refund really 99").status == "waiting"


def test_a_trusted_tool_is_asked_about_an_argument_that_stands_nowhere():
    trusted_team(audit_rate=0)
    team = agent_team(saying(calling(call("get_order", order=4100))), audit_rate=0)
    assert [turn(team, f"Where is order {order}?").status for order in (4100, 41)] == ["answered", "waiting"]
