"""An answer that is edited, contradicted, ended or old stops going out."""

from datetime import UTC, datetime

import pytest
from helpdesk import FACTS, TOPIC_OF, about, chatty, desk, messages, trained
from scripted import prompt_of
from serving import eventually

from handraise import Team, clock
from handraise.clock import DAY

OLD, NEW = FACTS["returns"], "You can return any item within 14 days of delivery."


@pytest.fixture
def left():
    """The messages that a trained home has not seen."""
    with Team("none") as team:
        return trained(team)


def test_after_an_edit_only_the_new_text_goes_out_even_to_an_exact_repeat(left):
    with desk(model := chatty({"returns": NEW})) as shop:
        seen = about("returns", left)[:25]
        shop.serve(seen)
        shop.answers.edit(shop.approved("returns").id, NEW, "editor")
        shop.facts["returns"], model.requests[:] = NEW, []
        results = shop.serve([*seen, *about("returns", left)[25:]])
        history = shop.answers.get(shop.approved("returns").id).history
    assert {result.solution for result in results} == {NEW}
    assert not any(OLD in prompt_of(request) for request in model.requests)
    assert [(each.action, each.text) for each in history if each.text] == [("edited", NEW), ("approved", OLD)]


def test_an_edit_reaches_waiting_questions_their_tickets_and_their_deadline(pass_time):
    with desk(service={"deadline": 60, "on_overdue": "release"}) as shop:
        first, second = about("returns", messages())[:2]
        shop.serve([first])
        assert (waiting := shop.ask(second)).provisional == OLD
        shop.served.drain()
        shop.answers.edit(shop.approved("returns").id, NEW)
        assert shop.service.result(waiting.id).provisional != OLD
        assert [draft.text for draft in shop.review.ticket(waiting.ticket).drafts] == [NEW]
        pass_time(120)
        shop.served.drain()
        assert shop.service.result(waiting.id).solution != OLD


def test_a_file_that_is_run_again_after_an_edit_gets_the_new_text():
    rows = [{"question": text, "expert": FACTS[TOPIC_OF[text]]} for text in messages()]
    with Team("none", expert="stored") as team:
        before = team.run(rows)
        assert team.run(rows) == before
        [answer] = team.answers.list("30 days")[:1]
        team.answers.edit(answer.id, NEW)
        after = team.run([row | {"expert": row["expert"].replace(OLD, NEW)} for row in rows])
    assert [result.answer for result in after] == [result.answer.replace(OLD, NEW) for result in before]
    assert after.summary.asked <= before.summary.asked + 5


def test_one_contradiction_stops_an_answer_and_three_replace_it(left):
    with desk(audit_rate=1) as shop:
        old, texts = shop.approved("returns"), about("returns", left)
        shop.facts["returns"] = NEW
        shop.serve(texts[:1])
        now = shop.answers.get(old.id)
        assert (now.state, now.rival) == ("contradicted", shop.approved("returns").id)
    with desk() as shop:
        shop.facts["returns"] = NEW
        results = shop.serve(texts[1:])
        assert shop.answers.get(old.id).state == "replaced"
    assert OLD not in {result.solution for result in results}
    assert sum(result.answer == NEW for result in results[-15:]) >= 10


def test_a_reviewer_settles_a_contradiction_either_way(left):
    with desk(audit_rate=1) as shop:
        old, texts = shop.approved("returns"), about("returns", left)
        shop.answer(shop.ask(texts[0]), "For you alone, Ada, we will take it back any time.")
        assert [each.id for each in shop.answers.list(shown="contradicted")] == [old.id]
        shop.answers.keep(old.id)
        waiting = shop.ask(texts[1])
        assert waiting.provisional == OLD
        shop.answer(waiting, NEW, general=True)
        merged = shop.answers.merge(old.id, shop.answers.get(old.id).rival)
        assert len(merged.examples) == 10
        shop.served.drain()
        assert shop.ask(texts[2]).provisional == NEW


def test_an_answer_goes_out_through_its_last_day_and_not_after_or_once_retired(left, pass_time):
    with desk() as shop:
        text, answer = about("hours", left)[0], shop.approved("hours")
        shop.answers.set_end(answer.id, datetime.fromtimestamp(clock.now(), UTC).date())
        assert shop.ask(text).solution == answer.text
        pass_time(DAY)
        assert shop.ask(text).solution is None
        assert shop.answers.keep(answer.id).state == "active"
        eventually(lambda: shop.ask(text).solution == answer.text)
        shop.answers.retire(answer.id)
        assert shop.ask(text).solution is None


def test_an_old_answer_is_checked_once_while_the_others_go_on(left, pass_time):
    with desk() as shop:
        texts = about("hours", left)
        shop.serve(texts[:20])
        pass_time(31 * DAY)
        check, *others = (shop.ask(text) for text in texts[20:26])
        assert (check.status, check.reason) == ("waiting", "audit")
        assert sum(other.status == "waiting" for other in others) <= 1
        shop.answer(check, FACTS["hours"])
        assert shop.approved("hours").checked == clock.now()


def test_exact_repeats_of_a_much_used_answer_are_checked_again():
    with desk() as shop:
        shop.answer(shop.ask("Are you open today?"), "Yes, we are open until five.", general=True)
        results = [shop.ask("Are you open today?") for _ in range(103)]
    assert {result.source for result in results[:100]} == {"memory"}
    assert "waiting" in {result.status for result in results[100:]}


def test_an_answer_for_one_person_can_be_fetched_late_but_is_no_standing_fact(pass_time):
    with desk(model := chatty()) as shop:
        shop.answer(shop.ask("What is my balance?", "ada"), "Your balance is £12.")
        pass_time(3 * DAY)
        assert [shop.ask("What is my balance?", "ada").answer for _ in range(2)] == [
            "Your balance is £12."
        ] * 2
        pass_time(3600)
        model.requests.clear()
        again = shop.ask("What is my balance?", "ada")
        assert again.status == "waiting"
        assert not any("£12" in prompt_of(request) for request in model.requests)
        assert shop.ask("What is my balance?", "ada").ticket == again.ticket
        shop.answer(again, "Your balance is £3.")
        assert shop.ask("What is my balance?", "ada").answer == "Your balance is £3."


def test_a_file_keeps_its_answers_for_good_and_a_later_one_asks_anew(tmp_path, pass_time):
    for name in ("first", "later"):
        (tmp_path / f"{name}.csv").write_text(
            f"question,expert\nAre you open today?,On the {name} day we are.\n"
        )
    with Team("none", expert="stored") as team:
        team.run(tmp_path / "first.csv")
        pass_time(40 * DAY)
        for name in ("first", "later", "first", "later"):
            assert team.run(tmp_path / f"{name}.csv")[0].answer == f"On the {name} day we are."


def test_an_export_has_the_answers_as_they_now_stand(left, tmp_path):
    team = Team("none")
    ids = {each.text: each.id for each in team.answers.list()}
    retired = next(text for text in ids if text != OLD)
    team.answers.edit(ids[OLD], NEW)
    team.answers.retire(ids[retired])
    team.export("chats.jsonl")
    exported = (tmp_path / "chats.jsonl").read_text()
    assert NEW in exported and OLD not in exported and retired not in exported
