"""The pages beside the inbox, in Chromium."""

import json
from pathlib import Path

import pytest
from browser import PHONE, browser, visit  # noqa: F401
from playwright.sync_api import expect
from scripted import Scripted, plain_team
from serving import serving

MARKUP = "<img src=x onerror=alert(1)><b id=planted>" + "w" * 120
expect.set_options(timeout=30_000)


@pytest.fixture
def served():
    def script(request, n):
        number = n if "Hard" in request.question.text else 4
        return f"{MARKUP} #### {number}"

    with serving(plain_team(Scripted(script))) as served:
        yield served


def check(page):
    """It fits the screen, and nobody's text became markup."""
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"], page.url
    assert page.locator("#planted, main img").count() == 0, page.url


def test_from_the_link_to_an_answer_its_trace_and_signing_out(served, visit):  # noqa: F811
    page = visit(served, "/dashboard", **PHONE)
    page.get_by_role("button", name="Sign out").click()
    page.goto("/ask")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    page.goto(served.link())
    page.get_by_role("link", name="Ask", exact=True).click()
    page.get_by_label("One question").fill(f"Hard? {MARKUP}")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("heading", name="Waiting for a person")).to_be_visible()
    served.team.inbox.answer(served.team.inbox.list()[0], "1234", MARKUP)
    expect(page.locator(".headline")).to_have_text("1234")
    check(page)
    page.get_by_role("link", name="How it was decided").click()
    expect(page.locator(".steps")).to_contain_text("The team asks")
    check(page)
    for path in ("/traces", "/dashboard", "/ask", "/api/docs"):
        page.goto(path)
        check(page)


def test_a_file_is_uploaded_downloaded_and_forgotten(served, visit):  # noqa: F811
    Path("rows.csv").write_text(f"id,question\n<b id=planted>,Easy? {MARKUP}\n2,Hard?\n")
    page = visit(served, "/ask", "admin", **PHONE)
    page.get_by_label("A file of questions").set_input_files("rows.csv")
    page.get_by_role("button", name="Upload").click()
    expect(page.locator(".stats")).to_contain_text("1 with a person now")
    check(page)
    with page.expect_download() as download:
        page.get_by_role("link", name="JSONL").click()
    lines = Path(download.value.path()).read_text().splitlines()
    assert [json.loads(line)["status"] for line in lines] == ["answered", "waiting"]
    page.get_by_role("button", name="Forget this file").click()  # and the question is dismissed
    assert served.team.status()["questions"] == 2
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Forget this file").click()
    page.wait_for_url("**/ask")
    assert served.team.status()["questions"] == 0
