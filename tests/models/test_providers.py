"""Anthropic, Gemini, Azure and Bedrock by name: addresses, keys, and what goes over the wire."""

import asyncio
import json
import os

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.session import Session
from botocore.validate import validate_parameters
from fake_openai import FakeOpenAI, Response, completion, error, tool_call
from hypothesis import given
from hypothesis import strategies as st

from handraise import Team
from handraise.errors import QuestionError, RefusedError, TooLongError, UnavailableError
from handraise.models.base import FILTERED, Request
from handraise.models.openai import OpenAIModel
from handraise.models.openai_endpoint import Endpoint
from handraise.models.providers import PROVIDERS
from handraise.models.providers.anthropic_turns import turns
from handraise.questions.types import Question

NATIVE = ["anthropic", "bedrock"]
AMOUNT = {"type": "object", "properties": {"amount": {"type": "number", "minimum": 0}}}
CLOSED_AMOUNT = {
    "type": "object",
    "properties": {"amount": {"type": "number"}},
    "additionalProperties": False,
}
TOOLS = [{"type": "function", "function": {"name": "refund", "description": "Pays.", "parameters": AMOUNT}}]
CONVERSATION = (
    {"role": "developer", "content": "Be brief."},
    {"role": "assistant", "content": "Hello!"},
    {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}]},
    {"role": "user", "content": "Refund both."},
    {
        "role": "assistant",
        "content": "",
        "tool_calls": [tool_call("refund", amount=n) | {"id": f"call_{n}"} for n in (5, 6)],
    },
    {"role": "tool", "tool_call_id": "call_5", "content": "Paid."},
    {"role": "tool", "tool_call_id": "call_6", "content": "Failed."},
)


@pytest.fixture(autouse=True)
def bare_environment(monkeypatch, tmp_path):
    for name in [*os.environ]:
        if name.startswith(("OPENAI_", "ANTHROPIC_", "GEMINI_", "GOOGLE_", "AZURE_", "AWS_", "BOTO_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / name))


@pytest.fixture
def every_key(monkeypatch):
    for provider in PROVIDERS.values():
        monkeypatch.setenv(next(iter(provider.keys)), f"secret-of-{provider.name}")


def saying(provider, text="", stop="end_turn", call=None, thinks=False):
    """A reply in the provider's own shape. Each has a usage, so the server adds none."""
    if provider == "anthropic":
        blocks = [{"type": "thinking", "thinking": "", "signature": "c2ln"}] * thinks
        blocks += [{"type": "text", "text": text}] * bool(text)
        blocks += [{"type": "tool_use", "id": "t1", "name": "refund", "input": call}] * bool(call)
        usage = {"input_tokens": 7, "cache_read_input_tokens": 3, "output_tokens": 2}
        return Response({"type": "message", "content": blocks, "stop_reason": stop, "usage": usage})
    if provider == "bedrock":
        blocks = [{"reasoningContent": {"reasoningText": {"text": "Hm."}}}] * thinks + [
            {"text": text}
        ] * bool(text)
        blocks += [{"toolUse": {"toolUseId": "t1", "name": "refund", "input": call}}] * bool(call)
        usage = {"inputTokens": 7, "cacheReadInputTokens": 3, "outputTokens": 2, "totalTokens": 12}
        message = {"role": "assistant", "content": blocks}
        return Response({"output": {"message": message}, "stopReason": stop, "usage": usage})
    return completion(text)


def request(*messages, **settings):
    return Request(messages or ({"role": "user", "content": "Hi"},), Question("Hi"), **settings)


def reply_of(model, asked=None):
    async def ask():
        try:
            return await model.reply(asked or request())
        finally:
            await model.aclose()

    return asyncio.run(ask())


def exchange(provider, script, asked=None):
    """The reply, and the bodies that the server got. Bedrock's must fit AWS's own model of its API."""
    with FakeOpenAI(script) as server:
        reply = reply_of(OpenAIModel("m", server.url, provider=provider), asked)
    bodies = [call.body for call in server.calls]
    if provider == "bedrock":
        converse = Session().get_service_model("bedrock-runtime").operation_model("Converse")
        for body in bodies:
            validate_parameters(body | {"modelId": "m"}, converse.input_shape)
    return reply, bodies


@pytest.mark.parametrize(
    ("provider", "path", "header", "key"),
    [
        ("anthropic", "/v1/messages", "x-api-key", "secret-of-anthropic"),
        ("gemini", "/v1beta/openai/chat/completions", "authorization", "Bearer secret-of-gemini"),
        ("azure", "/openai/v1/chat/completions", "api-key", "secret-of-azure"),
        ("bedrock", "/model/m/converse", "authorization", "Bearer secret-of-bedrock"),
    ],
)
def test_a_team_answers_through_a_provider_that_gets_only_its_own_key(
    every_key, monkeypatch, provider, path, header, key
):
    with FakeOpenAI(saying(provider, "Intent: refund")) as server:
        monkeypatch.setenv(PROVIDERS[provider].url_variable, server.url.removesuffix("v1"))
        with Team(f"{provider}:m", labels=["refund", "other"], expert="none") as team:
            assert team.ask("I want my money back").answer == "refund"
    for call in server.calls:
        assert (call.path, call.headers.pop(header)) == (path, key)
        assert "secret" not in repr(call)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_another_server_gets_only_the_key_that_is_named_after_it(every_key, monkeypatch, provider):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "secret")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "secret")
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    with FakeOpenAI(saying(provider, "OK")) as server:
        reply_of(OpenAIModel("m", server.url, provider=provider))
        monkeypatch.setenv(server.key_variable, "its-own")
        reply_of(OpenAIModel("m", server.url, provider=provider))
    assert "secret" not in repr(server.calls)
    assert ["its-own" in repr(call) for call in server.calls] == [False, True]


