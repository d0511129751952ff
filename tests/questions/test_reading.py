import csv
import gzip
import json
import re
import subprocess
import sys
import zipfile
from contextlib import suppress
from datetime import datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pyarrow.parquet
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from handraise.errors import InputError
from handraise.questions import files, records, tables
from handraise.questions.reading import read_rows, rows_from
from handraise.questions.types import Columns, Question, RecordedDraft, Row

FORMATS = ["jsonl", "json", "csv", "tsv", "parquet", "xlsx"]
RECORDS = [
    {"ID": "007", " Question ": 'Say "NA",\nthen; stop', "gold": "NA", "choices": ""},
    {"ID": "b", " Question ": "Πόσο κάνει 二加二?\u2028", "gold": "None", "choices": '["x", 4.0]'},
    {"ID": "c", " Question ": "Blank?", "gold": " ", "choices": ""},
]
ROWS = [
    Row("007", Question('Say "NA",\nthen; stop'), gold="NA"),
    Row("b", Question("Πόσο κάνει 二加二?\u2028", choices=("x", "4")), gold="None"),
    Row("c", Question("Blank?")),
]
reuses_tmp_path = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def save(path, records):
    grid = [list(records[0]), *(list(record.values()) for record in records)]
    if path.suffix == ".jsonl":
        path.write_bytes("".join(json.dumps(each, ensure_ascii=False) + "\n" for each in records).encode())
    elif path.suffix == ".json":
        path.write_text(json.dumps(records))
    elif path.suffix == ".parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), path)
    elif path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in grid:
            book.active.append(row)
        book.save(path)
    else:
        with path.open("w", newline="", encoding="utf-8") as stream:
            csv.writer(stream, delimiter="\t" if path.suffix == ".tsv" else ",").writerows(grid)
    return path


