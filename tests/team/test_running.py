import asyncio
import json
import random
import threading
from pathlib import Path

import pytest
from fake_openai import FakeOpenAI
from reviewing import review_of
from scripted import Person, Scripted, plain_team, prompt_of, saying, synthetic

from handraise import InputError, Kind, QuestionError, Reply, Team, UnavailableError

SPLIT = ("#### 1", "#### 2", "#### 2")


def test_a_ticket_waits_for_days_and_running_again_completes_the_results():
    model = Scripted(lambda request, n: SPLIT[n % 3] if "hard" in request.question.text else "#### 4")
    rows = [{"id": "a", "question": "easy?", "gold": "4"}, {"id": "b", "question": "hard?", "gold": "3"}]
    easy, hard = plain_team(model).run(rows)
    assert (easy.status, easy.correct) == ("answered", True)
    assert (hard.status, hard.answer, hard.provisional, hard.correct) == ("waiting", None, "2", None)
    inbox = Team().inbox
    with pytest.raises(InputError, match="no number answer"):
        inbox.answer(hard.ticket, "no idea")
    assert inbox.answer(hard.ticket, "Count them: 3") == "3" and inbox.list() == []
    results = plain_team(model).run(rows, "out.jsonl")
    assert results[0] == easy and len(model.requests) == 6
    written = json.loads(Path("out.jsonl").read_text().splitlines()[1])
    assert (
        written
        | {"answer": "3", "solution": "Count them: 3", "source": "expert", "expert_calls": 1, "correct": True}
        == written
    )
    assert (results.summary.accuracy, results.summary.unaided_accuracy) == (1.0, 0.5)


def test_rows_without_a_readable_stored_answer_wait():
    rows = [{"question": "a?", "expert": "5"}, {"question": "b?"}, {"question": "c?", "expert": "pass"}]
    team = plain_team(saying(*SPLIT), expert="stored")
    assert [result.status for result in team.run(rows)] == ["answered", "waiting", "waiting"]
    assert len(team.inbox.list()) == 2


def test_changed_questions_and_settings_give_no_stale_result_and_answers_outlive_both():
    model = Scripted(
        lambda request, n: SPLIT[n % 3] if "hard" in prompt_of(request) else len(prompt_of(request))
    )
    expert, rows = Person("9"), [{"id": "1", "question": "easy?"}, {"id": "2", "question": "hard?"}]
    first = plain_team(model, expert=expert).run(rows)
    changed = plain_team(model, expert=expert).run(
        [{"id": "1", "question": "easier?"}, {"id": "7", "question": "hard?"}]
    )
    instructed = plain_team(model, expert=expert, instructions="Be brief.", agents=2).run(rows)
    assert len({first[0].answer, changed[0].answer, instructed[0].answer}) == 3
    assert [(r[1].answer, r[1].source, r[1].expert_calls) for r in (changed, instructed)] == [
        ("9", "memory", 0),
        ("9", "expert", 0),
    ]
    assert len(expert.tickets) == 1


def test_a_new_aim_decides_again_on_the_same_drafts():
    model = saying(*SPLIT)
    assert plain_team(model, defer_cost=0.9).run(["q?"])[0].status == "answered"
    assert plain_team(model, defer_cost=0.1).run(["q?"])[0].status == "waiting"
    assert len(model.requests) == 3


@pytest.mark.parametrize("change", [{"defer_cost": 0.1}, {"target_accuracy": 0.9}, {"agents": 2}])
@pytest.mark.parametrize("is_collected", [True, False])
def test_other_settings_leave_an_experts_answer_theirs(change, is_collected):
    for name in ("first", "other"):
        Path(f"{name}.jsonl").write_text('{"question": "q?"}\n' * 2)
    team = plain_team(model := saying(*SPLIT))
    team.inbox.answer(team.run("first.jsonl")[0].ticket, "5")
    if is_collected:
        team.run("first.jsonl")
    assert [r.source for r in plain_team(model, **change).run("first.jsonl")] == ["expert", "memory"]
    assert [r.source for r in plain_team(model, seed=1).run("other.jsonl")] == ["memory", "memory"]


def test_repeats_share_one_ticket_and_scopes_share_nothing():
    model = saying(*SPLIT)
    results = plain_team(model).run(["q?", "q?", {"question": "q?", "hint": "think"}])
    assert len({r.ticket for r in results}) == 1 and results.summary.asked == 1
    late = plain_team(model).ask("q?")
    assert (late.ticket, late.expert_calls, late.tokens) == (results[0].ticket, 0, 0)
    Team().inbox.answer(late.ticket, "5")
    repeat = plain_team(model).ask("q?")
    assert (repeat.answer, repeat.source, repeat.tokens) == ("5", "memory", 0)
    other = plain_team(model, scope="another customer").ask("q?")
    assert other.status == "waiting" and other.ticket != late.ticket


