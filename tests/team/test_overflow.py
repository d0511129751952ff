"""Prompts past a model's context, against both back ends' own refusals."""

import pytest
from fake_openai import FakeOpenAI, completion, error
from scripted import Person, plain_team, saying
from tiny_model import write_tiny_model

from handraise import Plan, Policy, Team

LONG = "word " * 400 + "end?"
REFUSAL = error(400, "This model's maximum context length is 200 tokens")


def holding(words, reply="#### 1"):
    return FakeOpenAI(lambda call: REFUSAL if len(call.prompt.split()) > words else reply)


def signals(result):
    return [[*event["signals"]] for event in result.trace() if event["event"] == "move"]


@pytest.mark.parametrize("policy", ["value", "margin", "backbone"])
def test_a_question_that_no_model_can_read_goes_whole_to_the_expert(policy):
    person = Person("7")
    with holding(200) as server:
        results = plain_team(f"openai:m@{server.url}", expert=person, policy=policy).run([LONG])
    assert (results[0].answer, results[0].source, person.tickets[0].question.text) == ("7", "expert", LONG)
    assert "Too long for a model's context" in results.summary.notes[0]
    assert all(LONG in call.prompt for call in server.calls if "word" in call.prompt)
    assert len(server.calls) <= 7


def test_a_local_model_refuses_it_too_and_without_an_expert_the_error_says_why():
    source = write_tiny_model("tiny", max_position_embeddings=200)
    with plain_team(f"local:{source}", expert="none", agents=1, max_tokens=2) as team:
        result = team.ask(LONG)
    assert result.status == "failed" and "too long for the model's context" in result.error


def test_a_member_with_more_room_still_answers():
    with holding(200) as small:
        result = plain_team([f"openai:m@{small.url}", saying("#### 5")], expert="none").ask(LONG)
    assert result.answer == "5" and signals(result) == [["question_too_long"], [], ["question_too_long"]]


def test_a_server_that_cuts_the_prompt_itself_is_not_believed():
    cut = completion("#### 1", usage={"prompt_tokens": 2048, "completion_tokens": 2})
    with FakeOpenAI(lambda call: cut if "word" in call.prompt else "#### 1") as server:
        result = plain_team(f"openai:m@{server.url}").ask("word " * 5000)
    assert (result.status, result.provisional) == ("waiting", None)


def test_instructions_that_are_too_long_fail_the_questions_and_open_no_ticket():
    with holding(200) as server:
        results = plain_team(f"openai:m@{server.url}", instructions=LONG).run(["a?", "b?"])
    assert all("too long" in result.error for result in results) and not Team().inbox.list()


def test_peers_drafts_give_way_to_the_question():
    class Twice(Policy):
        name = "twice"

        async def plan(self, state, price):
            return Plan(state.create()) if state.round < 2 else Plan(take=2, confidence=1, gain=0)

    with holding(200, "so " * 150 + "#### 1") as server:
        result = plain_team(f"openai:m@{server.url}", policy=Twice(), agents=2).ask("q?")
    assert result.answer == "1" and signals(result) == [[], [], ["prompt_shortened"], ["prompt_shortened"]]


def test_remembered_cases_give_way_to_the_question_and_its_hint():
    text = "How many apples are in the basket? " * 15
    with holding(200) as server:
        team = plain_team(f"openai:m@{server.url}", encoder=None, agents=1)
        plain_team("none", encoder=None).train([{"question": f"{text} Today?", "expert": "3"}])
        result = team.ask(text, hint="count")
    assert result.answer == "1" and signals(result) == [["prompt_shortened"]]
    assert "Today" in server.calls[0].prompt and server.calls[1].prompt.endswith("count")


def test_a_model_expert_goes_without_the_drafts_and_leaves_what_it_cannot_read_to_people():
    wordy = saying(*(f"{'so ' * 100} #### {n}" for n in range(3)))
    with holding(200, "#### 9") as server:
        results = plain_team(wordy, expert=f"openai:m@{server.url}").run(["q?", LONG])
    assert [(result.status, result.answer) for result in results] == [("answered", "9"), ("waiting", None)]
    assert [ticket.question.text for ticket in Team().inbox.list()] == [LONG]
