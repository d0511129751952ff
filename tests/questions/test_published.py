import io
import json
import tarfile
from pathlib import Path

import pytest

from handraise import Columns, InputError
from handraise.kinds.registry import builtin_kinds
from handraise.questions.reading import read_rows, rows_from


def archive(files):
    with tarfile.open("sets.tar.gz", "w:gz") as packed:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text.encode())
            packed.addfile(member, io.BytesIO(text.encode()))
    return "sets.tar.gz"


@pytest.mark.parametrize(
    ("name", "count", "kind", "solved"),
    [
        ("gsm8k-test.jsonl.gz", 1319, "number", True),
        ("math500.jsonl.gz", 500, "math", True),
        ("amc.jsonl.gz", 83, "math", False),
        ("aime.jsonl.gz", 90, "math", False),
        ("humaneval.jsonl.gz", 164, "code", True),
        ("mmlu.tar.gz/val", 1531, "choice", False),
    ],
)
def test_the_benchmarks_are_read_as_published(public_data, name, count, kind, solved):
    rows, reader = read_rows(public_data / "benchmarks" / name), builtin_kinds()[kind]
    assert len(rows) == count and {(row.question.kind, bool(row.expert)) for row in rows} == {(kind, solved)}
    for row in rows[:3]:
        answer = reader.extract_trusted(row.expert or row.gold, row.question)
        assert reader.grade(answer, row.gold, row.question)


def test_a_named_answer_column_wins_and_a_look_alike_is_left_alone():
    Path("q.jsonl").write_text(json.dumps({"question": "Twice 2?", "answer": "2 + 2\n#### 4"}))
    assert [(row.gold, row.expert) for row in read_rows("q.jsonl")] == [("4", "2 + 2\n#### 4")]
    assert read_rows("q.jsonl", Columns(expert="answer"))[0].gold is None
    Path("mine_test.csv").write_text("question,answer\nTwice 2?,4\n")
    assert [(row.question.kind, row.gold) for row in read_rows("mine_test.csv")] == [(None, None)]


def test_mmlu_mixes_its_subjects_and_keeps_its_splits_apart():
    files = {f"data/test/{name}_test.csv": '"Two\nlines?",None,NA,3,4,B\n' * 20 for name in ("art", "law")}
    path = archive(files | {"data/val/art_val.csv": "Other?,1,2,3,4,D\n"})
    rows = read_rows(path, limit=10)
    assert {row.question.topic for row in rows} == {"art", "law"} and rows == read_rows(path)[:10]
    assert (rows[0].question.choices, rows[0].gold) == (("None", "NA", "3", "4"), "(B)")
    assert [row.id for row in read_rows(f"{path}/val")] == ["art-1"]


@pytest.mark.parametrize(
    ("files", "said"),
    [({"notes.txt": "Hello"}, "must hold MMLU's files"), ({"a_test.csv": "Why?,1,2,E"}, "a_test.csv row 1")],
)
def test_other_archives_are_refused(files, said):
    with pytest.raises(InputError, match=said):
        read_rows(archive(files))


@pytest.mark.parametrize("logprobs", [[0.5], ["low"], [float("nan")]])
def test_a_recorded_drafts_logprobs_are_checked(logprobs):
    with pytest.raises(InputError, match="logprobs"):
        rows_from([{"question": "Why?", "drafts": [{"model": "m", "text": "So.", "logprobs": logprobs}]}])
