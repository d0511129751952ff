"""What the service learns, for whom, and what it does about it."""

import asyncio
import threading

import pytest
from scripted import Scripted, plain_team, prompt_of, saying, shop_messages, synthetic
from sqlalchemy import select
from waiting import decided, drain, running, until

from handraise import Team
from handraise.learning.tasks import known_tasks
from handraise.learning.value import fit_value
from handraise.store import tables
from handraise.store.scopes import students_sources


def rows_of(team, *columns, where=True):
    with team.home.database.read() as connection:
        return connection.execute(select(*columns).where(where)).all()


def test_an_answer_stays_with_its_key_and_user_until_it_is_marked_general():
    model = saying(1, 2, 3)
    team = plain_team(model, encoder=None)
    asked, similar = "How many days may I return shoes in?", "Within how many days can shoes be returned?"
    others = [{"caller": "shop", "user": "bob"}, {"caller": "shop"}, {"caller": "shop/ann"}, {}]
    with running(team) as service:

        def is_shown(question, **who):
            decided(service, question, **who)
            return "30 for you" in prompt_of(model.requests[-1])

        first = decided(service, asked, caller="shop", user="ann")
        team.inbox.answer(first.ticket, "30 for you")
        assert decided(service, asked, caller="shop", user="ann").source == "memory"
        until(lambda: is_shown(f"{similar} {len(model.requests)}", caller="shop", user="ann"))
        waiting = [decided(service, asked, **who) for who in others]
        assert len({first.ticket, *(each.ticket for each in waiting)}) == 5
        assert not any(is_shown(similar, **who) for who in others)

        service.review.set_general(first.ticket)
        assert {(r.answer, r.source) for r in (service.result(w.id) for w in waiting)} == {("30", "memory")}
        assert asked not in [ticket.question.text for ticket in team.inbox.list()]
        until(lambda: is_shown(f"{similar} {len(model.requests)}", caller="new"))
        team.inbox.answer(first.ticket, "60")
        late = decided(service, asked, caller="newer")
        assert (late.answer, late.tokens) == ("60", 0)

        team.forget(first.id)
        assert service.result(late.id).status == "failed"
        assert decided(service, asked, caller="newest").status == "waiting"


def test_a_keys_student_learns_listed_labels_from_all_its_users_and_nothing_else_of_theirs():
    team = Team("none", labels=("refund", "delivery"), encoder="none", audit_rate=0)
    with running(team) as service:
        for text, who, label in [
            ("one", {"caller": "shop", "user": "ann"}, "refund"),
            ("two", {"caller": "shop", "user": "ann"}, "ring Ann at home"),
            ("three", {"caller": "rival", "user": "ann"}, "refund"),
            ("four", {}, "delivery"),
        ]:
            team.inbox.answer(decided(service, text, **who).ticket, label, new_label=True)
    [task] = known_tasks(team.home.database).values()
    known = team.home.learner.memory(students_sources("", "@shop/bob"), task).now(team.home.database.moment())
    assert sorted(case.question.text for case in known.solved.values()) == ["four", "one"]
    assert known.kind.labels == ("refund", "delivery")


def test_tickets_that_learning_has_made_sure_are_withdrawn_but_no_audit():
    rows, labels = shop_messages()
    team, gold = Team("none", labels=labels, defer_cost=0.2, audit_rate=0), {}
    with running(team) as service:
        for number, row in enumerate(rows[:30]):
            gold[service.submit(row.question.text, caller="shop", user=f"user {number}")] = row.gold
        asked = [r for id in gold if (r := asyncio.run(service.wait(id, 0, team=60))).ticket]
        rest, audits = asked[:20], asked[20:]
        with team.home.database.write() as connection:
            marked = tables.tickets.c.id.in_([each.ticket for each in audits])
            connection.execute(tables.tickets.update().where(marked).values(reason="audit"))
        assert audits
        team.train(rows[30:])
        until(lambda: sum(service.result(each.id).status == "answered" for each in rest) >= 5)
    withdrawn = [result for each in rest if (result := service.result(each.id)).status == "answered"]
    assert {(each.source, each.reason) for each in withdrawn} == {("team", "sure")}
    assert sum(each.answer == gold[each.id] for each in withdrawn) >= 0.85 * len(withdrawn)
    still_open = {ticket.id for ticket in team.inbox.list()}
    assert still_open >= {each.ticket for each in audits}
    assert not still_open & {each.ticket for each in withdrawn}


def test_a_files_next_wave_opens_by_itself_and_the_file_can_be_run_meanwhile():
    rows, labels = shop_messages()
    rows, gold = rows[:60], {row.question.text: row.gold for row in rows}
    options = {"labels": labels, "defer_cost": 0.1, "wave": 10}
    first = Team("none", **options).run(rows)
    assert first.summary.open_tickets == 10 < first.summary.waiting
    team, answered = Team(), 0
    with running(team) as service:
        while rows_of(team, tables.episodes.c.id, where=tables.episodes.c.stage == "held") and answered < 20:
            wave = until(lambda: rows_of(team, tables.tickets.c.id, where=tables.tickets.c.closed.is_(None)))
            for (ticket,) in wave:
                team.inbox.answer(ticket, gold[team.inbox.get(ticket).question.text])
            answered += len(wave)
            service.wake()
        later = Team("none", **options).run(rows)
    assert sum(result.source == "expert" for result in later) == answered > 10


