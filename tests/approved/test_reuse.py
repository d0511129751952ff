"""Approved answers are learned, and nothing else crosses from one person to another."""

import pytest
from helpdesk import FACTS, TOPIC_OF, about, chatty, desk, messages, trained
from scripted import Scripted, prompt_of, saying

from handraise import InputError, Team

PRIVATE = "Your order 4471 goes to Ada Quill, 9 Mill Lane."


@pytest.mark.parametrize("model", ["none", chatty()], ids=["no model", "a chatty model"])
def test_a_service_needs_a_person_less_and_less(model):
    with desk(model) as shop:
        texts = messages()[:130]
        results = shop.serve(texts)
        assert sorted(each.text for each in shop.answers.list()) == sorted(FACTS.values())
        assert sum(each.uses for each in shop.answers.list()) == sum(r.status == "answered" for r in results)
    assert sum(result.status == "waiting" for result in results[-50:]) <= 8
    sent = [
        (text, result) for text, result in zip(texts, results, strict=True) if result.status == "answered"
    ]
    assert all(result.solution == result.answer == FACTS[TOPIC_OF[text]] for text, result in sent)
    assert any(result.tokens == 0 and result.source == "team" for _, result in sent)


def test_an_answer_for_one_person_reaches_nobody_else_however_often_it_is_given():
    with desk(model := chatty()) as shop:
        results = []
        for text in about("shipping", messages())[:6]:
            results.append(shop.ask(text))
            shop.answer(results[-1], PRIVATE)
        assert not shop.answers.list(shown="all")
    assert not any(
        "Quill" in prompt_of(request) + repr(results)
        for request in model.requests
        if request.max_tokens > 100
    )


def test_accepted_drafts_that_differ_in_small_talk_are_one_approved_answer():
    with desk() as shop:
        first, second = (shop.ask(text) for text in about("returns", messages())[:2])
        shop.answer(first, FACTS["returns"], general=True)
        shop.answer(second, f"Good question. {FACTS['returns']} Hope that helps!", general=True)
        [answer] = shop.answers.list(shown="all")
        assert answer.text == FACTS["returns"]
        assert len(shop.answers.get(answer.id).examples) == 2


def test_a_reviewer_picks_from_the_approved_answers_with_the_likeliest_first():
    with desk() as shop:
        for text in FACTS.values():
            shop.answers.add(text)
        waiting = shop.ask("what would postage come to")
        offered = shop.review.suggest(waiting.ticket)
        assert offered[0].text == FACTS["shipping"]
        assert [each.text for each in shop.review.suggest(waiting.ticket, "weekdays")] == [FACTS["hours"]]
        shop.answer(waiting, None, approved=offered[0].id)
        assert shop.service.result(waiting.id).answer == FACTS["shipping"]


def test_undoing_an_approval_takes_it_back_at_once():
    with desk() as shop:
        waiting = shop.ask("Where is my order?")
        shop.answer(waiting, PRIVATE, general=True)
        shop.review.undo(waiting.ticket, "reviewer")
        assert not shop.answers.list(shown="all")
        assert "Quill" not in repr(shop.ask("Where is my order now?"))


def test_identical_answers_in_a_file_are_one_approved_answer_and_one_offs_are_not_reused():
    rows = [{"question": text, "expert": FACTS[TOPIC_OF[text]]} for text in messages()]
    rows += [
        {"question": f"Where has my parcel {n} got to?", "expert": f"It left depot {n + 500}."}
        for n in range(30)
    ]
    with Team("none", expert="stored", target_accuracy=0.9) as team:
        results = team.run(rows)
        assert sorted(each.text for each in team.answers.list()) == sorted(FACTS.values())
    assert [result.answer for result in results] == [row["expert"] for row in rows]
    assert results.summary.asked < 130


def test_a_files_drafts_from_before_an_answer_was_approved_do_not_vote_against_it():
    rows = [{"question": text, "expert": FACTS[TOPIC_OF[text]]} for text in messages()]
    with Team(chatty(), expert="stored") as team:
        results = team.run(rows)
    assert [result.answer for result in results] == [row["expert"] for row in rows]
    assert results.summary.asked < 90


def test_what_past_tickets_repeat_reaches_callers_only_once_a_reviewer_has_picked_it():
    personal = "Hi Ada Quill, your parcel is with your neighbour."
    with Team("none") as team:
        with_reference = [
            {"question": f"{text} order 4471?", "expert": PRIVATE} for text in ("Where is", "News of")
        ]
        assert (team.train(with_reference).approved, team.train(with_reference).one_off) == (0, 1)
        team.train(
            [{"question": text, "expert": personal} for text in ("Where is my order?", "Where is my parcel?")]
        )
        first, *others = about("returns", trained(team, approve=False))
    with desk(model := chatty()) as shop:
        assert "Quill" not in repr(shop.ask("Where is my order?")) + "".join(map(prompt_of, model.requests))
        best = shop.review.suggest((waiting := shop.ask(first)).ticket)[0]
        assert (best.text, best.widens, FACTS["returns"] in repr(waiting)) == (FACTS["returns"], True, False)
        shop.answer(waiting, None, approved=best.id)
        assert shop.answers.get(best.id).reach == "everyone"
        assert shop.ask(others[0]).solution == FACTS["returns"]


