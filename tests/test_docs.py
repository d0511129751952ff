"""The guides' examples run, the links lead somewhere, and the reference is that of the code."""

import inspect
import json
import re
import runpy
import sys
from pathlib import Path
from typing import get_args

import openpyxl
import pytest
from fake_openai import FakeOpenAI
from manual import FENCE, PAGES, ROOT, example, run, shell_lines, text_of
from tiny_model import SMOL, write_tiny_model

from handraise import Team


@pytest.mark.parametrize(
    ("page", "holding"),
    [
        ("setup.md", "team.run"),
        ("customers.md", "team.check"),
        ("fields.md", "Booking"),
        ("tool-calls.md", "WaitingError"),
        ("research.md", "Calculator"),
        ("papers.md", "PersonModel"),
    ],
)
def test_the_python_examples_run(page, holding):
    exec(example(page, "python", holding), {})


def test_the_guide_to_fields():
    Path("booking.json").write_text(example("fields.md", "json"))
    Path("requests.csv").write_text('question\n"Three nights in Oslo, please"\n')
    Path("messages.csv").write_text("question\nI want my money back now\n")
    Path("tags.txt").write_text("refund\nangry\n")
    ask, run_file, answer, tag = shell_lines("fields.md")
    with FakeOpenAI('{"city": "Oslo", "nights": 3}') as api:
        shown = run(ask.replace("MODEL", f"mini@{api.url}"))
        ticket = re.search(r"ticket (\w{12})", shown)[1]
        assert re.sub(r"\b[0-9a-f]{12}\b", ticket, example("fields.md", "text")) in shown
        run(run_file), run(answer.replace("TICKET", ticket)), run(run_file)
    result = dict(zip(*openpyxl.load_workbook("bookings.xlsx").active.values, strict=True))
    assert (result["city"], result["nights"], result["source"]) == ("Oslo", 4, "expert")
    assert "open tickets: 1" in run(tag)


def test_the_guide_to_approved_answers():
    Path("faq.csv").write_text(
        "question,answer\nCan I send it back?,Within 30 days.\nAbroad?,All of Europe.\n"
    )
    with FakeOpenAI("I do not know.") as api:
        for line in shell_lines("customers.md"):
            if not line.startswith("handraise serve"):
                run(line.replace("MODEL", f"mini@{api.url}"))
    with Team() as team:
        [left] = team.answers.list()
    assert (left.text, str(left.last_day)) == ("You can return any item within 14 days.", "2099-12-31")


def test_the_researchers_walk_runs(monkeypatch):
    """As written, but with a tiny model, short replies and little training."""
    pytest.importorskip("peft")
    row, settings = example("research.md", "json"), example("research.md", "toml")
    tiny = write_tiny_model("tiny", tie_word_embeddings=True)
    days = [row.replace("2026", str(year)) for year in range(2001, 2015)]
    small = 'agents = 2\nrounds = 2\nmax_tokens = 2\nencoder = "none"\n'
    files = {
        "train.jsonl": "".join(days[2:]),
        "test.jsonl": "".join(days[:2]),
        "dates.py": example("research.md", "python", "class Date"),
        "policies.py": example("research.md", "python", "class TwoAgree"),
        "handraise.toml": settings.replace(SMOL, tiny) + small,
    }
    for name, text in files.items():
        Path(name).write_text(text)
    for module in ("dates", "policies"):
        monkeypatch.delitem(sys.modules, module, raising=False)

    reports = []
    for line in shell_lines("research.md"):
        brief = ["--epochs", "1", "--groups", "2"] if re.search("--weights|--train", line) else []
        shown = run(line.replace(SMOL, tiny), *brief)
        if line.startswith("handraise eval"):
            reports.append(json.loads(Path("report/report.json").read_text()))

    assert json.loads(Path("results.jsonl").read_text().splitlines()[0])["answer"] == "2001-03-02"
    first, compared, ablated = reports
    assert {*first["methods"]} == {"single", "margin", "handraise"}
    assert [*compared["methods"]] == ["single", "debate", "policy", "hila", "hila-dlpo"]
    assert re.search(r"^hila-dlpo, none +\d", shown, re.M)
    variants = [variant["methods"] for sweep in ablated["sweeps"].values() for variant in sweep.values()]
    adapters = [{each[name]["adapter"] for each in variants} for name in ("hila-grpo", "hila-dlpo")]
    assert [*map(len, adapters)] == [2, 3]


def anchors(page):
    titles = re.findall(r"^#+ (.+)", FENCE.sub("", text_of(page)), re.M)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{path}#{anchor}"


def test_the_models_that_are_named_have_no_shutdown_date():
    from openai.types.shared import chat_model

    _, deprecated = inspect.getsource(chat_model).split("Deprecated values")
    current = {name for name in get_args(chat_model.ChatModel) if f'"{name}"' not in deprecated}
    text = "\n".join(path.read_text() for path in (*PAGES, ROOT / "recipes/hila-table"))
    named = set(re.findall(r"openai:(gpt[\w.-]*\w)", text))
    assert named and named <= current


def test_the_reference_is_up_to_date():
    pages = runpy.run_path(str(ROOT / "scripts/reference.py"))["pages"]()
    assert {*pages} == {*ROOT.glob("docs/reference/*")}
    stale = [path.name for path, text in pages.items() if path.read_text() != text]
    assert not stale, "run `python scripts/reference.py`"
