import json

import pytest
from agent_world import TOOLS, arguments_of, call, calling, said, tool
from form_world import BOOKING, ORDER, RECORD, record_ticket, stored, tool_ticket
from reviewing import review_of
from scripted import Scripted, plain_team
from serving import serving

from handraise import InputError, Team, WaitingError


def values_in(team, ticket):
    return {f.name: f.value for f in review_of(team).show(ticket, "ana").fields if f.value is not None}


def test_a_records_ticket_has_its_fields_and_takes_a_change_to_one():
    team, ticket = record_ticket()
    with serving(team) as served:
        client, url = served.client(), f"/api/tickets/{ticket}"
        view = client.get(url).json()
        fields = {field["name"]: field for field in view["fields"]}
        assert (view["schema"], view["start"], view["drafts"][0]["value"]) == (ORDER, RECORD, RECORD)
        assert [name for name, field in fields.items() if field["doubtful"]] == ["nights"]
        assert fields["nights"]["others"] == [{"value": 4, "text": "4", "votes": 1}]
        assert fields["nights"]["chance"] < 0.9 < fields["to.city"]["chance"]
        assert [BOOKING[slice(*span)] for span in fields["to.city"]["spans"]] == ["Oslo"]
        assert [fields[name]["in_source"] for name in ("nights", "note", "room")] == [True, False, None]
        controls = ["text", "number", "select", "select", "text", "list", "json", "lines", "json"]
        assert [field["control"] for field in fields.values()] == controls

        for body, cause in [
            ({"fields": {"nihgts": 4}}, "there is: nights"),
            ({"fields": {"nights": 0}}, "nights: 0 is less"),
            ({"fields": {}, "text": "{}"}, "only one of"),
            ({"reject": "No."}, "only a call"),
            ({"arguments": {}}, "no call"),
        ]:
            refused = client.post(f"{url}/answer", json=body)
            assert (refused.status_code, cause in refused.json()["detail"]) == (400, True), refused.text
        client.post(f"{url}/answer", json={"draft": 2, "fields": {"pets": True, "note": None}})
        wanted = {name: value for name, value in RECORD.items() if name != "note"} | {
            "nights": 4,
            "pets": True,
        }
        assert stored(team, ticket) == (wanted, "edit")
        replaces = client.get(url).json()["answer"]["id"]
        client.post(f"{url}/answer", json={"fields": {"customer": '""'}, "replaces": replaces})
        assert stored(team, ticket)[0] == wanted | {"customer": ""}


@pytest.mark.parametrize(
    ("reply", "values"),
    [
        ('```json\n{"customer": "Ann", "nights": "3", "to": {"city": "Os', {"customer": "Ann", "nights": 3}),
        ('{"nights": 3, "room": "suite", "to": 5}', {"nights": 3, "room": "suite", "to": 5}),
        ("I cannot say.", {}),
    ],
)
def test_the_form_holds_what_can_be_read_of_an_invalid_draft(reply, values):
    team, ticket = record_ticket(reply)
    assert values_in(team, ticket) == values
    with serving(team) as served:
        assert served.client().get(f"/inbox/{ticket}").status_code == 200


@pytest.mark.parametrize("end", ["}", ""])
def test_a_value_from_a_remembered_case_never_fills_the_form(end):
    team = Team(
        Scripted(lambda request, n: '{"customer": "Ann", "nights": 3, "room": "single"' + end), schema=ORDER
    )
    team.train([{"question": "Ann wants 3 nights", "expert": {"customer": "Ann", "nights": 3}}])
    ticket = team.ask("Bob wants 3 nights").ticket
    assert values_in(team, ticket) == {"nights": 3, "room": "single"}
    with serving(team) as served:
        for page in (f"/inbox/{ticket}", f"/traces/{ticket}"):
            assert ("copied customer from a remembered case" in served.client().get(page).text) == bool(end)


@pytest.mark.parametrize(
    ("schema", "draft", "changes", "answer"),
    [
        ({"properties": {"a": {"type": "string"}}}, {"a": " x"}, {"a": "x"}, {"a": "x"}),
        ({"properties": {"a": {"type": "string"}}}, {"a": "x\n"}, {"a": "  y\n"}, {"a": "  y\n"}),
        ({"type": "object"}, {"a": 1}, {"value": '{"b": [2]}'}, {"b": [2]}),
        ({"type": "array", "items": {"type": "integer"}}, [1], {"value": "2; 3"}, [2, 3]),
        ({"properties": {"a": {"enum": [1, "1"]}}}, {"a": 1}, {"a": '"1"'}, {"a": "1"}),
        (
            {"properties": {"a": {"type": ["string", "null"]}}, "required": ["a"]},
            {"a": "x"},
            {"a": ""},
            {"a": None},
        ),
        ({"properties": {"a": {"type": "number"}}}, {"a": 1.5}, {"a": "9007199254740993"}, {"a": 2**53 + 1}),
    ],
)
def test_any_schema_has_a_form(schema, draft, changes, answer):
    team, ticket = record_ticket(json.dumps(draft), "?", "?", schema=schema)
    assert json.loads(review_of(team).answer(ticket, "ana", fields=changes).answer) == answer


