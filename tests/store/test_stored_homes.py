"""Every release opens the homes of all earlier formats, and finds in them what homes/make.py put there."""

import gzip
import json
from dataclasses import asdict
from pathlib import Path

import pytest
from advice_shop import LAPTOPS
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from scripted import Person, plain_team, saying
from serving import serving
from tiny_model import ask, request, write_tiny_model

from handraise import InputError, Service, Team
from handraise.models.local import LocalModel
from handraise.questions.writing import as_record
from handraise.server.uploads import Uploads
from handraise.store import tables
from handraise.store.copying import all_tables
from handraise.store.migrating import FORMAT

HOMES = sorted(Path(__file__).parent.glob("homes/[0-9]*"))


@pytest.fixture(params=HOMES, ids=lambda home: home.name)
def facts(request):
    """The default home is a copy of the stored one."""
    if request.config.getoption("--postgres"):
        pytest.skip("the stored homes are SQLite's")
    Path(".handraise").mkdir()
    Path(".handraise/handraise.db").write_bytes(
        gzip.decompress((request.param / "handraise.db.gz").read_bytes())
    )
    return json.loads((request.param / "facts.json").read_text())


def holds(now, then):
    """A later release may say more."""
    return json.loads(json.dumps({name: now[name] for name in then})) == then


def test_the_present_format_has_a_home():
    assert HOMES[-1].name == FORMAT


def test_it_is_migrated_to_exactly_the_present_tables(facts):
    all_tables()
    with Team().home.database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []


def test_its_finished_file_calls_no_model_and_asks_nobody(facts):
    model, person = saying("0"), Person("0")
    results = plain_team(model, expert=person, defer_cost=0.3).run(facts["finished"]["rows"])
    assert not model.requests and not person.tickets
    assert all(
        holds(as_record(a), b) and a.trace()
        for a, b in zip(results, facts["finished"]["results"], strict=True)
    )


def test_its_tickets_wait_and_answering_them_finishes_the_held_file(facts):
    team = Team("recorded", target_accuracy=0.95, wave=6)
    assert holds(team.status(), facts["status"])
    assert {t.id: [t.question.text, [*map(asdict, t.drafts)]] for t in team.inbox.list()} == facts["tickets"]
    assert team.run(facts["held"]).summary.waiting and team.status()["asked"] == facts["status"]["asked"]
    gold = {row["question"]: row["gold"] for row in facts["held"]}
    for ticket in team.inbox.review():
        team.inbox.answer(ticket, gold.get(ticket.question.text, "7"))
    results = team.run(facts["held"])
    assert results.summary.answered == len(gold) and all(r.correct for r in results if r.source != "team")


def test_its_policy_still_decides(facts):
    def confidence(home):
        team = Team("recorded", expert="none", frozen=True, encoder="none", home=home)
        return team.run([facts["held"][0] | {"question": "A new one?"}])[0].trace()[-2]["confidence"]

    assert confidence(".handraise") != pytest.approx(confidence("untrained"))


def test_its_adapter_is_loaded_with_its_model(facts):
    model = LocalModel(write_tiny_model("tiny", hidden_size=8, num_hidden_layers=1))
    with Team(model) as team:
        [plain] = ask(model, request("Is 2 even?", max_tokens=1))
        assert team.pipeline().adapters == {model.name: facts["adapter"]}
        assert ask(model, request("Is 2 even?", max_tokens=1))[0].logprobs != plain.logprobs


def test_its_advice_keeps_the_decisions(facts):
    team, (first, second) = Team("none"), facts["advice"]
    assert holds(team.advice(first["id"]).as_record(), first)
    assert holds(team.decide(first["id"], False, catalog=LAPTOPS).as_record(), second)
    with pytest.raises(InputError, match="already been accepted"):
        team.decide(second["id"], False, catalog=LAPTOPS)


def test_its_token_reaches_its_submission_and_its_upload_downloads(facts):
    submission, uploads = facts["submission"], Uploads(Service(team := plain_team("recorded")))
    download = uploads.export(uploads.get(facts["upload"]["id"], "shop"), "csv")
    assert download.decode("utf-8-sig") == facts["upload"]["csv"]
    with serving(team) as served:
        assert served.service.submit(**submission["sent"]) == submission["id"]
        team.inbox.answer(submission["ticket"], "7")
        headers = {"Authorization": f"Bearer {facts['token']}"}
        result = served.client(None).get(f"/api/questions/{submission['id']}?wait=50", headers=headers).json()
    assert (result["answer"], result["source"]) == ("7", "expert")


def test_answers_that_a_released_home_marked_as_general_become_approved_ones():
    with Team("none") as team:
        team.inbox.answer(team.ask("When are you open?").ticket, "From nine to five.", general=True)
        with team.home.database.write() as connection:  # as the migration leaves it
            for statement in (
                "DELETE FROM approved",
                "DELETE FROM givings",
                "UPDATE home SET followed_general = 0",
            ):
                connection.exec_driver_sql(statement)
    assert [each.text for each in Team("none").answers.list()] == ["From nine to five."]
