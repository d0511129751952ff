"""What is read with no model, the question for the person, and what becomes of their answer."""

import json
from pathlib import Path

import pytest
from advice_shop import CASES, reading

from handraise import InputError, Team

DISHES, FLATS, LAPTOPS = (CASES / f"{name}.csv" for name in ("dishes", "flats", "laptops"))
REQUESTS = [json.loads(line) for line in (CASES / "requests.jsonl").read_text(encoding="utf-8").splitlines()]
ALLERGY = "I am allergic to peanuts"


@pytest.fixture
def team():
    with Team("none", encoder="none") as team:
        yield team


def test_with_no_model_every_everyday_request_is_right_or_unsure(team):
    statuses = []
    for case in REQUESTS:
        advice = team.advise(case["request"], catalog=CASES / case["catalog"], require=case["require"])
        assert advice.status == "unsure" or advice.name in (case["right"] or [None]), case
        statuses.append(advice.status)
    assert statuses.count("recommended") == 3


@pytest.mark.parametrize(
    ("request_", "name"),
    [
        ("a blue Lenovo laptop", "IdeaPad Slim 3"),
        ("HP, touchscreen", "Pavilion 14"),
        ("highest weight", "TUF Gaming A17"),
    ],
)
def test_exact_values_need_no_model(team, request_, name):
    advice = team.advise(request_, catalog=LAPTOPS)
    assert (advice.name, advice.confidence) == (name, 1)


@pytest.mark.parametrize(
    "request_",
    ["no rice", "peanuts? no", "no peanuts, soy", "gluten-free", "-milk", "a pizza", "cheap", "不 rice"],
)
def test_anything_else_is_never_guessed(team, request_):
    assert team.advise(request_, catalog=DISHES).status == "unsure"


def test_a_word_beside_stated_constraints_is_not_taken_for_the_name_of_the_file(team):
    asked = team.advise("a Toshiba", catalog=LAPTOPS, require="price < 900")
    assert asked.status == "unsure" and "“a Toshiba”" in asked.clarify.question


def test_a_misspelling_is_not_applied_to_another_column(team):
    advice = team.advise("a laptop", catalog=LAPTOPS, require="wieght under 1.3")
    assert advice.clarify.options == (
        "Weight (kg) is at most 1.3",
        "Weight (kg) is at least 1.3",
        "It does not matter",
    )


@pytest.mark.parametrize("answer", [2, "2", "ingredients has no peanuts", "Allergens != peanuts; price < 15"])
def test_an_answer_is_an_option_its_number_or_constraints(team, answer):
    asked = team.advise(ALLERGY, catalog=DISHES, require="price > 10")
    advice = team.clarify(asked.id, answer)
    assert advice.name != "Satay bowl" and advice.status in ("recommended", "none")
    assert team.clarify(asked.id, answer).id == advice.id


def test_other_words_are_read_and_if_they_ask_for_nothing_the_question_stands():
    readings = {
        "something light": [("light", "other", "has", "light")],
        "below 5": [("below 5", "Price", "<", "5")],
    }
    team = Team(reading(readings, needs=True), encoder="none")
    asked = team.advise("something light", catalog=DISHES)
    assert asked.clarify.question == "“light” cannot be checked in the catalogue. Does it matter?"
    again = team.clarify(asked.id, "yes")
    assert again.clarify == asked.clarify and "“yes” was not understood" in again.notes[0]
    assert team.clarify(again.id, "below 5").name == "Halloumi wrap"
    assert team.clarify(asked.id, "It is essential, even if nothing fits").status == "none"


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (0, "from 1 to 3"),
        ("9" * 30, "from 1 to 3"),
        (" ", "from 1 to 3"),
        ("prise < 3", "did you mean"),
        ("x" * 4001, "4,000"),
    ],
)
def test_a_faulty_answer_is_refused(team, answer, message):
    with pytest.raises(InputError, match=message):
        team.clarify(team.advise(ALLERGY, catalog=DISHES).id, answer)


def test_only_unsure_advice_takes_an_answer_and_it_takes_no_decision(team):
    with pytest.raises(InputError, match="asks no question"):
        team.clarify(team.advise("rice", catalog=DISHES).id, 1)
    with pytest.raises(InputError, match="nothing to accept"):
        team.decide(team.advise(ALLERGY, catalog=DISHES).id, True)


def test_an_answer_is_remembered_for_that_person_catalogue_and_clause(team):
    def status(request=ALLERGY, catalog=DISHES, **options):
        return team.advise(request, catalog=catalog, **options).status

    answered = team.clarify(team.advise(ALLERGY, catalog=DISHES).id, 2)
    with Team("none", encoder="none") as later:
        assert later.advise(ALLERGY.upper(), catalog=DISHES, require="rice").name == "Mushroom risotto"
    Path("dishes.csv").write_text(DISHES.read_text())
    others = (
        status("I love peanuts"),
        status(person="bob"),
        status(catalog="dishes.csv"),
        status(method="no-memory"),
    )
    assert set(others) == {"unsure"}
    team.forget(answered.id)
    assert status() == "unsure"


def test_a_revision_replaces_the_reading_and_takes_back_an_answer_that_it_changes(team):
    mistaken = team.clarify(team.advise(ALLERGY, catalog=DISHES).id, 1)
    revised = team.revise(mistaken.id, require="Allergens has no peanuts", prefer="highest price")
    assert (mistaken.name, revised.name, len(revised.constraints)) == ("Satay bowl", "Mushroom risotto", 2)
    assert team.advise(ALLERGY, catalog=DISHES).status == "unsure"


def test_with_no_model_a_reason_is_asked_about_against_the_rejected_row(team):
    first = team.advise("a flat", catalog=FLATS, prefer="rent = 950")
    asked = team.decide(first.id, False, "rent is too high")
    assert team.clarify(asked.id, "Rent pcm is under £950").name == "5 Arbury Court"


def test_a_request_is_read_again_if_its_column_has_gone(team):
    Path("teas.csv").write_text("name,origin\nSencha,Japan\nMatcha,Japan\nAssam,India\n")
    first = team.advise("Japan", catalog="teas.csv")
    Path("teas.csv").write_text("name,country\nGyokuro,Japan\nAssam,India\n")
    assert team.decide(first.id, False).name == "Gyokuro"
