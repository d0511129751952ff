import json
from pathlib import Path

import pytest
from advice_shop import LAPTOPS
from serving import serving

from handraise import Catalogue, InputError, Team
from handraise.advice.catalogue.quantities import quantities
from handraise.questions.tables import read_table


@pytest.mark.parametrize("name", ["advice.csv", "advice.xlsx"])
def test_a_table_of_advice_holds_nested_fields_as_json(name):
    Team("none", encoder="none").advise_all(["a Lenovo", "a black Acer"], name, catalog=LAPTOPS)
    found, refused = (record.cells for record in read_table(name))
    assert (found["status"], json.loads(found["item"])) == ("recommended", LAPTOPS[-1])
    assert refused["status"] == "none"
    assert [each["text"] for each in json.loads(refused["constraints"])] == ["black", "Acer"]


def prices(content):
    Path("shop.csv").write_text(content)
    price = Catalogue.read("shop.csv").attributes["price"]
    return price.numbers[0, price.codes].tolist()


@pytest.mark.parametrize(
    "content",
    [
        'name,price\na,"1,299.5"\nb,"2,100"\nc,0.125',
        'name,price\na,"1299,5"\nb,2100\nc,"0,125"',
        "name;price\na;1.299,50 €\nb;2.100 €\nc;0,125 €",
        "name;price\na;1\xa0299,5\nb;2 100\nc;0,125",
        "name;price\na;1'299.5\nb;2'100\nc;0.125",
    ],
)
def test_a_catalogues_numbers_as_countries_write_them(content):
    assert prices(content) == [1299.5, 2100, 0.125]


def test_an_ambiguous_number_goes_by_the_other_columns_or_is_refused():
    assert prices("name;price;kg\na;2.100;1,5") == prices('name,price\na,"2,100"') == [2100]
    with pytest.raises(InputError, match=r"'2\.100' under 'price' may have a decimal comma"):
        prices("name;price\na;2.100")


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("under 4,00 €", [4]),
        ("1.299,50 or 0,125", [1299.5, 0.125]),
        ("4,000, or 2, 3", [4000, 2, 3]),
        ("1,2,3", [1, 2, 3]),
    ],
)
def test_a_comma_in_a_request_is_a_decimal_one_only_where_it_can_be_nothing_else(text, numbers):
    assert [each.number for each in quantities(text)] == numbers


def test_the_page_says_what_was_left_out_of_an_uploaded_catalogue():
    with serving(Team("none", encoder="none")) as served:
        client, content = served.client(), "Menu\ndish;price\nSoup;3,20\nPie;4,00\nTotal;7,20\n"
        client.post("/advice/catalogues", files={"file": ("menu.csv", content)})
        page = client.get("/advice").text
    assert "2 rows" in page and "Skipped a row of totals: row 5." in page