@pytest.fixture
def file(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.mark.parametrize("suffix", FORMATS)
def test_every_format_gives_the_same_rows(tmp_path, file, suffix):
    path = save(tmp_path / f"q.{suffix}", RECORDS)
    assert read_rows(path) == ROWS
    assert read_rows(file(f"Q.{suffix.upper()}.gz", gzip.compress(path.read_bytes())), limit=2) == ROWS[:2]


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffquestion,gold\r\nWhy?,1\r\n\r\nHow?,2",
        "\n,\nquestion,gold\nWhy?,1\n,\nHow?,2\n,\n",
        '"QUESTION";"Gold"\rWhy?;1\rHow?;2\r',
        'question, gold\nWhy?, "1"\nHow?, 2',
        ",question,gold,\n0,Why?,1,\n1,How?,2,\n",
    ],
)
def test_csv_as_people_save_it(file, content):
    expected = [Row("1", Question("Why?"), gold="1"), Row("2", Question("How?"), gold="2")]
    assert read_rows(file("q.csv", content)) == expected


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("q.jsonl", '{"question": "a"}\n\n{"question": \n', "line 3: bad JSON"),
        ("q.jsonl", '{"question": ""}\n{"gold": 1}', "the question is missing in every row"),
        ("q.jsonl", '{"question": "a", "question": "b"}', "'question' is used twice"),
        ("q.jsonl", '{"question": "a", "Question": "b"}', "line 1: the columns"),
        ("q.jsonl", '{"question": ["a"]}', "line 1: the question must be text or a number, not list"),
        ("q.jsonl", '{"question": "a", "gold": 1e999}', "not a finite number"),
        ("q.jsonl", r'{"question": "a\ud83d"}', r"line 1: the question holds half of a character"),
        ("q.jsonl", '{"question": "a", "drafts": ["b"]}', 'with "model" and "text"'),
        ("q.jsonl", json.dumps({"question": "a", "choices": [1] * 27}), "27 choices"),
        ("q.jsonl", json.dumps({"question": "a", "context": "b" * 200_000}), "200,000 characters"),
        ("q.jsonl", '{"question": "a", "b": ' + "[" * 40 + "]" * 40 + "}", "nested more than 32"),
        ("q.jsonl", "[" * 100_000, "nested more than 32"),
        ("q.json", '{"question": "a"}', "list of objects"),
        ("q.json", '[{"question": "a"}, 3]', "item 2: must be an object"),
        ("q.csv", "id,question\n1,a\n1,b\n", "row 3: duplicate id '1', also that of row 2"),
        ("q.csv", 'id,question\n1,"a\nb"\n2,c, d\n', "row 3: has 3 cells but the header has 2"),
        ("q.csv", "question,gold\na\n", "row 2: has 1 cells"),
        ("q.csv", 'id,question\n1,"a\n2,b\n', "row 2: a quote is unclosed"),
        ("q.csv", "question,choices\na,b|c\n", "choices must be a list"),
        ("q.csv", "id,question,id\n1,a,2\n", "row 2: the columns called 'id' differ"),
        ("q.csv", "question;gold\nHalf of 7?;3,5\n", "row 2: the gold answer '3,5' may have a decimal comma"),
        (
            "q.csv",
            "question;expert\nHow far?;1.200\n",
            "row 2: the point in the expert answer '1.200' may mark",
        ),
        ("q.csv", "Export\nid;body\n1;a\n", "('id', 'body'); choose one with --question-column"),
        ("q.csv", "id,question\n1,a\n2,b\nc\n", "row 4: has 1 cells"),
        ("q.csv", "id,question\n1,a\n\nb\n2,c\n", "row 4: has 1 cells"),
        ("q.csv", "Is this a header?\nNo\n", "--question-column"),
        ("q.csv", "text,prompt\na,b\n", "('text', 'prompt'); choose one with --question-column"),
        ("q.csv", "question\né\n".encode() + b"caf\xe9\n", "line 3: the text mixes encodings"),
        ("q.csv", "question\na\n".encode("utf-16")[:-1], "not in the UTF-16 encoding"),
        ("q.csv", "question\n", "holds no questions"),
        ("q.csv.gz", gzip.compress(b"question\na\n", mtime=0)[:-9], "not a whole gzip file"),
        ("q.xlsx", "question\na\n", "cannot be read as an .xlsx workbook"),
        ("q.xls", "<html></html>", "cannot be read as an .xls workbook"),
        ("q.parquet", "question\na\n", "cannot be read as a Parquet file"),
        ("q.doc", "question\na\n", "must end in one of .jsonl"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_malformed_file_is_refused_with_its_place_and_cause(file, name, content, message):
    path = file(name, content)
    with pytest.raises(InputError, match=re.escape(message)) as caught:
        read_rows(path)
    assert str(caught.value).startswith(str(path))
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("suffix", FORMATS[:4])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_unicode_needs_no_naming(tmp_path, file, suffix, encoding):
    path = file(f"q.{suffix}", save(tmp_path / f"q.{suffix}", RECORDS).read_bytes().decode().encode(encoding))
    assert read_rows(path) == read_rows(path, Columns(encoding="cp1252")) == ROWS


@pytest.mark.parametrize(
    ("text", "encoding"), [("Café, £5?", "cp1252"), ("Πόσο;", "cp1253"), ("退款", "gbk")]
)
def test_another_encoding_can_be_named(file, text, encoding):
    path = file("q.csv", f'question\n"{text}"'.encode(encoding))
    assert read_rows(path, Columns(encoding=encoding))[0].question.text == text
    for named in ("klingon", "hex"):
        with pytest.raises(InputError, match="--encoding"):
            read_rows(path, Columns(encoding=named))


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_rows(tmp_path / "q.csv")


def test_limit_parses_no_further(file):
    assert len(read_rows(file("q.jsonl", b'{"question": "a"}\n\xff broken'), limit=1)) == 1
    assert len(read_rows(file("q.csv", 'question\na\n"broken'), limit=1)) == 1


@pytest.mark.parametrize("suffix", FORMATS)
def test_size_is_counted_after_unzipping(tmp_path, file, monkeypatch, suffix):
    path = save(tmp_path / f"q.{suffix}", [{"question": f"{i}" + "a" * 30_000} for i in range(9)])
    zipped = file(f"q.{suffix}.gz", gzip.compress(path.read_bytes()))
    monkeypatch.setattr(files, "MAX_BYTES", 200_000)
    monkeypatch.setattr(tables, "MAX_JSON_BYTES", 200_000)
    with pytest.raises(InputError, match="more than 200,000 bytes once unzipped"):
        read_rows(zipped)


@pytest.mark.parametrize(("module", "limit"), [(tables, "ROWS"), (records, "CELLS"), (files, "LINES")])
def test_the_other_limits(tmp_path, monkeypatch, module, limit):
    monkeypatch.setattr(module, f"MAX_{limit}", 2)
    with pytest.raises(InputError, match=f"more than 2 {limit.lower()}"):
        read_rows(save(tmp_path / "q.csv", RECORDS))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("q.jsonl", lambda: b"a" * 10_000_001, "line 1: has more than 10,000,000 characters"),
        (
            "q.csv",
            lambda: b"question,a\n" + (b'"\n' + b"a" * 99_999 + b'",') * 101,
            "row 2: has more than 10,",
        ),
        ("q.csv", lambda: b"question" + b",a" * 16_384, "more than 16,384 columns"),
        ("q.jsonl", lambda: b"".join(b'{"k%d": 1}\n' % i for i in range(16_385)), "more than 16,384 columns"),
    ],
)
def test_a_huge_row_is_refused(file, name, content, message):
    with pytest.raises(InputError, match=message):
        read_rows(file(name, content()))


