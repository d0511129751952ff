"""The order of the queue, leases, deadlines, and what a ticket shows."""

import time

import pytest
from reviewing import review_of, split, sums, waiting
from scripted import plain_team, saying
from serving import serving

from handraise import InputError
from handraise.inbox.drafts import changes
from handraise.inbox.figures import seconds_per_ticket
from handraise.store import questions, tickets


def set_tickets(team, values):
    with team.home.database.write() as connection:
        for id, (worth, hours) in values.items():
            tickets.change(connection, id, worth=worth, opened=time.time() - 3600 * hours)


def test_worth_and_age_order_the_queue_and_overdue_tickets_come_first():
    team, [cheap, dear, old, aging] = waiting(sums(4))
    set_tickets(team, {cheap: (0.4, 0), dear: (3, 0), old: (0.1, 24), aging: (0.1, 2)})
    assert [line.id for line in review_of(team).list("one").tickets] == [dear, old, cheap, aging]
    assert [ticket.id for ticket in team.inbox.list()] == [dear, old, cheap, aging]
    review = review_of(team, deadline=3600)
    listing = review.list("one")
    assert [(line.id, line.overdue) for line in listing.tickets[:3]] == [
        (old, True),
        (aging, True),
        (dear, False),
    ]
    assert (listing.counts["overdue"], review.next("one"), review.show(old, "one").state) == (2, old, "open")


def test_a_lease_keeps_others_off_until_it_runs_out(pass_time):
    team, [ticket] = waiting(sums(1))
    review = review_of(team, lease_seconds=100)
    assert (review.next("one"), review.next("one"), review.next("two")) == (ticket, ticket, None)
    pass_time(70)
    assert review.lease(ticket, "one")
    pass_time(70)
    assert not review.lease(ticket, "two")
    pass_time(31)
    assert review.next("two") == ticket and not review.lease(ticket, "one")
    pass_time(40)
    review.answer(ticket, "two", "7")
    assert review.answer(ticket, "one", "8").role == "late"
    with team.home.database.read() as connection:
        pace = seconds_per_ticket(connection)
    assert pace.tickets == 1 and 40 <= pace.median < 100


def test_the_web_and_the_terminal_respect_each_others_leases():
    team, _ = waiting(sums(2))
    review = review_of(team)
    on_web, terminal = review.next("one"), team.inbox.review("tom")
    in_terminal = next(terminal).id
    assert in_terminal != on_web and review.next("two") is None
    assert review.show(in_terminal, "two").held_by == "tom"
    assert {line.held_by for line in review.list("two").tickets} == {"one", "tom"}
    assert list(terminal) == []
    assert review.next("two") == in_terminal and review.list("tom").counts["skipped"] == 1


def test_a_skip_is_one_reviewers_own():
    team, [ticket] = waiting(sums(1))
    review = review_of(team)
    review.skip(review.next("one"), "one")
    assert (review.next("one"), review.next("two")) == (None, ticket)
    assert [review.list(name).counts["skipped"] for name in ("one", "two")] == [1, 0]


def test_a_hinted_ticket_leaves_the_queue_and_a_double_submit_sends_one_hint():
    team, [ticket] = waiting(sums(1))
    review = review_of(team)
    for _ in range(2):
        review.hint(ticket, "one", "Add them.")
    view = review.show(ticket, "one")
    assert (view.state, len(view.hints), review.next("two"), team.inbox.list()) == ("hinted", 1, None, [])


def test_drafts_are_grouped_by_answer_with_their_differences():
    texts = [
        "Nine tenths of the sale price make **81**.",
        "Nine tenths of the full price make **108**.",
        "81.0",
        "Hm",
    ]
    team, [ticket] = waiting([split("What does it cost?", *texts)], agents=4)
    review = review_of(team)
    first, second, empty = review.show(ticket, "one").drafts
    assert (first.answer, first.votes, first.wordings, empty.answer) == ("81", 2, ("81.0",), None)
    assert [c.text.strip() for c in second.changes if c.kind != "same"] == ["sale", "full", "81", "108"]
    assert changes("One thing was said here today.", "Quite another matter, in other words!") == ()
    with pytest.raises(InputError, match="no such draft"):
        review.answer(ticket, "one", draft=empty.id)
    assert review.answer(ticket, "one", draft=second.id).answer == "108"


def test_similar_cases_come_from_the_same_scope_or_are_general():
    def ask(scope, text):
        team, [ticket] = waiting([split(text, "1", "2")], scope=scope, encoder=None)
        with team.home.database.read() as connection:
            team.home.embeddings.of([questions.load(connection, team.inbox.get(ticket).question.key)])
        return team, ticket

    team, asked = ask("@shop/a", "How many days do I have to return boots?")
    review = review_of(team)
    _, own = ask("@shop/a", "How many days are there for returning a coat?")
    _, foreign = ask("@shop/b", "How many days do I have to return my boots?")
    _, unlike = ask("@shop/a", "What is the atomic number of iron?")
    for ticket, text in ((own, "30"), (foreign, "14"), (unlike, "26")):
        review.answer(ticket, "one", text)

    def similar():
        return [(case.answer, case.general) for case in review.show(asked, "one").similar]

    assert similar() == [("30", False)]
    review.set_general(foreign)
    assert similar() == [("14", True), ("30", False)]
    review.set_general(foreign, False)
    assert similar() == [("30", False)]
    review.undo(own, "one")
    assert similar() == []


@pytest.mark.parametrize("kind", ["label", "choice"])
def test_a_blind_audit_looks_the_same_whatever_the_team_answered(kind):
    fields = {"labels": ("apple", "pear")} if kind == "label" else {}
    row = {"question": "Which fruit?"} | ({} if fields else {"choices": ["apple", "pear"]})
    seen = []
    for said in ("apple", "pear"):
        team = plain_team(saying(said), kind=kind, home=said, audit_rate=1, **fields)
        [result] = team.run([row])
        assert result.reason == "audit" and result.provisional
        with team.home.database.write() as connection:
            tickets.change(connection, result.ticket, opened=1e9)
        with serving(team) as served:
            paths = [
                f"{base}{end}" for base in ("/inbox", "/api/tickets") for end in (f"/{result.ticket}", "")
            ]
            client = served.client("reviewer")
            seen.append([client.get(path).raise_for_status().text for path in paths])
            assert client.post(f"{paths[2]}/answer", json={"draft": 1}).status_code == 400
            assert client.post(f"{paths[2]}/hint", json={"text": "Which?"}).status_code == 400
    assert seen[0] == seen[1] and "Blind audit" in seen[0][0]


def test_a_request_for_advice_is_answered_like_any_ticket():
    team = plain_team(saying("no"), kind=None)
    advice = team.advise("What should I read next?", require="under 200 pages")
    review = review_of(team)
    view = review.show(review.next("one"), "one")
    assert (advice.status, view.id, view.advice, view.takes_hint) == ("waiting", advice.ticket, True, False)
    assert not review.answer(view.id, "one", "A short novel.").can_undo
    with pytest.raises(InputError, match="cannot be undone"):
        review.undo(view.id, "one")
    assert review.show(view.id, "one").answer.text == "A short novel."
