"""The inbox's forms, sent from pages that others have overtaken."""

import html
import re

import pytest
from reviewing import review_of, sums, waiting
from scripted import Scripted, plain_team, prompt_of
from serving import serving

from handraise import QuestionError


class Page:
    """A ticket's form, as a browser without scripts sends it."""

    def __init__(self, served, reviewer, ticket):
        self._client, self._path = served.client("reviewer", reviewer), f"/inbox/{ticket}"
        self.text = self._client.get(self._path).text

    def send(self, button, **typed):
        """Gives the reply, and stays as it is: as if that had been lost."""
        do = re.search(rf'name="do" value="([^"]*)"[^>]*>\s*{button}', self.text)[1]
        hidden = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', self.text))
        return self._client.post(self._path, data=hidden | typed | {"do": do}).text

    def press(self, button, **typed):
        self.text = self.send(button, **typed)
        return self.text


@pytest.fixture
def inbox():
    team, [ticket] = waiting(sums(1))
    with serving(team) as served:
        yield review_of(team), ticket, lambda reviewer: Page(served, reviewer, ticket)


def statuses(review, ticket):
    return [(said.text, said.status) for said in review.show(ticket, "one").history]


@pytest.mark.parametrize("detours", [["Edit"], ["Send"], ["Send", "Edit"]])
def test_a_page_that_comes_back_replaces_no_answer_that_came_meanwhile(inbox, detours):
    review, ticket, open_page = inbox
    page = open_page("two")
    review.answer(ticket, "one", "7")
    for button in detours:
        page.press(button, text="no idea")
    assert "differs from the answer that stands" in page.press("Send", text="8")
    assert statuses(review, ticket) == [("8", "conflict"), ("7", "stands")]
    page.press("Use this one")
    assert statuses(review, ticket) == [("8", "stands"), ("8", "agrees"), ("7", "replaced")]


def test_an_answer_that_was_seen_is_still_corrected_after_an_edit(inbox):
    review, ticket, open_page = inbox
    review.answer(ticket, "one", "7")
    (page := open_page("two")).press("Edit")
    assert "Corrected:" in page.press("Send", text="8")


@pytest.mark.parametrize("reviewer", ["one", "two", "four"])
def test_a_stale_page_overturns_no_settlement(inbox, reviewer):
    review, ticket, open_page = inbox
    review.answer(ticket, "one", "7")
    review.answer(ticket, "two", "8")
    page = open_page(reviewer)
    open_page("three").press("Keep this one")
    assert "look at the ticket again" in page.send("Use this one")
    assert "differs from the answer that stands" in page.send("Send", text="8")
    assert review.show(ticket, "one").answer.text == "7"
    assert "Corrected:" in open_page(reviewer).press("Send", text="8")


def test_a_stale_page_overrules_no_answer_that_it_did_not_show(inbox):
    review, ticket, open_page = inbox
    review.answer(ticket, "one", "7")
    review.answer(ticket, "two", "8")
    page = open_page("four")
    review.answer(ticket, "three", "9")
    assert "look at the ticket again" in page.press("Keep this one")
    assert statuses(review, ticket) == [("9", "conflict"), ("8", "conflict"), ("7", "stands")]
    assert "Settled." in page.send("Keep this one") and "Settled." in page.send("Keep this one")


def test_undoing_the_winner_of_a_conflict_reopens_the_ticket(inbox):
    review, ticket, open_page = inbox
    review.answer(ticket, "one", "7")
    review.answer(ticket, "two", "8")
    open_page("three").press("Keep this one")
    open_page("one").press("Undo")
    assert statuses(review, ticket) == [("8", "overruled"), ("7", "undone")]
    assert review.show(ticket, "one").state == "open"
    page = open_page("two")
    review.answer(ticket, "one", "9")
    page.press("Send", text="8")  # no resend of the overruled one
    assert statuses(review, ticket)[:2] == [("8", "conflict"), ("9", "stands")]


def test_accept_asks_before_it_drops_an_edit(inbox):
    review, ticket, open_page = inbox
    (page := open_page("one")).press("Edit")
    assert "It is 0, or rather 5</textarea>" in page.press("Accept", text="It is 0, or rather 5")
    assert statuses(review, ticket) == []
    page.press("Discard", text="It is 0, or rather 5")
    assert statuses(review, ticket) == [("It is 0.", "stands")]
    review.undo(ticket, "one")
    assert "Answered:" in open_page("one").press("Accept", text="It is 0.")  # nothing was changed in it


def test_a_resend_with_other_text_takes_the_place_of_its_authors_own(inbox):
    review, ticket, open_page = inbox
    first, late = open_page("one"), open_page("two")
    first.send("Send", text="6")
    assert "Corrected:" in first.send("Send", text="7")
    late.send("Send", text="8")
    assert "You agree" in late.send("Send", text="7")
    assert statuses(review, ticket) == [
        ("7", "agrees"),
        ("8", "replaced"),
        ("7", "stands"),
        ("6", "replaced"),
    ]
    assert review.list("one").counts["conflicts"] == 0
    review.undo(ticket, "two")
    assert ("8", "conflict") in statuses(review, ticket)


def test_a_hint_that_failed_is_tried_when_it_is_sent_again():
    outages = [QuestionError("the provider refused")]

    def reply(request, n):
        if "euros" in prompt_of(request) and outages:
            raise outages[0]
        return 100 if "euros" in prompt_of(request) else n

    with serving(plain_team(Scripted(reply))) as served:
        id = served.service.submit("How much is it?")
        served.drain()
        ticket = served.service.result(id).ticket
        Page(served, "one", ticket).press("Send the hint", hint="Count in euros.")
        served.drain()
        page = Page(served, "one", ticket)
        assert "could not try the hint" in page.text
        outages.clear()
        page.press("Send the hint", hint="Count in euros.")
        served.drain()
        assert served.service.result(id).answer == "100"


WORDS = "I paid $20 but the refund says 15$\n\n+ 20\n- 15\n\n|a|b|\n|-|-|\n|1|2|lost|\n\n**id** \\_ &amp; 7"


def test_peoples_words_are_shown_as_written_on_every_page():
    texts = {name: f"{name} __wrote__ {WORDS}" for name in ("question", "context", "hint", "answer")}
    with serving(team := plain_team(Scripted(lambda request, n: n))) as served:
        client = served.client()
        place = client.post("/ask", data={name: texts[name] for name in ("question", "context")})
        served.drain()
        [ticket] = team.inbox.list()
        client.post(f"/api/tickets/{ticket.id}/hint", json={"text": texts["hint"]}).raise_for_status()
        served.drain()
        team.inbox.answer(ticket, texts["answer"])
        served.drain()
        id = place.headers["location"].rpartition("/")[2]
        for path in (f"/inbox/{ticket.id}", f"/traces/{id}", f"/ask/{id}"):
            page = client.get(path).text
            assert "<math" not in page and "<strong>wrote" not in page
            for name, text in texts.items():
                assert text in html.unescape(page) or (name, path) == ("hint", f"/ask/{id}")
