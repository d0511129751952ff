# ruff: noqa: F811
import json

import pytest
from agent_world import TOOLS, arguments_of, call, calling, said, tool
from browser import PHONE, browser, visit  # noqa: F401
from form_world import RECORD, record_ticket, stored, tags_ticket, tool_ticket
from playwright.sync_api import expect
from serving import serving

expect.set_options(timeout=15_000)
REFUND = {
    "id": "x9",
    "type": "function",
    "function": {"name": "refund", "arguments": '{"amount":50,  "order":7}'},
}


def shows(page, text):
    expect(page.locator("#desk")).to_contain_text(text)
    page.wait_for_timeout(300)  # a new ticket takes no key for a moment


def field(page, name):
    return page.get_by_label(name, exact=True)


def test_one_field_of_a_record_is_fixed_by_keyboard(visit):
    team, ticket = record_ticket()
    with serving(team) as served:
        page = visit(served, f"/inbox/{ticket}")
        expect(field(page, "nights")).to_be_focused()
        expect(page.locator(".box.doubtful label")).to_have_text(["nights"])
        expect(page.locator("mark.lit")).to_have_text("3")
        expect(page.locator("mark.own")).to_have_text(["Ann <i>Lee</i>", "Oslo"])
        expect(page.locator(".box", has=field(page, "note"))).to_contain_text("Not in the source")
        expect(page.locator("#desk :is(i, .notes b)")).to_have_count(0)

        page.get_by_role("button", name="1 draft: 4").click()
        expect(page.locator("mark.lit")).to_have_text("4")
        page.reload()
        expect(field(page, "nights")).to_have_value("4")
        page.keyboard.type("0")
        page.keyboard.press("Enter")
        expect(page.locator("#send")).to_be_focused()
        page.keyboard.press("Enter")
        shows(page, "Answered: customer")
        assert stored(team, ticket) == (RECORD | {"nights": 40}, "edit")
        assert page.evaluate("Object.keys(localStorage)") == ["keys"]

        page.keyboard.press("u")
        shows(page, "Undone.")
        expect(field(page, "nights")).to_have_value("40")
        field(page, "nights").fill("3")
        page.keyboard.press("Control+Enter")
        shows(page, "Answered:")
        assert stored(team, ticket) == (RECORD, "accept")


def test_without_a_script_a_bad_value_is_named_and_nothing_typed_is_lost(visit):
    team, ticket = record_ticket()
    with serving(team) as served:
        page = visit(served, f"/inbox/{ticket}", java_script_enabled=False, **PHONE)
        typed = {
            "nights": "three",
            "guests": "[{",
            "to.city": "",
            "extras": "cot\nlate; maybe",
            "customer": "",
        }
        for name, text in typed.items():
            field(page, name).fill(text)
        field(page, "pets").select_option("true")
        page.locator("#send").click()
        expect(page.locator(".invalid label")).to_have_text(["customer", "nights", "guests"])
        expect(page.locator(".problem")).to_contain_text(["required", "integer", "not JSON"])
        assert {name: field(page, name).input_value() for name in typed} == typed
        assert page.evaluate("document.documentElement.scrollWidth") == 375

        field(page, "customer").fill("Ann")
        field(page, "guests").fill('[{"age": "old"}]')
        page.get_by_role("button", name="1 draft: 4").click()
        page.locator("#send").click()
        expect(page.locator(".problem")).to_contain_text(["Item 1, age"])
        field(page, "guests").fill("")
        page.get_by_text("1 other draft in full").click()
        page.locator(".draft").get_by_role("button", name="Accept").click()
        expect(page.locator("#unsent")).to_contain_text("changed the form")
        page.locator("#send").click()
        kept = {name: RECORD[name] for name in ("room", "note", "ref")}
        changed = {"customer": "Ann", "nights": 4, "pets": True, "extras": ["cot", "late; maybe"]}
        assert stored(team, ticket) == (kept | changed, "edit")


def test_records_go_through_second_reviews_conflicts_and_corrections(visit):
    team, ticket = record_ticket()
    with serving(team, second_review=1) as served:
        served.client("reviewer", "ana").post(
            f"/api/tickets/{ticket}/answer", json={"fields": {"nights": 29}}
        )
        page = visit(served, f"/inbox/{ticket}", name="ben")
        expect(field(page, "nights")).to_have_value("3")
        expect(page.locator(".form")).not_to_contain_text("29")
        page.locator("#send").click()
        shows(page, "differs from the answer that stands")
        expect(page.locator(".said")).to_contain_text(["nights: 3", "nights: 29"])
        expect(field(page, "nights")).to_have_value("29")
        field(page, "room").select_option("single")
        page.locator("#send").click()
        shows(page, "Corrected:")
        assert stored(team, ticket)[0] == RECORD | {"nights": 29, "room": "single"}


