"""Spelt-out constraints, which need no model, and what code makes of a catalogue's cells."""

from contextlib import suppress
from pathlib import Path

import pytest
from advice_shop import CASES, LAPTOPS
from hypothesis import given
from hypothesis import strategies as st

from handraise import Catalogue, InputError, Team
from handraise.advice.catalogue import table
from handraise.advice.catalogue.search import SHORTLIST, Search
from handraise.advice.constraints import Condition, Constraint
from handraise.advice.written import parse
from handraise.models.encoder import Encoder

SHOP = Catalogue(LAPTOPS)
SHEETS = {name: Catalogue.read(CASES / f"{name}.csv") for name in ("laptops", "flats", "dishes")}
ACERS, DELLS = {"Aero 13", "Aero 13 Plus"}, {"Brick", "Mystery"}


def fitting(text, catalogue=SHOP):
    conditions = parse(text, catalogue)
    assert conditions, "it was taken for plain language"
    return {catalogue.name(row) for row in Constraint(conditions).judge(catalogue)[0].nonzero()[0]}


def sheet(content):
    Path("sheet.csv").write_text(content)
    return Catalogue.read("sheet.csv")


@pytest.mark.parametrize(
    ("constraint", "names"),
    [
        ("brand = acer", ACERS),
        ("Brand=='Dell'", DELLS),
        ("colour != black", ACERS | {"Slate"}),
        ("price.new < 899.5", {"Aero 13", "Brick"}),
        ("price ≤ 899.5", {"Aero 13", "Brick", "Slate"}),
        ("price.new>1k", {"Aero 13 Plus"}),
        ("price.new = 400.0", {"Brick"}),
        ("price in 1,200, 400", {"Aero 13 Plus", "Brick"}),
        ("price < 500 dollars", {"Brick"}),
        ("weight >= 1.6", {"Brick", "Slate"}),
        ("weight < 1", {"Mystery"}),
        ("brand in [Dell, Lenovo]", DELLS | {"Slate"}),
        ("brand not in dell, lenovo", ACERS),
        ("ports contains hdmi", {"Aero 13", "Brick"}),
        ("ports != hdmi", {"Aero 13 Plus"}),
        ("touchscreen = true", {"Aero 13 Plus", "Slate"}),
        ("colour has blue", {"Aero 13 Plus", "Slate"}),
        ("brand = Lenovo or price < 500", {"Slate", "Brick"}),
        ("lowest price", {"Brick"}),
    ],
)
def test_a_stated_constraint_is_never_met_by_an_unknown(constraint, names):
    assert fitting(constraint) == names


@pytest.mark.parametrize(
    ("name", "constraint", "names"),
    [
        ("laptops", "Storage (GB) >= 1TB", {"Yoga 7", "Omen 16", "Zenbook 14"}),
        ("laptops", "storage >= 1 tb", {"Yoga 7", "Omen 16", "Zenbook 14"}),
        ("laptops", "Weight (kg) < 1210g", {"XPS 13", "Zenbook 14"}),
        ("laptops", "weight > 5 lbs", {"Omen 16", "TUF Gaming A17"}),
        ("laptops", "screen > 43 cm", {"TUF Gaming A17"}),
        ("laptops", "battery <= 300 minutes", {"Omen 16"}),
        ("laptops", "ram >= 32", {"Omen 16", "Zenbook 14"}),
        ("laptops", "price < 300 GBP", {"Chromebook 314"}),
        ("flats", "rent < £900", {"5 Arbury Court"}),
        ("flats", "available > 1 April 2027", {"18 Histon Road"}),
        ("flats", "available >= 01/05/2027", {"18 Histon Road"}),
        ("flats", "available = 2027-02-15", {"Flat 3, 8 Hills Road"}),
        ("flats", 'Address = "Flat 3, 8 Hills Road"', {"Flat 3, 8 Hills Road"}),
        ("dishes", "Ingredients = rice", {"Satay bowl", "Mushroom risotto"}),
        ("dishes", "Ingredients not in peanut, tahini, tomato", {"Green salad", "Mushroom risotto"}),
        ("dishes", "Allergens not in milk, nuts", {"Hummus plate"}),
        ("dishes", "Allergens has no milk, soy, sesame", {"Green salad"}),
        ("dishes", "highest price", {"Mushroom risotto"}),
    ],
)
def test_a_spreadsheets_units_lists_dates_and_headings(name, constraint, names):
    assert fitting(constraint, SHEETS[name]) == names


@pytest.mark.parametrize(
    ("constraint", "message"),
    [
        ("brnad = Dell", "did you mean 'brand'"),
        ("color in red, blue", "did you mean 'colour'"),
        ("zzz > 1", "it has name, brand"),
        ("weight < heavy", "needs a number"),
        ("brand < 3", "nothing to compare"),
        ("weight <", "attribute, operator, value"),
        ("weight < 3 inches", "is in kg, and inches cannot be converted"),
        ("price < €500", "cannot be converted"),
        ("price != £400", "cannot be converted"),
        ("price not in 1,000", "put a space after each comma"),
        ("brand != Acer, Dell", "not one value"),
        ("brand != Acer or Dell", "not one value"),
        ("brand != Acer and brand != Dell", "not one value"),
        ("brand not in Acer and Dell", "not one value"),
        ("touchscreen != 1", "yes or no"),
    ],
)
def test_a_faulty_constraint_is_refused(constraint, message):
    with pytest.raises(InputError, match=message):
        parse(constraint, SHOP)


