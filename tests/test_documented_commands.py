"""The docs name only commands, options and variables that exist, and their HTTP examples run."""

import json
import re
import shlex
import subprocess

import pytest
import typer
from manual import FENCE, PAGES, ROOT, example, shell_lines
from scripted import plain_team, saying
from serving import eventually, serving

from handraise.cli import app
from handraise.settings.service import ServiceSettings
from handraise.settings.team import Settings

ADDRESS = "http://127.0.0.1:8000"
OF_RAY_AND_VLLM = (
    "--num-cpus --num-gpus --api-key --gpu-memory-utilization --lora-modules --max-logprobs --max-lora-rank"
)
CLI = typer.main.get_command(app)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def spans(page):
    return re.findall(r"`([^`]+)`", FENCE.sub("", page.read_text()))


def command_of(line):
    """The command that a line of shell calls and its arguments, if that is one of ours."""
    if not (found := re.match(r"(?:\w+=\S+ +)*(?:scripts/)?handraise +(?!COMMAND)(.*)", line, re.S)):
        return None
    command, words = CLI, shlex.split(re.split(r" [|>&]", found[1])[0], comments=True)
    while hasattr(command, "commands") and words and not words[0].startswith("-"):
        command = command.commands[words.pop(0)]
    return command, [word for word in words if word != "--help"]


def options_of(command):
    own = {name for parameter in command.params for name in (*parameter.opts, *parameter.secondary_opts)}
    return own.union({"--help"}, *map(options_of, getattr(command, "commands", {}).values()))


@each_page
def test_command_lines_parse(page):
    for command, words in filter(None, map(command_of, shell_lines(page))):
        command.make_context(command.name, words)
    for command, words in filter(None, map(command_of, spans(page))):  # in a sentence, they may be partial
        assert {word for word in words if word.startswith("--")} <= options_of(command), words


@each_page
def test_options_and_variables_exist(page):
    scripts = "".join(
        path.read_text() for path in [*ROOT.glob("benchmarks/*.py"), ROOT / "tests/conftest.py"]
    )
    known = options_of(CLI) | set(re.findall(r'"(--[\w-]+)"', scripts)) | set(OF_RAY_AND_VLLM.split())
    ours = [span for span in spans(page) if span.startswith("--") or span.split()[0] in CLI.commands]
    assert set(re.findall(r"--[a-z][\w-]*", " ".join(ours))) <= known
    variables = re.findall(r"HANDRAISE_(?!KEY_)([A-Z_]+)", page.read_text())
    assert {name.lower() for name in variables} <= {*Settings.model_fields, *ServiceSettings.model_fields}


def curl(line, served, **variables):
    script = "".join(f"{name}={value}; " for name, value in variables.items()) + line
    script = script.replace(ADDRESS, served.url) + " --silent --fail --noproxy '*'"
    return json.loads(subprocess.run(["bash", "-c", script], capture_output=True, check=True).stdout)


def test_the_http_examples_run(monkeypatch):
    embedded, chat = example("api.md", "python", "Service"), example("customers.md", "python", "OpenAI")
    submit, take, answer = (
        line for page in ("api.md", "reviewing.md") for line in shell_lines(page) if line.startswith("curl")
    )
    with serving(plain_team(saying("#### 391", "#### 392")), wait=0) as served:
        key, reviewer = served.token("application"), served.token("reviewer")
        monkeypatch.setenv("OPENAI_BASE_URL", f"{served.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", key)
        exec(chat, first := {})
        assert first["reply"].handraise["status"] == "waiting"

        ticket = curl(take, served, TOKEN=reviewer)["id"]
        curl(answer, served, TOKEN=reviewer, ID=ticket)
        exec(chat, again := {})
        assert "391" in again["reply"].choices[0].message.content

        served.team.roster.members[0].script = lambda *_: "#### 391"
        assert eventually(lambda: curl(submit, served, KEY=key)["answer"]) == "391"

    monkeypatch.setattr("handraise.Team", lambda _: plain_team(saying("#### 391")))
    exec(embedded, own := {})
    assert own["result"].answer == "391"