def test_a_question_fails_alone_and_is_tried_again():
    broken = {"b?"}

    def script(request, n):
        if request.question.text in broken:
            raise QuestionError("too long")
        return "#### 1"

    model = Scripted(script)
    results = plain_team(model).run(["a?", "b?", "c?"])
    assert [(r.status, r.error) for r in results] == [
        ("answered", None),
        ("failed", "too long"),
        ("answered", None),
    ]
    broken.clear()
    assert plain_team(model).run(["a?", "b?", "c?"]).summary.answered == 3 and len(model.requests) == 12


def test_a_failed_expert_fails_the_question_and_keeps_its_ticket():
    [result] = plain_team(saying(*SPLIT), expert=Person(lambda ticket: 1 / 0)).run(["q?"])
    assert result.status == "failed" and "ZeroDivisionError" in result.error
    [again] = plain_team(saying(*SPLIT), expert=Person("3")).run(["q?"])
    assert (again.answer, again.ticket, again.expert_calls) == ("3", result.ticket, 1)


@pytest.mark.parametrize("policy", ["margin", "value"])
def test_a_slow_question_holds_up_no_others_drafts(policy):
    """The slow one ends only once all the others have drafts."""

    async def main():
        others_drafted, drafted = asyncio.Event(), set()

        async def script(request, n):
            if request.question.text == "slow?":
                await others_drafted.wait()
            drafted.add(request.question.text)
            if len(drafted) == 99:
                others_drafted.set()
            return f"#### {n}"

        team = plain_team(Scripted(script), expert=Person("7"), policy=policy, defer_cost=0.01)
        return await team.arun(["slow?", *(f"{n}?" for n in range(99))])

    assert asyncio.run(asyncio.wait_for(main(), 60)).summary.answered == 100


@pytest.mark.parametrize("aim", [{}, {"target_accuracy": 0.9}, {"budget": 0.2}])
def test_a_files_decisions_do_not_depend_on_which_call_is_quicker(aim):
    rows = synthetic(450)
    said = {row["question"]: [draft["text"] for draft in row["drafts"]] for row in rows}
    gold = {row["question"]: row["gold"] for row in rows}

    def results(pace):
        dice = random.Random(pace)

        async def after_a_while(reply):
            await asyncio.sleep(pace * dice.random())
            return reply

        class Expert:
            name = "expert"

            async def answer(self, ticket):
                return await after_a_while(gold[ticket.question.text])

        model = Scripted(lambda request, n: after_a_while(said[request.question.text][request.seed % 3]))
        team = Team(model, expert=Expert(), kind="number", encoder="none", home=f"at {pace}", **aim)
        return [(r.answer, r.reason, r.tokens, round(r.confidence, 6)) for r in team.run(list(said))]

    assert results(0) == results(0.02)


def test_an_expert_of_ones_own_is_a_person_unless_it_says_otherwise(monkeypatch):
    """People's waves are capped, and an answer that came meanwhile is not replaced."""
    monkeypatch.setattr("handraise.policy.waves.LARGEST_FOR_PEOPLE", 10)
    for automatic, wave in ((False, 10), (True, 25)):
        absent = Person(None)
        absent.automatic = automatic
        team = Team("recorded", expert=absent, encoder="none", defer_cost=0.01, audit_rate=0, home=str(wave))
        assert team.run(synthetic(100, hard=1)).summary.open_tickets == wave

    slow = Person(lambda ticket: Team().inbox.answer(ticket.id, "7", "ann") and "8")
    assert plain_team(saying(*SPLIT), expert=slow).run(["q?"])[0].answer == "7"
    assert review_of(Team()).list("ann").counts["conflicts"] == 1


def test_the_sync_api_works_inside_a_running_loop():
    async def notebook_cell():
        return plain_team(saying("#### 4")).ask("2+2?")

    assert asyncio.run(notebook_cell()).answer == "4"


def test_two_runs_of_one_file_share_the_work_and_ask_once():
    async def slowly(request, n):
        await asyncio.sleep(0.01)
        return SPLIT[n % 3]

    model, expert, outcomes = Scripted(slowly), Person("3"), []
    rows = [f"{n}?" for n in range(30)]
    threads = [
        threading.Thread(target=lambda: outcomes.append(plain_team(model, expert=expert).run(rows)))
        for _ in range(2)
    ]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert outcomes[0] == outcomes[1] and (len(model.requests), len(expert.tickets)) == (90, 30)


def test_a_mixed_team_and_a_model_as_the_expert_over_http():
    with (
        FakeOpenAI("#### 1") as small,
        FakeOpenAI("#### 2") as other,
        FakeOpenAI("So it is #### 3") as strong,
    ):
        models = [f"openai:small@{small.url}", f"openai:other@{other.url}"]
        result = plain_team(models, expert=f"openai:strong@{strong.url}").ask("q?")
        assert (result.answer, result.source) == ("3", "expert")
        assert [len(server.calls) for server in (small, other, strong)] == [2, 1, 1]
        assert "#### 2" in str(strong.calls[0])


