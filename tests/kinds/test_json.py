import csv
import json
import math
from datetime import date
from pathlib import Path
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel
from scripted import Person, Scripted, prompt_of, saying

from handraise import Evaluation, InputError, Question, Reply, Team
from handraise.kinds.record import Json

TRIP = {
    "type": "object",
    "properties": {"city": {"type": "string"}, "nights": {"type": "integer"}, "pets": {"type": "boolean"}},
    "required": ["city"],
    "additionalProperties": False,
}
ASKED = "Book 3 nights in Oslo"


class Address(BaseModel):
    city: str
    postcode: str | None = None


class Invoice(BaseModel):
    total: float
    day: date
    currency: Literal["EUR", "USD"]
    to: Address
    lines: list[str]
    note: str | None


def json_team(model, **options):
    return Team(model, **{"schema": TRIP, "encoder": "none"} | options)


@pytest.mark.parametrize(
    "reply",
    [
        '{"city": "Oslo", "nights": 3}',
        '```json\n{"nights": 3, "city": "Oslo"}\n```',
        'Here it is: {"city": "Oslo", "nights": 3, "pets": null}. Anything else?',
    ],
)
def test_a_record_is_found_bare_fenced_or_among_words(reply):
    model = saying(reply)
    assert json_team(model, expert="none").ask(ASKED).answer == {"city": "Oslo", "nights": 3}
    assert model.requests[0].schema == TRIP


@pytest.mark.parametrize(
    "reply",
    [
        '{"city": "Oslo", "nights": 3',
        '{"nights": 3}',
        '{"city": "Oslo", "nights": "3"}',
        '{"city": "Oslo", "stars": 5}',
        '{"city": "Oslo"} or {"city": "Bergen"}',
        '{"city": "Oslo", "nights": 1e999}',
        "[" * 5000,
        Reply('{"city": "Oslo"}', cut_off=True),
    ],
    ids=range(8),
)
def test_what_breaks_the_schema_is_no_answer(reply):
    assert json_team(saying(reply), expert="none").ask(ASKED).status == "failed"


def test_confidence_is_by_field_and_the_records_is_their_product():
    drafts = [json.dumps({"city": "Oslo", "nights": n}) for n in (3, 3, 4)]
    result = json_team(saying(*drafts), policy="margin").ask(ASKED)
    assert result.provisional == {"city": "Oslo", "nights": 3}
    assert result.fields["nights"] < 0.5 < 0.9 < min(result.fields["city"], result.fields["pets"])
    assert math.prod(result.fields.values()) == pytest.approx(result.confidence)


def test_the_record_that_agrees_with_the_others_field_by_field_is_taken():
    trips = [("Oslo", 4, False), ("Bergen", 3, False), ("Oslo", 3, False)]
    drafts = [json.dumps(dict(zip(TRIP["properties"], trip, strict=True))) for trip in trips]
    result = json_team(saying(*drafts)).ask("Oslo or Bergen, 3 or 4 nights?")
    assert result.provisional == {"city": "Oslo", "nights": 3, "pets": False}


def test_the_field_that_people_keep_correcting_becomes_the_doubtful_one():
    model = Scripted(lambda request, n: json.dumps({"city": request.question.text.split()[-1], "nights": 2}))
    person = Person(lambda t: {"city": t.question.text.split()[-1], "nights": 2 + int(t.id, 16) % 2})
    team = json_team(model, expert=person)
    for n in range(30):
        team.ask(f"2 or 3 nights in Town{n}")
    fields = json_team(model).ask("2 or 3 nights in Oslo").fields
    assert fields["nights"] < 0.8 < 0.95 < fields["city"]


def test_a_reviewers_record_is_validated_and_may_be_typed_as_text():
    team = json_team(saying("?"), schema=Invoice)
    ticket = team.ask("An invoice").ticket
    typed = {
        "total": "12,5",
        "day": "2030-01-02",
        "currency": "eur",
        "to.city": "Oslo",
        "to.postcode": "0150",
    }
    for change, cause in [
        ({"day": "soon"}, "day: .*date"),
        ({"total": "1,200"}, "total"),
        ({"to.city": ""}, "city"),
    ]:
        with pytest.raises(InputError, match=cause):
            team.inbox.answer(ticket, typed | change)
    with pytest.raises(InputError, match="not JSON"):
        team.inbox.answer(ticket, "12.5 euros")
    team.inbox.answer(ticket, typed)
    invoice = Invoice.model_validate(team.ask("An invoice").answer)
    assert (invoice.total, invoice.to.postcode, invoice.lines, invoice.note) == (12.5, "0150", [], None)


