"""Forgetting one file or upload of several that overlap."""

import itertools
import json
from pathlib import Path

import pytest
from scripted import Scripted, plain_team, prompt_of, saying, shop_messages
from serving import serving
from stored import stored_bytes
from typer.testing import CliRunner

from handraise import QuestionError, Team, UnavailableError
from handraise.cli import app
from handraise.run.files import parts
from handraise.run.queue import uploads

ROWS, LABELS = shop_messages()
GOLD = {row.question.text: row.gold for row in ROWS}
TEXTS = list(GOLD)


def lines(name, texts):
    return "".join(json.dumps({"id": f"{name}-{n}", "question": text}) + "\n" for n, text in enumerate(texts))


def upload(served, name, texts):
    reply = served.client().post("/ask/uploads", files={"file": (f"{name}.jsonl", lines(name, texts))})
    served.drain()
    return reply.headers["location"]


def results(served, place):
    served.drain()
    reply = served.client().get(f"{place}/results.jsonl").raise_for_status()
    return [json.loads(line) for line in reply.text.splitlines()]


def forget(served, place):
    assert served.client().post(f"{place}/forget").status_code == 303
    assert served.client().get(place).status_code == 404


@pytest.mark.parametrize("order", [("erased", "twin", "overlap"), ("twin", "overlap", "erased")])
def test_other_uploads_keep_their_rows_and_finish(order):
    files = {"erased": [*TEXTS[:40], "Only Zanzibar sent this"], "twin": TEXTS[:40], "overlap": TEXTS[30:60]}
    with serving(team := Team("none", labels=LABELS, target_accuracy=0.9, wave=10)) as served:
        places = {name: upload(served, name, files[name]) for name in order}
        team.inbox.answer("twin-0", GOLD[TEXTS[0]])
        page = served.client().get(erased := places.pop("erased")).text
        forget(served, erased)
        for name, place in places.items():
            assert len(results(served, place)) == len(files[name])
        assert "Questions erased with it: 1." in page and "Questions that stay: 40," in page
        assert results(served, places["twin"])[0]["answer"] == GOLD[TEXTS[0]]

        while tickets := team.inbox.list():
            for ticket in tickets:
                team.inbox.answer(ticket, GOLD[ticket.question.text])
            served.drain()
        for place in places.values():
            assert {result["status"] for result in results(served, place)} == {"answered"}
        traces = (b"Zanzibar", b"erased.jsonl", b"erased-", f"upload {erased.rpartition('/')[2]}".encode())
        assert not [trace for trace in traces if trace in stored_bytes()]

        for place in places.values():
            forget(served, place)
        assert team.status()["questions"] == 0


def test_an_upload_that_is_forgotten_as_its_turn_begins_takes_nothing_from_its_twin(monkeypatch):
    work_on = uploads.work_on

    async def forgetting_first(admission, progress):
        monkeypatch.setattr(uploads, "work_on", work_on)
        team.forget(file=admission.config.name)
        await work_on(admission, progress)

    with serving(team := plain_team(saying("#### 1"))) as served:
        kept = upload(served, "kept", ["One?", "Two?"])
        monkeypatch.setattr(uploads, "work_on", forgetting_first)
        erased = upload(served, "erased", ["One?", "Two?"])
        assert [result["answer"] for result in results(served, kept)] == ["1", "1"]
    assert f"upload {erased.rpartition('/')[2]}".encode() not in stored_bytes()


def forgetting_midway(file):
    """A model that is down until it is `ready`, and forgets the file during its first call after that."""

    def script(request, n):
        if not model.ready:
            raise QuestionError("not yet")
        if next(count) == 0:
            Team("none").forget(file=file)
        return f"#### {n}"

    model, count = Scripted(script), itertools.count()
    model.ready = False
    return model


@pytest.mark.parametrize("running", ["kept", "erased"])
@pytest.mark.parametrize("others", [[], ["Three?"]])
def test_a_run_under_way_does_not_write_a_forgotten_files_name_back(running, others):
    team = plain_team(model := forgetting_midway("erased.jsonl"))
    for name in ("erased", "kept"):
        Path(f"{name}.jsonl").write_text(lines(name, ["One?", "Two?", *others * (name == "kept")]))
        team.run(f"{name}.jsonl")
    model.ready = True
    team.run(f"{running}.jsonl")
    assert not [trace for trace in (b"erased.jsonl", b"erased-") if trace in stored_bytes()]
    assert all(result.expert_calls and result.tokens for result in team.run("kept.jsonl"))


def test_a_long_file_that_is_forgotten_as_it_runs_does_not_go_on_to_its_next_part(monkeypatch):
    monkeypatch.setattr(parts, "PART", 10)
    team = plain_team(model := forgetting_midway("erased.jsonl"), expert="none")
    model.ready = True
    Path("erased.jsonl").write_text(lines("erased", [f"Zanzibar {n}?" for n in range(30)]))
    with pytest.raises(UnavailableError, match="forgotten"):
        team.run("erased.jsonl")
    assert not [trace for trace in (b"Zanzibar", b"erased.jsonl") if trace in stored_bytes()]


def test_rows_that_drew_on_a_forgotten_upload_are_drafted_again():
    parrot = Scripted(lambda request, n: "#### 7654" if "7654" in prompt_of(request) else "#### 1")
    with serving(team := plain_team(parrot, encoder=None)) as served:
        erased = upload(served, "erased", ["What is the code of the red door?"])
        team.inbox.answer("erased-0", "7654")
        kept = upload(served, "kept", ["What is the code of the red gate?"])
        assert [result["answer"] for result in results(served, kept)] == ["7654"]
        forget(served, erased)
        assert [result["answer"] for result in results(served, kept)] == ["1"]


@pytest.mark.parametrize("order", [("erased", "kept"), ("kept", "erased"), ("erased", "kept", "erased")])
@pytest.mark.parametrize("others", [[], ["Zanzibar?"]])
def test_the_command_says_how_many_stay_and_they_need_no_new_drafts(order, others):
    team = plain_team(model := saying("#### 1"))
    for name in order:
        Path(f"{name}.jsonl").write_text(lines(name, ["One?", "Two?", *others * (name == "erased")]))
        team.run(f"{name}.jsonl")
    said = CliRunner().invoke(app, ["forget", "--file", "erased.jsonl"]).output
    assert f"Questions forgotten: {len(others)}." in said and "Questions that stay: 2," in said
    assert not [trace for trace in (b"Zanzibar", b"erased.jsonl", b"erased-") if trace in stored_bytes()]
    assert [Path(run["name"]).name for run in team.status()["runs"]] == ["kept.jsonl"]
    calls = len(model.requests)
    assert all(result.tokens for result in team.run("kept.jsonl")) and len(model.requests) == calls


def test_a_submission_keeps_its_question_but_an_id_erases_it_everywhere():
    team = plain_team(Scripted(lambda request, n: f"#### {n}"))
    Path("erased.jsonl").write_text(lines("erased", ["Zanzibar?"]))
    [asked] = team.run("erased.jsonl")
    with serving(team) as served:
        id = served.service.submit("Zanzibar?", one_party=True)
        served.drain()
        forgotten = team.forget(file="erased.jsonl")
        assert (forgotten.questions, forgotten.shared) == (0, 1)
        team.inbox.answer(asked.ticket, "7")
        assert served.service.result(id).answer == "7"
        assert team.forget(asked.ticket).questions == 1
    assert b"Zanzibar" not in stored_bytes()