@pytest.mark.parametrize(
    "message",
    [
        "When is the shop open? Also, how much is shipping?",
        "how much is shipping and when is the shop open",
        "What do you charge for shipping? Do you have any vacancies for drivers?",
    ],
)
def test_a_message_with_two_requests_does_not_get_half_an_answer(message):
    with Team("none", audit_rate=0) as team:
        trained(team)
        assert team.ask(message).status == "waiting"
        team.inbox.answer(team.inbox.list()[0], f"{FACTS['hours']} {FACTS['shipping']}")
        assert team.ask("Hey! What does shipping cost?").answer == FACTS["shipping"]
        assert not team.answers.list(shown="contradicted")


@pytest.mark.parametrize(
    "reply", ["I don't have that information.", f"{FACTS['shipping']} Pallets cost £90."]
)
def test_the_students_choice_does_not_go_out_against_the_models(reply):
    with Team("none") as team:
        trained(team)
    with Team(saying(reply), audit_rate=0) as team:
        assert team.ask("roughly how much is shipping for a whole pallet?").answer != FACTS["shipping"]
        assert team.ask("how much is shipping").answer == FACTS["shipping"]


def test_what_a_scope_repeats_stays_in_it():
    with Team("none", scope="acme") as team:
        left = trained(team, approve=False)
        assert team.ask(left[0]).solution == FACTS[TOPIC_OF[left[0]]]
        assert team.within("other").ask(left[1]).solution is None


def test_a_faq_table_is_approved_row_by_row(tmp_path):
    faq = tmp_path / "faq.csv"
    faq.write_text(
        "question,answer\n"
        + "".join(f"{about(t, messages())[0].replace(',', '')},{a}\n" for t, a in FACTS.items())
    )
    with Team("none") as team:
        assert team.train(faq, general=True).approved == 4
        assert team.within("anyone").ask("how much is shipping to me?").solution == FACTS["shipping"]
        faq.write_text(faq.read_text().replace("£4", "£5"))
        team.train(faq, general=True)
        assert {each.text for each in team.answers.list(shown="all")} == {
            a.replace("£4", "£5") for a in FACTS.values()
        }


@pytest.mark.parametrize(
    ("addition", "is_sent"),
    [("Lovely to hear from you!", True), ("Returns after 90 days are fine too.", False)],
)
def test_a_fitted_answer_goes_out_only_if_it_says_no_more_than_the_approved_one(addition, is_sent):
    model = Scripted(lambda request, n: f"{addition} {FACTS[TOPIC_OF.get(request.question.text, 'hours')]}")
    with Team(model, fit_answers=True) as team:
        text = about("returns", trained(team))[0]
        assert team.ask(text).solution == f"{addition * is_sent} {FACTS['returns']}".strip()


def test_forgetting_its_only_question_erases_an_approved_answer_and_the_drafts_that_quote_it(tmp_path):
    answer = "Returns go to Quillworth Depot within 30 days."
    with desk(chatty({"returns": answer})) as shop:
        first, second = about("returns", messages())[:2]
        shop.answer(asked := shop.ask(first), answer, general=True)
        assert "Quillworth" in repr(shop.ask(second).trace())
        shop.served.drain()
        shop.served.team.forget(asked.ticket)
        assert not shop.answers.list(shown="all")
    assert not any(b"Quillworth" in path.read_bytes() for path in (tmp_path / ".handraise").glob("*.db*"))


def test_an_approved_answer_that_others_were_given_outlives_its_first_asker():
    with desk() as shop:
        first, _ = shop.serve(about("returns", messages())[:2])
        shop.served.team.forget(first.ticket)
        assert len(shop.answers.get(shop.approved("returns").id).examples) == 1


def test_bad_changes_are_refused_by_their_cause():
    with Team("none") as team:
        first, second = (team.answers.add(text) for text in list(FACTS.values())[:2])
        assert team.answers.add(first.text).id == first.id
        for change, cause in [
            (lambda: team.answers.edit(first.id, " "), "needs a text"),
            (lambda: team.answers.edit(first.id, second.text), "merge the two"),
            (lambda: team.answers.edit(first.id, "New.", revision=second.revision), "someone has edited"),
            (lambda: team.answers.merge(first.id, first.id), "another answer"),
            (lambda: team.answers.set_end(first.id, "soon"), "is no date"),
            (lambda: team.answers.retire(99), "no approved answer"),
        ]:
            with pytest.raises(InputError, match=cause):
                change()
