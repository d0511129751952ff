"""The engine's output against plain Transformers, in float32."""

import asyncio

import pytest

torch = pytest.importorskip("torch")

from tiny_model import SMOL, ask, request, write_tiny_model  # noqa: E402

from handraise.errors import UnavailableError  # noqa: E402
from handraise.models.local import LocalModel, packed  # noqa: E402
from handraise.models.local.loading import load  # noqa: E402

SYSTEM = "You answer questions for a bank. Be brief, be polite, and never guess at a number. " * 3
QUESTIONS = ["What is the capital of France?", "Count to twenty.", "Why? " * 40, "Name a colour."]


def assert_matches_generate(source, requests, replies):
    model, tokenizer = load(source, "cpu", torch.float32)
    for asked, reply in zip(requests, replies, strict=True):
        inputs = tokenizer.apply_chat_template(
            list(asked.messages), add_generation_prompt=True, return_tensors="pt"
        )
        output = model.generate(
            **inputs,
            max_new_tokens=asked.max_tokens,
            do_sample=False,
            output_logits=True,
            return_dict_in_generate=True,
        )
        tokens = output.sequences[0, reply.prompt_tokens :].tolist()
        logprobs = [float(row[0].log_softmax(-1)[t]) for row, t in zip(output.logits, tokens, strict=True)]
        ended = tokens[-1] == tokenizer.eos_token_id
        assert reply.text == tokenizer.decode(tokens, skip_special_tokens=True)
        assert reply.logprobs == pytest.approx(logprobs[:-1] if ended else logprobs, abs=2e-3)
        assert (reply.completion_tokens, reply.cut_off) == (len(tokens), not ended)


def mixed_requests():
    requests = [request(text, SYSTEM, max_tokens=3 + 2 * n) for n, text in enumerate(QUESTIONS)]
    return [*requests, requests[0], request("Hello", max_tokens=3)]


def test_a_real_model_matches_generate():
    model = LocalModel(SMOL, dtype="float32")
    requests = [request(QUESTIONS[0], SYSTEM, max_tokens=12), request(QUESTIONS[1], SYSTEM, max_tokens=6)] * 2
    replies = ask(model, *requests)
    model.close()
    assert "Paris" in replies[0].text
    assert [reply.text for reply in replies[:2]] == [reply.text for reply in replies[2:]]
    assert_matches_generate(SMOL, requests[::3], replies[::3])


@pytest.mark.parametrize(
    ("model_type", "settings", "packs"),
    [
        ("llama", {}, True),
        ("qwen3", {"head_dim": 8}, True),
        ("qwen3_moe", {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16}, True),
        ("gpt2", {}, True),
        ("nemotron", {}, False),  # it claims to take any attention, and drops its arguments
        ("mistral", {"sliding_window": 16}, False),
        ("gemma2", {"sliding_window": 16, "head_dim": 8}, False),
        ("gemma3", {"sees": True, "sliding_window": 16, "head_dim": 8}, False),
        ("mistral3", {"sees": True, "sliding_window": None, "head_dim": 8}, True),
        ("llama4_text", {"head_dim": 8, "intermediate_size_mlp": 64}, False),
        ("lfm2", {"layer_types": ["conv", "full_attention"]}, False),
        ("mamba", {"state_size": 4}, False),
        ("falcon_mamba", {"state_size": 4}, False),
    ],
)
def test_each_architecture_matches_generate(tmp_path, model_type, settings, packs):
    source = write_tiny_model(tmp_path, model_type=model_type, **settings)
    assert packed.can_pack(load(source, "cpu")[0]) == packs
    model = LocalModel(source, dtype="float32")
    requests = mixed_requests()
    replies = ask(model, *requests) + ask(model, requests[1])
    assert_matches_generate(source, [*requests, requests[1]], replies)


