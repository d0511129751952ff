import asyncio
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from scripted import Person, Scripted, plain_team, prompt_of, saying, synthetic
from sqlalchemy import func, select
from waiting import decided, drain, running, until

from handraise import InputError, QuestionError, Service, Team, UnavailableError
from handraise.errors import ConflictError, NotFoundError
from handraise.store import tables
from handraise.store.submissions import submissions


def split_on_hard(request, n):
    """Agrees on 4, unless the question is hard and there is no useful hint."""
    prompt = prompt_of(request)
    return n % 3 + 1 if "hard" in request.question.text and "think of four" not in prompt else 4


def count(team, table, *where):
    with team.home.database.read() as connection:
        return connection.scalar(select(func.count()).select_from(table).where(*where))


def hint(service, ticket, text):
    service.review.hint(ticket, "ann", text)
    drain(service)


def test_a_sure_question_is_answered_and_an_unsure_one_takes_up_the_reviewers_answer():
    team = plain_team(Scripted(split_on_hard))
    with running(team) as service:
        easy, hard, repeat = (decided(service, text) for text in ("easy", "hard", "hard"))
        assert (easy.status, easy.answer, easy.source, easy.tokens) == ("answered", "4", "team", 45)
        assert (hard.status, hard.answer, hard.provisional, hard.expert_calls) == ("waiting", None, "1", 1)
        assert (repeat.ticket, repeat.provisional, repeat.expert_calls, repeat.tokens) == (
            hard.ticket,
            "1",
            0,
            0,
        )
        threading.Timer(
            0.1, Team().inbox.answer, (hard.ticket, "It is 7.")
        ).start()  # as another process would
        done = asyncio.run(service.wait(hard.id, 60))
        assert (done.answer, done.solution, done.source) == ("7", "It is 7.", "expert")
        assert service.result(repeat.id).answer == "7"
        again = decided(service, "hard")
        assert (again.answer, again.source, again.tokens) == ("7", "memory", 0)
        until(lambda: not count(team, tables.episodes, tables.episodes.c.stage == "waiting"))
        team.inbox.answer(easy.id, "5")
        assert (service.result(easy.id).answer, service.result(easy.id).source) == ("5", "expert")


def test_an_undone_answer_waits_again():
    team = plain_team(saying(1, 2, 3))
    with running(team) as service:
        asked = decided(service, "q")
        team.inbox.answer(asked.ticket, "7", "ann")
        remembered = decided(service, "q")
        service.review.undo(asked.ticket, "ann")
        assert [service.result(each.id).status for each in (asked, remembered)] == ["waiting"] * 2
        team.inbox.answer(asked.ticket, "8", "ann")
        assert [service.result(each.id).answer for each in (asked, remembered)] == ["8"] * 2


def test_an_idempotency_key_makes_one_submission_for_each_caller():
    team = plain_team(saying(4))
    service = Service(team)
    with ThreadPoolExecutor(8) as pool:
        ids = set(pool.map(lambda _: service.submit("q", caller="a", idempotency_key="k"), range(16)))
    assert len(ids) == count(team, submissions) == 1
    assert service.submit("q", caller="b", idempotency_key="k") not in ids
    for other in ({"question": "other"}, {"question": "q", "user": "someone"}):
        with pytest.raises(ConflictError):
            service.submit(caller="a", idempotency_key="k", **other)
    with pytest.raises(NotFoundError):
        service.result(ids.pop(), caller="b")


def test_work_that_a_shutdown_cut_short_resumes_and_counts_once_in_the_budget(monkeypatch):
    monkeypatch.setattr("handraise.run.queue.worker.GRACE", 0)
    stuck = Scripted(lambda request, n: asyncio.sleep(60))
    with running(plain_team(stuck, budget=0.5)) as service:
        id = service.submit("q")
        until(lambda: stuck.requests)
    assert service.result(id).working
    with running(plain_team(saying(4), budget=0.5, agents=2)) as service:
        assert asyncio.run(service.wait(id, 60)).answer == "4"
    assert (
        count(service.team, tables.budgets, tables.budgets.c.admitted == 1)
        == count(service.team, tables.episodes)
        == 1
    )