def test_a_value_from_a_remembered_case_is_never_released():
    model = Scripted(lambda request, n: json.dumps({"city": "Oslo", "nights": 3}))
    team = Team(model, schema=TRIP, expert="none")
    team.train([{"question": ASKED, "expert": {"city": "Oslo", "nights": 3}}])
    copied = team.ask("Book 3 nights in Bergen")
    assert ASKED in prompt_of(model.requests[-1])
    assert (copied.status, copied.provisional, copied.solution) == ("failed", None, None)
    assert team.ask("Book 3 nights in OSLO for me").status == "answered"


def test_listed_values_and_proven_categories_may_come_from_remembered_cases():
    schema = {"properties": {"room": {"enum": ["single", "double"]}, "team": {"type": "string"}}}
    record = {"room": "double", "team": "front desk"}
    team = Team(saying(json.dumps(record)), schema=schema, expert="none")
    team.train([{"question": f"A bed for two on day {n}", "expert": record} for n in range(6)])
    assert team.ask("A bed for two on Sunday").answer == record


def test_a_files_unsure_records_are_drafted_again_once_there_are_cases():
    def script(request, n):
        has_cases = "Answer: {" in prompt_of(request)
        return json.dumps({"city": request.question.text.split()[-1] if has_cases else "unknown"})

    rows = [{"question": f"Book a room in Town{n}", "expert": {"city": f"Town{n}"}} for n in range(150)]
    results = Team(Scripted(script), schema=TRIP, expert="stored").run(rows)
    assert [result.answer for result in results] == [row["expert"] for row in rows]
    assert results.summary.asked < 90


@pytest.mark.parametrize("header", ["City;Nights;pets", "expert.city;expert.nights;expert.pets"])
def test_fields_are_columns_both_ways(tmp_path, header):
    (tmp_path / "q.csv").write_text(f"question;{header}\n{ASKED};Oslo;3;yes\nRome please;Rome;;\nHm;;;\n")
    (tmp_path / "trip.json").write_text(json.dumps(TRIP))
    results = json_team(saying("?"), schema="trip.json", expert="stored").run("q.csv", "out.csv")
    assert [r.answer for r in results] == [
        {"city": "Oslo", "nights": 3, "pets": True},
        {"city": "Rome"},
        None,
    ]
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        table = list(csv.DictReader(file, delimiter=";"))
    assert [(row["city"], row["nights"], row["pets"]) for row in table] == [
        ("Oslo", "3", "True"),
        ("Rome", "", ""),
        ("", "", ""),
    ]


def test_a_workbook_of_results_trains_another_home(tmp_path):
    record = {
        "total": 1200.5,
        "day": "2030-01-02",
        "currency": "EUR",
        "to": {"city": "=Oslo"},
        "lines": ["a"],
        "note": None,
    }
    (tmp_path / "q.jsonl").write_text(json.dumps({"question": "An invoice", "expert": record}))
    json_team(saying("?"), schema=Invoice, expert="stored").run("q.jsonl", "out.xlsx")
    from openpyxl import load_workbook

    book = load_workbook("out.xlsx")
    book.active.delete_cols([cell.value for cell in book.active[1]].index("expert") + 1)
    book.save("taught.xlsx")
    other = json_team("none", schema=Invoice, home="other")
    assert other.train("taught.xlsx").imported == 1
    assert Team(home="other").ask("An invoice").answer == record


def test_a_schema_with_a_new_description_keeps_what_was_learned():
    json_team("none").train([{"question": ASKED, "expert": {"city": "Oslo"}}])
    assert json_team("none", schema=TRIP | {"description": "A trip."}).ask(ASKED).source == "memory"
    assert json_team("none", schema=Address).ask(ASKED).status == "waiting"


def test_one_calls_schema_is_not_the_homes():
    team = Team(saying('{"city": "Oslo"}'), encoder="none", expert="none")
    assert team.ask(ASKED, schema=Address).answer == {"city": "Oslo"}
    assert team.ask(ASKED).answer == '{"city": "Oslo"}'


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"schema": "missing.json"}, "missing.json: cannot be read"),
        ({"schema": "{oops"}, "not JSON"),
        ({"schema": {"type": "dict"}}, "no valid JSON Schema"),
        ({"schema": {"$ref": "file:///no/such/schema.json"}}, "no valid JSON Schema"),
        ({"schema": {"properties": {f"f{n}": {} for n in range(501)}}}, "more than 500 fields"),
        ({"schema": TRIP, "kind": "label"}, "no other --kind"),
    ],
)
def test_a_bad_schema_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        Team("none", **options)


