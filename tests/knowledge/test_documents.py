"""Answers rest on documents, cite them, and follow them when they change."""

import csv
import json

import pytest
from helpdesk import FACTS, about, chatty, desk, messages, trained
from scripted import prompt_of, saying
from serving import eventually

from handraise import Team

OLD, NEW = FACTS["returns"], "You can return any item within 14 days of delivery."


@pytest.fixture
def articles(tmp_path):
    (folder := tmp_path / "help").mkdir()
    for topic, fact in FACTS.items():
        (folder / f"{topic}.md").write_text(f"# {topic.title()}\n\n{fact}\n")
    return folder


def rewrite(team, articles, fact):
    (articles / "returns.md").write_text(f"# Returns\n\n{fact}\n\n")
    eventually(lambda: any(each.text == fact for each in team.home.knowledge.articles.now().passages))


def test_agents_see_the_passages_that_matter_and_results_and_tickets_cite_them(articles, tmp_path):
    with Team(model := chatty(), knowledge=articles) as team:
        result = team.ask("how much is shipping?")
        [ticket] = team.inbox.list()
        assert FACTS["shipping"] in result.provisional
        assert [str(each) for each in result.sources] == ["shipping.md: Shipping"]
        assert ticket.sources == result.sources
        assert FACTS["password"] not in prompt_of(model.requests[0])

        for out in ("out.csv", "out.jsonl"):
            team.run(["how do I reset my password?"], out)
    assert (
        next(csv.DictReader((tmp_path / "out.csv").open(encoding="utf-8-sig")))["sources"]
        == "password.md: Password"
    )
    assert json.loads((tmp_path / "out.jsonl").read_text())["sources"][0]["text"] == FACTS["password"]


def test_a_draft_that_the_passages_do_not_support_is_trusted_less(articles):
    def ask(reply, home):
        with Team(saying(reply), knowledge=articles, expert="none", home=home) as team:
            result = team.ask("can I return an item?")
        return result.confidence, next(
            e["signals"]["supported"] for e in result.trace() if e.get("text") == reply
        )

    (supported, cue), (unsupported, other_cue) = ask(OLD, "one"), ask(NEW, "two")
    assert (cue, other_cue) == (1, 0)
    assert supported > 0.7 > unsupported


def test_a_changed_article_outranks_approved_answers_and_exact_repeats(articles):
    with desk(model := chatty({"returns": NEW}), knowledge=articles) as shop:
        texts = about("returns", messages())
        assert shop.serve(texts[:30])[-1].answer == OLD
        rewrite(shop.served.team, articles, NEW)
        shop.facts["returns"], model.requests[:] = NEW, []
        results = shop.serve([*texts[:3], *texts[30:40]])
    assert all(NEW in result.solution for result in results)
    assert not any(OLD in prompt_of(request) for request in model.requests if request.question.text in texts)


def test_a_reviewer_who_has_seen_the_article_outranks_it(articles):
    with Team("none") as team:
        left = about("returns", trained(team))
    with desk(knowledge=articles) as shop:
        rewrite(shop.served.team, articles, "Sale items can be returned within 7 days.")
        waiting = shop.ask(left[0])
        assert waiting.solution is None
        shop.answer(waiting, OLD)
        assert shop.ask(left[1]).solution == OLD


def test_an_outranked_answer_waits_for_a_reviewer_even_without_the_articles(articles):
    with Team("none", knowledge=articles) as team:
        left = about("returns", trained(team))
        rewrite(team, articles, NEW)
        team.ask(left[0])
        [doubted] = team.answers.list(shown="contradicted")
        assert team.answers.get(doubted.id).history[0].text == NEW
        assert Team("none").ask(left[1]).solution is None
        team.answers.keep(doubted.id)
        assert team.ask(left[2]).solution == OLD


def test_a_file_that_is_run_again_drafts_only_the_rows_whose_article_has_changed(articles):
    texts = [about(topic, messages())[0] for topic in FACTS]
    with Team(model := chatty({"returns": NEW}), knowledge=articles, expert="none") as team:
        assert OLD in team.run(texts)[0].answer
        rewrite(team, articles, NEW)
        model.requests.clear()
        assert NEW in team.run(texts)[0].answer
    assert {request.question.text for request in model.requests} & set(texts) == {texts[0]}


def test_a_fact_in_the_system_prompt_outranks_an_approved_answer_and_is_cited():
    with Team("none") as team:
        left = about("returns", trained(team))
    with desk(chatty({"returns": NEW})) as shop:
        client = shop.served.client("application")

        def ask(system, text):
            chat = [{"role": "system", "content": system}, {"role": "user", "content": text}]
            body = {"model": "handraise", "messages": chat, "handraise": {"wait": 0}}
            return client.post("/v1/chat/completions", json=body).json()["handraise"]

        assert ask("You help a shop's customers. Be polite.", left[0])["solution"] == OLD
        result = ask(f"You help a shop's customers. {NEW} Be polite.", left[1])
    assert NEW in result["solution"]
    assert [(each["source"], each["text"]) for each in result["sources"]] == [("system prompt", NEW)]
