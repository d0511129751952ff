import json
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest
from scripted import Person, Scripted, plain_team, prompt_of, saying, shop_messages, synthetic
from stored import stored_bytes

from handraise import InputError, Team
from handraise.questions.types import Question, Row
from handraise.store import questions, versions

ROWS, LABELS = shop_messages()


def test_a_student_alone_delivers_and_asks_less_and_less():
    team = Team("none", expert="stored", labels=LABELS, defer_cost=0.2)
    first, _, _, last = (team.run(ROWS[start : start + 80]).summary for start in range(0, 320, 80))
    assert last.asked < first.asked / 2 and last.accuracy >= 0.9 and last.tokens == 0


def test_a_cold_start_opens_one_small_wave_and_the_inbox_opens_the_next():
    team, answers = Team("none", labels=LABELS, defer_cost=0.1), {row.question.text: row.gold for row in ROWS}
    for _ in range(2):
        summary = team.run(ROWS).summary
        assert summary.open_tickets == 25 and summary.waiting > 100
    other = Team().inbox
    reviewed = [other.answer(ticket, answers[ticket.question.text]) for ticket in Team().inbox.review()]
    summary = team.run(ROWS).summary
    assert 25 < len(reviewed) < 160 and summary.asked == len(reviewed)
    assert summary.answered == 320 and summary.accuracy > 0.95


def test_past_answers_start_the_student_and_a_sure_student_spares_the_model():
    model = Scripted(lambda request, n: LABELS[request.seed % 8])
    team = Team(model, labels=LABELS, expert="stored", audit_rate=0)
    assert team.train([replace(row, gold=None) for row in ROWS[:240]]).imported == 240
    results = team.run(ROWS[240:])
    assert results.summary.accuracy >= 0.9 and team.status()["asked"] == results.summary.asked < 20
    assert sum(result.tokens == 0 for result in results) > 55


def test_a_label_that_the_expert_introduces_is_learned():
    known = [label for label in LABELS if label != "account"]
    answers = {row.question.text: row.gold for row in ROWS}
    team = Team("none", expert=Person(lambda t: answers[t.question.text]), labels=known, defer_cost=0.2)
    team.run([row for row in ROWS[:200] if row.gold != "account"])
    results = team.run([row for row in ROWS if row.gold == "account"])
    assert sum(r.source == "team" and r.answer == "account" for r in results) >= 10


def test_similar_cases_are_shown_within_bounds_and_never_returned():
    past = [
        {"question": "Can I cancel my order?", "expert": "yes"},
        {"question": "What is the capital of Peru?", "expert": "Lima"},
    ]
    Team("none", kind="text").train(past)

    def prompt(**options):
        model = saying("no")
        assert (
            Team(model, **{"kind": "text", "audit_rate": 0} | options)
            .ask("Can I not cancel my order?")
            .answer
            == "no"
        )
        return prompt_of(model.requests[0])

    assert "Can I cancel my order?" in prompt() and "Peru" not in prompt()
    for hidden in ({"memory_tokens": 3}, {"memory": False}, {"scope": "another"}, {"kind": "open"}):
        assert "Can I cancel my order?" not in prompt(**hidden)


def test_other_labels_are_another_task():
    message = "My parcel is late again!"
    Team("none", labels=LABELS, expert=Person("delivery"), defer_cost=0).ask(message)
    assert (
        Team("none", labels=["happy", "angry"], expert=Person("angry"), defer_cost=0).ask(message).answer
        == "angry"
    )
    again = Team("none", labels=[*LABELS, "press"]).ask(message)
    assert (again.answer, again.source) == ("delivery", "memory")


def test_a_correction_replaces_the_answer_everywhere():
    team = Team("none", labels=LABELS, expert=Person("biling typo"), defer_cost=0)
    [first] = team.run(["I was charged twice"])
    student = Team("none", expert="none")
    assert student.ask("I was charged two times").answer == "biling typo"
    team.inbox.answer(first.ticket, "Billing")
    assert team.run(["I was charged twice"])[0].answer == team.ask("I was charged twice").answer == "billing"
    assert student.ask("I was charged two times").answer == "billing"
    team.train([{"question": "I was charged twice", "expert": "delivery"}])
    assert team.export("chats.jsonl") == 1
    assert json.loads(Path("chats.jsonl").read_text())["messages"][-1] == {
        "role": "assistant",
        "content": "billing",
    }


def test_forget_erases_text_embedding_echoes_and_versions():
    secret = {
        "id": "s",
        "question": "Which number is called Zanzibar-Quux?",
        "expert": "It is the okapi's, 4242",
        "gold": "4242",
    }
    parrot = Scripted(lambda request, n: f"{prompt_of(request)} #### {request.seed % 5}")
    team = Team(parrot, kind="number", expert="stored", defer_cost=0.01, memory_tokens=5000)
    team.run([secret, *synthetic(8)])
    team.run([{"question": "Which number is called Zanzibar?", "expert": "1"}])
    vector = team._home.embeddings.encoder.encode([secret["question"]])[0]
    stored = team._home.embeddings.of(
        [replace(team.inbox.get(team.run([secret])[0].ticket).question)]
    ).popitem()[1]
    assert stored @ vector > 0.99
    traces = (b"Zanzibar-Quux", b"okapi", stored.tobytes()[:64])
    assert all(trace in stored_bytes() for trace in traces)
    retired = team.forget("s").retired
    assert not any(trace in stored_bytes() for trace in traces)
    with pytest.raises(InputError, match="retired"):
        team.rollback(retired[0])
    assert team.status()["expert_answers"] == 9
    parrot.requests.clear()
    assert team.ask(secret["question"]).status == "waiting"
    assert not any("okapi" in prompt_of(request) for request in parrot.requests)