def test_a_caller_on_the_line_goes_before_the_backlog():
    service = Service(plain_team(model := saying(4), agents=1))
    for number in range(100):
        service.submit(f"q{number}", patient=number != 99)

    async def work():
        async with service.running():
            await service.drain()

    asyncio.run(work())
    order = [request.question.text for request in model.requests]
    assert order.index("q99") < 64 <= order.index("q98")  # so many are worked on at a time


def test_an_outage_is_waited_out_and_a_failure_is_retried_by_its_key():
    def flaky(request, n):
        if n < 3:
            raise (UnavailableError if "outage" in request.question.text else QuestionError)("it is down")
        return 4

    with running(plain_team(Scripted(flaky))) as service:
        patient = service.submit("outage")
        hasty = decided(service, "outage too", patient=False)
        assert (hasty.status, hasty.error) == ("failed", "it is down")
        assert decided(service, "fault", idempotency_key="k").status == "failed"
        assert decided(service, "fault", idempotency_key="k").answer == "4"
        done = asyncio.run(service.wait(patient, 60))
        assert (done.answer, done.error) == ("4", None)


@pytest.mark.parametrize("protocol", ["team", "paper"])
def test_other_experts_and_the_papers_protocol_are_served(protocol):
    with running(plain_team(saying(1, 2, 3), expert=Person("7"), protocol=protocol)) as service:
        assert asyncio.run(service.wait(service.submit("first"), 60)).answer == "7"
    team = plain_team(saying(1, 2, 3), protocol=protocol)
    with running(team) as service:
        asked = decided(service, "second")
        team.inbox.answer(asked.ticket, "8")
        assert asyncio.run(service.wait(asked.id, 60)).answer == "8"


def test_the_budget_holds_over_all_callers_at_once():
    team = plain_team(saying(1, 2, 3), budget=0.2)
    with running(team) as service:
        ids = [service.submit(f"q{i}", caller="ab"[i % 2], user=f"u{i}") for i in range(40)]
        drain(service)
        reasons = [service.result(id).reason for id in ids]
    assert 1 <= reasons.count("unsure") == len(team.inbox.list()) <= 8
    assert set(reasons) == {"unsure", "budget_spent"}
    assert sorted(run["questions"] for run in team.status()["runs"]) == [20, 20]  # by key, not by user


def test_bad_submissions_are_refused_and_none_changes_the_kind_for_others():
    service = Service(Team(saying("Paris"), encoder="none"))
    for fields, message in [
        ({"question": " "}, "^the question is missing"),
        ({"question": "q", "expert": "5"}, "no field 'expert'"),
        ({"question": "q", "kind": "os:system"}, "^unknown kind"),
        ({"question": "q", "user": "a\0"}, "printable"),
        ({"question": "\ud800"}, "surrogate"),
    ]:
        with pytest.raises(InputError, match=message):
            service.submit(**fields)
    service.submit("How many?", kind="number")
    assert service.team.inbox.get(service.submit("Where?")).question.kind == "open"
    with pytest.raises(InputError, match="only questions of the kind 'number'"):
        Service(plain_team(saying(1))).submit("q", kind="text")


def test_a_home_without_a_live_model_is_served():
    with running(Team()) as service, pytest.raises(InputError, match="--model"):
        service.submit("q")
    waiting = [r for r in plain_team("recorded").run(synthetic(20)) if r.ticket]
    with running(Team(policy="margin", audit_rate=0)) as service:
        with pytest.raises(InputError, match="send `drafts`"):
            service.submit("q")
        assert decided(service, "q", drafts=[{"model": m, "text": "5"} for m in "abc"]).answer == "5"
        hint(service, waiting[0].ticket, "try harder")
        assert not service.can_draft
        assert len(service.team.inbox.list()) == len(waiting)


