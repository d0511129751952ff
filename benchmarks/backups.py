"""Time `backup`, `restore` and `move` as commands, beside plain copies of the same home.

    pg_virtualenv -t python benchmarks/backups.py HOME [backup] [restore] [move] [postgres]

A missing home is built as in pages.py. The last two make and drop a database on the --postgres server.
"""

import argparse
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, closing, contextmanager
from pathlib import Path

from measuring import command
from sqlalchemy import make_url

DATABASE = "handraise_benchmark"
PLAIN = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).backup(sqlite3.connect(sys.argv[2]))"


def report(name, seconds, memory=None, file=None):
    held = f", {memory:.0f} MB of memory" if memory else ""
    size = f", a file of {Path(file).stat().st_size / 2**20:.1f} MB" if file else ""
    print(f"{name}: {seconds:.2f} s{held}{size}", flush=True)


def plain(*line):
    began = time.perf_counter()
    subprocess.run(line, check=True)
    return time.perf_counter() - began


def backup(home, _):
    report(
        "sqlite3's own backup", plain(sys.executable, "-c", PLAIN, home / "handraise.db", "a.db"), file="a.db"
    )
    report("  then gzip -1", plain("gzip", "-1", "a.db"), file="a.db.gz")
    report("backup", *command("backup", "a.zip", "--home", home), file="a.zip")


def restore(home, _):
    command("backup", "a.zip", "--home", home)
    report("unzipping alone", plain(sys.executable, "-m", "zipfile", "--extract", "a.zip", "unzipped"))
    os.sync()
    report("restore", *command("restore", "a.zip", "--home", "restored"))


@contextmanager
def moved(home, server):
    """The options that name the moved home, and what the move took."""
    url = make_url(server).set(database=DATABASE).render_as_string(hide_password=False)
    options = ("--home", shutil.copytree(home, "moving"), "--database", url)
    os.sync()
    plain("createdb", "--maintenance-db", server, "--encoding", "UTF8", "--template", "template0", DATABASE)
    try:
        yield options, command("move", *options)
    finally:
        plain("dropdb", "--maintenance-db", server, DATABASE)


def move(home, server):
    with moved(home, server) as (_, taken):
        report("move", *taken)


def postgres(home, server):
    with moved(home, server) as (options, _):
        report("pg_dump", plain("pg_dump", "-Fc", "-Z1", "-f", "a.dump", options[-1]), file="a.dump")
        report("backup of PostgreSQL", *command("backup", "a.zip", *options), file="a.zip")


def main():
    jobs = {job.__name__: job for job in (backup, restore, move, postgres)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("home", type=Path)
    parser.add_argument("jobs", nargs="*", default=list(jobs))
    parser.add_argument("--questions", type=int, default=100_000)
    parser.add_argument("--postgres", default="postgresql://")
    options = parser.parse_args()
    if not (home := options.home.resolve()).exists():
        from pages import build

        build(home, options.questions)
    with closing(sqlite3.connect(file := home / "handraise.db")) as connection:
        [[count]] = connection.execute("SELECT count(*) FROM questions")
    print(f"{count:,} questions in {file.stat().st_size / 2**20:.0f} MB")
    for name in options.jobs:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            os.sync()
            jobs[name](home, options.postgres)


if __name__ == "__main__":
    main()