@pytest.mark.parametrize(
    ("provider", "url", "source"),
    [
        ("anthropic", None, "ANTHROPIC_API_KEY"),
        ("anthropic", "http://api.anthropic.com", "HANDRAISE_KEY_API_ANTHROPIC_COM_80"),
        ("anthropic", "https://api.openai.com/v1", "HANDRAISE_KEY_API_OPENAI_COM"),
        ("gemini", None, "GEMINI_API_KEY"),
        ("azure", "https://ours.openai.azure.com", "AZURE_OPENAI_API_KEY"),
        ("azure", "https://a.openai.azure.com.example", "HANDRAISE_KEY_A_OPENAI_AZURE_COM_EXAMPLE"),
        ("bedrock", "https://bedrock-runtime.us-gov-west-1.amazonaws.com", "AWS_BEARER_TOKEN_BEDROCK"),
        (
            "bedrock",
            "https://bedrock-runtime.s3.amazonaws.com",
            "HANDRAISE_KEY_BEDROCK__RUNTIME_S3_AMAZONAWS_COM",
        ),
    ],
)
def test_usual_keys_are_for_a_providers_own_hosts(every_key, provider, url, source):
    assert Endpoint(url, None, PROVIDERS[provider]()).key_source == source


@pytest.mark.parametrize(
    ("provider", "advice"),
    [
        ("anthropic", "set ANTHROPIC_API_KEY"),
        ("gemini", "set GEMINI_API_KEY"),
        ("azure", "set AZURE_OPENAI_ENDPOINT"),
        ("bedrock", "set AWS_REGION"),
    ],
)
def test_what_is_missing_is_named_before_any_call(provider, advice):
    with pytest.raises(RefusedError, match=advice):
        Endpoint(None, None, PROVIDERS[provider]()).headers()


