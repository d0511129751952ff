"""Local replies that are held to a JSON Schema."""

import itertools
import json

import pytest

torch = pytest.importorskip("torch")

from tiny_model import ask, request, write_tiny_model  # noqa: E402

from handraise.models.local import LocalModel, packed  # noqa: E402
from handraise.models.local.generation import Generation, TokenTable  # noqa: E402
from handraise.models.local.loading import load  # noqa: E402

WEATHER = {
    "type": "object",
    "properties": {"sky_this_morning": {"enum": ["clear", "grey"]}, "windy": {"type": "boolean"}},
    "required": ["sky_this_morning", "windy"],
    "additionalProperties": False,
}
WEATHERS = {
    f'{{"sky_this_morning":{a}"{sky}",{b}"windy":{c}{windy}}}'
    for a, b, c in itertools.product(("", " "), repeat=3)
    for sky in ("clear", "grey")
    for windy in ("true", "false")
}
DIGITS = {"type": "array", "items": {"enum": [1, 2]}, "minItems": 2, "maxItems": 2, "uniqueItems": True}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return write_tiny_model(tmp_path_factory.mktemp("tiny"), vocab_size=49200)  # padded, as many are


@pytest.fixture(scope="module")
def model(source):
    model = LocalModel(source, dtype="float32")
    yield model
    model.close()


def shaped(schema, seed=0):
    return request("Report", schema=schema, max_tokens=40, temperature=1, seed=seed)


def test_schemas_and_free_text_share_a_batch(model):
    asked = [*(shaped(WEATHER, seed) for seed in range(6)), shaped(DIGITS), request("Report")]
    *weathers, digits, free = ask(model, *asked)
    assert len({reply.text for reply in weathers}) > 1
    assert {reply.text for reply in weathers} <= WEATHERS
    assert not any(reply.cut_off for reply in weathers)
    assert [each in (1, 2) for each in json.loads(digits.text)] == [True, True]
    assert free.text == ask(model, request("Report"))[0].text


def test_optional_properties_come_in_any_order(model):
    schema = {
        "properties": {"a.1": {"const": 1}, "b": {"const": 2}},
        "type": "object",
        "additionalProperties": False,
    }
    replies = ask(model, *(shaped(schema, seed) for seed in range(24)))
    records = [json.loads(reply.text) for reply in replies if not reply.cut_off]
    assert all(record.items() <= {"a.1": 1, "b": 2}.items() for record in records)
    assert ["b", "a.1"] in [[*record] for record in records]


def test_a_model_that_cannot_be_packed_keeps_to_the_schema(tmp_path):
    model = LocalModel(write_tiny_model(tmp_path, model_type="mistral", sliding_window=16))
    assert ask(model, shaped(WEATHER))[0].text in WEATHERS


def test_forced_tokens_save_passes_and_change_no_reply(model, monkeypatch):
    passes, forward = [], packed.PackedRunner._forward
    monkeypatch.setattr(packed.PackedRunner, "_forward", lambda *given: passes.append(1) or forward(*given))
    [guessed], with_guesses = ask(model, shaped(WEATHER)), len(passes)
    monkeypatch.setattr(packed, "MAX_GUESSES", 0)
    [plain] = ask(model, shaped(WEATHER))
    assert with_guesses < len(passes) - with_guesses
    assert guessed.text == plain.text
    assert guessed.logprobs == pytest.approx(plain.logprobs, abs=2e-3)


@pytest.mark.parametrize("schema", [{"$ref": "#/nowhere"}, {"type": "colour"}, {"enum": []}])
def test_a_schema_that_cannot_be_compiled_leaves_the_reply_free(model, schema):
    with_schema, without = ask(model, request("Report", schema=schema), request("Report"))
    assert with_schema.text == without.text


def follow(table, wanted):
    """The reply of a model that wants to say this, and after it to end its turn."""
    generation = Generation(request("Report", schema={"enum": ["yes"]}, max_tokens=30), table)
    tokens = iter(table.tokenizer.encode(wanted))
    while not generation.reply:
        token = next(tokens, table.tokenizer.eos_token_id)
        generation.choose(torch.zeros(len(table.tokenizer)).index_fill(0, torch.tensor(token), 20))
    return generation.reply


def test_logprobs_are_the_models_own(source):
    reply = follow(TokenTable(*load(source, "cpu")), "Something else entirely")
    assert reply.text == '"yes"'
    assert reply.logprobs == pytest.approx([-20] * 3, abs=0.01)