def test_forget_by_scope_and_age_and_never_by_an_ambiguous_id():
    for name, scope in (("a.jsonl", "ann"), ("b.jsonl", "bob")):
        Path(name).write_text(json.dumps({"question": f"{scope}'s question"}))
        plain_team(saying("#### 1"), scope=scope).run(name)
    team = Team()
    for call, cause in (({}, "say what"), ({"ids": "9"}, "no question"), ({"ids": "1"}, "choose among")):
        with pytest.raises(InputError, match=cause):
            team.forget(**call)
    assert team.forget(older_than=timedelta(days=1)).questions == 0
    assert team.forget(scope="ann").questions == 1
    assert (
        b'"ann"' not in stored_bytes()
        and b"ann's question" not in stored_bytes()
        and b"bob's question" in stored_bytes()
    )
    assert team.forget(older_than=timedelta(0)).questions == 1


def test_a_frozen_student_does_not_learn():
    Team("none", labels=LABELS).train(ROWS[:8])
    frozen = Team("none", frozen=True, expert="none")
    before = frozen.ask("Is this real leather?").confidence
    Team("none", frozen=True, expert="stored", defer_cost=0).run(ROWS[8:100])
    assert Team("none", frozen=True, expert="none").ask("Is this real leather?").confidence == before


def test_rollback_goes_back_one_version_at_a_time_and_holds():
    team = Team("recorded", expert="stored", encoder="none")
    for start in (0, 1000):
        team.train(synthetic(300, start=start, deceptive=0.7))
    assert [version["status"] for version in team.status()["versions"]] == ["superseded", "live"]

    def confidence(number):
        row = synthetic(1, hard=0, start=number)[0]
        return Team("recorded", expert="none", encoder="none").run([row])[0].trace()[-2]["confidence"]

    trained = confidence(5000)
    assert [version and version.id for version in team.rollback()] == [2, 1]
    assert team.rollback()[1] is None and confidence(5001) > trained + 0.05
    assert team.rollback(2)[1].id == 2


def test_a_rollback_holds_until_new_answers_give_a_better_policy():
    def live():
        return [version["id"] for version in team.status()["versions"] if version["status"] == "live"]

    team = Team("recorded", expert="stored", encoder="none")
    team.train(synthetic(40))
    team.train(synthetic(60, start=100, deceptive=0.7))
    assert live() == [2] and team.rollback()[1].id == 1
    team.train(synthetic(1, start=200))
    assert live() == [1]
    team.forget("q100")  # which only the rolled-back policy saw
    team.train(synthetic(1, start=201))
    assert live() == [1]
    team.forget("q0")
    team.run(synthetic(1, start=202))
    assert live() == []

    team.train(synthetic(300, start=1000, deceptive=0.7))
    [better] = live()
    team.train(synthetic(1, start=2000, deceptive=0.7))
    assert live() > [better]  # it learns as usual again


def test_forget_puts_no_version_live_that_a_rollback_passed_over():
    team = Team("recorded", expert="stored", encoder="none")
    with team.home.database.write() as connection:
        questions.add_questions(connection, [row := Row("a", Question("a?"))], "")
        for seen in ({row.question.key: {}}, {}, {}):
            versions.add(connection, "policy", "team", b"", seen, {})
    team.rollback(1)
    team.forget("a")
    with team.home.database.read() as connection:
        assert versions.live(connection, "policy", "team") is None


def test_a_sentence_about_an_introduced_label_is_read_as_that_label():
    team = Team("none", labels=["billing", "delivery"], encoder="none")
    first, second = team.run(["Money back!", "Pay me back!"])
    team.inbox.answer(first.ticket, "refunds", new_label=True)
    team.inbox.answer(second.ticket, "This one really belongs in refunds")
    assert [result.answer for result in team.run(["Money back!", "Pay me back!"])] == ["refunds"] * 2


def test_forget_keeps_to_its_file_and_an_interrupted_one_is_finished(monkeypatch):
    team = plain_team(saying("#### 1"))
    for name in ("kept", "erased"):
        Path(f"{name}.jsonl").write_text(json.dumps({"question": f"Text to be {name}"}))
        team.run(f"{name}.jsonl")
    with monkeypatch.context() as broken, pytest.raises(ZeroDivisionError):
        broken.setattr("handraise.store.database.Database.scrub", lambda self: 1 / 0)
        team.forget(file="erased.jsonl", older_than=timedelta(0))
    with pytest.raises(InputError, match="no question"):
        team.forget("1", file="erased.jsonl")
    assert b"Text to be erased" not in stored_bytes() and b"Text to be kept" in stored_bytes()


def test_a_label_that_leaves_the_list_is_no_longer_given():
    Team("none", labels=LABELS).train(ROWS[:100])
    renamed = Team("none", labels=[label.replace("billing", "payments") for label in LABELS], expert="none")
    answers = {result.answer for result in renamed.run([row for row in ROWS[100:] if row.gold == "billing"])}
    assert "payments" in answers and "billing" not in answers


def test_the_teams_own_answer_is_corrected_by_its_rows_id():
    team, rows = plain_team(saying("#### 1")), [{"id": "T-7", "question": "q?"}]
    assert team.run(rows)[0].source == "team"
    team.inbox.answer("T-7", "2")
    assert [(result.answer, result.expert_calls) for result in team.run(rows)] == [("2", 0)]