def test_a_model_experts_cut_off_reply_is_no_answer_and_is_not_bought_twice():
    strong = Scripted(lambda request, n: Reply("First take 12 and", cut_off=True), "strong")
    for _ in range(2):
        assert plain_team(saying(*SPLIT), expert=strong).run(["q?"])[0].status == "waiting"
    assert len(strong.requests) == 1


def test_a_wrong_key_stops_the_run():
    with FakeOpenAI("#### 1", key="right") as server, pytest.raises(UnavailableError, match="HANDRAISE_KEY"):
        plain_team(f"openai:m@{server.url}").run([f"{n}?" for n in range(500)])
    assert len(server.calls) < 50


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"gold": "many"}, "question 2: the gold"),
        ({"kind": "essay"}, "unknown kind 'essay'"),
        ({"kind": "choice"}, "choices"),
    ],
)
def test_a_bad_row_is_refused_before_any_token(row, cause):
    model = saying("#### 1")
    with pytest.raises(InputError, match=cause):
        plain_team(model, kind="number" if "gold" in row else None).run(["fine?", {"question": "q?", **row}])
    assert not model.requests


def test_recorded_drafts_are_revealed_only_as_needed():
    results = Team("recorded", expert="none", encoder="none").run(synthetic(60, hard=0))
    drafts = [sum(event["event"] == "move" for event in result.trace()) for result in results]
    assert sum(drafts) < 2.4 * 60 and results.summary.accuracy > 0.9


def test_a_users_own_kind():
    class Shout(Kind):
        name = "shout"

        def instruction(self, question):
            return "Shout."

        def extract(self, text, question, *, cut_off=False):
            return text.upper()

    assert plain_team(saying("yes", "Yes"), kind=Shout()).ask("q?").answer == "YES"
    ticket = plain_team(saying("yes", "no"), kind=Shout()).ask("r?").ticket
    Team().inbox.answer(ticket, "maybe")
    assert plain_team(saying("yes"), kind=Shout()).ask("r?").answer == "MAYBE"


def test_an_answer_that_is_none_of_a_new_kind_reopens_its_ticket():
    plain_team(saying("a", "b"), kind="text", expert=Person("many")).ask("How many?")
    [result] = plain_team(saying(*SPLIT), expert=Person("12")).run(["How many?"])
    assert result.answer == "12"


def test_an_answer_that_a_users_kind_cannot_read_reopens_its_ticket():
    class Digits(Kind):
        name = "digits"

        def instruction(self, question):
            return ""

        def extract(self, text, question, *, cut_off=False):
            return text if text.isdigit() else None

    team = plain_team(saying("1", "2"), kind=Digits())
    [waiting] = team.run(["q?"])
    for text, status in (("5", "answered"), ("five", "waiting"), ("6", "answered")):
        Team().inbox.answer(waiting.ticket, text)
        assert team.run(["q?"])[0].status == status
        assert len(team.inbox.list()) == (status == "waiting")


def test_each_kind_keeps_its_own_answer():
    for _ in range(2):
        assert (
            plain_team(saying("a", "b"), kind="text", expert=Person("Paris")).run(["q?"])[0].answer == "Paris"
        )
        assert plain_team(saying(*SPLIT), expert=Person("42")).run(["q?"])[0].answer == "42"


def test_neither_a_model_nor_an_import_overrides_a_person():
    def meanwhile_a_person_answers(request, n):
        Team().inbox.answer(Team().inbox.list()[0], "7")
        return "#### 9"

    team = plain_team(saying(*SPLIT), expert=Scripted(meanwhile_a_person_answers))
    assert team.run(["q?"])[0].answer == "7"
    assert team.train([{"question": "q?", "expert": "8"}]).imported == 0
    assert team.run(["q?"])[0].answer == "7"


def test_identical_questions_at_once_share_one_ask():
    async def slowly(request, n):
        await asyncio.sleep(0.2)
        return "#### 9"

    async def main():
        return await asyncio.gather(team.aask("q?"), team.aask("q?"))

    team = plain_team(Scripted(lambda request, n: f"#### {n}"), expert=(strong := Scripted(slowly)))
    assert [result.answer for result in asyncio.run(main())] == ["9", "9"] and len(strong.requests) == 1


def test_a_run_ends_although_the_gate_keeps_changing_its_price():
    team = Team("recorded", encoder="none", target_accuracy=0.95)
    summary = asyncio.run(asyncio.wait_for(team.arun(synthetic(600)), 60)).summary
    assert summary.open_tickets and summary.answered + summary.waiting == 600
