"""Which writes run side by side on PostgreSQL, and what still holds when they do."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import SecretStr
from scripted import Scripted, plain_team
from sqlalchemy import insert, select
from waiting import decided, drain, running, until

from handraise import UnavailableError, clock
from handraise.questions.types import Question, Row
from handraise.store import home_state, jobs, questions, spending, tables, tickets
from handraise.store.backends.locks import MOST_LOCKS, is_exclusive, sharing, union
from handraise.store.database import COMMON, Database
from handraise.store.grouping import GroupWriter

ROWS = [Row(str(n), Question(f"q{n}", "number")) for n in range(40)]
KEY, OTHER = (row.question.key for row in ROWS[:2])
MANY = [str(n) for n in range(MOST_LOCKS + 1)]


@pytest.fixture
def url(postgres):
    return postgres.new()


@pytest.fixture
def process(url, tmp_path):
    """Gives the database as one more process has it."""
    with ExitStack() as stack:
        yield lambda: stack.enter_context(closing(Database(tmp_path / "other", SecretStr(url))))


@pytest.mark.parametrize(
    ("held", "wanted", "waits"),
    [
        ([KEY, COMMON], [OTHER], False),
        ([KEY], [COMMON], False),
        ([KEY], [tickets.ticket_id(KEY)], True),
        ([KEY, COMMON], [OTHER, COMMON], True),
        (None, [], True),
        ([], None, True),
        ([KEY], MANY, True),
    ],
)
def test_a_write_waits_only_for_those_that_share_a_lock(postgres, url, process, held, wanted, waits):
    def write(database):
        with database.write(locks=wanted):
            pass

    with ThreadPoolExecutor() as pool, process().write(locks=held):
        second = pool.submit(write, process())
        until(lambda: second.done() or postgres.waits(url))
        assert second.done() != waits
    second.result()


def test_the_tests_refuse_a_write_without_its_lock(process):
    with (
        pytest.raises(UnavailableError, match="without its lock"),
        process().write(locks=[KEY]) as connection,
    ):
        questions.add_questions(connection, ROWS[1:2], "")
    with (
        pytest.raises(UnavailableError, match="without its lock"),
        process().write(locks=[KEY]) as connection,
    ):
        home_state.new_epoch(connection)


def test_questions_are_answered_and_asked_while_other_writes_stand_still(url, process):
    model = Scripted(lambda request, n: n if "hard" in request.question.text else 4)
    with plain_team(model, database=url, daily_tokens=10**9) as team, running(team) as service:
        for caller in "ab":
            decided(service, "First?", caller=caller)
        drain(service)
        with process().write(locks=[KEY, COMMON]) as connection:
            spending.spend(connection, clock.today(), 1, 0)
            connection.execute(select(tables.runs).with_for_update()).all()
            assert decided(service, "Easy?", caller="a").answer == "4"
            assert decided(service, "And hard?", caller="b").ticket


def test_two_workers_claim_different_jobs_at_once(process):
    with (first := process()).write() as connection:
        for subject in "abc":
            jobs.enqueue(connection, "upload", subject)
    with first.write(locks=()) as one, process().write(locks=()) as other:
        claimed = [jobs.free(each, jobs.SERVE, ["upload"], 2, to_claim=True) for each in (one, other)]
    assert [[job.subject for job in each] for each in claimed] == [["a", "b"], ["c"]]


@pytest.mark.parametrize("caps", [tickets.Caps(budget=0.25), tickets.Caps(daily_asks=10)], ids=str)
def test_a_cap_holds_among_tickets_that_are_opened_at_once(process, caps):
    databases = [process() for _ in range(4)]

    def admit(number):
        with databases[number % 4].write(locks=[ROWS[number].question.key]) as connection:
            questions.add_questions(connection, [ROWS[number]], "")
            caps.admit(connection, 1)

    def ask(number):
        question = ROWS[number].question
        ticket = {"question": question.key, "kind": "number", "reason": "unsure", "worth": 1, "drafts": []}
        with databases[number % 4].write(locks=tickets.locks_of(question)) as connection:
            if caps.left(connection):
                tickets.open_new(connection, caps, [ticket])

    with ThreadPoolExecutor(8) as pool:
        for work in (admit, ask):
            list(pool.map(work, range(len(ROWS))))
    with databases[0].read() as connection:
        assert tickets.count_all(connection) == spending.spent_on(connection, clock.today()).asked == 10


def test_a_lesson_whose_answer_is_there_already_waits_for_every_earlier_write(postgres, url, process):
    """Or a learner that had seen a higher id would never find it."""

    def model(request, n):
        if n == 2:  # too late for the runner to hear of it before it asks
            with team.home.database.write() as connection:
                connection.execute(insert(tables.answers), answer | {"question": request.question.key})
            earlier_write.enter_context(process().write(locks=[OTHER]))
        return n

    answer = {"kind": "number", "text": "7", "author": "ann", "created": 0}
    with ThreadPoolExecutor() as pool, plain_team(Scripted(model), database=url, agents=3) as team:
        with ExitStack() as earlier_write:
            asking = pool.submit(team.ask, "How many?")
            until(lambda: asking.done() or postgres.waits(url))
            assert not asking.done()
        assert asking.result().answer == "7"


def test_a_failing_or_exclusive_write_undoes_none_of_its_group(process):
    database = process()

    def add(row, connection):
        questions.add_questions(connection, [row], "")
        if row is ROWS[1]:
            database.backend.require_exclusive(connection)
            home_state.new_epoch(connection)
        return 1 / (row is not ROWS[2])

    async def write_all():
        write = GroupWriter(database)
        writes = (write(lambda c, row=row: add(row, c), locks=[row.question.key]) for row in ROWS[:4])
        return await asyncio.gather(*writes, return_exceptions=True)

    assert [outcome == 1 for outcome in asyncio.run(write_all())] == [True, True, False, True]
    with database.read() as connection:
        assert (questions.count_all(connection), home_state.epoch(connection)) == (3, 1)


@given(st.lists(st.none() | st.sets(st.sampled_from([*"abcd", COMMON])) | st.just(set(MANY[2:]))))
def test_grouping_keeps_the_order_of_conflicts_and_widens_no_lock(wanted):
    groups = sharing(wanted)
    order = [place for group in groups for place in group]
    assert sorted(order) == list(range(len(wanted)))
    for first, second in combinations(range(len(wanted)), 2):
        if is_exclusive(wanted[first]) or is_exclusive(wanted[second]) or wanted[first] & wanted[second]:
            assert order.index(first) < order.index(second)
    for group in groups:
        together = union(wanted[place] for place in group)
        for own in (wanted[place] for place in group):
            assert is_exclusive(own) == is_exclusive(together)
            assert is_exclusive(own) or (COMMON in own, bool(own)) == (COMMON in together, bool(together))


def test_unrelated_writes_of_a_kind_share_a_transaction():
    assert sharing([["a"], ["b", COMMON], [], ["c"], ["d", COMMON], ["b"]]) == [[0, 3], [1, 4], [2], [5]]


def test_a_busy_process_reserves_in_blocks_and_gives_back_all_that_it_left(tmp_path, monkeypatch):
    async def slowly(request, n):
        await asyncio.sleep(0.01)
        return 4

    writes, spend = [], spending.spend
    monkeypatch.setattr(spending, "spend", lambda *given: writes.append(spend(*given)))
    team = plain_team(model := Scripted(slowly), daily_tokens=10**9)
    team.run([f"{n}?" for n in range(100)])
    assert team.status()["today"]["tokens"] == 15 * len(model.requests) >= 15 * 10 * len(writes) > 0
