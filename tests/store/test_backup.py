"""`backup`, `restore` and `move`, on the home that the last release left."""

import gzip
import json
import threading
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
from mailboxes import hook
from pydantic import SecretStr
from scripted import plain_team, saying
from serving import eventually, serving
from sqlalchemy import select, text
from typer.testing import CliRunner

from handraise import InputError, Team, UnavailableError
from handraise.advice.person.model import PersonModel
from handraise.backup import SQLITE, back_up, move, restore
from handraise.cli import app
from handraise.learning import adapters
from handraise.questions.types import Question, Row
from handraise.store import copying, home_state, questions, versions
from handraise.store.database import Database

RELEASED, HOME, FILE = Path(__file__).parent / "homes/0001", Path(".handraise"), Path("backup.zip")
PERSON = PersonModel.shipped().to_json()


@pytest.fixture(autouse=True)
def _own_engines(request):
    if request.config.getoption("--postgres"):
        pytest.skip("each of these chooses its engines")


@pytest.fixture
def released():
    HOME.mkdir()
    (HOME / "handraise.db").write_bytes(gzip.decompress((RELEASED / "handraise.db.gz").read_bytes()))
    (HOME / "person.json").write_text(PERSON)
    return json.loads((RELEASED / "facts.json").read_text())


def handraise(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def rows(home, url=SQLITE):
    with closing(Database(Path(home), url)) as database, database.read() as connection:
        columns = {t.name: [c for c in t.c if c.name != "person_model"] for t in copying.all_tables()}
        return {name: sorted(map(repr, connection.execute(select(*each)))) for name, each in columns.items()}


def answer(url=SQLITE, home=HOME, words="Odd \0\1 letters 😀"):
    """Gives the new answer's id."""
    with closing(Database(Path(home), url)) as database, database.write() as connection:
        questions.add_questions(connection, [Row("1", question := Question(words, "open"))], "file")
        questions.add_answers(connection, [(question, words)], "ann")
        return questions.last_answer(connection)


def test_a_backup_upgrades_nothing_and_restores_whole(released):
    before = (HOME / "handraise.db").read_bytes()
    assert handraise("backup", "backup.zip").endswith("and 1 adapter to backup.zip.\n")
    assert (HOME / "handraise.db").read_bytes()[100:] == before[100:] and FILE.stat().st_mode & 0o077 == 0
    assert "and 1 adapter." in handraise("restore", "backup.zip", "--home", "new")
    assert rows("new") == rows(HOME) and Path("new/person.json").read_text() == PERSON
    with Team(home="new") as team, team.home.database.read() as connection:
        assert {ticket.id for ticket in team.inbox.list()} == released["tickets"].keys()
        folder = adapters.folder_of(team.home.database, versions.get(connection, released["adapter"]))
    assert {path.name for path in folder.iterdir()} == set(adapters.FILES)
    assert not [*Path().glob(".handraise-*"), *Path("new").glob("restoring-*")]


def test_a_backup_of_a_busy_service_is_one_moment(database):
    team = plain_team(saying("1", "2", "3"), home=database.home, database=database.url)
    with serving(team) as served:
        client, acknowledged, stop = served.client(), [], threading.Event()

        def ask_and_answer():
            while not stop.is_set():
                ticket = team.ask(f"Hard {len(acknowledged)}?").ticket
                client.post(f"/api/tickets/{ticket}/answer", json={"text": "7"}).raise_for_status()
                acknowledged.append(ticket)

        (busy := threading.Thread(target=ask_and_answer)).start()
        while len(acknowledged) < 3:
            assert busy.is_alive() and not stop.wait(0.01)
        known = len(acknowledged)
        saved = back_up(database.home, database.url, FILE)
        stop.set()
        busy.join()
    assert restore(FILE, Path("new"), SQLITE) == saved and saved.answers >= known
    with plain_team(model := saying("0"), home="new") as restored:
        status = restored.status()
        assert status["asked"] - status["open_tickets"] == status["expert_answers"] == saved.answers
        assert restored.ask("Hard 0?").answer == "7" and not model.requests


def test_a_move_keeps_every_row_and_gives_no_id_twice(released, postgres):
    url, forgotten = SecretStr(postgres.new(migrated=False)), answer(words="To be forgotten")
    with closing(Database(HOME)) as database, database.write() as connection:
        connection.execute(text("DELETE FROM questions WHERE body LIKE '%To be forgotten%'"))
        questions.add_questions(connection, [Row("\0", Question("Odd \0\1 letters 😀"))], "\1")
    before = rows(HOME)
    assert "verified every row" in handraise("move", "--database", url.get_secret_value())
    assert rows(HOME, url) == before
    with pytest.raises(UnavailableError, match="has moved to PostgreSQL"):
        Team("none")

    back_up(Path("another machine"), url, FILE)
    restore(FILE, HOME, second := SecretStr(postgres.new()))
    restore(FILE, Path("back"), SQLITE)
    assert rows("back") == before == rows(HOME, second) and Path("back/person.json").read_text() == PERSON
    assert answer(url) == answer(second) == answer(home="back") == forgotten + 1
    with Team(database=url) as team, team.home.database.read() as connection:
        assert home_state.person_model(connection) == PERSON
        assert {ticket.id for ticket in team.inbox.list()} == released["tickets"].keys()


def test_all_that_a_service_has_stored_outlives_a_move_a_backup_and_a_restore(postgres):
    pytest.importorskip("apprise")
    url = SecretStr(postgres.new())
    with hook() as chat:
        settings = {"notify": [f"json://{chat.place}/all"], "notify_every": 0.01}
        with plain_team(saying("1", "2", "3")) as team, serving(team, **settings) as served:
            admin, ana = served.client(), {"Authorization": f"Bearer {served.token('reviewer', 'ana')}"}
            admin.put("/api/routes/ana", json={"topics": ["billing"]})
            admin.post("/advice/catalogues", files={"file": ("laptops.csv", "name,price\nAero,650\n")})
            upload = admin.post("/ask/uploads", files={"file": ("rows.csv", "question\nHard?\n")})
            [ticket] = eventually(team.inbox.list)
            admin.post(f"/api/tickets/{ticket.id}/pass", json={"to": "ana", "note": "Yours."})
            eventually(lambda: chat.received)
    before = rows(HOME)
    assert all(before[name] for name in ("routes", "assignees", "announced", "channels", "upload_rows"))
    move(HOME, url), back_up(HOME, url, FILE), restore(FILE, Path("new"), SQLITE)
    assert rows(HOME, url) == before == rows("new")

    for place in ({"home": "new"}, {"database": url}):
        with plain_team(saying("0"), **place) as team, serving(team) as served:
            admin = served.client()
            assert admin.get(f"/api/tickets/{ticket.id}", headers=ana).json()["passed"]["note"] == "Yours."
            admin.post(f"/api/tickets/{ticket.id}/answer", json={"text": "1234"}, headers=ana)
            assert "1234" in admin.get(upload.headers["location"] + "/results.csv").text
            assert "laptops.csv" in admin.get("/advice").text


def test_a_move_needs_a_home_at_rest_and_an_empty_database(postgres):
    url, used = SecretStr(postgres.new()), SecretStr(postgres.new())
    with pytest.raises(InputError, match="no SQLite home"):
        move(HOME, url)
    answer(), answer(used, words="Theirs")
    before = rows(HOME), rows(HOME, used)
    with closing(Database(HOME)), pytest.raises(UnavailableError, match="is in use"):
        move(HOME, url)
    with pytest.raises(InputError, match="is not empty"):
        move(HOME, used)
    assert (rows(HOME), rows(HOME, used)) == before and move(HOME, url).answers == 1


def test_a_copy_that_differs_is_not_kept(postgres):
    answer()
    with (
        closing(Database(Path("other"), url := SecretStr(postgres.new()))) as other,
        other.write() as connection,
    ):
        connection.execute(
            text("CREATE RULE spoil AS ON INSERT TO answers DO ALSO UPDATE answers SET author = ''")
        )
    with pytest.raises(UnavailableError, match="answers differs"):
        move(HOME, url)
    assert not rows(HOME, url)["questions"] and rows(HOME)["answers"]


def test_a_restore_replaces_no_file_that_is_open_and_takes_none_that_is_damaged():
    answer()
    back_up(HOME, None, FILE)
    with closing(Database(Path("new"))), pytest.raises(UnavailableError, match="is in use"):
        restore(FILE, Path("new"), None)
    with zipfile.ZipFile(FILE) as archive:
        content = archive.read("handraise.db")
    with zipfile.ZipFile(spoiled := Path("spoiled.zip"), "w") as archive:
        archive.writestr("handraise.db", content[:36] + b"\0\0\0\7" + content[40:])  # its count of free pages
    with pytest.raises(InputError, match="is damaged"):
        restore(spoiled, Path("new"), None)
    assert restore(FILE, Path("new"), None).answers == 1 and rows("new") == rows(HOME)


def test_nothing_is_overwritten_and_a_bad_backup_is_named():
    with pytest.raises(InputError, match="no SQLite home"):
        back_up(HOME, None, FILE)
    answer()
    back_up(HOME, None, FILE)
    for file, replace, cause in ((FILE, False, "--replace"), (HOME / "handraise.db", True, "only a backup")):
        with pytest.raises(InputError, match=cause):
            back_up(HOME, None, file, replace=replace)
    assert back_up(HOME, None, FILE, replace=True).answers == 1
    with pytest.raises(InputError, match="is not empty"):
        restore(FILE, HOME, None)

    whole = FILE.read_bytes()
    for content, cause in (
        (whole[:-40], "not a whole backup"),
        (whole[:200] + b"?" * 9 + whole[209:], "damaged"),
    ):
        FILE.write_bytes(content)
        with pytest.raises(InputError, match=cause):
            restore(FILE, Path("new"), None)
    with zipfile.ZipFile(FILE, "w") as archive:
        archive.writestr("handraise.db", "some text" * 99)
    with pytest.raises(UnavailableError, match="not a database"):
        restore(FILE, Path("new"), None)
