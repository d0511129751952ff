"""The pages beside the inbox, in Chromium."""

import json
from pathlib import Path

import pytest
from advice_shop import LAPTOPS, first_option
from browser import PHONE, browser, visit  # noqa: F401
from playwright.sync_api import expect
from scripted import Scripted, plain_team, prompt_of
from serving import serving

MARKUP = "<img src=x onerror=alert(1)><b id=planted>" + "w" * 120
expect.set_options(timeout=30_000)


@pytest.fixture
def served():
    def script(request, n):
        number = n if "Hard" in request.question.text else 4
        return first_option(prompt_of(request)) or f"{MARKUP} #### {number}"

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


def test_advice_is_rejected_with_a_reason_and_the_next_accepted(served, visit):  # noqa: F811
    Path("laptops.json").write_text(json.dumps([row | {MARKUP: MARKUP} for row in LAPTOPS]))
    page = visit(served, "/advice", "application", **PHONE)
    page.get_by_label("A catalogue").set_input_files("laptops.json")
    page.get_by_role("button", name="Add catalogue").click()
    expect(page.locator("aside")).to_contain_text("5 rows")
    check(page)
    page.get_by_label("What are you looking for?").fill("a laptop")
    page.get_by_label("Must have").fill("price.new <= 700")
    page.get_by_label("Would like").fill("silver")
    page.get_by_role("button", name="Advise me").click()
    expect(page.locator(".headline")).to_have_text("Aero 13")
    page.get_by_label("Will you take it?").fill("too expensive")
    page.get_by_role("button", name="Reject").click()
    expect(page.locator(".headline")).to_have_text("Brick")
    expect(page.locator("#constraints .badge")).to_have_text(["met", "not met", "met"])
    check(page)
    page.get_by_role("button", name="Accept").click()
    expect(page.get_by_role("status")).to_contain_text("You accepted this")
