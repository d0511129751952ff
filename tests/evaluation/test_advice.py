import json
from pathlib import Path

import pytest
from scripted import Scripted

from handraise import Evaluation, InputError

INNS = [
    {"name": "Anchor", "area": "north", "price": "40 pounds"},
    {"name": "Bell", "area": "south", "price": "90 pounds"},
    {"name": "Crown", "area": "south", "price": "free"},
]


def request(text, attribute, operator, value):
    conditions = [{"attribute": attribute, "operator": operator, "value": value}]
    return {"request": text, "catalog": "inns.json", "conditions": conditions}


REQUESTS = [
    request("a north inn", "area", "in", ["north"]),
    request("a south inn", "area", "not in", ["north"]),
    request("north", "price", "<=", 10),  # its words do not say what is wanted
    request("price > 100 pounds", "price", ">=", 100),
]


def anchor():
    return Scripted(lambda request, _: next((each for each in request.allowed if "Anchor" in each), "Anchor"))


def evaluate(model, requests=REQUESTS, out=None, **options):
    Path("inns.json").write_text(json.dumps(INNS))
    return Evaluation(model, catalog=".", encoder="none", **options).run(requests, out)


def test_advice_is_graded_by_its_true_conditions_and_resumes():
    methods = "handraise,single-shot,paper,filter"
    report = evaluate(anchor(), out="out", methods=methods)
    figures = {
        name: (round(3 * m["accuracy"]), m["violations"], m["refused"])
        for name, m in report["methods"].items()
    }
    assert figures["handraise"] == figures["filter"] == (2, 1, 1) and figures["single-shot"] == (1, 3, 0)
    assert report["methods"]["paper"]["calls"] >= 4 and report["methods"]["filter"]["tokens"] == 0
    assert "67% of the requests that can be met" in report["headline"]
    [failure] = report["failures"]["cases"]
    assert failure["facts"]["True conditions"] == "price is at most 10"
    assert report["headline"] in Path("out/report.html").read_text()
    assert evaluate(idle := anchor(), work="out/work", methods=methods)["methods"] == report["methods"]
    assert idle.requests == []


def test_the_right_rows_can_be_named_and_one_question_is_answered():
    asked = {"request": "not in the south", "catalog": "inns.json", "right": ["Anchor"]}
    impossible = {"request": "price > 100", "catalog": "inns.json", "right": []}
    report = evaluate(None, [asked, impossible], methods="filter")
    figures = report["methods"]["filter"]
    assert (figures["unsure"], figures["settled"], figures["settled after a question"]) == (0.5, 0.5, 1)
    assert report["failures"]["cases"][0]["facts"]["Asked"] == "What do you mean by “not in the south”?"


def test_without_conditions_success_is_called_self_judged():
    report = evaluate(None, [{"request": "a north inn", "catalog": "inns.json"}], methods="filter,paper")
    assert "by its own judgement" in report["headline"] and "--model" in report["skipped"]["paper"]


@pytest.mark.parametrize(
    ("requests", "said"),
    [
        ([request("an inn", "area", "<=", ["north"])], "request 1: `conditions`"),
        ([{"request": "an inn", "catalog": "../other.json"}], "no catalogue other.json"),
        ([*REQUESTS, {"request": "an inn", "catalog": "inns.json"}], "every request, or for none"),
    ],
)
def test_bad_requests_are_refused(requests, said):
    with pytest.raises(InputError, match=said):
        evaluate(None, requests)