def test_a_fault_in_an_object_that_may_be_null_is_named_at_its_field():
    inner = {"type": "object", "properties": {"day": {"type": "string", "format": "date"}}}
    team, ticket = record_ticket("?", schema={"properties": {"on": {"anyOf": [inner, {"type": "null"}]}}})
    with pytest.raises(InputError, match=r'^on\.day: "soon" is not a "date"'):
        review_of(team).answer(ticket, "ana", fields={"on.day": "soon"})


def test_a_calls_ticket_has_the_conversation_and_takes_arguments_or_a_rejection():
    calls = [
        call("get_order", "a", order=7) | {"extra": 1},
        call("refund", "b", order=7, amount=50, to="Eve"),
    ]
    team, ticket = tool_ticket(calling(*calls, text="On it."), always_ask=["refund"])
    with serving(team) as served:
        client, url = served.client(), f"/api/tickets/{ticket}"
        view = client.get(url).json()
        assert (view["messages"], view["tools"]) == (said("Refund 50 for order 7."), TOOLS)
        assert (view["must_ask"], view["takes_general"]) == ("always_ask", False)
        assert [field["name"] for field in view["calls"][1]["fields"]] == ["order", "amount", "to"]
        assert client.get("/api/tickets").json()["tickets"][0]["tools"] == ["get_order", "refund"]

        for body, cause in [
            ({"arguments": {"order": 7}}, "each of the 2 calls"),
            ({"arguments": [None, {"order": 7}]}, "amount"),
            ({"reject": " "}, "write a message"),
            ({"reject": "No.", "general": True}, "one call"),
        ]:
            assert cause in client.post(f"{url}/answer", json=body).json()["detail"]
        client.post(f"{url}/answer", json={"arguments": [None, {"order": 7, "amount": 5}]})
        message = stored(team, ticket)[0]
        assert message["content"] == "On it."
        assert message["tool_calls"] == [calls[0], call("refund", "b", order=7, amount=5)]
        client.post(f"{url}/answer", json={"fields": {"2.to": None}})
        assert arguments_of(stored(team, ticket)[0])[1] == {"order": 7, "amount": 50}
        client.post(f"{url}/answer", json={"reject": "{no}"})
        assert stored(team, ticket)[0] == {"role": "assistant", "content": "{no}"}


def test_an_invalid_call_can_be_mended():
    broken = call("refund") | {"function": {"name": "refund", "arguments": '{"order": 7, "amount": "al'}}
    team, ticket = tool_ticket(calling(broken, call("unknown")))
    [shown] = review_of(team).show(ticket, "ana").calls
    assert [(f.value, f.doubtful) for f in shown.fields] == [(7, False), (None, True)]
    review_of(team).answer(ticket, "ana", fields={"amount": 5})
    assert stored(team, ticket)[0]["tool_calls"] == [call("refund", order=7, amount=5)]


@pytest.mark.parametrize(
    "parameters", [None, {"type": "dict"}, {"properties": {"a": True, "b": {"description": 5}}}]
)
def test_a_tool_with_odd_parameters_still_shows_its_arguments(parameters):
    odd = {"type": "function", "function": tool("odd")["function"] | {"parameters": parameters}}
    team, ticket = tool_ticket(calling(call("odd", a="visible")), tools=[odd])
    with serving(team) as served:
        assert "visible" in served.client().get(f"/inbox/{ticket}").text.split('class="boxes"')[1]


def test_a_guarded_functions_ticket_shows_the_call():
    team = plain_team("none")

    @team.approval(wait=0)
    def pay(amount: float, to: str):
        """Sends money."""
        return amount, to

    with pytest.raises(WaitingError):
        pay(5, "Ann")
    [ticket] = team.inbox.list()
    with serving(team) as served:
        page = served.client().get(f"/inbox/{ticket.id}").text
        assert "Sends money." in page and "Not in the source" not in page
        served.client().post(f"/api/tickets/{ticket.id}/answer", json={"fields": {"amount": 2}})
        assert pay(5, "Ann") == (2, "Ann")
