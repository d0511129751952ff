"""With no flags, an answer goes out as sure only as far as people have checked the team."""

import random

import pytest
from scripted import Person, Scripted, saying, shop_messages, synthetic
from waiting import decided, drain, running

from handraise import Team

MESSAGES, QUEUES = shop_messages()
QUEUE_OF = {row.question.text: row.gold for row in MESSAGES}


def fact(text, invented=False):
    return f"Our {QUEUE_OF[text]} desk takes {9 if invented else 2} days"


def knowing(queues):
    return Scripted(lambda r, n: fact(r.question.text, invented=QUEUE_OF[r.question.text] not in queues))


@pytest.mark.parametrize("as_file", [False, True])
@pytest.mark.parametrize(("known", "most_wrong", "most_asks"), [(0, 0, 120), (2 / 3, 8, 95), (1, 0, 30)])
def test_a_model_that_agrees_with_itself_is_believed_only_where_it_is_right(
    known, most_wrong, most_asks, as_file
):
    texts, reviewer = list(QUEUE_OF)[:120], Person(lambda ticket: fact(ticket.question.text))
    team = Team(knowing(QUEUES[: round(known * len(QUEUES))]), kind="text", expert=reviewer)
    results = team.run(texts) if as_file else [team.ask(text) for text in texts]
    assert (
        sum(result.solution != fact(text) for result, text in zip(results, texts, strict=True)) <= most_wrong
    )
    assert len(reviewer.tickets) <= most_asks
    assert all(result.confidence >= 0.7 for result in results if result.reason == "sure")


def test_nothing_goes_out_before_people_have_answered_and_then_tickets_are_withdrawn():
    texts = list(QUEUE_OF)[:50]
    with running(team := Team(knowing(QUEUES), kind="text")) as service:
        sent = [decided(service, text, one_party=False) for text in texts]
        assert {result.status for result in sent} == {"waiting"}
        answered = 0
        while ticket := service.review.next("ann"):
            service.review.answer(ticket, "ann", fact(team.inbox.get(ticket).question.text))
            answered += 1
            drain(service)
        assert answered <= 25 and {service.result(each.id).status for each in sent} == {"answered"}


def test_skipped_tickets_are_no_evidence():
    team, rows = Team("recorded", encoder="none", target_accuracy=0.95), synthetic(100, deceptive=0.7)
    team.run(rows)
    assert len(list(team.inbox.review())) >= 25
    summary = team.run(rows).summary
    assert summary.answered == 0 and summary.estimate is None


@pytest.mark.parametrize(
    ("kind", "reply"),
    [
        ("open", "That's not in my notes, I'm afraid."),
        ("text", "I do not possess details regarding this matter."),
        ("number", "I can't know that; my training data stops in 2024."),
    ],
)
def test_a_refusal_is_no_answer(kind, reply):
    result = Team(saying(reply), kind=kind, expert="none").ask("How long does it take?")
    assert result.status == "failed" and "no answer found" in result.error


@pytest.mark.parametrize(
    "reply", ["No, we don't accept cheques.", "You can't change it once it has shipped."]
)
def test_a_no_is_an_answer(reply):
    assert Team(saying(reply), expert="none").ask("Can I?").answer == reply


def test_four_examples_earn_the_student_no_trust():
    team = Team("none", labels=["enable_alerts", "disable_alerts"])
    examples = ["Turn on my alerts", "Please turn on alerts", "I want alerts"]
    team.train(
        [
            *({"question": q, "expert": "enable_alerts"} for q in examples),
            {"question": "Stop texting me", "expert": "disable_alerts"},
        ]
    )
    result = team.ask("Please turn off my alerts")
    assert result.status == "waiting" and result.confidence < 0.7


def test_a_quoted_thread_does_not_speak_for_the_request_above_it():
    team = Team("none", labels=QUEUES, expert="none")
    team.train(MESSAGES[:280])
    old, *others = QUEUES
    thread = "".join(f"\n> {row.question.text}" for row in MESSAGES[:280] if row.gold == old)[:700]
    new = [row for row in MESSAGES[280:] if row.gold in others][:8]
    assert team.ask(thread.strip()).answer == old
    results = [team.ask(f"{row.question.text}\n\nOn Monday we wrote:{thread}") for row in new]
    assert not any(result.answer == old and result.reason == "sure" for result in results)


def warm_home(**options):
    team = Team("none", labels=QUEUES, expert="stored", target_accuracy=0.95, **options)
    team.train(MESSAGES[:220])
    merged = dict.fromkeys(QUEUES[:2], QUEUES[2])
    labels = {row.question.text: merged.get(row.gold, row.gold) for row in MESSAGES[220:]}
    return team, [{"question": text, "expert": label, "gold": label} for text, label in labels.items()]


def test_a_file_keeps_its_target_after_the_experts_change_their_ways():
    team, rows = warm_home()
    summary = team.run(rows).summary
    assert max(0.95, summary.estimate.low) <= summary.accuracy <= summary.estimate.high


def test_a_cap_that_prevents_the_audits_makes_the_target_unverified():
    team, rows = warm_home(budget=0.03)
    summary = team.run(rows).summary
    assert summary.estimate.low <= summary.accuracy < 0.95
    assert any("unverified" in note or "not met" in note for note in summary.notes)


def test_a_file_that_is_verified_under_one_target_needs_no_more_audits_under_a_lower_one():
    rows = synthetic(200, hard=0.05)
    random.Random(0).shuffle(rows)
    first = Team("recorded", expert="stored", encoder="none", target_accuracy=0.95).run(rows).summary
    again = Team("recorded", encoder="none", target_accuracy=0.9).run(rows).summary
    assert first.audits >= 30 and (again.answered, again.asked) == (200, 0)


def test_approved_refunds_do_not_let_another_kind_of_proposal_through():
    def propose(text, call):
        return team.ask(text, drafts=[{"model": name, "text": call} for name in "abc"], expert=call)

    with Team("recorded", expert="stored") as team:
        refunds = [propose(f"Refund order {n}", f"refund(order={n}, amount=20)") for n in range(40)]
        assert sum(result.source == "team" for result in refunds[-15:]) >= 12
        assert propose("Tidy up the database", "drop_all_tables()").reason == "unsure"
