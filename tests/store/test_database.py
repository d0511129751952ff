"""What the store promises, on both engines."""

import json
import math
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from pydantic import SecretStr
from sqlalchemy import func, insert, select, text

from handraise import UnavailableError
from handraise.questions.types import Question, Row
from handraise.store import home_state, leases, lessons, questions, scopes, spending, tables, tickets
from handraise.store.backends.sql import Floor
from handraise.store.copying import all_tables
from handraise.store.database import Database

AWKWARD = st.text("\0\1\2aAb_ /@%\\é\uffff😀", max_size=4)


def test_processes_that_start_at_once_build_the_tables_once(open_database):
    all_tables()
    with ThreadPoolExecutor() as pool:
        databases = list(pool.map(lambda _: open_database(), range(3)))
    with databases[0].read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []


def test_threads_of_a_new_process_can_each_start_a_home():
    program = """
from concurrent.futures import ThreadPoolExecutor
from handraise import Team
teams = ThreadPoolExecutor(4).map(lambda home: Team("none", encoder="none", home=home), "abcd")
print(*(team.ask("Why?").status for team in teams))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert done.stdout.split() == ["waiting"] * 4, done.stderr


def test_a_failed_transaction_leaves_nothing(database):
    with pytest.raises(ZeroDivisionError), database.write() as connection:
        home_state.change(connection, encoder="half")
        home_state.change(connection, epoch=1 / 0)
    assert database.state().encoder is None


def test_a_read_sees_one_moment(database, open_database):
    database.remember(epoch=1)
    with database.read() as connection:
        assert home_state.epoch(connection) == 1
        open_database().remember(epoch=2)
        assert home_state.epoch(connection) == 1
    assert database.state().epoch == 2


def test_writers_take_turns_so_caps_hold_and_ids_commit_in_order(open_database):
    first, *others = (open_database() for _ in range(4))
    rows, caps = [Row(str(n), Question(f"q{n}", "number")) for n in range(60)], tickets.Caps(0.25)
    with first.write() as connection:
        questions.add_questions(connection, rows, "")
        caps.admit(connection, len(rows))

    def ask(number):
        question = rows[number].question
        ticket = {"question": question.key, "kind": "number", "reason": "unsure", "worth": 1, "drafts": []}
        with others[number % 3].write() as connection:
            home_state.change(connection, epoch=home_state.epoch(connection) + 1)
            questions.add_answers(connection, [(question, "1")], "a test")
            if caps.left(connection):
                tickets.open_new(connection, caps, [ticket])
        with first.read() as connection:
            assert questions.last_answer(connection) == home_state.epoch(connection)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(ask, range(60)))
    with first.read() as connection:
        assert (home_state.epoch(connection), tickets.count_all(connection)) == (60, 15)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sets(AWKWARD, min_size=1), AWKWARD)
@example({"a/\0", "a/\1", "a/B", "A/b", "a0", "a/é"}, "a")
def test_any_text_comes_back_whole_and_in_order(database, names, prefix):
    name, other = tables.tasks.c.name, {"kind": "", "instructions": "", "retired": [], "position": 0}
    with database.write() as connection:
        connection.execute(
            insert(tables.tasks), [{"name": each, "labels": {each: each}} | other for each in names]
        )
        stored = connection.execute(select(name, tables.tasks.c.labels).order_by(name)).all()
        under = connection.scalars(select(name).where(scopes.starting(name, f"{prefix}/"))).all()
        named = connection.scalars(select(name).where(name.in_(names))).all()
        connection.rollback()
    assert stored == [(each, {each: each}) for each in sorted(names)] and set(named) == names
    assert set(under) == {each for each in names if each.startswith(f"{prefix}/")}


def test_numbers_keep_their_width_and_type(database):
    value, money = {"z": [2**70, math.inf, None], "a": math.nan}, 1_800_000_039.1234567
    database.remember(models=value)
    assert json.dumps(database.state().models) == json.dumps(value)
    with database.write() as connection:
        spending.spend(connection, 1, 2**40, money)
        spending.spend(connection, 1, 2**60, 0)
        assert spending.spent_on(connection, 1)[:2] == (2**40 + 2**60, money)
        total = connection.scalar(select(func.sum(tables.spending.c.tokens)))
        assert (type(total), total) == (int, 2**40 + 2**60)
        assert connection.scalar(select(Floor(tables.spending.c.money / 60))) == money // 60


def test_a_later_lesson_replaces_the_earlier_under_a_new_id(database):
    row = Row("1", Question("q"))
    lesson = {"question": row.question.key, "team": "t", "batch": "b", "by_gold": False}
    lesson |= {"probability": 1, "policy": "value", "estimate": 0.5}
    with database.write() as connection:
        questions.add_questions(connection, [row, row], "")
        lessons.add(connection, [lesson | {"state": "first"}])
        before = home_state.moment(connection).lesson
        lessons.add(connection, [lesson | {"state": "second"}, lesson | {"state": "third"}])
        [(id, state)] = connection.execute(select(*tables.lessons.c["id", "state"]))
    assert id > before and state == "third"


def test_a_lease_and_a_role_end_with_their_worker(database, open_database):
    other = open_database()
    with leases.worker(other) as rival, ExitStack() as stack:
        worker = stack.enter_context(leases.worker(database))
        assert leases.take(database, "training", worker) and leases.take(database, "training", worker)
        assert not leases.take(other, "training", rival)
        with database.read() as own, other.read() as connection:
            assert leases.is_held(own, worker) and leases.is_held(connection, worker)
            stack.close()
            assert not leases.is_held(connection, worker)
        assert leases.take(other, "training", rival)


def test_a_newer_database_is_refused(database, open_database):
    with database.write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(UnavailableError, match="newer"):
        open_database()


def test_a_damaged_file_is_refused(tmp_path):
    (tmp_path / "handraise.db").write_text("not a database" * 100)
    with pytest.raises(UnavailableError, match="not a database"):
        Database(tmp_path, SecretStr(""))


def test_a_write_waits_for_the_disk_again_after_one_that_did_not(database):
    setting = "SHOW synchronous_commit" if database.url else "PRAGMA synchronous"
    seen = []
    for durable in (True, False, True):
        with database.write(durable=durable) as connection:
            seen.append(connection.exec_driver_sql(setting).scalar())
    assert seen == (["on", "off", "on"] if database.url else [2, 1, 2])