@pytest.mark.parametrize(
    ("given", "version", "path"),
    [
        ("/openai/v1/", "2024-10-21", "/openai/v1/chat/completions"),
        ("", "2024-10-21", "/openai/deployments/m/chat/completions?api-version=2024-10-21"),
        ("/?api-version=1", "2", "/openai/deployments/m/chat/completions?api-version=1"),
        ("/openai/responses?api-version=1", "", "/openai/deployments/m/chat/completions?api-version=1"),
        ("/openai/deployments/d?api-version=1", "", "/openai/deployments/d/chat/completions?api-version=1"),
        *[(path := "/openai/deployments/d/chat/completions?api-version=2025-01-01-preview", "", path)],
        ("/models?api-version=1", "", "/models/chat/completions?api-version=1"),
    ],
)
def test_azure_takes_the_addresses_that_its_portal_shows(monkeypatch, given, version, path):
    monkeypatch.setenv("OPENAI_API_VERSION", version)
    with FakeOpenAI() as server:
        reply_of(OpenAIModel("m", server.url.removesuffix("/v1") + given, provider="azure"))
    assert [call.path for call in server.calls] == [path]


def test_gemini_gets_a_mark_on_calls_that_it_did_not_sign():
    own = {"google": {"thought_signature": "c2ln"}}
    signed = {"role": "assistant", "tool_calls": [tool_call("refund") | {"extra_content": own}]}
    _, [body] = exchange("gemini", "OK", request(*CONVERSATION, signed, tools={"tools": TOOLS}))
    marks = [call.get("extra_content") for each in body["messages"] for call in each.get("tool_calls", ())]
    assert marks == [{"google": {"thought_signature": "skip_thought_signature_validator"}}, None, own]
    assert "seed" not in body


def test_a_conversation_with_tools_in_anthropics_words():
    tools = {"tools": TOOLS, "tool_choice": "required", "parallel_tool_calls": False}
    asked = request(*CONVERSATION, tools=tools, options={"stop": "END", "temperature": 1.5, "user": "ann"})
    _, [body] = exchange("anthropic", saying("anthropic", "OK"), asked)
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
    calls = [
        {"type": "tool_use", "id": f"call_{n}", "name": "refund", "input": {"amount": n}} for n in (5, 6)
    ]
    results = [
        {"type": "tool_result", "tool_use_id": f"call_{n}", "content": [{"type": "text", "text": text}]}
        for n, text in ((5, "Paid."), (6, "Failed."))
    ]
    assert body == {
        "model": "m",
        "system": "Be brief.",
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": "(nothing)"}]},
            {"role": "assistant", "content": [{"type": "text", "text": "Hello!"}]},
            {"role": "user", "content": [image, {"type": "text", "text": "Refund both."}]},
            {"role": "assistant", "content": calls},
            {"role": "user", "content": results},
        ],
        "max_tokens": 512,
        "temperature": 1,
        "stop_sequences": ["END"],
        "tools": [{"name": "refund", "description": "Pays.", "input_schema": AMOUNT}],
        "tool_choice": {"type": "any", "disable_parallel_tool_use": True},
    }


def test_a_conversation_with_tools_in_bedrocks_words():
    tools = {"tools": TOOLS, "tool_choice": {"type": "function", "function": {"name": "refund"}}}
    _, [body] = exchange(
        "bedrock", saying("bedrock", "OK"), request(*CONVERSATION, tools=tools, temperature=0)
    )
    assert body["toolConfig"] == {
        "tools": [{"toolSpec": {"name": "refund", "description": "Pays.", "inputSchema": {"json": AMOUNT}}}],
        "toolChoice": {"tool": {"name": "refund"}},
    }
    assert (body["system"], body["inferenceConfig"]) == (
        [{"text": "Be brief."}],
        {"maxTokens": 512, "temperature": 0},
    )
    assert [turn["content"][0] for turn in body["messages"][2:]] == [
        {"image": {"format": "png", "source": {"bytes": "AAAA"}}},
        {"toolUse": {"toolUseId": "call_5", "name": "refund", "input": {"amount": 5}}},
        {"toolResult": {"toolUseId": "call_5", "content": [{"text": "Paid."}]}},
    ]


