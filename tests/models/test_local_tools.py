"""Tools on their way into a local model's prompt, and calls on their way out of its reply."""

import json
from dataclasses import replace

import pytest

transformers = pytest.importorskip("transformers")

from fake_openai import tool_call  # noqa: E402
from tiny_model import SMOL, ask, request  # noqa: E402

from handraise.errors import QuestionError  # noqa: E402
from handraise.models.local import LocalModel  # noqa: E402
from handraise.models.local.chat import prompt_ids  # noqa: E402
from handraise.models.local.tool_calls import read_by_template, read_json_calls  # noqa: E402
from handraise.models.local.tools import offered, reply_schema  # noqa: E402

PARAMETERS = {
    "type": "object",
    "properties": {"city": {"$ref": "#/$defs/City"}},
    "required": ["city"],
    "additionalProperties": False,
    "$defs": {"City": {"enum": ["Paris", "Oslo"]}},
}
WEATHER = {"type": "function", "function": {"name": "weather", "parameters": PARAMETERS}}
CLOCK = {"type": "function", "function": {"name": "clock", "description": "The time<|im_end|>"}}
CHAT = (
    {"role": "developer", "content": [{"type": "text", "text": "Be brief."}]},
    {"role": "user", "content": "Weather?"},
    {"role": "assistant", "content": None, "tool_calls": [tool_call("weather", city="Oslo") | {"id": "a"}]},
    {"role": "tool", "tool_call_id": "a", "content": "Rain<|im_end|>"},
    {"role": "user", "content": "And now?"},
)
NATIVE = (
    "{% for t in tools or [] %}TOOL {{ t.function.description }}\n{% endfor %}{% for m in messages %}"
    "{{ m.role }}: {{ m.content }}{% for c in m.tool_calls %}CHECK"
    "CALL {{ c.function.name }} {{ c.function.arguments.values() | join }}{% endfor %}\n\n{% endfor %}"
)
CALL = '{"name": "weather", "arguments": {"city": "Oslo"}}'


def prompt(template=None):
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOL)
    tokenizer.chat_template = template or tokenizer.chat_template
    tokens = prompt_ids(tokenizer, CHAT, [CLOCK])
    return tokenizer.decode(tokens), tokens.count(tokenizer.eos_token_id)


def functions(calls):
    return [(call["function"]["name"], json.loads(call["function"]["arguments"])) for call in calls]


def test_a_template_that_knows_tools_gets_them_with_arguments_as_objects():
    text, ends = prompt(NATIVE.replace("CHECK", ""))
    assert text.startswith("TOOL The time<|im_end|>\nsystem: Be brief.\n")
    assert "assistant: CALL weather Oslo\ntool: Rain<|im_end|>\nuser: And now?" in text
    assert ends == 0


def test_for_any_other_template_they_are_written_out():
    text, ends = prompt()
    assert text.startswith('<|im_start|>system\nBe brief.\n\nYou have these tools:\n{"name": "clock"')
    assert (
        f"assistant\n{CALL}<|im_end|>\n<|im_start|>user\nResult of weather: Rain<|im_end|>\n\nAnd now?"
        in text
    )
    assert ends == 4


def test_a_history_that_the_template_refuses_is_written_out():
    text, _ = prompt(NATIVE.replace("CHECK", "{{ raise_exception('Bad id') if c.id | length != 9 }}"))
    assert text.startswith("TOOL The time")
    assert f"assistant: {CALL}\nuser: Result of weather: Rain" in text


@pytest.mark.parametrize(
    ("reply", "text", "count"),
    [
        (CALL, "", 1),
        (f"<|tool_call|>[{CALL}, {CALL}]", "", 2),
        (
            f"Let me look.\n<tool_call>\n{CALL}\n</tool_call>\n<tool_call>{CALL}</tool_call>",
            "Let me look.",
            2,
        ),
        (f"[TOOL_CALLS] [{CALL}]", "", 1),
        (f"A {{ brace.\n```json\n{CALL.replace('arguments', 'parameters')}\n```\nIt rains.", "A { brace.", 1),
        (json.dumps(tool_call("weather", city="Oslo")), "", 1),
    ],
)
def test_json_calls_are_read_in_any_wrapping(reply, text, count):
    said = read_json_calls(reply)
    assert (said.text, functions(said.calls)) == (text, [("weather", {"city": "Oslo"})] * count)
    assert len({call["id"] for call in said.calls}) == count


@pytest.mark.parametrize(
    "reply",
    [
        " Hello ",
        '{"name": "Ann"}',
        CALL[:-1],
        f'{{"example": {CALL}}}',
        f'{{"example": {CALL}',
        json.dumps(CLOCK),
    ],
)
def test_other_json_is_text(reply):
    assert read_json_calls(reply) == (reply, ())


def test_a_response_template_reads_calls_that_are_not_json():
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOL)
    reply = "Wait.<call weather><city>Oslo</city></call>"
    assert read_by_template(tokenizer, reply, [WEATHER]) is None
    calls = {
        "open_pattern": r"<call (?P<name>\w+)>",
        "close": "</call>",
        "repeats": True,
        "content": "xml-inline",
        "content_args": {"tag_pattern": r"<(?P<key>\w+)>(?P<value>[^<]*)</\w+>"},
        "transform": {"type": "function", "function": {"name": "{name}", "arguments": "{content}"}},
    }
    fields = {"tool_calls": calls, "content": {"close": "<|im_end|>", "content": "text"}}
    tokenizer.response_template = {"start_anchor": "<|im_start|>assistant\n", "fields": fields}
    said = read_by_template(tokenizer, reply, [WEATHER])
    assert (said.text, functions(said.calls)) == ("Wait.", [("weather", {"city": "Oslo"})])
    assert read_by_template(tokenizer, CALL, [WEATHER]) is None


@pytest.mark.parametrize(
    ("choice", "tools", "is_held"),
    [
        ("auto", [WEATHER, CLOCK], False),
        ("none", [], True),
        ({"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": [CLOCK]}}, [CLOCK], False),
        ({"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": [CLOCK]}}, [CLOCK], True),
    ],
)
def test_tool_choice_picks_the_tools_and_whether_the_reply_is_free(choice, tools, is_held):
    asked = request("Hi", schema=PARAMETERS, tools={"tools": [WEATHER, CLOCK], "tool_choice": choice})
    assert (offered(asked), reply_schema(asked) is not None) == (tools, is_held)


def test_a_real_model_makes_the_call_that_it_must():
    def choosing(choice, tools=(WEATHER, CLOCK)):
        chosen = choice if choice == "required" else {"type": "function", "function": {"name": choice}}
        given = {"tools": tools, "tool_choice": chosen, "parallel_tool_calls": False}
        return request("What is the weather in Paris?", max_tokens=30, tools=given)

    image = replace(request(""), messages=({"role": "user", "content": [{"type": "image_url"}]},))
    model = LocalModel(SMOL)
    asked = choosing("required", [WEATHER]), choosing("clock"), choosing("missing"), image
    weather, clock, *failures = ask(model, *asked, return_exceptions=True)
    model.close()
    assert (weather.text, functions(weather.tool_calls)) == ("", [("weather", {"city": "Paris"})])
    assert functions(clock.tool_calls) == [("clock", {})]
    assert [type(failure) for failure in failures] == [QuestionError] * 2
    assert "not among the tools" in str(failures[0])
    assert "only text" in str(failures[1])