def test_a_model_that_mixes_tokens_outside_its_attention_is_not_packed(tmp_path):
    model, _ = load(write_tiny_model(tmp_path, vocab_size=64), "cpu")
    assert packed.can_pack(model)
    model.model.layers[0].mlp.register_forward_hook(lambda _, inputs, output: output.cumsum(1))
    assert not packed.can_pack(model)


def test_a_model_that_cannot_go_on_from_a_cache_stops_the_run_and_names_a_way_out(tmp_path):
    with pytest.raises(UnavailableError, match=r"cannot be run here .* openai:NAME@URL"):
        ask(LocalModel(write_tiny_model(tmp_path, model_type="rwkv")), request("Hello"))


def test_a_tight_budget_changes_no_reply(tmp_path, monkeypatch):
    monkeypatch.setattr(packed, "MAX_TOKENS", 768)
    monkeypatch.setattr(packed, "PROMPT_TOKENS_PER_PASS", 50)
    source = write_tiny_model(tmp_path)
    longer = [request("word " * words, SYSTEM, max_tokens=4) for words in (300, 900)]
    requests = [*mixed_requests(), *longer, *mixed_requests()]
    replies = ask(LocalModel(source, dtype="float32"), *requests)
    assert_matches_generate(source, requests, replies)


def test_a_shared_prompt_is_read_once(tmp_path, monkeypatch):
    model = LocalModel(write_tiny_model(tmp_path))
    ask(model, request("Load", max_tokens=1))
    read, forward = [], packed.PackedRunner._forward

    def counting(self, feeds, wanted):
        read.extend(token for feed in feeds for token in feed.tokens)
        return forward(self, feeds, wanted)

    monkeypatch.setattr(packed.PackedRunner, "_forward", counting)
    samples = [request("Why? " * 40, SYSTEM, max_tokens=1, temperature=1, seed=seed) for seed in range(3)]
    assert ask(model, *samples)[0].prompt_tokens >= len(read) - 2

    ask(model, request("Something else", "Another task", max_tokens=1))
    read.clear()
    ask(model, request("Name a colour.", SYSTEM, max_tokens=1))
    assert len(read) < 12


def test_a_short_request_overtakes_a_long_one(tmp_path):
    model = LocalModel(write_tiny_model(tmp_path))

    async def race():
        slow = asyncio.create_task(model.reply(request("Slow", max_tokens=2000)))
        await model.reply(request("Quick", max_tokens=2))
        await model.reply(request("Later", max_tokens=2))
        return slow.done()

    assert not asyncio.run(race())


@pytest.mark.parametrize("temperature", [0, 0.7])
def test_guesses_save_passes_and_change_no_reply(tmp_path, monkeypatch, temperature):
    source = write_tiny_model(tmp_path)
    few_words, _ = load(source, "cpu", torch.float32)
    few_words.lm_head.weight.data[100:106] *= 30  # so that it repeats itself, though not always
    few_words.save_pretrained(source)
    model = LocalModel(source, dtype="float32")
    ask(model, request("Load", max_tokens=1))
    passes, forward = [], packed.PackedRunner._forward

    def counting(self, feeds, wanted):
        passes.append(sum(wanted))
        return forward(self, feeds, wanted)

    monkeypatch.setattr(packed.PackedRunner, "_forward", counting)
    requests = [request(text, max_tokens=40, temperature=temperature) for text in QUESTIONS[:2]]
    guessed = [*ask(model, requests[0]), *ask(model, *requests)]
    with_guesses, forecasts = len(passes), sum(passes)
    passes.clear()
    monkeypatch.setattr(packed, "MAX_GUESSES", 0)
    plain = [*ask(model, requests[0]), *ask(model, *requests)]
    assert with_guesses < len(passes) and forecasts > sum(passes)  # some were right, and some wrong
    for reply, expected in zip(guessed, plain, strict=True):
        assert (reply.text, reply.completion_tokens) == (expected.text, expected.completion_tokens)
        assert reply.logprobs == pytest.approx(expected.logprobs, abs=2e-3)