@pytest.mark.parametrize(
    "text", ["parking in front", "available in March", "it has no stairs", "lowest floor"]
)
def test_plain_language_is_not_taken_for_a_spelt_out_constraint(text):
    assert parse(text, SHEETS["flats"]) == ()


def test_a_unit_is_not_dropped_where_the_column_has_none():
    disks = sheet("name,storage\nSmall,256\nLarge,2000\n")
    assert fitting("storage >= 512GB", disks) == {"Large"}
    with pytest.raises(InputError, match="does not say its unit"):
        parse("storage >= 1TB", disks)


def test_times_decimal_commas_and_dates_in_words():
    trains = sheet("name;leaves;day;fare\nEarly;9:05;2. März 2030;3,5\nLate;5:30 pm;Apr 1, 2030;12\n")
    for constraint in "leaves < 10:00", "leaves <= 5 pm", "day <= 2030-03-31", "fare < 4":
        assert fitting(constraint, trains) == {"Early"}


def test_ticks_spelt_out_units_and_times_of_day():
    rooms = sheet(
        "name,Area (sq ft),Area m²,from,lift\nOak,215,20,03-Mar-27,✓\nElm,484,45,2027-04-01 14:30,✗\n"
    )
    for constraint in "Area (sq ft) > 40 m2", "from = 1 April 2027", "from > 2027-03-03", "lift = no":
        assert fitting(constraint, rooms) == {"Elm"}
    with pytest.raises(InputError, match=r"did you mean 'Area \(sq ft\)' or 'Area m²'"):
        parse("area > 25", rooms)


def test_a_date_that_reads_in_two_ways_must_pass_in_both():
    assert fitting("day < 2030-03-01", sheet("name,day\nA,01/02/2030\nB,01/04/2030\n")) == {"A"}
    assert fitting("day < 2030-03-01", sheet("name,day\nA,01/13/2030\nB,01/04/2030\n")) == {"A", "B"}


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("name,kind,price\nA,x,1\nB,y,2\nC,y,3\nSumme,,6\n", "ABC"),
        ("name,kind,price\nA,x,1\nB,x,2\nx,,3\nC,y,4\nD,y,5\ny,,9\n,,12\nE,z,7\n", "ABCDE"),
        ("name,price\nA,1\nB,2\nC,3\nTotal,7\n", "ABC"),
        ("name,kind,price\nA,x,1\nB,y,2\nC,,4\n", "ABC"),
    ],
)
def test_rows_of_totals_are_left_out_and_no_others(content, names):
    assert "".join(row["name"] for row in sheet(content).rows) == names


@pytest.mark.parametrize(
    "content",
    [
        "name,weight,price\n,kg,EUR\nA,0.4,9\nB,1.2,3\n",
        "name,weight,price\nUnit,[kg],per piece\nA,0.4,9\nB,1.2,3\n",
        "name;weight;price\n;(kg);€\nA;0,4;9\nB;1,2;3\n",
    ],
)
def test_a_row_of_units_gives_the_columns_their_units(content):
    catalogue = sheet(content)
    advice = Team("none", encoder="none").advise("weight > 500 g", catalog=catalogue)
    assert (len(catalogue), advice.name) == (2, "B")


@pytest.mark.parametrize("first", ["A,,on request", "A,m,5", "A,,"])
def test_a_first_row_with_few_numbers_is_no_row_of_units(first):
    assert len(sheet(f"name,length,price\n{first}\nB,1,2\nC,3,4\n")) == 3


def test_a_misspelt_value_is_pointed_out():
    advice = Team("none", encoder="none").advise("a laptop", catalog=LAPTOPS, require="brand = Lennovo")
    assert advice.status == "none" and "did you mean 'Lenovo'" in advice.notes[0]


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
    monkeypatch.setattr(table, "MAX_ROWS", 4)
    for rows, message in (LAPTOPS, "more than 4 rows"), ([], "no rows"), (["text"], "must map names"):
        with pytest.raises(InputError, match=message):
            Catalogue(rows)


@given(st.integers(1, 3000), st.sampled_from(["<", "<=", ">", ">="]))
def test_a_bound_is_the_same_in_any_unit(grams, sign):
    assert fitting(f"weight {sign} {grams} g") == fitting(f"weight {sign} {grams / 1000}")


VALUES = st.lists(
    st.sampled_from(["a", "the", "or", "in", "not", "x,y", '5"', "<", "(b)", "'c'", "1"]),
    min_size=1,
    max_size=3,
)


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["=", "!=", "has", "has no"]),
            st.lists(VALUES.map(" ".join), min_size=1, max_size=2),
        ),
        min_size=1,
        max_size=2,
    )
)
def test_a_condition_reads_back_as_it_is_shown(alternatives):
    """The page shows the reading as text, and sends that text back."""
    conditions = tuple(Condition("Made in (or near)", sign, tuple(values)) for sign, values in alternatives)
    catalogue = Catalogue([{"name": "one", "Made in (or near)": "somewhere"}])
    assert parse(str(Constraint(conditions)), catalogue) == conditions


PIECES = [
    "price ",
    "brand ",
    "weight ",
    "lowest ",
    "in ",
    "has ",
    "no ",
    "or ",
    "not ",
    "kg",
    "Dell",
    "1e",
    "9",
]
PIECES += [*"1,.:/-<=!$\"'([ ²½٣\n"]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2), min_size=1, max_size=10).map("".join))
def test_any_text_is_read_or_refused_in_one_line(text):
    with suppress(InputError):
        parse(text, None)
    try:
        assert Constraint(parse(text, SHOP)).judge(SHOP)[0].shape == (len(SHOP),)
    except InputError as error:
        assert "\n" not in str(error)
