"""Headless Chromium. Import both fixtures: `from browser import browser, visit`."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync"),
]
WIDE = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 375, "height": 720}, "is_mobile": True, "has_touch": True}


@pytest.fixture(scope="module")
def browser():
    """For one module only: while Playwright runs, its thread has an event loop."""
    if not (program := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture
def visit(browser):
    """Gives a signed-in page. A script error or a breach of the CSP fails the test."""
    contexts, faults = [], []

    def visit(served, path="/", role="reviewer", name=None, **options):
        contexts.append(context := browser.new_context(base_url=served.url, **WIDE | options))
        context.request.post("/sign-in", form={"token": served.token(role, name)}, max_redirects=0)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.goto(path)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not faults
