import asyncio
from pathlib import Path

import pytest
from advice_shop import LAPTOPS
from hypothesis import given
from hypothesis import strategies as st

from handraise import Catalogue, InputError, Wish
from handraise.advice import catalogue as catalogues
from handraise.advice.constraints import structured
from handraise.advice.reading.reader import Reader, read_alone
from handraise.advice.search import SHORTLIST, Search
from handraise.models.encoder import Encoder

SHOP = Reader(Search(Catalogue(LAPTOPS), None))
ACERS, DELLS = {"Aero 13", "Aero 13 Plus"}, {"Brick", "Mystery"}


def fitting(request="a laptop", *require, reader=SHOP):
    reading = asyncio.run(reader.read(Wish(request, require)))
    met, _ = reader.search.judge([c for each in reading.constraints if each.hard for c in each.conditions])
    return {reader.search.catalogue.name(row) for row in met.nonzero()[0]}


@pytest.mark.parametrize(
    ("constraint", "names"),
    [
        ("brand = acer", ACERS),
        ("Brand=='Dell'", DELLS),
        ("colour != black", ACERS | {"Slate"}),
        ("price.new < 899.5", {"Aero 13", "Brick"}),
        ("price.new ≤ 899.5", {"Aero 13", "Brick", "Slate"}),
        ("price.new>1000", {"Aero 13 Plus"}),
        ("price.new = 400.0", {"Brick"}),
        ("weight >= 1.6", {"Brick", "Slate"}),
        ("brand in [Dell, Lenovo]", DELLS | {"Slate"}),
        ("brand not in dell, lenovo", ACERS),
        ("ports contains hdmi", {"Aero 13", "Brick"}),
        ("ports != hdmi", {"Aero 13 Plus"}),
        ("touchscreen = true", {"Aero 13 Plus", "Slate"}),
        ("backlit keyboard", {"Aero 13"}),
        ("an Acer with a backlit keyboard", {"Aero 13"}),
        ("a quiet Acer", {"Aero 13"}),
        ("no backlit keyboard", {"Aero 13 Plus"}),
        ("nickel-free", set()),
        ("waterproof", set()),
        ("a waterproof Dell", set()),
        ("under 3 inches", set()),
        ("not over 3 inches", set()),
    ],
)
def test_a_stated_constraint_is_never_met_by_an_unknown(constraint, names):
    assert fitting("a laptop", constraint) == names


@pytest.mark.parametrize(
    ("request_", "names"),
    [
        ("A Dell or a Lenovo, please", DELLS | {"Slate"}),
        ("anything but a Dell", ACERS | {"Slate"}),
        ("Neither Acer nor Dell", {"Slate"}),
        ("not Acer, Dell or Lenovo", set()),
        ("I don't want a Dell, and it must be silver", {"Aero 13"}),
        ("Dell is out. Not blue either.", {"Aero 13"}),
        ("nothing other than Lenovo", {"Slate"}),
        ("no more than $650", {"Aero 13", "Brick"}),
        ("I can't pay over 500", {"Brick"}),
        ("between 600 and 900 dollars", {"Aero 13", "Slate"}),
        ("1.3 kg or less, without a touchscreen", {"Aero 13"}),
        ("a cheap one", {"Aero 13", "Brick"}),
        ("an Acer, ideally black", ACERS),
        ("an Acer; I don't mind if it is black", ACERS),
        ("an Acer, but not the Aero 13 Plus", {"Aero 13"}),
        ("a Lennovo", {"Slate"}),
    ],
)
def test_constraints_inside_a_request(request_, names):
    assert fitting(request_) == names


@pytest.mark.parametrize(
    ("constraint", "message"),
    [
        ("brnad = Dell", "did you mean 'brand'"),
        ("color in red, blue", "did you mean 'colour'"),
        ("price < 100", "did you mean 'price.new'"),
        ("zzz > 1", "it has name, brand"),
        ("weight < heavy", "needs a number"),
        ("brand < 3", "nothing to compare"),
        ("weight <", "attribute, operator, value"),
    ],
)
def test_a_faulty_constraint_is_refused(constraint, message):
    with pytest.raises(InputError, match=message):
        structured(constraint, SHOP.search.catalogue)


def test_dates_times_and_decimal_commas():
    Path("trains.csv").write_text(
        "name;leaves;day;fare\nEarly;9:05;2030-01-02;3,5\nLate;17:30;2030-02-01;12\n"
    )
    reader = Reader(Search(Catalogue.read("trains.csv"), None))
    for constraint in "leaves < 10:00", "day <= 2030-01-31", "fare < 4":
        assert fitting("a train", constraint, reader=reader) == {"Early"}


def test_paraphrase_and_values_that_no_row_has():
    kinds = ["sofa", "table", "lamp", "rug", "wardrobe", "bed"]
    countries = ["Swedish", "Italian", "Japanese", "French"]
    rows = [{"name": f"P{n}", "category": kinds[n % 6], "origin": countries[n % 4]} for n in range(12)]
    reader = Reader(Search(Catalogue(rows), Encoder()))
    assert fitting("a couch for my flat", reader=reader) == {"P0", "P6"}
    assert fitting("a carpet that isn't Italian", reader=reader) == {"P3"}
    assert fitting("a Danish lamp", reader=reader) == set()


def test_only_a_shortlist_of_a_large_catalogue_is_embedded():
    class Counting(Encoder):
        texts = 0

        def encode(self, texts):
            self.texts += len(texts)
            return super().encode(texts)

    rows = [{"name": f"Part {n}", "about": "a brass hinge" if n == 4321 else "a bolt"} for n in range(5000)]
    search = Search(Catalogue(rows), encoder := Counting())
    assert search.best("hinges", search.everything, 3)[0] == 4321
    assert encoder.texts <= SHORTLIST + 1


def test_catalogues_that_are_refused(monkeypatch):
    monkeypatch.setattr(catalogues, "MAX_ROWS", 4)
    for rows, message in (LAPTOPS, "more than 4 rows"), ([], "no rows"), (["text"], "must map names"):
        with pytest.raises(InputError, match=message):
            Catalogue(rows)


def test_without_a_catalogue_bounds_in_the_request_are_constraints():
    reading = read_alone(Wish("Suggest a bar for under 15 euros, but not a loud one"))
    assert {c.text for c in reading.constraints} == {"under 15 euros", "not a loud one"}


WORDS = "not no , . or but under between and 5 $ 1.5 kg Dell cheap free n't ideally - ½ ¨ brand = in must"


@given(st.lists(st.sampled_from(WORDS.split()) | st.text(max_size=4), min_size=1, max_size=12).map(" ".join))
def test_any_text_is_read_or_refused_in_one_line(text):
    try:
        assert fitting(text, text) <= fitting(text) | fitting("a laptop", text)
        assert read_alone(Wish(text, (text,))).constraints[0].text == text
    except InputError as error:
        assert "\n" not in str(error)
