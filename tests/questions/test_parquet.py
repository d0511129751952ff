"""Parquet files as another library writes them."""

import subprocess
import sys
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import psutil
import pyarrow
import pytest
from pyarrow.parquet import write_table

from handraise import InputError
from handraise.questions.reading import read_rows
from handraise.questions.tables import read_table

PEAK_OF_REFUSAL = """
import resource
from handraise.errors import InputError
from handraise.questions.reading import read_rows
try:
    read_rows("q.parquet")
except InputError as error:
    with open("/proc/self/status") as status:
        own = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
    print(own // 1000, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1000, error)
"""


@pytest.mark.parametrize("compression", ["none", "snappy", "gzip", "brotli", "zstd", "lz4"])
def test_each_type_comes_back_as_it_was_written(compression):
    row = {"text": "é", "price": Decimal("-1.50"), "day": date(2026, 1, 2), "id": UUID(int=5), "gap": None}
    row |= {"at": datetime(2026, 1, 2, 3, tzinfo=UTC), "drafts": [{"model": "a", "logprobs": [-0.5]}]}
    table = pyarrow.Table.from_pylist([row, {}, row | {"id": None}])
    write_table(table, "q.parquet", compression=compression, row_group_size=2)
    found = [(record.place, record.cells) for record in read_table("q.parquet")]
    assert found == [("row 1", row), ("row 3", row | {"id": None})]


def repeated(times, length):
    """One long string so many times, without the memory for it."""
    return pyarrow.DictionaryArray.from_arrays(pyarrow.repeat(0, times).cast("int32"), ["x" * length])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits a process's memory")
@pytest.mark.parametrize("as_categories", [False, True])
def test_a_tiny_file_that_stands_for_gigabytes_is_refused_without_them(as_categories):
    cell = pyarrow.ListArray.from_arrays([0, 2_000], repeated(2_000, 1_000_000))
    table = pyarrow.table({"question": ["Which?"], "choices": cell})
    write_table(table, "q.parquet", compression="zstd", store_schema=as_categories)
    own, worker, error = subprocess.check_output([sys.executable, "-c", PEAK_OF_REFUSAL]).split(maxsplit=2)
    assert b"once unzipped" in error and int(own) < 100 and int(worker) < 450


def test_what_repeats_down_a_column_counts_each_time(monkeypatch):
    write_table(pyarrow.table({"question": repeated(500, 1_000)}), "q.parquet")
    assert len(read_rows("q.parquet")) == 500
    monkeypatch.setattr("handraise.questions.files.MAX_BYTES", 400_000)
    with pytest.raises(InputError, match="more than 400,000 bytes once unzipped"):
        read_rows("q.parquet")


def test_empty_rows_count_as_cells(monkeypatch):
    write_table(pyarrow.table({"question": pyarrow.nulls(5_000, pyarrow.string())}), "q.parquet")
    monkeypatch.setattr("handraise.questions.records.MAX_CELLS", 1_000)
    with pytest.raises(InputError, match="more than 1,000 cells"):
        read_rows("q.parquet")


def test_a_file_that_is_read_in_part_leaves_no_process():
    write_table(pyarrow.table({"question": repeated(5_000, 1_000)}), "q.parquet")
    before = set(psutil.Process().children())
    assert len(read_rows("q.parquet", limit=3)) == 3
    assert set(psutil.Process().children()) <= before