@pytest.mark.parametrize("blind", [False, True])
def test_tags_are_ticked_and_none_is_an_answer(visit, blind):
    team, ticket = tags_ticket(**{"audit_rate": 1, "defer_cost": 5} if blind else {})
    with serving(team) as served:
        page = visit(served, f"/inbox/{ticket}")
        expect(page.locator(".ticks label:has(:checked)")).to_have_text([] if blind else ["refund", "angry"])
        expect(page.locator(".disputed")).to_have_text([] if blind else ["angry"])
        if not blind:
            page.keyboard.press("w")
            page.keyboard.type("lost")
            expect(page.locator(".ticks label:visible")).to_have_text(["Card, <lost>"])
            page.keyboard.press("Enter")
            field(page, "angry").uncheck()
        page.keyboard.press("Control+Enter")
        shows(page, "Answered: (none)" if blind else "Answered: refund; Card, <lost>")
        assert stored(team, ticket)[0] == ([] if blind else ["refund", "Card, <lost>"])


def test_a_call_is_approved_edited_or_rejected(visit):
    history = [{"role": "system", "content": "Be kind. " * 200}]
    for n in range(100, 200):
        history.append({"role": "assistant", "content": None, "tool_calls": [call("get_order", order=n)]})
        history.append(
            {"role": "tool", "tool_call_id": "call_1", "content": json.dumps({"é": "<u>x</u>" * 99})}
        )
    tools = json.loads(json.dumps(TOOLS))
    tools[1]["function"]["description"] = "Pays <u>back</u>."
    replies = [
        calling(REFUND),
        calling(call("refund", order=7, amount=50)),
        calling(call("get_order", order=7)),
    ]
    team, ticket = tool_ticket(*replies, messages=history + said("Refund 50 for order 7.")[1:], tools=tools)
    with serving(team) as served:
        page = visit(served, "/inbox")
        expect(page.locator(".queue .badge")).to_have_text("refund")
        page.keyboard.press("n")
        shows(page, "not yet trusted")
        expect(page.locator(".form")).to_contain_text("Pays <u>back</u>.")
        expect(page.locator(".form")).to_contain_text("2 of 3")
        expect(page.locator(".turn:visible")).to_have_count(6)
        expect(page.locator(".turn.user")).to_be_in_viewport()
        expect(page.locator("#desk u, [name=general]")).to_have_count(0)

        def undo():
            shows(page, "Answered:")
            answer = stored(team, ticket)
            page.keyboard.press("u")
            shows(page, "Undone.")
            return answer

        page.keyboard.press("1")
        assert undo() == ({"role": "assistant", "content": None, "tool_calls": [REFUND]}, "accept")
        page.keyboard.press("2")
        assert undo()[0]["tool_calls"] == [call("get_order", order=7)]

        page.keyboard.press("e")
        field(page, "amount").fill("12,5")
        page.get_by_role("button", name="Approve as edited").click()
        edited, _ = undo()
        assert (edited["tool_calls"][0]["id"], arguments_of(edited)) == ("x9", [{"amount": 12.5, "order": 7}])

        page.get_by_role("button", name="Reject").click()
        shows(page, "write a message first")
        page.locator("#text").fill(words := '{"name": "drop_database"} is never right')
        page.locator("#send").click()
        shows(page, "Press Reject to stop the call")
        page.locator("#text").press("Control+Enter")
        expect(page.get_by_text("words alone could mean either")).to_be_visible()
        expect(page.locator("#text")).to_have_value(words)
        assert [each.id for each in team.inbox.list()] == [ticket]
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        assert undo()[0] == {"role": "assistant", "content": words}
        expect(page.locator("#text")).to_have_value(words)


def test_a_reply_in_words_is_rewritten_or_becomes_a_call(visit):
    paint = tool("paint", colours={"type": "array", "items": {"enum": ["red", "blue"]}})
    team, ticket = tool_ticket("We cannot.", "No.", tools=[*TOOLS, paint], always_ask=[":text"])
    with serving(team) as served:
        page = visit(served, f"/inbox/{ticket}")
        shows(page, "--always-ask")
        page.keyboard.press("e")
        expect(page.locator("#text")).to_be_focused()
        page.keyboard.type(" Sorry.")
        page.keyboard.press("Control+Enter")
        shows(page, "Answered: We cannot. Sorry.")

        page.goto(f"/inbox/{ticket}")
        page.get_by_text("Call a tool instead").click()
        page.get_by_role("button", name="paint").click()
        field(page, "blue").check()
        page.locator("#send").click()
        shows(page, 'Corrected: paint(colours=["blue"])')
