"""The URL, broken connections, and homes that stand for machines on one database."""

import asyncio
import json
import socket
import sys
import threading
import traceback
from contextlib import ExitStack
from itertools import count
from pathlib import Path

import pytest
from advice_shop import LAPTOPS
from scripted import Person, Scripted, plain_team, saying, synthetic
from serving import serving
from sqlalchemy import make_url, select, text
from typer.testing import CliRunner
from waiting import decided, drain, running, until

from handraise import InputError, Team, UnavailableError
from handraise.cli import app
from handraise.learning import adapters
from handraise.run.queue.trainer import BackgroundTrainer
from handraise.store import tables, versions


@pytest.fixture
def url(postgres):
    return postgres.new()


@pytest.fixture
def machine(url):
    """Gives a team on the one database."""
    with ExitStack() as stack:
        yield lambda home, model=None, **options: stack.enter_context(
            plain_team(model, home=home, database=url, **options)
        )


def stored(team, *columns):
    with team.home.database.read() as connection:
        return connection.execute(select(*columns)).all()


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://ann:hunter2@127.0.0.1:{port}/db",
        "postgres://127.0.0.1:{port}/db?password=hunter2",
        "postgresql://ann:a@hunter2@127.0.0.1:{port}/db",
        "postgresql://ann:hunter2/a@127.0.0.1:{port}/db",
        "postgresql://ann:hunter2%zz@127.0.0.1:{port}/db",
        "postgresql://ann:hunter2@[::1/db",
        "mysql://ann:hunter2@127.0.0.1:{port}/db",
        ["postgresql://ann:hunter2@127.0.0.1/db"],
    ],
    ids=str,
)
def test_no_error_repeats_a_password(address):
    with socket.socket() as closed, pytest.raises((InputError, UnavailableError), match="database") as error:
        closed.bind(("127.0.0.1", 0))
        Team(database=address.format(port=closed.getsockname()[1]) if isinstance(address, str) else address)
    assert "hunter2" not in "".join(traceback.format_exception(error.value))


def test_a_missing_extra_names_its_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(UnavailableError, match=r"pip install .*\[postgres\]"):
        Team(database="postgresql://127.0.0.1/db")


def test_commands_find_everything_from_an_empty_home(url, machine, monkeypatch):
    def command(*arguments):
        return CliRunner().invoke(app, arguments, catch_exceptions=False).output

    monkeypatch.delenv("HANDRAISE_DATABASE", raising=False)
    ticket = machine("a", saying(1, 2, 3)).ask("How \0 many?").ticket
    assert ticket in command("inbox", "--database", url, "list", "--home", "b")
    command("inbox", "answer", ticket, "7 \0", "--database", url, "--home", "c")
    assert machine("d", saying(1)).ask("How \0 many?").solution == "7 \0"
    Path("handraise.toml").write_text(f'database = "{url}"')
    command("token", "create", "shop", "--home", "e")
    assert "shop" in command("token", "list")
    assert not list(Path().rglob("*.db"))

    secret = make_url(url).password or "hunter2"  # a server that asks for none ignores it
    monkeypatch.setenv("HANDRAISE_DATABASE", make_url(url).set(password=secret).render_as_string(False))
    said = command("status") + command("status", "--json") + repr(Team().settings)
    assert make_url(url).database in said and secret not in said


def test_the_server_is_told_to_drop_a_silent_machine(machine):
    with machine("a").home.database.read() as connection:
        if connection.scalar(text("SELECT inet_client_addr()")) is None:
            pytest.skip("needs a connection by TCP")
        names = ("tcp_keepalives_idle", "tcp_keepalives_interval", "tcp_keepalives_count")
        idle, interval, count = (int(connection.scalar(text(f"SHOW {name}"))) for name in names)
    assert 0 < idle + interval * count <= 25  # these are read back from the socket


def test_a_run_that_lost_its_lease_overwrites_nothing(postgres, url, machine):
    rows, taken_over = [{"question": "How many?"}], []

    async def stalling(request, n):
        if n == 0:
            assert postgres.cut(url, only_locks=True)
            taken_over.extend(await machine("b", saying(1, 2, 3)).arun(rows))
        return 9

    with pytest.raises(UnavailableError, match="lease"):
        machine("a", Scripted(stalling), concurrency=1, agents=3).run(rows)
    [again] = machine("a", saying(9)).run(rows)
    assert again.status == "waiting" and again.ticket == taken_over[0].ticket


def test_an_answer_is_kept_even_if_the_lease_was_lost_meanwhile(postgres, url, machine):
    expert = Person(lambda ticket: postgres.cut(url) and "7")
    with pytest.raises(UnavailableError, match="lease"):
        machine("a", saying(1, 2, 3), expert=expert).run([{"question": "How many?"}])
    assert machine("b", saying(1, 2, 3), expert=expert).run([{"question": "How many?"}])[0].answer == "7"
    assert len(expert.tickets) == 1