def test_a_workbook_that_inflates_is_refused_unparsed(tmp_path):
    with zipfile.ZipFile(tmp_path / "q.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/styles.xml", "<xf/>" * 1_100_000)
    with pytest.raises(InputError, match="grows more than 100 times"):
        read_rows(tmp_path / "q.xlsx")


def test_spreadsheet_cells_read_as_they_are_shown(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["question", "gold"])
    for value in (7, 4.0, 0.1 + 0.2, 1e-7, datetime(2026, 1, 2), "#N/A", "a_x000D_b"):
        book.active.append(["Why?", value])
    book.active["B2"].number_format = "000"
    book.save(tmp_path / "q.xlsx")
    golds = [row.gold for row in read_rows(tmp_path / "q.xlsx")]
    assert golds == ["007", "4", "0.3", "0.0000001", "2026-01-02", None, "a\rb"]


def test_sheets_that_are_not_read_are_named(tmp_path, caplog):
    book = openpyxl.Workbook()
    for sheet in (book.active, book.create_sheet("February")):
        sheet.append(["question"])
        sheet.append(["Why?"])
    book.create_sheet("Empty")
    book.save(tmp_path / "q.xlsx")
    assert len(read_rows(tmp_path / "q.xlsx")) == 1
    assert "Only the sheet 'Sheet' is read, and not 'February'. " in caplog.text


def test_own_column_names(file):
    path = file("q.csv", "Ticket No,Subject,Body,Queue\n7,Card,It is lost,cards\n8,,Hello,\n")
    first, second = read_rows(path, Columns("ticketno", ("subject", "BODY"), "queue", "queue"))
    assert first == Row("7", Question("Subject: Card\n\nBody: It is lost"), "cards", "cards")
    assert second == Row("8", Question("Body: Hello"))
    with pytest.raises(InputError, match=r"--gold-column 'qeue' .* did you mean 'Queue'\?"):
        read_rows(path, Columns(question=("body",), gold="qeue"))


@pytest.mark.parametrize("item", [{"Problem": "Why?", "answer": "4"}, {"Message": "Why?"}])
def test_an_obvious_question_column_is_used_and_answer_is_not_gold(item):
    assert rows_from([item]) == [Row("1", Question("Why?"))]


