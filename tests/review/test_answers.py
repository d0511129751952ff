"""Late answers, conflicts, undo and second reviews."""

import json
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reviewing import review_of, split, sums, waiting
from sqlalchemy import select
from stored import stored_bytes
from typer.testing import CliRunner

from handraise import InputError, Question
from handraise.advice.referral import Referrals
from handraise.cli import app
from handraise.kinds.registry import builtin_kinds
from handraise.run.episode import EPISODE
from handraise.run.releasing import release, waiting_on
from handraise.store import episodes, questions, tables, tickets, webhooks
from handraise.store.questions import RETRACTION
from handraise.team.inbox import describe


def stored(team):
    with team.home.database.read() as connection:
        return connection.execute(select(tables.answers.c["id", "text", "author", "created"])).all()


def remembered(team):
    """The answers that the team would learn from."""
    with suppress(InputError):
        team.export("chats.jsonl")
        return [
            json.loads(chat)["messages"][-1]["content"]
            for chat in Path("chats.jsonl").read_text().splitlines()
        ]
    return []


def statuses(review, ticket):
    return [(said.author, said.status) for said in review.show(ticket, "one").history]


def test_a_late_answer_is_kept_beside_the_first_until_someone_settles_it():
    team, [ticket] = waiting(rows := sums(1))
    review = review_of(team)
    review.answer(ticket, "one", "7")
    assert not review.answer(ticket, "two", "So it is 7.").conflict
    late = review.answer(ticket, "three", "8")
    assert (late.role, late.conflict, team.run(rows)[0].answer) == ("late", True, "7")
    assert statuses(review, ticket) == [("three", "conflict"), ("two", "agrees"), ("one", "stands")]
    assert review.list("one").counts["conflicts"] == 1

    seen = review.show(ticket, "two").answer.id
    assert review.answer(ticket, "two", "8", replaces=seen).role == "correction"
    assert (team.run(rows)[0].answer, review.list("one").counts["conflicts"]) == ("8", 0)
    assert review.answer(ticket, "one", "9", replaces=seen).conflict  # it has not seen the correction
    with pytest.raises(InputError, match="another answer stands"):
        review.settle(ticket, "one", seen)
    with pytest.raises(InputError, match="two has replaced"):
        review.undo(ticket, "one", 1)


def test_the_terminal_does_not_overwrite_an_answer_that_came_meanwhile(caplog):
    team, [ticket] = waiting(rows := sums(1))
    [shown] = team.inbox.list()
    review_of(team).answer(ticket, "one", "7")
    team.inbox.answer(shown, "8", "two")
    assert team.run(rows)[0].answer == "7" and "kept as a conflict" in caplog.text
    team.inbox.answer(ticket, "8", "two")
    assert team.run(rows)[0].answer == "8"


def test_undo_takes_an_answer_out_of_results_and_memory_and_deletes_nothing():
    team, [ticket] = waiting(rows := sums(1))
    review = review_of(team)
    given = review.answer(ticket, "one", "7", general=True)
    assert (team.run(rows)[0].answer, remembered(team), team.ask(**rows[0]).source) == ("7", ["7"], "memory")
    before = stored(team)

    assert review.undo(ticket, "one", given.review) == "7"
    assert review.undo(ticket, "one", given.review) is None  # sent twice
    assert stored(team)[:-1] == before and remembered(team) == []
    for result in (team.run(rows)[0], team.ask(**rows[0])):
        assert (result.status, result.answer, result.ticket) == ("waiting", None, ticket)
    view = review.show(ticket, "two")
    assert (view.state, view.general, view.held_by, view.answer) == ("open", False, "one", None)

    assert review.answer(ticket, "one", "7").role == "first"
    assert (team.run(rows)[0].answer, remembered(team)) == ("7", ["7"])


