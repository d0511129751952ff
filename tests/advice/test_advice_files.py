import json
from pathlib import Path

import pytest
from advice_shop import LAPTOPS

from handraise import Catalogue, InputError, Team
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
