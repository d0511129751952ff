"""`handraise answers`, and approved answers in `handraise inbox`."""

import json

from fake_openai import FakeOpenAI, completion
from shop_answers import (
    ABROAD,
    HOURS,
    NEW_REFUND,
    ON_PASSWORDS,
    ON_REFUNDS,
    REFUND,
    shop,
    tickets_for,
    write_article,
)
from typer.testing import CliRunner

from handraise import InputError
from handraise.cli import app
from handraise.cli.display import console


def handraise(*words, typed=None):
    done = CliRunner().invoke(app, [*map(str, words)], input=typed, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def refusal(*words):
    error = CliRunner().invoke(app, [*map(str, words)]).exception
    assert isinstance(error, InputError)
    return str(error)


def test_an_answers_life():
    assert "no home" in refusal("answers")
    first = json.loads(handraise("answers", "add", "-", "--json", "--author", "ana", typed=f"{REFUND}\n"))
    assert "last day 2099-01-31" in handraise("answers", "add", HOURS, "--ends", "2099-01-31")
    assert "until 2099-01-31" in handraise("answers")
    assert [each["text"] for each in json.loads(handraise("answers", "list", "money back", "--json"))] == [
        REFUND
    ]
    handraise("answers", "edit", 1, NEW_REFUND, "--revision", first["revision"])
    assert "since you read it" in refusal("answers", "edit", 1, "Never.", "--revision", first["revision"])
    assert f"added (ana): {REFUND}" in handraise("answers", "show", 1)
    assert "last day" not in handraise("answers", "end", 2, "never")
    handraise("answers", "retire", 2)
    assert HOURS in handraise("answers", "list", "--view", "retired") and HOURS not in handraise("answers")
    handraise("answers", "keep", 2)
    handraise("answers", "merge", 1, 2)
    assert [each["text"] for each in json.loads(handraise("answers", "--json"))] == [HOURS]
    assert "no approved answer has the id 1" in refusal("answers", "show", 1)


def test_answering_for_reuse_and_the_gaps():
    team = shop()
    first, second, third = tickets_for(team, *ON_PASSWORDS)
    assert "3 tickets, 3 waiting; no answer or article found" in handraise("answers", "gaps")
    handraise("inbox", "answer", first, "Use the link on the sign-in page.", "--general")
    assert "Use the link" in handraise("inbox", "answer", second, "--approved", 1)
    assert "either" in refusal("inbox", "answer", third)
    assert "either" in refusal("inbox", "answer", third, "Text", "--approved", 1)
    [gap] = json.loads(handraise("answers", "gaps", "--json"))
    assert (gap["size"], gap["waiting"], gap["approved"]) == (3, 1, 1)


def test_the_terminal_inbox_approves_searches_and_picks():
    team = shop(knowledge=write_article())
    tickets_for(team, *ON_REFUNDS[:3])
    order = [ticket.question.text for ticket in team.inbox.list()]
    shown = handraise("inbox", typed=f"/reuse {REFUND}\n/use 1\n?bicycle\n?14 days\n/use 1\nYours is paid.\n")
    assert "From returns.md: Refunds" in shown and "No approved answer matches" in shown
    assert "has listed" in shown
    assert [team.ask(question).answer for question in order] == [REFUND, REFUND, "Yours is paid."]
    assert [answer.text for answer in team.answers.list()] == [REFUND]


def test_a_pick_that_was_edited_meanwhile_is_put_to_the_reviewer_again(monkeypatch):
    team = shop()
    tickets_for(team, ON_REFUNDS[0])
    team.answers.add(ABROAD)

    def lines():
        yield "?"
        team.answers.edit(1, NEW_REFUND)
        yield from ("/use 1", "?", "/use 1")

    typed = lines()
    monkeypatch.setattr(console, "input", lambda _: next(typed))
    assert "Nothing was stored" in handraise("inbox")
    assert team.ask(ON_REFUNDS[0]).answer == NEW_REFUND


def test_ask_prints_its_sources():
    with FakeOpenAI(lambda _: completion(REFUND)) as api:
        options = ("--model", f"openai:mini@{api.url}", "--expert", "none", "--knowledge", write_article())
        shown = handraise("ask", ON_REFUNDS[0], "--kind", "open", *options)
    assert f"From returns.md: Refunds\n{REFUND}" in shown and "no answer found" not in shown