def test_undo_falls_back_on_the_answer_before_or_on_a_late_one():
    team, [ticket] = waiting(rows := sums(1))
    review = review_of(team)
    review.answer(ticket, "one", "7")
    review.answer(ticket, "two", "8")
    review.answer(ticket, "three", "9", replaces=review.show(ticket, "three").answer.id)
    review.undo(ticket, "three")
    assert statuses(review, ticket) == [("three", "undone"), ("two", "conflict"), ("one", "stands")]
    assert (team.run(rows)[0].answer, remembered(team)) == ("7", ["7"])
    review.undo(ticket, "one")
    assert statuses(review, ticket) == [("three", "undone"), ("two", "stands"), ("one", "undone")]
    assert (team.run(rows)[0].answer, remembered(team)) == ("8", ["8"])


def test_no_kind_reads_a_retraction():
    for kind in builtin_kinds(["a"]).values():
        assert kind.extract_trusted(RETRACTION, Question("?", choices=("x", "y"))) is None


STEP = st.tuples(st.sampled_from(["answer", "correct", "undo"]), st.sampled_from("ab"), st.sampled_from("78"))


def test_any_order_of_answers_and_undos_loses_nothing():
    team, tickets = waiting(rows := sums(40))
    review, unused = review_of(team, second_review=0.5), list(zip(tickets, rows, strict=True))

    @settings(max_examples=25)
    @given(st.lists(STEP, min_size=2, max_size=8))
    def check(steps):
        (ticket, row), before = unused.pop(), stored(team)
        for step, who, text in steps:
            view = review.show(ticket, who)
            live = [s for s in view.history if s.author == who and s.status not in ("undone", "replaced")]
            if step == "undo" and live:
                review.undo(ticket, who, live[0].review)
            elif step != "undo":
                replaces = view.answer.id if view.answer and step == "correct" else None
                given = review.answer(ticket, who, text, replaces=replaces)
                assert (given.review, text) in [(s.review, s.text) for s in review.show(ticket, who).history]
        view = next(v for v in (review.show(ticket, who) for who in "ab") if v.state != "second")
        standing = view.answer and view.answer.text
        assert (view.state == "open") == (standing is None) == all(s.status == "undone" for s in view.history)
        assert team.run([row])[0].answer == standing
        assert all(said.text != standing for said in view.history if said.status == "conflict")
        assert stored(team)[: len(before)] == before

    check()


def test_a_second_review_is_blind_to_the_first_and_counts_towards_agreement():
    team, tickets = waiting(rows := sums(2))
    review = review_of(team, second_review=1)
    for ticket in tickets:
        review.answer(ticket, "one", "4711")
    assert (review.next("one"), review.agreement()) == (None, None)
    for text in ("4711", "5"):
        view = review.show(ticket := review.next("two"), "two")
        [line] = [line for line in review.list("two", "answered").tickets if line.id == ticket]
        assert view.state == "second" and "4711" not in repr((view, line))
        assert review.next("three") != ticket
        review.release(next(other for other in tickets if other != ticket), "three")
        assert review.answer(ticket, "two", text).role == "second"
    assert review.next("two") is review.next("three") is None
    assert [result.answer for result in team.run(rows)] == ["4711", "4711"]
    agreement = review.agreement()
    assert (agreement.reviews, agreement.agreed, review.list("one").counts["conflicts"]) == (2, 1, 1)
    assert 0 < agreement.low < 0.1 and 0.9 < agreement.high < 1
    review.undo(ticket, "two")
    assert (review.agreement().reviews, review.show(ticket, "two").state) == (1, "second")


@pytest.mark.parametrize(("share", "least", "most"), [(0, 0, 0), (0.3, 9, 27)])
def test_second_reviews_are_a_share_and_off_by_default(share, least, most):
    team, tickets = waiting(sums(60))
    review = review_of(team, second_review=share) if share else review_of(team)
    for ticket in tickets:
        review.answer(ticket, "one", draft=1)
    assert least <= review.list("two").counts["second"] <= most


