# ruff: noqa: F811
from browser import PHONE, browser, visit  # noqa: F401
from playwright.sync_api import expect
from serving import serving
from shop_answers import HOURS, NEW_REFUND, ON_PASSWORDS, REFUND, contradicted, shop, tickets_for

expect.set_options(timeout=30_000)
FITS = "document.documentElement.scrollWidth <= 375"


def settle(page):
    """Nothing is sent until a ticket, or a list of answers, has been in view for a moment."""
    page.wait_for_timeout(400)


def test_approving_and_picking_by_keyboard(visit):
    team = shop()
    questions = ["Where is my parcel?", "When are you open?", "Do you sell bicycles?", "What about refunds?"]
    tickets = tickets_for(team, *questions)
    team.answers.add(REFUND)
    with serving(team) as served:
        for ticket, keys, text, send, toast in [
            (tickets[0], "ggw", "It left today.", "Control+Enter", "Answered:"),
            (tickets[1], "w", HOURS, "Control+Shift+Enter", "approved for reuse"),
            (tickets[2], "gw", "We sell no bicycles.", "Control+Enter", "approved for reuse"),
        ]:
            page = visit(served, f"/inbox/{ticket}")
            expect(page.get_by_label("For this person alone")).to_be_checked()
            page.keyboard.type(keys + text)
            page.keyboard.press(send)
            expect(page.locator(".toast")).to_contain_text(toast)
        assert {each.text for each in team.answers.list()} == {REFUND, HOURS, "We sell no bicycles."}

        page = visit(served, f"/inbox/{tickets[3]}")
        page.keyboard.type("wMy own words")
        page.keyboard.press("Escape")
        page.keyboard.type("aweekdays")
        page.keyboard.press("Enter")
        expect(page.locator("#suggestions li:focus-within")).to_contain_text(HOURS)
        settle(page)
        page.keyboard.press("Enter")
        expect(page.locator("#unsent")).to_be_visible()
        expect(page.locator("#text")).to_have_value("My own words")
        page.get_by_role("button", name="Discard it").click()
        expect(page.locator(".toast")).to_contain_text(HOURS)
        assert team.ask(questions[3]).answer == HOURS


def test_enter_in_the_search_sends_nothing_without_scripts(visit):
    team = shop()
    [ticket] = tickets_for(team, "When are you open?")
    team.answers.add(REFUND), team.answers.add(HOURS)
    with serving(team) as served:
        page = visit(served, f"/inbox/{ticket}", java_script_enabled=False)
        page.locator("#text").fill("Half a thought")
        page.locator("#search").fill("refunds")
        page.keyboard.press("Enter")
        expect(page.locator("#suggestions li")).to_have_count(1)
        expect(page.locator("#text")).to_have_value("Half a thought")
        assert team.inbox.get(ticket).replaces is None


def test_deciding_a_contradiction_and_editing_on_a_phone_without_scripts(visit):
    team = shop()
    contradicted(team, general=True)
    with serving(team) as served:
        page = visit(served, "/inbox", java_script_enabled=False, **PHONE)
        expect(page.get_by_role("link", name="Answers 1 contradicted")).to_be_visible()
        page.get_by_role("link", name="Decide now").tap()
        expect(page.locator(".side .written")).to_have_text([REFUND, NEW_REFUND])
        page.get_by_role("button", name="Replace it with the new one").tap()
        expect(page.get_by_role("status")).to_contain_text("Merged")
        page.locator("textarea").fill("<i>Refunds</i>\ntake a week.")
        page.get_by_role("button", name="Save the text").tap()
        expect(page.get_by_role("status")).to_contain_text("Saved")
        assert [each.text for each in team.answers.list(shown="all")] == ["<i>Refunds</i>\ntake a week."]
        page.get_by_role("button", name="Retire it").tap()
        page.get_by_role("button", name="Restore it").tap()
        expect(page.get_by_role("status")).to_contain_text("Kept")


def test_the_pages_fit_a_phone(visit):
    team = shop()
    old = contradicted(team, general=False)
    team.answers.add("wide" * 80)
    ticket, *_ = tickets_for(team, *(f"{question} {'?' * 60}" for question in ON_PASSWORDS))
    with serving(team) as served:
        page = visit(served, role="admin", **PHONE)
        for path in ("/answers", f"/answers/{old.id}", f"/inbox/{ticket}", "/dashboard"):
            assert page.goto(path).ok and page.evaluate(FITS), path
