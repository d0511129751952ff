"""A question that a provider's filter stops goes to a person."""

import pytest
from fake_openai import FakeOpenAI, Response, error
from reviewing import review_of

from handraise import QuestionError, Team

AZURE = error(400, "The response was filtered due to the prompt.", code="content_filter")


def filtering(stop):
    return FakeOpenAI(lambda call: stop if "threat" in call.prompt else "#### 4")


@pytest.mark.parametrize(
    "stop",
    [
        AZURE,
        error(400, "Invalid prompt: your prompt was flagged as violating our policy.", code="invalid_prompt"),
        error(403, "m requires moderation on OpenAI. Your input was flagged for violence.", code=403),
        error(200, "Output blocked by content filtering policy"),
        Response({"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT", "index": 0}]}),
        Response({"choices": [{"finish_reason": "SAFETY", "index": 0}]}),
        Response({"choices": [{"finish_reason": "RECITATION", "message": {"content": "#### 4"}}]}),
    ],
)
def test_it_opens_a_ticket_whose_answer_stands(stop):
    with filtering(stop) as server, Team(f"openai:m@{server.url}", kind="number", audit_rate=0) as team:
        result = team.ask("A threat")
        assert (result.status, result.provisional) == ("waiting", None)
        assert sum("threat" in call.prompt for call in server.calls) <= 3  # once for each agent
        team.inbox.answer(result.ticket, "7")
        assert team.ask("A threat").answer == "7"


def test_with_no_expert_the_error_names_the_filter():
    with filtering(AZURE) as server, Team(f"openai:m@{server.url}", kind="number", expert="none") as team:
        stopped, passed = team.run(["A threat", "2+2?"])
    assert "content filter stopped the draft" in stopped.error and passed.answer == "4"


def test_shadow_mode_tells_the_caller_and_passes_no_empty_reply_on():
    with filtering(AZURE) as server, Team(f"openai:m@{server.url}", kind="number", shadow=True) as team:
        with pytest.raises(QuestionError, match="content filter"):
            team.ask("A threat")
        assert team.ask("2+2?").answer == "4"


@pytest.mark.parametrize(
    ("stop", "why"),
    [(AZURE, "content filter stopped"), (error(400, "The prompt is too long"), "too long for the model")],
)
def test_the_reviewer_is_told_why_there_is_no_draft(stop, why):
    with filtering(stop) as server, Team(f"openai:m@{server.url}", kind="number") as team:
        assert why in review_of(team).show(team.ask("A threat").ticket, "ann").why
