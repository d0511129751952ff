import json
import re
import subprocess
import sys
from pathlib import Path

from fake_openai import FakeOpenAI, error
from scripted import synthetic

from handraise.cli import display
from handraise.run.progress import Progress

COMMAND = [sys.executable, "-m", "handraise"]
PLAIN = ["--kind", "number", "--policy", "margin", "--encoder", "none", "--frozen"]


def handraise(*arguments, typed=""):
    return subprocess.run([*COMMAND, *arguments], input=typed, capture_output=True, text=True, check=False)


def write(rows, name="questions.jsonl"):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return name


def results():
    return [json.loads(line) for line in Path("results.jsonl").read_text().splitlines()]


def split(number):
    drafts = [{"model": "m", "text": f"[bold]\x1b[2J It is #### {n}"} for n in (1, 2, 3)]
    return {"id": f"h{number}", "question": f"Hard {number}?", "drafts": drafts}


def test_run_then_inbox_then_run():
    file = write([*synthetic(1, hard=0), *map(split, range(3))])
    first = handraise("run", file, "--model", "recorded", *PLAIN)
    assert first.returncode == 0 and "3; open tickets: 3" in first.stdout
    tickets = json.loads(handraise("inbox", "list", "--json").stdout)
    assert handraise("inbox", "answer", tickets[0]["ticket"], "-4").returncode == 0
    typed = handraise("inbox", typed="nonsense\n/2\n")
    assert "found no number answer" in typed.stdout and "1 answered, 1 still open" in typed.stdout
    assert "[bold]" in typed.stdout and "\x1b" not in typed.stdout
    last = handraise("run", file, *PLAIN, "--expert", "terminal", "--json", "--trace", "t.jsonl", typed="8\n")
    assert json.loads(last.stdout)["answered"] == 4
    assert sorted(result["answer"] for result in results()) == ["-4", "0", "2", "8"]
    assert json.loads(Path("t.jsonl").read_text().splitlines()[0])["trace"][0]["cues"].keys() == {
        "consensus",
        "monitoring",
        "control",
    }
    assert "agreement with the expert (95% interval" in handraise("status").stdout
    assert "Questions forgotten: 1" in handraise("forget", "h0").stdout


def test_errors_are_one_line_and_set_the_exit_status():
    Path("bad.jsonl").write_text('{"question": "fine?"}\n{"question": \n')
    for arguments, cause in [
        (["run", "bad.jsonl", "--model", "none"], "line 2"),
        (["status", "--home", "typo"], "no home"),
    ]:
        refused = handraise(*arguments)
        assert refused.returncode == 2 and cause in refused.stderr and refused.stderr.count("\n") == 1
    too_long = error(400, "This model's maximum context length is 8 tokens")
    with FakeOpenAI(lambda call: too_long if "long?" in str(call) else "#### 1") as server:
        failed = handraise(
            "run",
            write([{"question": "long?"}, {"question": "ok?"}]),
            "--model",
            f"openai:m@{server.url}",
            "--expert",
            "none",
            *PLAIN,
        )
        assert failed.returncode == 1 and [r["status"] for r in results()] == ["failed", "answered"]
        assert "Answer: 1" in handraise("ask", "One?", *PLAIN).stdout
    dead = handraise("run", write([{"question": f"{n}?"} for n in range(40)]), *PLAIN)
    assert dead.returncode == 2 and dead.stderr.count("\n") == 1


def test_a_policy_from_the_working_directory():
    Path("mine.py").write_text(
        "from handraise import Plan, Policy\n"
        "class Last(Policy):\n"
        "    name = 'last'\n"
        "    async def plan(self, state, price):\n"
        "        return Plan(take=0, gain=0) if state.drafts else Plan(state.create([2]))\n"
    )
    handraise("run", write([split(0)]), "--model", "recorded", *PLAIN, "--policy", "mine:Last")
    assert results()[0]["answer"] == "3"


def test_the_demo_asks_less_as_it_learns():
    demo = handraise("demo", "--limit", "160")
    asked = [int(count) for count in re.findall(r"asked +(\d+), ", demo.stdout)]
    assert demo.returncode == 0 and len(asked) == 4 and sorted(asked[1:])[1] < asked[0] / 2
    assert not Path(".handraise").exists()


def test_the_base_install_never_imports_torch():
    ask = "handraise.Team('none', labels=['a', 'b']).ask('q?')"
    program = f"import sys, handraise; {ask}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_progress_is_written_in_lines_where_there_is_no_terminal(capsys, monkeypatch):
    with display.progress_bar() as progress:
        progress(Progress("drafting", 1, 9))
    monkeypatch.setattr(display, "LOG_PAUSE", 0)
    with display.progress_bar() as progress:
        progress(Progress("drafting", 3, 9, asked=2))
    assert capsys.readouterr().err == "drafting 3/9 2 asked\n"
