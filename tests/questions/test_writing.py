import errno
import os

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from handraise.errors import InputError
from handraise.questions.tables import read_table
from handraise.questions.types import Result
from handraise.questions.writing import as_record, check_output, write_results

SUFFIXES = ["jsonl", "json", "csv", "xlsx"]
RESULTS = [
    Result("007", "answered", "NA", solution='Έτσι,\n"二"', confidence=0.5, correct=False, trace=[{"a": 1}]),
    Result("8", "waiting", provisional="5", ticket="t1"),
]


def written(path, results):
    write_results(path, results)
    return [record.cells for record in read_table(path)]


def test_a_record_has_no_trace_and_correct_only_where_graded():
    graded, waiting = map(as_record, RESULTS)
    assert graded["correct"] is False
    assert waiting["answer"] is None
    assert "correct" not in waiting
    assert "trace" not in graded


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_results_read_back(tmp_path, suffix):
    path = tmp_path / f"out.{suffix}"
    assert written(path, []) == []
    first, second = written(path, iter(RESULTS))
    assert list(first) == list(as_record(RESULTS[0]))
    assert (first["id"], first["answer"], first["solution"]) == ("007", "NA", RESULTS[0].solution)
    assert (float(first["confidence"]), second["ticket"]) == (0.5, "t1")
    assert list(tmp_path.iterdir()) == [path]


def test_formulas_stay_text_and_negative_numbers_stay_numbers(tmp_path):
    texts = ["=1+1", "+1", "-1+2", "@A1", " =1", "\t1"]
    results = [Result("1", "answered", answer) for answer in [*texts, "-5", "-0.50", "007", "#N/A"]]
    answers = [cells["answer"] for cells in written(tmp_path / "out.csv", results)]
    assert answers == [*(f"'{text}" for text in texts), "-5", "-0.50", "007", "#N/A"]

    write_results(tmp_path / "out.xlsx", results)
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active["C"][1:]
    assert [cell.value for cell in cells] == [*texts, -5, -0.5, "007", "#N/A"]
    assert "".join(cell.data_type for cell in cells) == "ssssssnnss"


def test_text_too_long_for_a_cell_goes_on_in_the_next(tmp_path):
    solution = "😀\x1b[0m long " * 6000
    long, short = written(tmp_path / "out.xlsx", [Result("1", "answered", solution=solution), RESULTS[0]])
    parts = [text for name, text in long.items() if name.startswith("solution")]
    assert "".join(parts) == solution
    assert all(len(part.encode("utf-16-le")) <= 2 * 32_767 for part in parts)
    assert (short["solution (2)"], short["confidence"]) == (None, 0.5)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.sampled_from([*'a<&"\0\x0c\r\n \x85\u2028\uffff\ud800😀', "_x0041_", "_x0041"])).map("".join),
    st.sampled_from(["jsonl", "json", "xlsx"]),
)
def test_any_text_survives(tmp_path, text, suffix):
    [cells] = written(tmp_path / f"out.{suffix}", [Result("1", "answered", solution=f" a{text}")])
    assert cells["solution"] == f" a{text}"


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_full_disk_leaves_the_old_file(tmp_path, monkeypatch, suffix):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    path = tmp_path / f"out.{suffix}"
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space left"):
        write_results(path, RESULTS)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_a_private_file_stays_private_and_a_link_stays_a_link(tmp_path):
    target, link = tmp_path / "out.csv", tmp_path / "link.csv"
    target.touch(0o600)
    link.symlink_to(target)
    assert len(written(link, RESULTS)) == 2
    assert link.is_symlink()
    assert target.stat().st_mode & 0o777 == 0o600


def test_the_place_is_checked_without_a_trace(tmp_path):
    check_output(tmp_path / "out.csv")
    assert not list(tmp_path.iterdir())
    (tmp_path / "folder.csv").mkdir()
    for name, message in [("a.txt", "must end in"), ("no/a.csv", "No such"), ("folder.csv", "not a plain")]:
        with pytest.raises(InputError, match=message):
            check_output(tmp_path / name)
