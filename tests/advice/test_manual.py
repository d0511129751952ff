"""The examples of docs/advice.md and docs/acceptance.md, as written but with no model."""

import json
import random
import re
import shlex
from pathlib import Path

from test_docs import examples
from typer.testing import CliRunner

from handraise.advice.person import home_model
from handraise.cli import app

LAPTOPS = """name,brand,colour,price,weight
Aero,Acer,silver,850,1.1 kg
Slate,Lenovo,black,700,1.6 kg
Brick,Dell,silver,400,2.9 kg
"""


def run(line):
    words = shlex.split(re.sub(r"local:\S+", "none", line), comments=True)[1:]
    result = CliRunner().invoke(app, words, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def test_the_commands_ask_advise_and_advise_again(monkeypatch):
    monkeypatch.setenv("HANDRAISE_ENCODER", "none")
    Path("laptops.csv").write_text(LAPTOPS)
    Path("requests.csv").write_text("request\na black laptop\n")
    advise, clarify, decide, advise_file = examples("advice.md", "sh")[0].replace("\\\n", "").splitlines()

    def following(line, output):
        return run(line.replace("ADVICE_ID", re.search(r"(?:clarify|decide)\s+(\w{12})", output)[1]))

    question = run(advise)
    assert (
        question.startswith("What do you mean by “anything but a Dell”?")
        and "2. brand is not Dell" in question
    )
    first = following(clarify, question)
    assert first.startswith("Aero")
    assert "price is under 850" in following(decide, first)
    run(advise_file)
    assert json.loads(Path("advice.jsonl").read_text())["name"] == "Slate"


def test_the_python_examples_run(monkeypatch, capsys):
    monkeypatch.setenv("HANDRAISE_ENCODER", "none")
    exec(*examples("advice.md", "python"), names := {})
    assert names["advice"].name == "Aero" and capsys.readouterr().out.endswith("Brick\n")
    exec(*examples("acceptance.md", "python"), {})
    assert 0 < float(capsys.readouterr().out) < 1


def test_the_model_of_the_person_is_refitted():
    Path("DATA/people").mkdir(parents=True)
    dice = random.Random(0)
    rounds = [f"{n // 16},ai," + ",".join(f"{dice.uniform(-1, 1):.2f}" for _ in range(3)) for n in range(160)]
    header = "participant_id,advice_source,advice,response_1,response_2"
    Path("DATA/people/rounds.csv").write_text("\n".join([header, *rounds]))
    run(*examples("acceptance.md", "sh"))
    assert "HAIID" in home_model(Path(".handraise")).credit
