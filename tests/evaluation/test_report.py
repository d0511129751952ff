"""The command, and its page in a real browser."""

import json
import re
import shutil

import pytest
from manual import text_of
from scripted import synthetic
from typer.testing import CliRunner

from handraise.cli import app
from handraise.evaluation.published import HILA
from handraise.questions.writing import write_records

MARKUP = "<img src=x onerror=\"document.title='ran'\"></script>"
QUIET = (
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync"),
)


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("evaluated"), synthetic(80, deceptive=0.3)
    rows[0] |= {"question": f"Needle {MARKUP}", "gold": "123456"}
    write_records(folder / "rows.jsonl", rows)
    options = ["--encoder", "none", "--budget", "0.1", "--sweep", "agents=1,2", "--out", str(folder)]
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        result = CliRunner().invoke(app, ["eval", "rows.jsonl", *options], catch_exceptions=False)
    return result, folder


def test_the_terminal_and_the_json_agree_and_no_home_is_touched(evaluated):
    result, folder = evaluated
    report = json.loads((folder / "report.json").read_text(), parse_constant=pytest.fail)
    assert result.exit_code == 0 and result.stdout.startswith(report["headline"])
    assert {"handraise", "handraise-cold", "margin", "random", "oracle"} <= report["methods"].keys()
    for name, figures in report["methods"].items():
        assert re.search(rf"^{name} +{figures['accuracy']:.1%}", result.stdout, re.M)
    assert report["methods"]["handraise-cold"]["asked"] == report["methods"]["handraise"]["asked"] == 0.1
    assert not (folder / ".handraise").exists()


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page_is_one_file_that_fits_a_phone_and_keeps_text_as_text(evaluated):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page, loaded, errors = browser.new_page(viewport={"width": 360, "height": 800}), [], []
        page.on("request", lambda request: loaded.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.goto(url := (evaluated[1] / "report.html").as_uri())
        assert page.locator("figure h3").all_inner_texts()[:5] == [
            *("Accuracy against share asked", "Accuracy against tokens", "Learning curve", "Reliability"),
            "Accuracy by agents",
        ]
        assert page.locator(".case:visible").count() == 12
        page.get_by_label("Search the failures").fill("needle")
        page.locator(".case:visible summary").click()
        assert page.locator(".case:visible .text").inner_text() == f"Needle {MARKUP}"
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert (loaded, errors) == ([url], [])
        browser.close()


def test_the_docs_quote_the_same_published_figures():
    page = text_of("figures.md")
    for name, values in HILA["accuracy"].items():
        assert f"| {name} |{''.join(f' {value:.2f} |' if value else ' |' for value in values)}" in page
