"""The real client libraries against a real server. They are slow to import, so their tests share a file."""

import asyncio
import json
import re
import shutil
import subprocess
import threading
import uuid
from contextlib import ExitStack
from dataclasses import asdict
from functools import cache
from pathlib import Path

import pydantic_ai
import pytest
from client_world import LABELS, ORDER, RULES, Job, served_shop, submissions
from manual import example
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from python_clients import APPLICATIONS, Order, python_clients
from serving import eventually

from handraise import Team

HERE = Path(__file__).parent
JAVASCRIPT = ["js-chat", "js-responses", "vercel-default", "vercel-chat"]
each_way = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@pytest.fixture(autouse=True)
def _no_tracing(monkeypatch):
    for name in ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING", "LANGCHAIN_TRACING_V2"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    yield from served_shop(tmp_path_factory, **RULES)


@pytest.fixture(scope="module")
def router(tmp_path_factory):
    yield from served_shop(tmp_path_factory, kind="label", labels=LABELS)


@pytest.fixture(scope="module")
def run():
    """`run(name, job)`, for a client of either language."""
    with python_clients() as in_python, ExitStack() as stack:

        @cache
        def node():
            if not (shutil.which("node") and (HERE / "node_modules").is_dir()):
                pytest.skip("needs Node.js and the JavaScript clients; run `npm ci` in tests/clients")
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            return stack.enter_context(subprocess.Popen(["node", HERE / "applications.js"], **pipes))

        def in_node(name, job):
            print(json.dumps({"name": name, **asdict(job)}), file=node().stdin, flush=True)
            return json.loads(node().stdout.readline())

        yield lambda name, job: (in_node if name in JAVASCRIPT else in_python)(name, job)


@pytest.fixture(params=[*APPLICATIONS, *JAVASCRIPT])
def ask(request, run):
    """Asks through one client, with no `user`. Within a test, the same prompt is the same request."""
    unique = uuid.uuid4().hex

    def ask(served, task, prompt, stream, resume=""):
        headers = {"Handraise-Resume": resume} if resume else {}
        job = Job(
            f"{served.url}/v1", served.token("application"), task, f"{prompt} {unique}", stream, headers
        )
        return run(request.param, job)

    return ask


def wait_in(seen):
    """The id and the ticket, which reach an application through every client."""
    assert "output" not in seen, seen
    return re.search(r"awaiting_review: id (\w+), ticket (\w+)", seen["error"]).groups()


@each_way
def test_a_wait_for_text_can_be_told_and_resumed(ask, shop, stream):
    assert ask(shop, "text", "easy", stream) == {"output": "Hello", "ran": []}
    id = ask(shop, "text", "hard", stream)["waiting"]
    shop.team.inbox.answer(shop.service.result(id[-32:]).ticket, "Good day")
    assert ask(shop, "text", "hard", stream, resume=id)["output"] == "Good day"


@each_way
@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")  # LangChain's, of any streamed JSON
def test_json_is_parsed_and_a_wait_is_never_taken_for_it(ask, shop, stream):
    assert ask(shop, "json", "easy", stream) == {"output": ORDER, "ran": []}
    before = submissions(shop)
    id, ticket = wait_in(waiting := ask(shop, "json", "hard", stream))
    shop.team.inbox.answer(ticket, fixed := {"order": 9, "note": "late"})
    assert ask(shop, "json", "hard", stream, resume=id)["output"] == fixed
    assert (waiting["status"], submissions(shop) - before) == (425, 1)


@each_way
def test_a_wait_is_never_taken_for_a_label(ask, router, stream):
    id, ticket = wait_in(ask(router, "text", "hard", stream))
    router.team.inbox.answer(ticket, "Shipping")
    assert ask(router, "text", "hard", stream, resume=id)["output"] == "shipping"


