# ruff: noqa: F811
"""Finding a ticket, correcting it, passing it on, and pages that keep themselves up to date."""

import asyncio
import threading

from browser import PHONE, browser, visit  # noqa: F401
from playwright.sync_api import expect
from reviewing import review_of, sums, waiting
from scripted import Scripted, plain_team, prompt_of, saying
from serving import eventually, serving

expect.set_options(timeout=30_000)


def press(page, key):
    """Keys count only once a new page has been in view for a moment."""
    page.wait_for_timeout(300)
    page.keyboard.press(key)


def test_a_closed_ticket_is_found_and_edited_and_the_list_comes_back(visit):
    team, ids = waiting(sums(4))
    for number, id in enumerate(ids[:3]):
        team.inbox.answer(id, f"I make it {2 * number}", "ann")
    with serving(team) as served:
        page = visit(served, "/inbox")
        press(page, "/")
        page.keyboard.type("what is")  # with letters that are keys elsewhere
        page.get_by_label("Reviewer").fill("ann")
        page.keyboard.press("Enter")
        expect(page.locator(".given")).to_have_text(["Answer: 4", "Answer: 2", "Answer: 0"])
        found = page.url.replace("answer=&", "")
        page.get_by_text("What is 1 + 1?").click()
        page.wait_for_load_state()
        press(page, "e")
        expect(page.locator("#text")).to_have_value("I make it 2")
        page.keyboard.type("1")
        press(page, "Control+Enter")
        expect(page.locator(".given")).to_have_text(["Answer: 4", "Answer: 21", "Answer: 0"])
        expect(page.locator(f"#ticket-{ids[1]}")).to_be_focused()
        assert page.url == found and review_of(team).next("ben") == ids[3]
        press(page, "u")
        expect(page.locator(".toast")).to_contain_text("The answer of ann stands")
        expect(page.get_by_role("link", name="List")).to_be_visible()


def test_routes_passing_on_and_a_queue_that_others_hold(visit):
    team, [ticket] = waiting([sums(1)[0] | {"topic": "sums"}])
    with serving(team) as served:
        ann, ben = (visit(served, "/inbox", name=name) for name in ("ann", "ben"))
        owner = visit(served, "/inbox/routes", "admin")
        owner.get_by_role("form", name="ann").get_by_label("Topics").fill("su*")
        owner.get_by_role("form", name="ann").get_by_role("button").click()
        expect(owner.get_by_role("status")).to_contain_text("Saved")
        expect(ben.get_by_text("See the 1 with others")).to_be_visible()

        press(ann, "n")
        ann.locator("#text").fill("5")
        for key in ("Escape", "p", "b", "Enter"):
            press(ann, key)
        ann.keyboard.type("<b>Yours</b>")
        press(ann, "Control+Enter")
        expect(ann.locator(".toast")).to_contain_text("Passed on to ben")
        expect(ben.locator(".queue")).to_contain_text("For you")

        review_of(team).lease(ticket, "cy")
        expect(ben.locator(".queue")).to_contain_text("With cy")
        press(ben, "n")
        expect(ben.locator("#none-free")).to_contain_text("Others are looking at the one ticket")
        ben.locator(".queue a").click()
        expect(ben.locator("#passed")).to_contain_text("<b>Yours</b>")
        team.inbox.answer(ticket, "8", "cy")
        press(ben, "1")
        expect(ben.locator(".toast")).to_contain_text("differs from the answer that stands, by cy: 8")


def test_a_hints_outcome_appears_by_itself(visit):
    may_reply = threading.Semaphore(0)

    async def script(request, n):
        if "euros" not in (prompt := prompt_of(request)):
            return n
        await asyncio.to_thread(may_reply.acquire, timeout=60)
        may_reply.release()
        return 50 if "Round" in prompt else 100 + n

    with serving(plain_team(Scripted(script))) as served:
        service = served.service
        id = service.submit("How much is it?", caller="shop")
        ticket = eventually(lambda: service.result(id).ticket)
        service.review.hint(ticket, "ann", "Count in euros.")
        page = visit(served, f"/inbox/{ticket}")
        expect(page.get_by_text("trying again with a hint")).to_be_visible()
        may_reply.release()
        expect(page.locator(".draft").first).to_contain_text("New since the hint")
        for card in page.locator(".draft").all():
            assert ("New since" in card.inner_text()) == (int(card.locator("h3").inner_text()) >= 100)

        service.review.hint(ticket, "ann", "Round it.")
        page.reload()
        expect(page.locator("#team-answer")).to_contain_text("The team has answered this with the hint: 50")
        page.goto("/inbox?view=answered")
        expect(page.locator(".queue")).to_contain_text("Answered by the team")
        assert [line.answer for line in served.team.inbox.search(answer="50")] == ["50"]


def test_on_a_blind_audit_u_undoes_and_a_phones_message_covers_no_label(visit):
    labels = [f"unit_{number}" for number in range(30)]
    team = plain_team(saying(labels[0]), kind="label", labels=labels, audit_rate=1)
    team.run([{"question": f"Where does message {number} go?"} for number in range(3)])
    with serving(team) as served:
        page, phone = visit(served, "/inbox"), visit(served, "/inbox", name="ben", **PHONE)
        for each in (page, phone):
            each.get_by_role("button", name="Start reviewing").click()
            expect(each.get_by_text("Blind audit")).to_be_visible()
            each.wait_for_timeout(300)
            each.get_by_role("option", name="unit_7").click()
            expect(each.locator(".toast")).to_contain_text("unit_7")
            if each is page:
                press(page, "u")
                expect(page.locator(".toast")).to_contain_text("Undone")
        toast, ticket = (phone.locator(each).bounding_box() for each in (".toast", "#ticket"))
        assert 0 <= toast["y"] <= ticket["y"] - toast["height"]
        assert phone.evaluate("document.documentElement.scrollWidth <= 375")