def test_an_object_as_gold_needs_a_schema():
    with pytest.raises(InputError, match="needs --schema"):
        Team("none", encoder="none").run([{"question": ASKED, "gold": {"city": "Oslo"}}])


def test_json_that_a_prompt_asks_for_is_checked():
    def ask(*replies):
        return Team(saying(*replies), encoder="none", policy="margin", audit_rate=0).ask(f"As JSON {replies}")

    assert ask('{"a": 1, "b": {"c": 2}').status == ask('```json\n[{"a": 1}\n```').status == "waiting"
    assert ask('{"a": 1, "b": 2}', '```json\n{"b": 2,\n "a": 1}\n```').status == "answered"
    assert ask('{"a": "Yes"}', '{"a": "yes"}').status == "waiting"
    assert ask("[1] See the manual.").status == "answered"


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
)


@given(st.dictionaries(st.text(max_size=4), VALUES, max_size=4), st.data())
def test_a_record_agrees_with_itself_in_any_layout_and_no_cut_of_it_is_read(record, data):
    kind, question, text = Json(), Question("?"), json.dumps(record)
    laid_out = kind.extract(json.dumps(dict(reversed(record.items())), indent=2), question)
    assert kind.same(kind.extract(text, question), laid_out, question)
    assert kind.extract(text[: data.draw(st.integers(0, len(text) - 1))], question) is None


def test_eval_compares_methods_on_records(tmp_path):
    def script(request, n):
        return json.dumps(
            {"city": request.question.text.split()[-1] if len(request.question.text) % 3 else "?"}
        )

    towns = ["T" + "o" * n + "wn" for n in range(1, 31)]
    rows = [{"question": f"To {town}", "gold": {"city": town}, "expert": {"city": town}} for town in towns]
    report = Evaluation(Scripted(script), schema=TRIP, encoder="none").run(rows, tmp_path / "report")
    assert "to reach 100.0% accuracy; the team alone reaches 66.7%" in report["headline"]


@pytest.mark.parametrize(
    ("field", "typed", "value"),
    [
        *(("n", typed, 1200.5) for typed in ("1,200.5", "1.200,5", "1\xa0200,5", "$1200.50", "１２００．５")),
        ("n", "1,200,000", 1_200_000),
        ("n", "0,125", 0.125),
        ("n", "-007", -7),
        *(("n", typed, None) for typed in ("1,200", "about 5", "NaN", "inf", "#DIV/0!", "1,2,3")),
        *(("d", typed, "2026-03-14") for typed in ("14/03/2026", "3/14/2026", "14 Mar 2026", "2026/03/14")),
        ("d", "2026/03/04", "2026-03-04"),
        *(("d", typed, None) for typed in ("3/4/2026", "March 2026", "14 March", "46095", "9" * 40)),
    ],
)
def test_a_typed_number_or_date_is_read_unless_it_is_ambiguous(field, typed, value):
    kind = Json(
        json.dumps({"properties": {"n": {"type": "number"}, "d": {"type": "string", "format": "date"}}})
    )
    answer = kind.extract_trusted(json.dumps({field: typed}), Question("?"))
    assert (answer and json.loads(answer)[field]) == value


def test_an_invented_value_is_asked_about_where_values_stand_in_their_questions():
    model = Scripted(
        lambda request, n: json.dumps({"city": request.question.text.split()[-1].replace("Delft", "Paris")})
    )
    team = json_team(model, expert=Person(lambda ticket: {"city": ticket.question.text.split()[-1]}))
    assert [team.ask(f"To Town{n}").source for n in range(30)][-5:].count("team") >= 4
    result = json_team(model).ask("To Delft")
    assert result.status == "waiting" and result.fields["city"] < 0.5 < 0.9 < result.fields["nights"]


def test_the_teams_own_results_teach_nothing():
    team = json_team(saying('{"city": "Oslo"}'), expert="none")
    team.train([{"question": "To Rome", "expert": {"city": "Rome"}}])
    Path("q.csv").write_text("question\nTo Rome\nTo Bergen\n")
    team.run("q.csv", "out.csv")
    assert json_team("none", home="other").train("out.csv").imported == 1