@pytest.mark.parametrize("provider", NATIVE)
def test_earlier_calls_become_text_where_no_tool_is_on_offer(provider):
    asked = request(*CONVERSATION, tools={"tools": TOOLS, "tool_choice": "none"})
    _, [body] = exchange(provider, saying(provider, "OK"), asked)
    said = [block.get("text") for turn in body["messages"][3:] for block in turn["content"]]
    assert all(said) and {'I called refund({"amount": 5})', "Failed."} <= set(said)
    assert not body.keys() & {"tools", "toolConfig"}


@pytest.mark.parametrize("provider", NATIVE)
def test_a_call_comes_back_in_openais_shape(provider):
    reply, _ = exchange(provider, saying(provider, "One moment.", "tool_use", call={"amount": 5}))
    assert reply.tool_calls == (tool_call("refund", amount=5) | {"id": "t1"},)
    assert (reply.text, reply.prompt_tokens, reply.completion_tokens) == ("One moment.", 10, 2)


@pytest.mark.parametrize(
    ("provider", "stop", "signals"),
    [
        ("anthropic", "refusal", {FILTERED: 1}),
        ("anthropic", "schema_enforcement_failed", {}),
        ("bedrock", "guardrail_intervened", {FILTERED: 1}),
        ("bedrock", "content_filtered", {FILTERED: 1}),
        ("bedrock", "malformed_tool_use", {}),
    ],
)
def test_a_reply_that_the_provider_disowns_is_empty(provider, stop, signals):
    reply, _ = exchange(provider, saying(provider, "refund", stop, call={"amount": 5}))
    assert (reply.text, reply.tool_calls, reply.signals) == ("", (), signals)


@pytest.mark.parametrize("provider", NATIVE)
def test_a_model_that_thinks_and_takes_no_temperature_answers(provider):
    def script(call):
        limits = call.body.get("inferenceConfig", call.body)
        if "temperature" in limits:
            return Response({"message": "`temperature` is deprecated for this model."}, 400)
        has_room = limits.get("maxTokens", limits.get("max_tokens")) > 1000
        return saying(provider, "4" * has_room, "end_turn" if has_room else "max_tokens", thinks=True)

    reply, bodies = exchange(provider, script, request(max_tokens=48))
    assert (reply.text, reply.cut_off, len(bodies)) == ("4", False, 3)


def test_a_schema_is_cut_to_what_can_be_enforced():
    schema = {"type": "object", "properties": {"minimum": {"type": "array", "items": AMOUNT, "maxItems": 3}}}
    kept = CLOSED_AMOUNT | {"properties": {"minimum": {"type": "array", "items": CLOSED_AMOUNT}}}
    _, [body] = exchange("anthropic", saying("anthropic", "{}"), request(schema=schema))
    assert body["output_config"] == {"format": {"type": "json_schema", "schema": kept}}
    _, [body] = exchange("bedrock", saying("bedrock", "{}"), request(schema=schema))
    assert json.loads(body["outputConfig"]["textFormat"]["structure"]["jsonSchema"]["schema"]) == kept


def test_a_model_that_takes_no_schema_goes_without():
    refusal = Response({"message": "This model doesn't support the outputConfig field."}, 400)
    reply, bodies = exchange("bedrock", [refusal, saying("bedrock", "{}")], request(schema=AMOUNT))
    assert reply.text == "{}" and ["outputConfig" in body for body in bodies] == [True, False]


@pytest.mark.parametrize(
    ("provider", "response", "raised", "words"),
    [
        ("anthropic", error(400, "prompt is too long: 9 tokens > 8 maximum"), TooLongError, "9 tokens"),
        ("anthropic", error(400, "Your credit balance is too low"), RefusedError, "used up"),
        (
            "bedrock",
            Response({"message": "Input is too long for requested model."}, 400),
            TooLongError,
            "Input",
        ),
        (
            "bedrock",
            Response({"Message": "Invalid API Key format"}, 403),
            RefusedError,
            "403 Invalid API Key",
        ),
        ("gemini", Response(b'[{"error": {"message": "Bad key"}}]', 400), RefusedError, "400 Bad key;"),
    ],
)
def test_errors_are_read_in_the_providers_shape(provider, response, raised, words):
    with pytest.raises(raised, match=words):
        exchange(provider, response)