def test_an_accept_or_an_edit_grades_open_drafts_by_meaning():
    drafts = ("Yes, you can return it within 30 days.", "No, you cannot return it.", "Ask at the desk.")
    verdicts = {
        drafts[1]: [False, True, False],
        "Yes, it can be returned within 30 days.\r\n": [True, False, False],
        "Yes, you can return it within 14 days.": [False, False, False],
    }

    def script(request, n):
        if request.allowed:  # as the judge
            return "yes" if prompt_of(request).count("Yes, ") == 2 else "no"
        return drafts[n % 3]

    team = plain_team(Scripted(script), kind="open")
    with running(team) as service:
        for number, answer in enumerate(verdicts):
            team.inbox.answer(decided(service, "Can I return it?", user=str(number)).ticket, answer)
        lessons = tables.lessons.c
        until(lambda: len(rows_of(team, lessons.id, where=lessons.grades.is_not(None))) == 3)
    assert [grades for _, grades in sorted(rows_of(team, lessons.id, lessons.grades))] == [*verdicts.values()]


def test_a_slow_fit_holds_up_no_question_and_no_shutdown(monkeypatch):
    fitting, finish = threading.Event(), threading.Event()

    def slow_fit(lessons):
        fitting.set()
        finish.wait(60)
        return fit_value(lessons)

    monkeypatch.setattr("handraise.learning.policy_trainer.fit_value", slow_fit)
    monkeypatch.setattr("handraise.run.queue.trainer.GRACE", 0)
    team = plain_team(saying(1, 2, 3), policy="value", defer_cost=0)
    with running(team) as service:
        for number in range(8):
            team.inbox.answer(decided(service, f"Question {number}?").ticket, "2")
        assert fitting.wait(60)
        assert decided(service, "And another?").ticket
    assert team.status()["versions"] == []
    finish.set()


def test_a_service_stores_what_it_fits_and_other_processes_take_that_up():
    options, rows = {"policy": "value", "defer_cost": 0}, synthetic(30, hard=1)
    follower = plain_team("recorded", expert="none", frozen=True, policy="value")

    def confidence(number):
        return follower.ask(f"New {number}?", drafts=rows[0]["drafts"]).trace()[-2]["confidence"]

    untrained = confidence(1)
    with running(team := plain_team("recorded", **options)) as service:
        for row in rows:
            if ticket := decided(service, row["question"], drafts=row["drafts"]).ticket:
                team.inbox.answer(ticket, row["gold"])
        drain(service)
    assert "live" in [version["status"] for version in team.status()["versions"]]
    assert confidence(2) != pytest.approx(untrained)


def test_the_callers_loop_never_waits_for_the_team():
    busy, free = threading.Event(), threading.Event()
    team = plain_team(Scripted(lambda request, n: busy.set() or (free.wait(60) and 4)))
    with running(team) as service:
        id = service.submit("q")
        busy.wait(60)
        assert asyncio.run(service.wait(service.submit("another"), 0)).working
        free.set()
        assert asyncio.run(service.wait(id, 60)).answer == "4"


def test_a_general_case_keeps_its_context_to_itself():
    model = saying(1, 2, 3)
    team = plain_team(model, encoder=None)
    with running(team) as service:
        first = decided(service, "How many days to Sweden?", caller="shop", context="Cy asks.")
        team.inbox.answer(first.ticket, "30 at most")
        service.review.set_general(first.ticket)

        def is_shown():
            decided(service, f"How many days does Sweden take? {len(model.requests)}", caller="bank")
            return "30 at most" in prompt_of(model.requests[-1])

        until(is_shown)
        assert "Cy asks" not in prompt_of(model.requests[-1])


def test_clearing_the_general_mark_brings_the_others_tickets_back():
    team = plain_team(saying(1, 2, 3))
    with running(team) as service:
        first, other = (decided(service, "How many?", caller=key) for key in ("shop", "bank"))
        team.inbox.answer(first.ticket, "30")
        service.review.set_general(first.ticket)
        drain(service)
        assert team.inbox.list() == []
        service.review.set_general(first.ticket, False)
        assert service.result(other.id).status == "waiting"
        assert [ticket.id for ticket in team.inbox.list()] == [other.ticket]
        team.inbox.answer(other.ticket, "14")
        assert [service.result(each.id).answer for each in (first, other)] == ["30", "14"]


def test_a_stopping_service_lets_the_team_finish_for_those_who_wait():
    async def slowly(request, n):
        await asyncio.sleep(0.2)
        return 4

    with running(plain_team(Scripted(slowly))) as service:
        id = service.submit("q")
        service.stop_waiting()
        assert asyncio.run(service.wait(id, 60)).answer == "4"
