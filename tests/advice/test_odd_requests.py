"""Numbers, signs and lists that were once read as another constraint, and any text at all."""

import asyncio
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handraise import Catalogue, InputError, Wish
from handraise.advice.reading.reader import Reader, read_alone
from handraise.advice.search import Search

ROWS = [
    {"name": f"Box {n}x", "make": make, "price": f"£{n},000", "temperature": n - 20, "lock": lock}
    for n, make, lock in [(1, "Ford", "yes"), (9, "Skoda", "no"), (30, "Marks and Sons", "no")]
]
READER = Reader(Search(Catalogue(ROWS), None))


def conditions(request, *require):
    reading = asyncio.run(READER.read(Wish(request, require)))
    return [condition for each in reading.constraints for condition in each.conditions]


@pytest.mark.parametrize(
    ("text", "reading"),
    [
        ("over £15 000", "price > 15000"),
        ("over £15'000", "price > 15000"),
        ("over £2m", "price > 2000000"),
        ("under twenty-five thousand pounds", "price < 25000"),
        ("under one hundred and fifty pounds", "price < 150"),
        ("between £9000 and £5000", "price >= 5000; price <= 9000"),
        ("a box > £9000", "price > 9000"),
        ("a box ≥ £9000", "price >= 9000"),
        ("a box != Ford", "make != ford"),
        ("temperature below -5", "temperature < -5"),
    ],
)
def test_a_number_is_read_whole_and_with_its_signs(text, reading):
    assert "; ".join(map(str, conditions(text))) == reading


@pytest.mark.parametrize(
    "number",
    ["£15.000", "£12,50", "£1,5k", "£1e4", "10^4", "1 1/2 grand", "half a million", "a million and a half"],
)
def test_a_number_in_doubt_lets_no_row_pass(number):
    for side in ("over", "under"):
        assert not READER.search.judge(conditions(f"{side} {number}"))[0].any()


@given(st.integers(1_000, 10**9), st.sampled_from([",", " ", "'", "\u202f", ""]))
def test_any_grouping_of_digits_gives_the_same_bound(number, mark):
    assert [*map(str, conditions(f"over £{number:,}".replace(",", mark)))] == [f"price > {number}"]


@pytest.mark.parametrize(
    "text",
    [
        *("make != Ford, Skoda", "make != Ford or Skoda", "make != Ford and make != Skoda", "make != [Ford]"),
        *("make not in Ford and Skoda", "price not in 1,000", "price != 1k", "price != $1000", "lock != 1"),
    ],
)
def test_an_exclusion_that_would_exclude_nothing_is_refused(text):
    with pytest.raises(InputError):
        conditions("a box", text)


def test_values_may_hold_what_parts_a_list():
    for text in ("make != Marks and Sons", "price in 1,000, 9,000"):
        assert list(READER.search.judge(conditions("a box", text))[0]) == [True, True, False]


def test_too_many_numbers_are_refused():
    with pytest.raises(InputError, match="200 numbers"):
        Wish("£1-" * 201)


PIECES = [
    *(
        "1",
        "000",
        "٣",
        "²",
        "½",
        "1e",
        ",",
        ".",
        "/",
        "^",
        "-",
        " ",
        "'",
        "\n",
        "(",
        "£",
        "<",
        "=",
        "!",
        "\u0301",
    ),
    *("price ", "make ", "Ford ", "not ", "n't ", "or ", "in ", "and ", "between ", "under ", "cheapest "),
    *("a ", "half ", "twenty ", "five ", "hundred ", "million ", "k ", "temperature ", "İ", "ſ"),
]
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=2), min_size=1, max_size=12).map("".join)


@given(TEXTS, TEXTS)
def test_any_text_is_read_or_refused(request, require):
    with suppress(InputError):
        assert READER.search.judge(conditions(request, require))[0].shape == (len(ROWS),)
        assert read_alone(Wish(request, (require,))).constraints