@pytest.mark.parametrize(
    ("message", "words"),
    [
        ({"role": "user", "content": [{"type": "input_audio"}]}, "only text, images and inline files"),
        ({"role": "user", "content": [{"type": "image_url", "image_url": {"url": "http://a"}}]}, "data: URL"),
        ({"role": "tool", "content": "Paid."}, "tool_call_id"),
    ],
)
def test_what_cannot_be_sent_fails_its_question(message, words):
    with pytest.raises(QuestionError, match=words):
        exchange("bedrock", "", request(message, tools={"tools": TOOLS}))


@pytest.fixture
def aws(monkeypatch):
    with FakeOpenAI(saying("bedrock", "OK")) as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", server.url.removesuffix("/v1"))
        monkeypatch.setenv("AWS_REGION", "eu-west-1")
        yield server


@pytest.mark.parametrize(
    "model", ["eu.amazon.nova-lite-v1:0", "arn:aws:bedrock:eu-west-1:1:inference-profile/a"]
)
def test_without_a_key_bedrock_signs_what_is_sent(aws, monkeypatch, model):
    secrets = {
        "AWS_ACCESS_KEY_ID": "id",
        "AWS_SECRET_ACCESS_KEY": "secret",
        "AWS_SESSION_TOKEN": "secret-token",
    }
    for name, value in secrets.items():
        monkeypatch.setenv(name, value)
    assert reply_of(OpenAIModel(model, provider="bedrock")).text == "OK"
    [call] = aws.calls
    assert call.path == f"/model/{model.replace('/', '%2F')}/converse"
    signed = {name: call.headers[name] for name in ("x-amz-date", "x-amz-security-token")}
    received = AWSRequest("POST", f"http://{call.headers['host']}{call.path}", signed, call.raw)
    received.context["timestamp"] = signed["x-amz-date"]
    auth = SigV4Auth(Credentials(*secrets.values()), "bedrock", "eu-west-1")
    expected = auth.signature(auth.string_to_sign(received, auth.canonical_request(received)), received)
    assert call.headers["authorization"].endswith(f"Signature={expected}")

    aws.script = Response({"message": "It should have been x-amz-security-token:secret-token"}, 403)
    with pytest.raises(RefusedError, match=r"token:\[key\]"):
        reply_of(OpenAIModel(model, provider="bedrock"))


def test_bedrock_says_what_it_lacks_to_sign(aws, monkeypatch):
    with pytest.raises(RefusedError, match="AWS credentials, or a key in AWS_BEARER_TOKEN_BEDROCK"):
        reply_of(OpenAIModel("m", provider="bedrock"))
    monkeypatch.setattr("handraise.extras.find_spec", lambda name: None)
    with pytest.raises(UnavailableError, match="AWS_BEARER_TOKEN_BEDROCK, bedrock needs the bedrock extra"):
        reply_of(OpenAIModel("m", provider="bedrock"))
    assert not aws.calls


@given(
    st.lists(
        st.tuples(st.sampled_from(["system", "user", "assistant", "tool"]), st.sampled_from([None, " ", "a"]))
    ),
    st.booleans(),
)
def test_any_conversation_becomes_turns_that_alternate_and_are_not_empty(said, has_tools):
    messages = [{"role": role, "content": text, "tool_call_id": "a.b:0"} for role, text in said]
    found = turns(messages, has_tools)
    assert [turn["role"] for turn in found] == [("user", "assistant")[i % 2] for i in range(len(found))]
    assert all(turn["content"] for turn in found) and '" "' not in json.dumps(found)
    assert json.dumps(found).count('"a"') == sum(role != "system" and text == "a" for role, text in said)
