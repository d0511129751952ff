import json

from agent_world import arguments_of, call, calling, said
from fake_openai import FakeOpenAI, completion
from form_world import BOOKING, ORDER, RECORD, record_ticket, stored, tags_ticket, tool_ticket
from scripted import plain_team, saying
from typer.testing import CliRunner

from handraise.cli import app

REFUND = calling(call("refund", order=7, amount=50))


def handraise(*words, typed=()):
    done = CliRunner().invoke(app, words, input="".join(f"{line}\n" for line in typed))
    return done.output + str(done.exception or "")


def test_a_field_is_fixed_at_the_prompt():
    team, ticket = record_ticket()
    out = handraise("inbox", typed=["nights=many", "nigts=4", "nights = 5", "extras=cot; tea", ""])
    assert "? nights = 3   (other drafts: 4)" in out and "  to.city = Oslo\n" in out
    assert 'nights: "many" is not of type' in out and "there is: nights" in out and "Stored: customer:" in out
    assert stored(team, ticket)[0] == RECORD | {"nights": 5, "extras": ["cot", "tea"]}


def test_changes_by_command_build_on_the_answer_that_stands():
    team, ticket = record_ticket()
    assert "less than" in handraise("inbox", "answer", ticket, "nights=0")
    handraise("inbox", "answer", ticket, "--draft", "2", "pets=yes")
    out = handraise("inbox", "answer", ticket, "to.city=Bergen", "room=Single", "--json")
    changes = {"nights": 4, "pets": True, "to": {"city": "Bergen"}, "room": "single"}
    assert json.loads(out)["answer"] == stored(team, ticket)[0] == RECORD | changes
    assert json.loads(handraise("inbox", "show", ticket, "--json"))["schema"] == ORDER


def test_one_field_of_an_answer_that_went_out_unasked_is_corrected():
    team, rows = (
        plain_team(saying(json.dumps(RECORD)), kind="json", schema=ORDER),
        [{"id": "a", "question": BOOKING}],
    )
    assert team.run(rows)[0].source == "team"
    handraise("inbox", "answer", "a", "nights=4")
    assert team.run(rows)[0].answer == RECORD | {"nights": 4}


def test_tags_are_listed_and_typed():
    team, ticket = tags_ticket()
    out = handraise("inbox", typed=["?late", "refund, late delivery"])
    assert "/1 scripted: refund, angry" in out and "late_delivery\n" in out
    assert stored(team, ticket)[0] == ["refund", "late_delivery"]


def test_a_call_is_edited_at_the_prompt_and_no_slip_rejects_it():
    history = [{"role": "user", "content": f"Turn {n} \x1b[2J[red]"} for n in range(9)]
    team, ticket = tool_ticket(REFUND, messages=history + said("Refund order 7.")[1:])
    assert "[refund] Refund order 7." in handraise("inbox", "list")
    assert "Turn 0 [2J[red]" in handraise("inbox", "show", ticket)
    slips = ["yes", "[ok]", "/more", "yes", ".", "/aprove", "/reject"]
    out = handraise("inbox", typed=[*slips, "amount=1", "/cancel", "amount=5", ""])
    assert "not yet trusted" in out and "4 earlier messages" in out and "Turn 0" not in out
    assert "amount = 50   (not in the source)" in out and "Stored: refund(order=7, amount=5)" in out
    assert arguments_of(stored(team, ticket)[0]) == [{"order": 7, "amount": 5}]


def test_a_call_is_approved_or_rejected_by_command():
    team, ticket = tool_ticket(REFUND)
    assert "--draft 1" in handraise("inbox", "answer", ticket, "approve")
    assert "write a message" in handraise("inbox", "answer", ticket, "--reject", "")
    assert stored(team, ticket) is None
    handraise("inbox", "answer", ticket, "--draft", "1")
    assert stored(team, ticket)[0]["tool_calls"] == [*REFUND.tool_calls]
    assert "calls no tool: {no}" in handraise("inbox", "answer", ticket, "--reject", "{no}")


def test_ask_shows_a_record_field_by_field_and_takes_a_fix(tmp_path):
    (tmp_path / "order.json").write_text(json.dumps(ORDER))
    nights = iter(range(1, 99))
    with FakeOpenAI(lambda call: completion(json.dumps({"customer": "Ann", "nights": next(nights)}))) as api:
        options = ["--schema", "order.json", "--model", f"openai:m@{api.url}", "--encoder", "none"]
        waiting = handraise("ask", "Ann books", *options)
        fixed = handraise("ask", "Ann books again", *options, "--expert", "terminal", typed=["nights=77", ""])
    assert "Provisional answer:\n  customer: Ann  (" in waiting and "{" not in waiting
    assert "Answer:\n  customer: Ann\n  nights: 77\n" in fixed
