import json

import pytest
from advice_shop import LAPTOPS

from handraise import Team
from handraise.questions.tables import read_table


@pytest.mark.parametrize("name", ["advice.csv", "advice.xlsx"])
def test_a_table_of_advice_holds_nested_fields_as_json(name):
    Team("none", encoder="none").advise_all(["a Lenovo", "a black Acer"], name, catalog=LAPTOPS)
    found, refused = (record.cells for record in read_table(name))
    assert (found["status"], json.loads(found["item"])) == ("recommended", LAPTOPS[-1])
    assert refused["status"] == "none"
    assert [each["text"] for each in json.loads(refused["constraints"])] == ["black", "Acer"]
