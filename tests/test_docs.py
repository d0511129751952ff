import json
import re
import shlex
import sys
from pathlib import Path

import pytest
from tiny_model import SMOL, write_tiny_model
from typer.testing import CliRunner

from handraise.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)


@pytest.mark.parametrize(
    "example",
    [each for page in ("python", "answers", "fields", "agents") for each in examples(f"{page}.md", "python")],
    ids=len,
)
def test_the_python_examples_run(example):
    exec(example, {})


def test_the_researchers_walk_runs(monkeypatch):
    """As written, but with a tiny model, short replies and little training."""
    pytest.importorskip("peft")
    [row], [settings] = examples("research.md", "json"), examples("research.md", "toml")
    days = [row.replace("2026", str(year)) for year in range(2001, 2015)]
    small = 'agents = 2\nrounds = 2\nmax_tokens = 2\nencoder = "none"\n'
    files = {
        "train.jsonl": "".join(days[2:]),
        "test.jsonl": "".join(days[:2]),
        "dates.py": examples("kinds.md", "python")[0],
        "policies.py": examples("research.md", "python")[0],
        "handraise.toml": settings.replace(SMOL, write_tiny_model("tiny", tie_word_embeddings=True)) + small,
    }
    for name, text in files.items():
        Path(name).write_text(text)
    for module in ("dates", "policies"):
        monkeypatch.delitem(sys.modules, module, raising=False)

    reports = []
    for line in "".join(examples("research.md", "sh")).splitlines():
        words = shlex.split(line)[1:]
        words += ["--epochs", "1", "--groups", "2"] if {"--weights", "--train"} & {*words} else []
        result = CliRunner().invoke(app, words, catch_exceptions=False)
        assert result.exit_code == 0, (line, result.output)
        if words[0] == "eval":
            reports.append(json.loads(Path("report/report.json").read_text()))

    assert json.loads(Path("results.jsonl").read_text().splitlines()[0])["answer"] == "2001-03-02"
    compared, ablated = reports
    assert [*compared["methods"]] == ["single", "debate", "policy", "hila", "hila-dlpo"]
    assert re.search(r"^hila-dlpo, none +\d", result.output, re.M)
    variants = [variant["methods"] for sweep in ablated["sweeps"].values() for variant in sweep.values()]
    adapters = [{each[name]["adapter"] for each in variants} for name in ("hila-grpo", "hila-dlpo")]
    assert [*map(len, adapters)] == [2, 3]


def anchors(page):
    titles = re.findall(r"^#+ (.+)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{path}#{anchor}"