def test_a_service_goes_on_after_an_outage(postgres, url, machine):
    busy, free = threading.Event(), threading.Event()

    async def slow(request, n):
        busy.set()
        return await asyncio.to_thread(free.wait, 60) and 4

    with serving(team := machine("a", Scripted(slow))) as served:
        service, client = served.service, served.client("application")
        id = service.submit("Under way?", patient=False)
        assert busy.wait(60)
        with postgres.down(url):
            replies = [client.get(path) for path in ("/health", "/v1/models", "/ask")]
        assert [reply.status_code for reply in replies] == [503] * 3
        assert not any(make_url(url).database in reply.text for reply in replies)
        free.set()
        assert asyncio.run(service.wait(id, 60)).answer == "4"
        assert decided(service, "And later?").answer == "4"
    assert len(stored(team, tables.episodes.c.id)) == 2


def test_a_restart_between_two_calls_fails_neither(postgres, url, machine):
    team = machine("a", saying(1))
    assert team.ask("One?").answer == "1" and postgres.cut(url) > 1
    assert team.ask("Two?").answer == "1"


def test_daily_caps_count_every_machine(machine):
    rows = synthetic(40, hard=1)
    for home, part in (("a", rows[:20]), ("b", rows[20:])):
        machine(home, "recorded", daily_asks=5).run(part)
    assert len(stored(machine("c"), tables.tickets.c.id)) == 5
    spent = machine("c").status()["today"]["tokens"]
    assert machine("a", saying(1), daily_tokens=spent + 10**5).ask("One?").answer == "1"
    assert "--daily-tokens" in machine("b", saying(1), daily_tokens=spent + 1).ask("Two?").error


def test_one_service_learns_and_another_takes_over(machine, monkeypatch):
    learners = []

    async def note(self, config, fits):
        if fits:
            learners.append(self._home.path.name)

    def after_an_answer(*services):
        learners.clear()
        team.inbox.answer(team.ask(f"Question {next(numbers)}?").ticket, "7")
        for service in services:
            drain(service)
        return set(learners)

    monkeypatch.setattr(BackgroundTrainer, "_learn", note)
    team, numbers = machine("c", saying(1, 2, 3)), count()
    with ExitStack() as stack:
        first = stack.enter_context(running(machine("a")))
        assert after_an_answer(first) == {"a"}
        with running(machine("b")) as second:
            assert after_an_answer(first, second) == {"a"}
            stack.close()
            assert after_an_answer(second) == {"b"}


def test_forget_leaves_no_row_no_sample_and_no_cached_adapter(machine):
    first, second = machine("a", saying(1, 2, 3)), machine("b")
    for result in first.run([{"id": f"q{n}", "question": f"Zebras {n}?"} for n in range(3)]):
        second.inbox.answer(result.ticket, "7 Zebras")
    for name in adapters.FILES:
        Path(name).write_text("weights")
    seen = {key: True for (key,) in stored(first, tables.questions.c.key)}
    with first.home.database.write() as connection:
        version = versions.add(connection, "adapter", "local:m", adapters.pack(Path()), seen, {})
        connection.execute(text("ANALYZE"))
    cached = adapters.folder_of(second.home.database, version)

    def mentions():
        with first.home.database.read() as connection:
            names = connection.scalars(text("SELECT relname FROM pg_stat_user_tables")).all()
            dumps = {n: connection.scalars(text(f"SELECT t::text FROM {n} t")) for n in [*names, "pg_stats"]}
            return {name for name, rows in dumps.items() if "Zebras" in "".join(rows)}

    assert mentions() >= {"questions", "answers"} and cached.exists()
    assert first.forget(["q0", "q1", "q2"]).retired == [version.id]
    assert not mentions()
    machine("b")
    assert not cached.exists()


def test_uploads_catalogues_and_sessions_serve_on_another_machine(machine):
    with serving(machine("a", "none")) as first:
        client, link = first.client(), first.link("application")
        catalogue = client.post("/advice/catalogues", files={"file": ("laptops.json", json.dumps(LAPTOPS))})
        id = catalogue.headers["location"].partition("=")[2]
        wish = {"wish": "a laptop", "require": "weight > 1.2", "catalogue": id}
        advice = client.post("/advice", data=wish).headers["location"]
        upload = client.post("/ask/uploads", files={"file": ("q.csv", "question\nHow many?\n")})
        until(lambda: "waiting" in client.get(f"{upload.headers['location']}/results.jsonl").text)
        cookie = first.tokens.sign_in(link.partition("#")[2])
    Path("a").rename("out of reach")
    with serving(team := machine("b", "none")) as second:
        client = second.client()
        assert second.tokens.session(cookie).name == "application"
        following = client.post(f"{advice}/decision", data={"decision": "reject"})
        assert team.advice(following.headers["location"].split("/")[-1]).status == "recommended"
        before = team.status()["questions"]
        client.post(f"{upload.headers['location']}/forget")
        until(lambda: team.status()["questions"] == before - 1)  # a turn under way tidies up as it ends
        client.post(f"/advice/catalogues/{id}/remove")
    Path("out of reach").rename("a")
    assert list(Path("a").rglob("laptops.json"))
    machine("a")
    assert not list(Path().rglob("laptops.json"))
