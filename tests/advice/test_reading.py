"""How plain language is understood, on model-written requests over a synthetic catalogue of cars."""

import asyncio
import json
import random
from pathlib import Path

import pytest

from handraise import Catalogue, Team, Wish
from handraise.advice.reading.reader import Reader
from handraise.advice.search import Search
from handraise.advice.types import Rejection

pick = random.Random(0).choice
CARS = [
    {
        "name": f"Car {n}x",
        "make": pick(["Ford", "Skoda", "Toyota"]),
        "fuel": pick(["petrol", "diesel", "hybrid"]),
        "colour": pick(["red", "blue", "grey"]),
        "depot": pick(["north", "south", "centre"]),
        "price": f"£{n % 30 + 1},000",
        "mileage": str(pick(range(5, 120)) * 1000),
        "year": pick(range(2010, 2025)),
        "seats": pick([2, 5, 7]),
        "towbar": pick(["yes", "no"]),
    }
    for n in range(90)
]
GARAGE = Reader(Search(Catalogue(CARS), None))


def understood(request, *rejections):
    """A soft constraint has a tilde before it."""
    constraints = asyncio.run(GARAGE.read(Wish(request, rejections=rejections))).constraints
    return "; ".join("~" * (not each.hard) + str(c) for each in constraints for c in each.conditions)


@pytest.mark.parametrize(
    ("request_", "reading"),
    [
        ("I had a Ford last time, so not that again", "make != ford"),
        ("I had a Ford last time and loved it", "make = ford"),
        ("Diesel? No thanks. Something red.", "fuel != diesel; colour = red"),
        ("A diesel is the last thing I want", "fuel != diesel"),
        ("Fords are always a disappointment", "make != ford"),
        ("Fords are never dull", "make = ford; the row does not say 'dull'"),
        ("The north is too far, and so is the south", "depot != north; depot != south"),
        ("I drive a Skoda at the moment but want something different", "make != skoda"),
        ("My Ford broke down and I'm done with them", "make != ford"),
        ("I have never tried a hybrid", "fuel = hybrid"),
        ("Don't you have a red one?", "colour = red"),
        ("I wouldn't say no to a Toyota", "make = toyota"),
        ("I don't need a towbar", "~towbar != yes"),
        ("Red is fine and so is blue", "colour in red, blue"),
        ("A Ford. No wait, make that a Skoda", "make = skoda"),
        ("I don't want a Ford with a towbar", "make = ford; towbar != yes"),
        ("I'd take a hybrid over a diesel", "fuel = hybrid"),
        ("I've no interest in diesels", "fuel != diesel"),
        ("I don't mind any colour except red", "colour != red"),
        ("I don't mind if it is red", ""),
        ("One that is south of the centre", "depot = south"),
        ("A navy one on the outskirts", "colour = blue; depot != centre"),
    ],
)
def test_negation_reaches_what_it_is_about(request_, reading):
    assert understood(request_) == reading


@pytest.mark.parametrize(
    ("request_", "reading"),
    [
        ("under 15k", "price < 15000"),
        ("for £8,000-£12,000", "price >= 8000; price <= 12000"),
        ("for 10 to 12 thousand pounds", "price >= 10000; price <= 12000"),
        ("fewer than 60,000 miles", "mileage < 60000"),
        ("2018 or newer with seven seats", "year >= 2018; seats = 7"),
        ("not older than 2019", "year >= 2019"),
        ("at least 5 seats for £9,000", "seats >= 5; price <= 9000"),
        ("under 4 metres", "the row says 'under 4 metres'"),
        ("one that won't cost an arm and a leg", "price <= 20000"),
        ("one that doesn't cost the moon", "price <= 20000"),
        ("I can't afford the expensive ones", "price <= 20000"),
        ("money is no object", "~price > 20000"),
    ],
)
def test_numbers_and_prices(request_, reading):
    assert understood(request_) == reading


@pytest.mark.parametrize(
    ("request_", "shown"),
    [
        ("A Ford for 3 adults", "adults, 3"),
        ("A Ford? I don't think I could.", "I don't think I could"),
        ("A Ford at a depot", "depot"),
    ],
)
def test_what_is_not_understood_is_shown_and_lowers_the_confidence(request_, shown):
    team = Team("none", encoder="none")
    doubtful, plain = (team.advise(each, catalog=CARS) for each in (request_, "A Ford"))
    assert doubtful.notes == (f"Not checked: {shown}.",) and not plain.notes
    assert doubtful.confidence < plain.confidence


def test_an_attribute_that_is_only_named_does_not_pass_as_required():
    assert Team("none").advise("a car", catalog=CARS, require="a Ford with a colour").status == "none"


def test_a_file_names_what_its_rows_are_and_any_other_thing_is_doubted():
    Path("cars.json").write_text(json.dumps(CARS))
    team = Team("none", encoder="none")
    car, tractor = (team.advise(f"a red {thing}", catalog="cars.json") for thing in ("car", "tractor"))
    assert not car.notes and tractor.notes == ("Not checked: tractor.",)
    assert tractor.confidence < 0.7 < car.confidence


def test_a_superlative_is_relative_to_the_rows_that_fit_and_a_complaint_to_the_rejected_row():
    team, hybrids = Team("none", encoder="none"), [car for car in CARS if car["fuel"] == "hybrid"]
    first = team.advise("the hybrid with the lowest mileage", catalog=CARS)
    assert int(first.item["mileage"]) == min(int(car["mileage"]) for car in hybrids)
    assert team.advise("a hybrid", catalog=CARS, prefer="newest").item["year"] == max(
        c["year"] for c in hybrids
    )
    second = team.decide(first.id, False, "too old")
    newer = [car for car in hybrids if car["year"] > first.item["year"]]
    assert second.item == min(newer, key=lambda car: int(car["mileage"]))


@pytest.mark.parametrize(
    ("reason", "reading"),
    [
        ("no towbar", "towbar = yes"),
        ("it isn't blue", "colour = blue"),
        ("it's red", "colour != red"),
        ("I don't like blue either", "colour != blue"),
    ],
)
def test_a_reason_that_describes_the_rejected_row_asks_for_the_opposite(reason, reading):
    car = next(car for car in CARS if (car["colour"], car["towbar"]) == ("red", "no"))
    assert understood("a car", Rejection(car["name"], reason, car)) == reading


def test_a_misspelt_value_is_pointed_out():
    advice = Team("none", encoder="none").advise("red", catalog=CARS, require="make != Skodda")
    assert advice.notes == ("No row's make is 'skodda'; did you mean 'skoda'?",)
