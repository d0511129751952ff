"""The examples of docs/advice.md, and the refit of the model of the person."""

import json
import random
import re
from pathlib import Path

from manual import example, examples, run, shell_lines

from handraise.advice.person import home_model


def test_the_commands_ask_advise_and_advise_again(monkeypatch):
    monkeypatch.setenv("HANDRAISE_ENCODER", "none")
    Path("laptops.csv").write_text(example("advice.md", "csv"))
    Path("requests.csv").write_text("request\na black laptop\n")
    advise, advise_in_words, clarify, decide, advise_file = shell_lines("advice.md")
    recommendation, question = examples("advice.md", "text")

    def following(line, output):
        return run(line.replace("ADVICE_ID", re.search(r"(?:clarify|decide)\s+(\w{12})", output)[1]))

    assert run(advise).startswith(recommendation)
    assert (asked := run(advise_in_words)).startswith(question)
    assert (first := following(clarify, asked)).startswith("Aero")
    assert following(decide, first).startswith("Slate")
    run(advise_file)
    assert json.loads(Path("advice.jsonl").read_text())["name"] == "Slate"


def test_the_python_example_runs(monkeypatch):
    monkeypatch.setenv("HANDRAISE_ENCODER", "none")
    exec(example("advice.md", "python"), names := {})
    assert names["advice"].name == "Aero"


def test_the_model_of_the_person_is_refitted():
    Path("DATA/people").mkdir(parents=True)
    dice = random.Random(0)
    rounds = [f"{n // 16},ai," + ",".join(f"{dice.uniform(-1, 1):.2f}" for _ in range(3)) for n in range(160)]
    header = "participant_id,advice_source,advice,response_1,response_2"
    Path("DATA/people/rounds.csv").write_text("\n".join([header, *rounds]))
    run(example("papers.md", "sh"))
    assert "HAIID" in home_model(Path(".handraise")).credit
