# ruff: noqa: F811
import re
import time

from browser import PHONE, browser, visit  # noqa: F401
from playwright.sync_api import expect
from reviewing import review_of, split, sums, waiting
from scripted import Scripted, plain_team, prompt_of
from serving import serving

expect.set_options(timeout=30_000)
# The page's clock stands still for the second stroke, so that a busy machine cannot make it a late one.
BOUNCE = """() => {
  const now = performance.now.bind(performance);
  let last, still = false;
  performance.now = () => (still ? last : (last = now()));
  new MutationObserver((_, observer) => {
    observer.disconnect();
    still = true;
    document.dispatchEvent(new KeyboardEvent("keydown", { key: "2" }));
    still = false;
  }).observe(document.querySelector("main"), { childList: true });
}"""


def press(page, *keys, then):
    """Keys count only once a new ticket has been in view for a moment."""
    page.wait_for_timeout(400)
    for key in keys:
        page.keyboard.press(key) if re.match(r".$|[A-Z][a-z]+(\+|$|Down)", key) else page.keyboard.type(key)
    expect(page.locator("#desk")).to_contain_text(then)


def test_by_keyboard_alone(visit):
    team, _ = waiting(rows := sums(3))
    with serving(team) as served:
        page = visit(served, "/inbox")
        press(page, "n", then="Why the team asked")  # the queue shows the question too
        page.evaluate(BOUNCE)
        press(page, "2", then="What is 1 + 1?")  # a key that bounces answers once
        expect(page.get_by_role("status")).to_have_text("Answered: 1")
        press(page, "u", then="Undone.")
        assert team.run(rows)[0].status == "waiting"
        press(page, "w", "Control+a", "no idea", "Control+Enter", then="found no number")
        expect(page.locator("#text")).to_have_value("no idea")
        press(page, "w", "Control+a", "it is 0", "Control+Enter", then="Answered: 0")
        press(page, "s", then="What is 2 + 2?")
        press(page, "e", then="What is 2 + 2?")
        expect(page.locator("#text")).to_be_focused()
        press(page, " or rather 4", "Control+Enter", then="Nothing is waiting")
        assert [result.solution for result in team.run(rows)[::2]] == ["it is 0", "It is 4. or rather 4"]
        assert page.evaluate("Object.keys(localStorage)") == ["keys"]
        team.run(sums(4)[3:])
        expect(page.locator(".queue")).to_contain_text("What is 3 + 3?")


def test_what_is_typed_outlives_a_lost_reply_a_reload_and_a_rival(visit):
    team, [ticket, _] = waiting(rows := sums(2))
    with serving(team, lease_seconds=1.5) as served:
        page, review = visit(served, f"/inbox/{ticket}"), review_of(team)
        page.locator("#text").fill("I make it\n7")
        page.context.set_offline(True)
        page.locator("#send").click()
        expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
        page.context.set_offline(False)
        page.reload()
        expect(page.locator("#text")).to_have_value("I make it\n7")
        with page.expect_response(
            lambda reply: reply.url.endswith("/lease") and reply.request.method == "POST"
        ):
            pass
        review.answer(ticket, "rival", "8")
        expect(page.locator("#taken")).to_be_visible()

        page.route("**/inbox/*", lambda route: (route.fetch(), route.abort()), times=1)  # stored, but unheard
        page.locator("#send").click()
        expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
        page.locator("#send").click()
        expect(page.locator(".said")).to_have_text(
            [re.compile("Differs reviewer"), re.compile("Stands rival")]
        )
        page.get_by_role("button", name="Use this one").click()
        expect(page.locator(".toast")).to_contain_text("Corrected: 7")
        assert team.run(rows)[0].solution == "I make it\n7"


