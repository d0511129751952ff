"""The requests that advice is measured on, and their grader."""

import runpy
from pathlib import Path
from types import SimpleNamespace

grading = SimpleNamespace(**runpy.run_path(Path(__file__).parents[2] / "benchmarks" / "advice_grading.py"))
FIRST, SECOND, DEVELOPMENT = map(grading.load_requests, (grading.FIRST, grading.SECOND, grading.DEVELOPMENT))


def test_the_sets_are_apart_and_a_fifth_of_each_is_impossible():
    assert len({each["request"] for each in FIRST + SECOND + DEVELOPMENT}) == 150
    assert [sum(not each["possible"] for each in rows) for rows in (FIRST, SECOND, DEVELOPMENT)] == [
        12,
        12,
        6,
    ]


def test_only_a_real_row_that_is_known_to_fit_passes():
    request = {
        "conditions": [
            {"attribute": "area", "operator": "not in", "value": ["east"]},
            {"attribute": "fee", "operator": "<=", "value": 3},
        ]
    }
    cells = [("west", "free"), ("west", "2.50 pounds"), ("west", "5 pounds"), ("east", "free"), ("?", "free")]
    rows = [{"area": area, "fee": fee} for area, fee in cells] + [{"fee": "free"}]
    assert [grading.grade(request, row, rows) for row in rows] == [True, True, False, False, False, False]
    assert not grading.grade(request, {"area": "north", "fee": "free"}, rows)
    assert not grading.grade(request, None, rows)


def test_each_possible_flag_is_true_of_the_catalogue(public_data):
    assert grading.wrong_flags(FIRST + SECOND + DEVELOPMENT, public_data / "advice") == []
    assert grading.wrong_flags([FIRST[0] | {"possible": not FIRST[0]["possible"]}], public_data / "advice")
