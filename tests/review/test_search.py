"""Finding tickets, and what a list shows of their answers."""

import pytest
from reviewing import review_of, split, sums, waiting
from scripted import plain_team, saying
from serving import eventually, serving

from handraise import InputError


def test_by_words_answer_and_reviewer():
    rows = [
        split("Über 100% des Preises?", "1", "2", id="row-1"),
        split("Wie viel über Null?", "1", "2", context="Ein Thermometer"),
        split("How many?", "1", "2", topic="stock"),
    ]
    team, [price, heat, stock] = waiting(rows)
    team.inbox.answer(price, "Nach der Größe: 41", "Ann")
    team.inbox.answer(price, "Eher 42", "ben")
    team.inbox.route("ann", topics="stock")

    def found(*words, **more):
        return [line.id for line in team.inbox.search(*words, **more)]

    assert found("über") == [heat, price] and found("%") == found("row-1") == found(price) == [price]
    assert found("ÜBER thermo") == [heat] and found("stock") == [stock] and found("text") == []
    assert found(answer="eher 42") == found() == [price] and found(answer="41") == []
    assert (
        found(reviewer="ann") == [stock, price]
        and found("null", reviewer="ann") == found(reviewer="an") == []
    )
    assert [(line.answer, line.outcome) for line in team.inbox.search()] == [("42", "Answered by ben")]
    with pytest.raises(InputError, match="1 to 500 characters"):
        found("x" * 501)


def test_rest_searches_all_tickets_or_one_list_page_by_page():
    team, ids = waiting(sums(5))
    team.inbox.answer(ids[0], "0", "ann")
    with serving(team) as served:

        def found(query):
            listing = served.client("reviewer").get(f"/api/tickets?{query}").json()
            return [line["id"] for line in listing["tickets"]], listing["total"]

        assert found("words=what&limit=2&offset=3") == ([ids[4], ids[0]], 5)
        assert found("words=what&view=waiting") == found("") == (ids[1:], 4)
        assert found("words=what&offset=9") == ([], 5) and found("answer=0&reviewer=ann") == (ids[:1], 1)


def test_an_answer_is_neither_listed_nor_found_for_its_second_reviewer():
    team, [ticket] = waiting([split("Which?", "A", "B", choices=["pear", "plum"])], kind="choice")
    review_of(team, second_review=1).answer(ticket, "ann", "(B)")
    for name, answer in [("ann", "B. plum"), ("ben", None)]:
        assert [line.answer for line in team.inbox.search(author=name)] == [answer]
        assert len(team.inbox.search(answer="b", author=name)) == bool(answer)


def test_nor_while_the_same_question_awaits_a_blind_audit_in_another_scope():
    def audit(scope):
        team = plain_team(saying("pear"), kind="label", labels=("pear", "plum"), audit_rate=1, scope=scope)
        return team, team.ask("Which fruit?").ticket

    (team, first), (_, second) = audit("one"), audit("two")
    team.inbox.answer(first, "plum", "ann")
    assert [line.answer for line in team.inbox.search()] == [None]
    team.inbox.answer(second, "plum", "ann")
    assert [line.answer for line in team.inbox.search()] == ["plum", "plum"]


def test_a_call_with_no_user_is_shown_as_from_its_key():
    with serving(plain_team("recorded")) as served:
        ids = [served.service.submit(**sums(1)[0], caller="shop", user=user) for user in (None, "ann")]
        tickets = [eventually(lambda id=id: served.service.result(id).ticket) for id in ids]
        queue, nobodys, anns = (served.client().get(f"/inbox/{id}".rstrip("/")).text for id in ("", *tickets))
    assert "<dd>@shop</dd>" in nobodys and "<dd>@shop/ann</dd>" in anns and "~call" not in queue
