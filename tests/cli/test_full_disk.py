"""Each command on a real disk that is full, with a little more room at every try."""

import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from scripted import Person, Scripted, plain_team, synthetic
from serving import eventually, serving
from stored import stored_bytes
from tiny_model import write_tiny_model

from handraise import Team, UnavailableError
from handraise.cli import main
from handraise.cli.display import console

PLAIN = ["--model", "recorded", "--policy", "margin", "--encoder", "none", "--audit-rate", "0"]
ROWS = synthetic(40)
KIB = 1024


class Disk:
    def __init__(self, path):
        self.path = path

    def leave(self, room):
        self.clear()
        with (self.path / "filler").open("wb") as filler:
            os.posix_fallocate(filler.fileno(), 0, shutil.disk_usage(self.path).free - room)

    def clear(self):
        (self.path / "filler").unlink(missing_ok=True)


@pytest.fixture
def disk(tmp_path, monkeypatch, request):
    """It holds the home. The working directory is elsewhere."""
    (path := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", path]
    if request.config.getoption("--postgres") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("needs SQLite, and the right to mount a tmpfs")
    monkeypatch.setenv("HANDRAISE_HOME", str(path / "home"))
    Path("questions.jsonl").write_text("".join(json.dumps(row) + "\n" for row in ROWS))
    yield Disk(path)
    subprocess.run(["umount", "--lazy", path], check=True)


@pytest.fixture
def handraise(monkeypatch, capsys):
    def handraise(*arguments, typed=""):
        monkeypatch.setattr(sys, "argv", ["handraise", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, capsys.readouterr().err

    return handraise


@pytest.fixture
def refusals(disk, handraise):
    def refusals(*arguments, typed="", growth=1.6):
        """Gives the line of each try that failed, until one does not."""
        room = 0
        while True:
            disk.leave(room)
            status, said = handraise(*arguments, typed=typed)
            disk.clear()
            if not status:
                assert room, "the full disk went unnoticed"
                return
            assert status == 2 and said.count("\n") == 1, said
            assert "disk is full" in said or "No space left" in said, said
            yield said
            room = int(room * growth) + 8 * KIB

    return refusals


def results(path="results.jsonl"):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def test_run_goes_on_to_the_same_results(refusals, handraise):
    assert len(list(refusals("run", "questions.jsonl", *PLAIN, "--expert", "stored"))) > 4
    handraise("run", "questions.jsonl", *PLAIN, "--expert", "stored", "--home", "roomy", "--out", "b.jsonl")
    assert results() == results("b.jsonl") and Team().status()["expert_answers"] == Team().status()["asked"]


@pytest.mark.parametrize(
    "command",
    [
        ("run", "questions.jsonl", "--out", "disk/out.xlsx"),
        ("run", "questions.jsonl", "--trace", "disk/out.jsonl"),
        ("export", "disk/out.jsonl"),
    ],
)
def test_an_output_is_whole_or_untouched(disk, refusals, handraise, command):
    handraise("run", "questions.jsonl", *PLAIN, "--expert", "stored", "--home", "roomy")
    command = [*command, "--home", "roomy", *PLAIN * (command[0] == "run")]
    assert handraise(*command)[0] == 0
    [out] = disk.path.iterdir()
    before = out.read_bytes()
    for said in refusals(*command, growth=3):
        assert out.name in said and [*disk.path.iterdir()] == [out] and out.read_bytes() == before


def test_a_piped_answer_is_stored_once_or_handed_back(refusals, handraise, caplog):
    handraise("run", "questions.jsonl", *PLAIN)
    ticket, text = next(r["ticket"] for r in results() if r["ticket"]), "Count\n    them:  #### 41"
    for _ in refusals("inbox", "answer", ticket, "-", typed=text, growth=1):
        assert caplog.messages.pop().endswith(text)
    assert Team().export("a.jsonl") == 1 and results("a.jsonl")[0]["messages"][-1]["content"] == text


def test_the_inbox_holds_an_answer_until_there_is_room(disk, handraise, monkeypatch):
    handraise("run", "questions.jsonl", *PLAIN)
    turns = iter([lambda: disk.leave(0) or "41", lambda: "", lambda: disk.clear() or "", lambda: "/quit"])
    monkeypatch.setattr(console, "input", lambda prompt: next(turns)())
    assert handraise("inbox")[0] == 0 and not [*turns] and Team().status()["expert_answers"] == 1


def test_an_answer_given_during_a_run_is_handed_back(disk, caplog):
    person = Person(lambda ticket: disk.leave(0) or "It is 41")
    with pytest.raises(UnavailableError, match="disk is full"):
        plain_team(Scripted(lambda request, n: n), expert=person).run(["q?"])
    assert caplog.messages[0].endswith(f"inbox answer {person.tickets[0].id} -`:\nIt is 41")


def test_forget_says_when_bytes_remain_and_then_erases_them(disk, refusals, handraise):
    handraise("run", "questions.jsonl", *PLAIN, "--expert", "stored")
    said = next(line for line in refusals("forget", "q17") if "left bytes behind" in line)
    assert "`handraise forget` alone" in said and handraise("forget")[0] == 0
    assert Team().status()["questions"] == 39
    assert ROWS[17]["question"].encode() not in stored_bytes(disk.path / "home")


def test_train_and_the_export_of_its_adapter(disk, refusals, handraise):
    rows = [{"question": f"Is {n} even?", "expert": ["yes", "no"][n % 2]} for n in range(16)]
    Path("past.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    Path("labels.txt").write_text("yes\nno\n")
    assert list(
        refusals(
            "train", "past.jsonl", "--model", "none", "--labels", "labels.txt", "--encoder", "none", growth=3
        )
    )
    assert Team().status()["expert_answers"] == 16
    model = f"local:{write_tiny_model('tiny', hidden_size=16, num_hidden_layers=1)}"
    options = [
        "--model",
        model,
        "--agents",
        "1",
        "--loop",
        "outer",
        "--epochs",
        "1",
        "--learning-rate",
        "1e-9",
    ]
    with plain_team(model, kind=None, agents=1) as team:
        team.train()
        with pytest.raises(UnavailableError, match=r"cannot write .*No space left"):
            team.train(
                weights=True, loop="outer", progress=lambda now: now.activity == "training" and disk.leave(0)
            )
    disk.clear()
    assert handraise("train", "--weights", *options)[0] == 0
    for _ in refusals("export", "disk/adapter", growth=3):
        assert [path.name for path in disk.path.iterdir()] == ["home"]
    disk.leave(300 * KIB)
    status, said = handraise("export", "disk/merged", "--merged")
    assert status == 2 and said.endswith("No space left on device\n") and not [*disk.path.glob("[m.]*")]


def test_serve_refuses_what_it_cannot_store_and_goes_on_by_itself(disk, caplog):
    def script(request, n):
        if request.question.text == "easy?" and n == 0:
            disk.leave(0)
        return n if request.question.text == "hard?" else 4

    with serving(plain_team(Scripted(script))) as served:
        client = served.client()
        hard = client.post("/api/questions", json={"question": "hard?"}).json()["id"]
        ticket = eventually(lambda: client.get(f"/api/questions/{hard}").json()["ticket"])
        easy = client.post("/api/questions", json={"question": "easy?"}).json()["id"]
        eventually(lambda: "disk is full" in caplog.text)
        for path, body in ((f"tickets/{ticket}/answer", {"text": "7"}), ("questions", {"question": "new?"})):
            assert client.post(f"/api/{path}", json=body).status_code == 503
        assert client.get(f"/api/questions/{hard}").json()["status"] == "waiting"
        disk.clear()
        assert client.post(f"/api/tickets/{ticket}/answer", json={"text": "7"}).is_success
        assert [client.get(f"/api/questions/{id}?wait=50").json()["answer"] for id in (hard, easy)] == [
            "7",
            "4",
        ]
    assert Team().status()["questions"] == 2 and not any(record.exc_info for record in caplog.records)