def test_gold_never_reaches_the_question():
    item = {"question": "Why?", "topic": "cards"}
    assert rows_from([item], Columns(gold="Topic")) == [Row("1", Question("Why?"), gold="cards")]
    with pytest.raises(InputError, match="both the question and its answer"):
        rows_from([item], Columns(question=("question", "topic"), expert="topic"))


def test_rows_can_be_numbered_in_place_of_their_ids():
    rows = rows_from([{"id": 0, "question": "a"}, {"id": 0, "question": "b"}], Columns(id="none"))
    assert [row.id for row in rows] == ["1", "2"]


def test_python_objects():
    question = Question("Which?", "choice", ("a", "b"), "Once", "logic", "Think", scope="acme", task="t")
    row = Row("x", question, "A", "B", (RecordedDraft("m", "A"), RecordedDraft("n", "")))
    mapping = {"id": np.int64(9), "question": "How?", "gold": Decimal("2.50"), "expert": float("nan")}
    assert rows_from(iter(["Why?", question, row, mapping])) == [
        Row("1", Question("Why?")),
        Row("2", question),
        row,
        Row("9", Question("How?"), gold="2.5"),
    ]
    assert rows_from([]) == []


@pytest.mark.parametrize(
    ("items", "message"),
    [
        ("Why?", "a list of questions"),
        (["Why?", " "], "item 2: the question is missing"),
        ([Question("\ud800")], "item 1: .* lone surrogate"),
        ([3], "not int"),
        (["Why?", Row("1", Question("How?"))], "item 2: duplicate id"),
    ],
)
def test_python_objects_are_checked_too(items, message):
    with pytest.raises(InputError, match=message):
        rows_from(items)


def test_text_formats_import_no_heavy_library(file):
    code = "import sys, handraise.questions.reading as r; r.read_rows(sys.argv[1]); print(*sys.modules)"
    path = file("q.csv", "question\na")
    modules = subprocess.check_output([sys.executable, "-c", code, path], text=True).split()
    assert not {"pandas", "arro3", "openpyxl", "chardet"} & set(modules)


@reuses_tmp_path
@given(
    st.lists(st.text("a1,;\t\"' \r\nπ", min_size=1).filter(str.strip), min_size=1),
    st.sampled_from(FORMATS[:4]),
)
def test_any_text_survives(tmp_path, texts, suffix):
    path = save(tmp_path / f"q.{suffix}", [{"question": text} for text in texts])
    assert [row.question.text for row in read_rows(path)] == texts


@reuses_tmp_path
@given(st.sampled_from(FORMATS), st.floats(0, 1), st.binary(max_size=4))
def test_a_damaged_file_is_read_or_refused_but_never_crashes(tmp_path, suffix, where, damage):
    path = save(tmp_path / f"q.{suffix}", RECORDS)
    content = path.read_bytes()
    at = int(where * len(content))
    path.write_bytes(content[:at] + damage + content[at + 2 :])
    with suppress(InputError):
        assert all(row.id and row.question.text.strip() for row in read_rows(path))


def test_the_public_sets(public_data):
    rows = read_rows(public_data / "recorded" / "gsm8k.jsonl.gz")
    assert len(rows) == 877
    assert all(row.gold and row.expert and len(row.drafts) == 3 for row in rows)
    rows = read_rows(public_data / "streams" / "banking77-test.csv", Columns(gold="category"))
    assert (len(rows), len({row.gold for row in rows})) == (3080, 77)


def test_a_spreadsheets_error_in_a_csv_file_is_no_answer(tmp_path):
    (path := tmp_path / "q.csv").write_text("question;gold;expert\na;#DIV/0!;#N/A\nb;#### 0.125;3.1410\n")
    assert [(row.gold, row.expert) for row in read_rows(path)] == [(None, None), ("#### 0.125", "3.1410")]