def test_labels_on_a_phone(visit):
    long = "<img src=x onerror=alert(1)> " + "wide" * 60 + "\n\n```\n" + "code " * 60 + "\n```"
    rows = [split(f"{n} {long}", "billing", "delivery") for n in range(3)]
    team, _ = waiting(rows, kind="label", labels=("billing", "delivery", "damaged_item"))
    with serving(team) as served:
        page = visit(served, "/inbox", **PHONE)
        fits = "document.documentElement.scrollWidth <= 375"
        assert page.evaluate(fits)
        page.get_by_role("button", name="Start reviewing").tap()
        expect(page.locator("#asked")).to_contain_text("<img src=x")
        assert page.evaluate(fits)
        page.wait_for_timeout(300)
        page.get_by_role("option", name="delivery").tap()
        expect(page.locator(".toast")).to_contain_text("delivery")
        press(page, "/", "item dam", "Enter", then="Answered: damaged_item")
        press(page, "/", "lost parcel", "Enter", then="Add “lost parcel”")
        assert team.run(rows)[2].status == "waiting"
        press(page, "Enter", then="Answered: lost parcel")
        assert [result.answer for result in team.run(rows)] == ["delivery", "damaged_item", "lost parcel"]


def test_a_hint_and_a_general_answer_without_scripts(visit):
    model = Scripted(lambda request, n: 100 + n if "in euros" in prompt_of(request) else n)
    with serving(plain_team(model)) as served:
        service = served.service
        id = service.submit("How much is it?", caller="shop")
        while not (ticket := service.result(id).ticket):
            time.sleep(0.02)
        page = visit(served, f"/inbox/{ticket}", java_script_enabled=False)
        page.get_by_text("hint for another try").click()
        page.get_by_label("Hint").fill("Count in euros.")
        page.get_by_role("button", name="Send the hint").click()
        expect(page.locator(".toast")).to_contain_text("Hint sent")
        while "still needs your answer" not in page.goto(f"/inbox/{ticket}").text():
            page.wait_for_timeout(100)
        page.get_by_label("General").check()
        page.get_by_role("button", name="Accept").first.click()
        expect(page.locator(".toast")).to_contain_text("Answered: 10")
        other = service.submit("How much is it?", caller="another")
        while (result := service.result(other)).working:
            page.wait_for_timeout(50)
        assert (result.source, result.answer) == ("memory", service.result(id).answer)
        page.get_by_role("button", name="Undo").click()
        expect(page.locator(".toast")).to_contain_text("Undone")
        assert service.result(id).status == "waiting" and service.result(other).answer is None


def test_after_a_failed_save_send_stores_the_label_that_was_tapped(visit):
    rows = [split("My pin?", "billing", "delivery")]
    team, [ticket] = waiting(rows, kind="label", labels=("billing", "delivery", "pin_blocked", "change_pin"))
    with serving(team) as served:
        page = visit(served, f"/inbox/{ticket}", **PHONE)
        page.locator("#text").fill("pin")
        page.context.set_offline(True)
        page.get_by_role("option", name="change_pin").tap()
        expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
        page.context.set_offline(False)
        expect(page.locator("#text")).to_have_value("change_pin")
        page.locator("#send").tap()
        expect(page.locator(".toast")).to_contain_text("Answered")
        assert team.run(rows)[0].answer == "change_pin"


def test_an_edit_outlives_accept_and_a_rivals_answer(visit):
    question = "I paid $20 but the refund says 15$\n\n+ 20\n-   15"
    team, [ticket] = waiting(rows := [split(question, "It is 5.", "It is 35.")])
    with serving(team) as served:
        page = visit(served, f"/inbox/{ticket}")
        assert page.locator("#asked").inner_text().strip() == question
        review_of(team).answer(ticket, "rival", "8")
        press(page, "e", then="since you opened")
        press(page, " Or 6", then="since you opened")
        page.get_by_role("button", name="Use instead").first.click()
        expect(page.locator("#unsent")).to_be_visible()
        expect(page.locator("#text")).to_have_value("It is 5. Or 6")
        page.locator("#send").click()
        expect(page.locator(".said")).to_have_text(
            [re.compile("Differs reviewer"), re.compile("Stands rival")]
        )
        assert team.run(rows)[0].answer == "8"
