"""The advice pages, in Chromium."""

import json
from pathlib import Path

import pytest
from advice_shop import CASES, LAPTOPS, reading
from browser import PHONE, browser, visit  # noqa: F401
from playwright.sync_api import expect
from serving import serving

from handraise import Team

MARKUP = '"><img src=x onerror=alert(1)><b id=planted>' + "w" * 60
READINGS = {
    "too expensive": [("too expensive", "price.new", "<", "")],
    "a Mac under £500": [("a Mac", "Brand", "has", "Apple"), ("under £500", "Price (£)", "<", "500")],
}
expect.set_options(timeout=30_000)


@pytest.fixture
def page(visit):  # noqa: F811
    team = Team(reading(READINGS, needs=True), encoder="none")
    with serving(team, catalog=CASES / "laptops.csv") as served:
        yield visit(served, "/advice", "application", **PHONE)


def check(page):
    """It fits the screen, and nobody's text became markup."""
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"], page.url
    assert page.locator("#planted, main img").count() == 0, page.url


def test_a_request_outlasts_an_upload_and_is_explained_rejected_and_accepted(page):
    Path("laptops.json").write_text(json.dumps([row | {MARKUP: MARKUP} for row in LAPTOPS]))
    page.get_by_label("What are you looking for?").fill(MARKUP)
    page.get_by_label("Must have").fill("price.new <= 700")
    page.get_by_label("Would like").fill("silver")
    page.get_by_label("A catalogue").set_input_files("laptops.json")
    page.get_by_role("button", name="Add catalogue").click()
    expect(page.locator("aside")).to_contain_text("5 rows")
    expect(page.get_by_label("What are you looking for?")).to_have_value(MARKUP)
    check(page)
    page.get_by_role("button", name="Advise me").click()
    expect(page.locator(".headline")).to_contain_text("<b id=planted>")
    check(page)
    page.get_by_role("button", name="It does not matter").click()
    expect(page.locator(".headline")).to_have_text("Aero 13")
    page.get_by_label("Will you take it?").fill("too expensive")
    page.get_by_role("button", name="Reject").click()
    expect(page.locator(".headline")).to_have_text("Brick")
    expect(page.locator("#constraints .badge")).to_have_text(["met", "not met", "met"])
    check(page)
    page.get_by_role("button", name="Accept").click()
    expect(page.get_by_role("status")).to_contain_text("You accepted this")


def test_after_nothing_fits_a_condition_is_edited_and_another_dropped(page):
    page.get_by_label("What are you looking for?").fill("a Mac under £500")
    page.get_by_role("button", name="Advise me").click()
    expect(page.get_by_role("heading", name="Nothing fits")).to_be_visible()
    expect(page.get_by_text("misses: under £500 (Price (£): 999.00)")).to_be_visible()
    expect(page.get_by_label("Condition 2", exact=True)).to_have_value("Price (£) < £500")
    check(page)
    page.get_by_label("Condition 2", exact=True).fill("Price (£) < £1000")
    page.keyboard.press("Enter")
    expect(page.locator(".headline")).to_have_text("MacBook Air (M2)")
    page.get_by_label("Condition 1 counts as").select_option("Drop")
    page.get_by_label("Another condition", exact=True).fill("lowest weight")
    page.get_by_role("button", name="Advise with these").click()
    expect(page.locator(".headline")).to_have_text("Zenbook 14")
