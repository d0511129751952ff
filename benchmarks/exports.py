"""Times the reading of each kind of export beside a plain read of it, through all three doors.

    python benchmarks/exports.py FOLDER [--rows 1000 100000] [--doors python command upload] [NAME ...]

The first call writes the synthetic files into FOLDER. The plain read is `csv`'s, or calamine's of a workbook.
Python reads and checks every row, the command is `run --dry-run`, and an upload is timed until it is stored.
An upload holds 20,000 rows at most and an .xls file 65,000, so those files are cut. Writing one needs xlwt.
"""

import argparse
import csv
import logging
import random
import tempfile
import zipfile
from contextlib import chdir
from html import escape
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path

import openpyxl
from doors import Served
from measuring import command, timed
from python_calamine import CalamineWorkbook

from handraise.questions.reading import read_rows
from handraise.run.queue.uploads import MAX_ROWS as MOST_UPLOADED

NAMES = ("clean.csv", "windows.csv", "report.xlsx", "report.ods", "report.xls")
HEADER = ["id", "question", "customer", "status", "minutes", "Labels", "Labels"]
MOST_IN_XLS = 65_000
NO_MODEL = ("--model", "none", "--encoder", "none")


def tickets(count):
    with (files("handraise.cli") / "demo.csv").open() as demo:
        texts, dice = [max(row, key=len) for row in csv.reader(demo)], random.Random(0)
    for number in range(count):
        name, status = dice.choice(["Jürgen Weiß", "Zoë Müller", "Ann Lee"]), dice.choice(["open", "closed"])
        yield [f"T-{number}", f"{dice.choice(texts)} ({number})", name, status, number % 90, "web", "vip"]


def write(path, count):
    """All but the clean file have a title, a repeated header and a row of totals."""
    body = [*tickets(min(count, MOST_IN_XLS) if path.suffix == ".xls" else count)]
    rows = [["May report"], [], HEADER, *body[:500], HEADER, *body[500:], ["Total", len(body)]]
    if path.suffix != ".csv":
        {".xlsx": write_xlsx, ".ods": write_ods, ".xls": write_xls}[path.suffix](path, rows)
        return
    with path.open("w", encoding=encoding_of(path), newline="") as file:
        csv.writer(file).writerows([HEADER, *body] if "clean" in path.name else rows)


def encoding_of(path):
    return "cp1252" if "windows" in path.name else "utf-8"


def write_xlsx(path, rows):
    sheet = (book := openpyxl.Workbook(write_only=True)).create_sheet()
    for row in rows:
        sheet.append(row)
    book.save(path)


def write_xls(path, rows):
    import xlwt

    sheet = (book := xlwt.Workbook()).add_sheet("Tickets")
    for number, row in enumerate(rows):
        for column, cell in enumerate(row):
            sheet.write(number, column, cell)
    book.save(str(path))


def write_ods(path, rows):
    def cell(value):
        kind = 'string"' if isinstance(value, str) else f'float" office:value="{value}"'
        text = f"<text:p>{escape(str(value))}</text:p>"
        return f'<table:table-cell office:value-type="{kind}>{text}</table:table-cell>'

    table = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr("content.xml", f'<table:table table:name="Tickets">{table}</table:table>')


def plain_read(path):
    if path.suffix != ".csv":
        return CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()
    with path.open(encoding=encoding_of(path), newline="") as file:
        return [*csv.reader(file)]


def through_python(path):
    return timed(lambda: read_rows(path))[0]


def through_the_command(path):
    return command("run", path, "--dry-run", "--kind", "text", *NO_MODEL)[0]


def through_an_upload(path):
    with Served(*NO_MODEL) as server:
        return server.timed("POST", "/ask/uploads", files={"file": (path.name, path.read_bytes())})[0]


DOORS = {"python": through_python, "command": through_the_command, "upload": through_an_upload}


def made(folder, name, count):
    if not (path := folder / f"{count}-{name}").exists():
        write(path, count)
    return path


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=NAMES if find_spec("xlwt") else NAMES[:-1])
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 100_000])
    parser.add_argument("--doors", nargs="*", choices=DOORS, default=[*DOORS])
    options = parser.parse_args()
    (folder := options.folder.resolve()).mkdir(exist_ok=True)
    logging.disable()
    print("| seconds | rows | plain read |", *(f"{door} |" for door in options.doors))
    for count in options.rows:
        for name in options.names:
            path, cut = made(folder, name, count), made(folder, name, min(count, MOST_UPLOADED))
            read_rows(made(folder, name, 1000))  # imports what it needs
            seconds = [timed(lambda path=path: plain_read(path))[0]]
            with tempfile.TemporaryDirectory() as home, chdir(home):
                seconds += [DOORS[door](cut if door == "upload" else path) for door in options.doors]
            print(f"| {name} | {count:,} |", *(f"{each:.3f} |" for each in seconds), flush=True)


if __name__ == "__main__":
    main()
