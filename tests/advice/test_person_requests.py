"""The requests that advice is measured on, and their grader."""

import json
from pathlib import Path

from handraise.evaluation.conditions import passes, read_conditions

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
SETS = MEASURED, DEVELOPMENT = [
    [json.loads(line) for line in (BENCHMARKS / f"advice_requests{suffix}.jsonl").read_bytes().splitlines()]
    for suffix in ("_second", "_dev")
]


def test_the_sets_are_apart_and_a_fifth_of_each_is_impossible():
    assert len({each["request"] for each in MEASURED + DEVELOPMENT}) == 90
    assert [sum(not each["possible"] for each in rows) for rows in SETS] == [12, 6]


def test_only_a_real_row_that_is_known_to_fit_passes():
    written = [
        {"attribute": "area", "operator": "not in", "value": ["east"]},
        {"attribute": "fee", "operator": "<=", "value": 3},
    ]
    conditions = read_conditions(written, "here")
    cells = [("west", "free"), ("west", "2.50 pounds"), ("west", "5 pounds"), ("east", "free"), ("?", "free")]
    rows = [{"area": area, "fee": fee} for area, fee in cells] + [{"fee": "free"}]
    assert [passes(row, conditions, rows) for row in rows] == [True, True, False, False, False, False]
    assert not passes({"area": "north", "fee": "free"}, conditions, rows)
    assert not passes(None, conditions, rows)


def test_each_possible_flag_is_true_of_the_catalogue(public_data):
    for request in MEASURED + DEVELOPMENT:
        rows = json.loads((public_data / "advice" / request["catalog"]).read_bytes())
        conditions = read_conditions(request["conditions"], request["id"])
        assert request["possible"] == any(passes(row, conditions, [row]) for row in rows), request["id"]