@each_way
def test_a_call_in_the_middle_of_a_loop_is_approved_edited_or_rejected(ask, shop, stream):
    def after(**review):
        id, ticket = wait_in(waiting := ask(shop, "tools", "Refund order 7.", stream))
        assert waiting["ran"] == [[7]]
        shop.team.inbox.answer(ticket, **review)
        return ask(shop, "tools", "Refund order 7.", stream, resume=id)

    assert after(draft=1) == {"output": "Done: refunded 5", "ran": [[7, 5]]}
    edited = {"name": "refund", "arguments": {"order": 7, "amount": 2}}
    assert after(text=edited) == {"output": "Done: refunded 2", "ran": [[7, 2]]}
    assert after(reject="It was refunded last week.") == {"output": "It was refunded last week.", "ran": []}


@each_way
def test_a_permanent_failure_is_submitted_once(ask, shop, stream):
    before, seen = submissions(shop), ask(shop, "text", "broken", stream)
    assert "the model refused" in seen["error"]
    assert (seen["status"], submissions(shop) - before) == (424, 1)


def test_a_stream_that_has_begun_still_tells_answers_waits_and_failures(ask, shop, monkeypatch):
    monkeypatch.setattr("handraise.server.openai.delivery.HOLD_SECONDS", 0)
    before = submissions(shop)
    assert ask(shop, "text", "easy", True)["output"] == "Hello"
    assert wait_in(ask(shop, "tools", "Refund order 7.", True))
    assert "the model refused" in ask(shop, "text", "broken", True)["error"]
    assert submissions(shop) - before == 4


def test_pydantic_ais_output_tool_is_gated_like_any_other(shop):
    """Its default way to ask for JSON."""
    provider = OpenAIProvider(base_url=f"{shop.url}/v1", api_key=shop.token("application"))
    agent = pydantic_ai.Agent(OpenAIChatModel("any", provider=provider), output_type=Order)

    async def resumed():
        async with agent:
            with pytest.raises(pydantic_ai.ModelHTTPError) as waiting:
                await agent.run("hard")
            error = waiting.value.body
            shop.team.inbox.answer(error["ticket"], {"name": "final_result", "arguments": ORDER})
            return await agent.run(
                "hard", model_settings={"extra_headers": {"Handraise-Resume": error["id"]}}
            )

    assert asyncio.run(resumed()).output == Order(**ORDER)


@pytest.fixture(scope="module")
def provider(tmp_path_factory):
    """Lets every call through, and so stands for a provider of both APIs."""
    yield from served_shop(tmp_path_factory, never_ask=["*", ":text"])


@pytest.mark.parametrize("library", ["from langchain", "from agents"])
@pytest.mark.parametrize(
    ("review", "told"),
    [
        ({"text": {"name": "refund", "arguments": {"order": 7, "amount": 2}}}, "Refunded 2.00 for order 7."),
        ({"reject": "Too late."}, "A reviewer rejected this call of refund: Too late."),
    ],
    ids=["edited", "rejected"],
)
def test_the_documented_agents_wait_for_an_approval(library, review, told, provider, monkeypatch, capsys):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{provider.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", provider.token("application"))
    monkeypatch.setenv("HANDRAISE_ENCODER", "none")
    exec(example("tool-calls.md", "python", "as_text=True"), names := {})
    inbox = Team("none").inbox
    reviewer = threading.Thread(target=lambda: inbox.answer(eventually(inbox.list)[0].id, **review))
    reviewer.start()
    exec(example("tool-calls.md", "python", library), names)
    reviewer.join()
    assert capsys.readouterr().out == f"Done: {told}\n"


def test_the_documented_wait_is_resumed(shop, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{shop.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", shop.token("application"))
    monkeypatch.setattr(shop.team.roster.members[0], "script", lambda *_: "{")
    exec(example("api.md", "python", "Handraise-Resume"), names := {})
    shop.team.inbox.answer(shop.service.result(names["waiting"]).ticket, {"order": 7, "reason": "broken"})
    assert names["read_complaint"](resume=names["waiting"]).reason == "broken"