def test_a_hint_brings_new_drafts_or_settles_the_ticket_without_a_second_ask():
    model = Scripted(split_on_hard)
    team = plain_team(model)
    with running(team) as service:
        asked, repeat = decided(service, "hard"), decided(service, "hard")
        [from_file] = team.run(["hard too"])
        hint(service, asked.ticket, "look again")
        assert "look again" in prompt_of(model.requests[-1])
        assert service.result(asked.id).status == "waiting"
        assert asked.ticket in [ticket.id for ticket in team.inbox.list()]
        for ticket in (asked.ticket, from_file.ticket):
            hint(service, ticket, "think of four")
        done = service.result(asked.id)
        assert (done.answer, done.source, done.expert_calls, done.tokens) == ("4", "team", 1, 135)
        assert service.result(repeat.id).answer == team.run(["hard too"])[0].answer == "4"
        assert decided(service, "hard").answer == "4"  # the hint serves a repeat too
        assert (team.inbox.list(), team.status()["asked"]) == ([], 2)
        team.inbox.answer(asked.ticket, "9")
        assert service.result(asked.id).answer == "9"


def test_an_overdue_ticket_stays_unless_release_is_chosen():
    team = plain_team(Scripted(lambda r, n: "none" if "blank" in r.question.text else split_on_hard(r, n)))
    with running(team, deadline=0.05) as service:
        kept, blank = decided(service, "hard"), decided(service, "blank")
        until(lambda: service.result(kept.id).overdue)
        assert service.result(kept.id).status == "waiting"
    with running(team, deadline=0.05, on_overdue="release") as service:
        done = asyncio.run(service.wait(kept.id, 60))
        assert (done.answer, done.source, done.reason, done.overdue) == ("1", "team", "unsure", True)
        assert [ticket.id for ticket in team.inbox.list()] == [blank.ticket]  # it has nothing to release
        team.inbox.answer(kept.ticket, "7")
        assert service.result(kept.id).answer == "7"


def test_an_overdue_audit_releases_its_answer_and_its_repeats_but_stays_open():
    team = plain_team(saying(4), audit_rate=1)
    with running(team, deadline=0.05, on_overdue="release") as service:
        for _ in range(2):
            done = asyncio.run(service.wait(service.submit("q", user="ann"), 60))
            assert (done.answer, done.overdue) == ("4", True)
    assert [ticket.reason for ticket in team.inbox.list()] == ["audit"]


def test_feedback_teaches_nothing_until_a_reviewer_has_looked():
    team = plain_team(saying(4))
    with running(team) as service:
        praised, blamed = decided(service, "one", caller="a"), decided(service, "two", caller="a")
        estimate = team.status()["runs"][0]["estimate"]
        assert service.feedback(praised.id, True).ticket is None
        with pytest.raises(InputError, match="no number"):
            service.feedback(blamed.id, False, answer="nonsense")
        ticket = service.feedback(blamed.id, False, answer="5", comment="off by one").ticket
        assert service.feedback(blamed.id, False, answer="5").ticket == ticket
        assert [draft.answer for draft in team.inbox.get(ticket).drafts] == ["4", "5"]
        assert (service.result(blamed.id).answer, count(team, tables.answers)) == ("4", 0)
        team.inbox.answer(ticket, "6")
        assert service.result(blamed.id).answer == "6"
        assert (count(team, tables.lessons), team.status()["runs"][0]["estimate"]) == (0, estimate)
        again = decided(service, "two", caller="a")
        assert (again.answer, service.feedback(again.id, False).ticket) == ("6", None)


def test_complaints_keep_within_the_caps():
    with running(plain_team(saying(4), daily_asks=1)) as service:
        answers = [decided(service, text) for text in ("one", "two")]
        assert [bool(service.feedback(each.id, False).ticket) for each in answers] == [True, False]


def test_forgetting_a_key_leaves_no_byte_of_its_users(tmp_path):
    team = plain_team(Scripted(split_on_hard))
    with running(team) as service:
        kept = decided(service, "easy", caller="shopping")
        asked = decided(service, "hard SECRET", caller="shop", user="SECRET", idempotency_key="SECRET")
        hint(service, asked.ticket, "SECRET")
        team.inbox.answer(asked.ticket, "7 SECRET")
        service.feedback(asked.id, False, answer="8 SECRET", comment="SECRET")
        drain(service)
    assert team.forget(scope="@shop").questions == 1
    assert service.result(kept.id).answer == "4"
    assert not any(b"SECRET" in file.read_bytes() for file in team.home.path.rglob("*") if file.is_file())


def test_a_service_leaves_its_hosts_interpreter_alone():
    usual = sys.getswitchinterval()
    with running(plain_team(saying(4))):
        assert sys.getswitchinterval() == usual