def test_a_new_label_must_be_meant_and_stays_in_its_scope():
    rows = [split(text, "I would say billing.", "delivery") for text in ("Where is it?", "And mine?")]
    options = {"kind": "label", "labels": ("billing", "delivery")}
    team, [first, second] = waiting(rows, scope="@shop", **options)
    [foreign, _] = waiting(rows, scope="@other", **options)[1]
    review = review_of(team)
    with pytest.raises(InputError, match="close: billing"):
        review.answer(first, "one", "biling")
    review.answer(first, "one", "lost parcel", new_label=True)
    assert review.show(second, "one").allowed == ("billing", "delivery", "lost parcel")
    assert "lost parcel" not in review.show(foreign, "one").allowed
    review.set_general(first)
    assert "lost parcel" in review.show(foreign, "one").allowed
    review.undo(first, "one")
    assert {review.show(each, "one").allowed for each in (second, foreign)} == {("billing", "delivery")}
    assert review.answer(second, "one", draft=1).answer == "billing"


def test_every_door_refuses_a_label_that_is_not_listed_unless_it_is_meant():
    team, [ticket] = waiting(
        [split("Where is it?", "billing", "delivery")], kind="label", labels=("billing", "delivery")
    )
    with pytest.raises(InputError, match="close: billing"):
        team.inbox.answer(ticket, "bilingg")
    command = ["inbox", "answer", ticket, "bilingg"]
    assert "close: billing" in str(CliRunner().invoke(app, command).exception)
    assert team.status()["expert_answers"] == 0
    assert "Stored: bilingg" in CliRunner().invoke(app, [*command, "--new-label"]).output


def test_forgetting_leaves_no_byte_of_what_reviewers_wrote():
    team, [ticket] = waiting(sums(1))
    review = review_of(team)
    review.skip(ticket, "three")
    review.answer(ticket, "one", "Zebras say 7")
    review.answer(ticket, "two", "Zebras say 8")
    review.undo(ticket, "one")
    team.forget(ticket)
    assert b"Zebras" not in stored_bytes()


def test_a_retraction_is_nowhere_taken_for_an_answer(tmp_path):
    team, [ticket, _] = waiting(rows := sums(2))
    other, [foreign] = waiting(rows[:1], scope="@other")
    database, review = team.home.database, review_of(team)
    question = team.inbox.get(ticket).question
    with database.write() as connection:
        webhooks.begin(connection)
    review.answer(ticket, "one", "7")
    assert (team.train().lessons, remembered(team), team.status()["expert_answers"]) == (1, ["7"], 1)
    review.undo(ticket, "one")
    assert database.state().epoch == 0  # nothing had to be loaded again
    assert (team.train().lessons, remembered(team), team.status()["expert_answers"]) == (0, [], 0)
    assert Referrals(team.home, False, None, tickets.Caps(), "").standing(question).answer is None
    with pytest.raises(InputError, match="no experts' answers"):
        team.export(tmp_path / "chats.jsonl")

    with database.write() as connection:
        assert connection.scalars(select(tables.lessons.c.grades)).all() == [None] * 3
        lead = EPISODE.validate_json(episodes.leads(connection, [question.key])[question.key].body)
        waits = waiting_on(connection, question)
        assert waits
        release(connection, waits, lead, "sure")
        reopened, event = webhooks.unannounced(connection)
    assert (reopened.event, event.event, event.author) == ("ticket.opened", "ticket.resolved", None)
    assert review.list("one", "answered").tickets[0].answered_by is None

    review.answer(foreign, "two", "8", general=True)
    with database.read() as connection:
        assert questions.answer_to(connection, question).text == "8"
    review.undo(foreign, "two")
    assert other.run(rows[:1])[0].status == "waiting"
    assert team.train([rows[0] | {"expert": "9"}]).imported == 1


def test_the_terminal_says_what_became_of_a_late_answer():
    team, [ticket] = waiting(sums(1))
    [shown] = team.inbox.list()
    said = [describe(team.inbox.give(shown, text, who)) for who, text in ("a7", "b7", "c8")]
    assert said[:2] == ["Stored: 7", "Another answer came first, and agrees: 7"]
    assert "Stored" not in said[2] and f"inbox answer {ticket}" in said[2]
