import codecs
import io
import json
import os
import tracemalloc
from datetime import date, datetime
from pathlib import Path

import openpyxl
import pyarrow.parquet
import pytest
from scripted import plain_team, saying
from serving import eventually, serving

from handraise import Columns, InputError, Result
from handraise.team.arguments import Source

OWN = [
    ("text", "=A1?", "General"),
    ("=zip", "0123", "General"),
    ("shown", 7, "000"),
    ("share", -0.15, "0%"),
    ("day", datetime(2026, 1, 2), "dd/mm/yyyy"),
    ("paid", True, "General"),
    ("lookup", "#N/A", "General"),
    ("digits", "12", "General"),
]


def written(name, out, confidence=0.87654):
    source = Source(name, Columns(), None)
    source.check_output(out)
    source.write(out, (Result(row.id, "answered", "-4", confidence=confidence) for row in source.rows))
    return Path(out)


def lines(path):
    assert path.read_bytes().startswith(codecs.BOM_UTF8)
    return path.read_text("utf-8-sig").splitlines()


def workbook():
    book = openpyxl.Workbook()
    for column, (name, value, format) in enumerate(OWN, 1):
        book.active.cell(1, column, name).data_type = "s"
        book.active.cell(2, column, value).number_format = format
    book.active["A2"].data_type = "s"
    book.save("in.xlsx")
    return Path("in.xlsx")


def cells(file):
    rows = openpyxl.load_workbook(file).active.rows
    return [[(cell.value, cell.data_type, cell.number_format) for cell in row[: len(OWN)]] for row in rows]


def test_a_workbooks_cells_keep_their_types_and_formats():
    assert cells(written(workbook(), "out.xlsx")) == cells("in.xlsx")
    header, row = lines(written("in.xlsx", "out.csv"))
    assert header.startswith("text,'=zip,shown,share,day,paid,lookup,digits,id,status,answer,")
    assert row.startswith("'=A1?,0123,007,-0.15,2026-01-02,True,#N/A,12,1,answered,-4,,,0.877,")


def test_an_upload_keeps_them_too():
    with serving(plain_team(saying("#### 4"))) as served:
        client, file = served.client(), ("in.xlsx", workbook().read_bytes())
        place = client.post("/ask/uploads", files={"file": file}).headers["location"]
        eventually(lambda: "Answered" in client.get(place).text)
        assert cells(io.BytesIO(client.get(f"{place}/results.xlsx").content)) == cells("in.xlsx")


def test_a_file_with_semicolons_comes_back_with_them():
    Path("in.csv").write_text(";id;question;sum;phone\n0;007;Why?;-3,50;+44 1\n1;12;How?;12;5\n")
    assert lines(written("in.csv", "out.csv", 0.99999))[1].startswith(
        "0;007;Why?;-3,50;'+44 1;answered;-4;;;0,999;"
    )
    _, *rows = openpyxl.load_workbook(written("in.csv", "out.xlsx")).active.values
    assert [row[:5] for row in rows] == [(0, "007", "Why?", -3.5, "+44 1"), (1, "12", "How?", 12, "5")]


def test_a_name_that_a_result_has_is_given_up():
    Path("in.csv").write_text("question,answer,answer (input),Status\nWhy?,a,b,c\n")
    header, row = lines(written("in.csv", "out.csv"))
    assert header.startswith("question,answer (input) (input),answer (input),Status,id,status,answer,")
    assert row.startswith("Why?,a,b,c,1,answered,-4")


def test_typed_and_nested_values():
    row = {"question": "Why?", "day": date(2026, 1, 2), "big": 2**60, "tags": ["a"], "gap": float("nan")}
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([row]), "in.parquet")
    _, values = openpyxl.load_workbook(written("in.parquet", "out.xlsx")).active.values
    assert values[:5] == ("Why?", datetime(2026, 1, 2), str(2**60), '["a"]', None)


def test_results_replace_only_results():
    for name in ("in.csv", "yesterday.csv"):
        Path(name).write_text("question\nWhy?\n")
    Path("titled.csv").write_text("May\nid,question\n")
    os.link("in.csv", "linked.csv")
    for out in ("in.csv", "linked.csv", "yesterday.csv", "titled.csv", workbook()):
        with pytest.raises(InputError, match=r"is the file of questions|does not hold results"):
            written("in.csv", out)
    for out in ("out.csv", "out.xlsx", "out.json", "out.jsonl") * 2:
        written("in.csv", out)


def test_a_file_that_changes_under_a_run_is_not_mismatched_with_its_results():
    Path("in.csv").write_text("question\nWhy?\n")
    source = Source("in.csv", Columns(), None)
    Path("in.csv").write_text("question\nWho else?\n")
    with pytest.raises(InputError, match="changed while in use"):
        source.write("out.csv", [Result("1", "waiting")])
    assert not Path("out.csv").exists()


@pytest.mark.parametrize("out", ["out.csv", "out.jsonl"])
def test_a_large_file_is_never_held(out):
    Path("in.jsonl").write_text((json.dumps({"question": "Why?", "note": "a" * 20_000}) + "\n") * 400)
    tracemalloc.start()
    try:
        written("in.jsonl", out)
        assert tracemalloc.get_traced_memory()[1] < Path("in.jsonl").stat().st_size / 8
    finally:
        tracemalloc.stop()
