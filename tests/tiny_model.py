"""Tiny random chat models with a real tokenizer, for quick tests."""

import asyncio

from handraise.models.base import Request
from handraise.questions.types import Question

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
IMAGE_ENCODER = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}


def write_tiny_model(folder, *, model_type="llama", seed=0, sees=False, **settings):
    """Write a two-layer model into `folder` and return its source. `settings` override its text's config."""
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(SMOL)
    defaults = {
        "vocab_size": len(tokenizer),
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": 2048,
        "initializer_range": 0.3,  # large enough that the output depends on the whole prompt
        "bos_token_id": tokenizer.bos_token_id,
        "eos_token_id": tokenizer.eos_token_id,
        "pad_token_id": tokenizer.pad_token_id,
    }
    maker, config = AutoModelForCausalLM, defaults | settings
    if sees:
        maker, config = (
            AutoModelForImageTextToText,
            {"text_config": config, "vision_config": {**IMAGE_ENCODER}},
        )
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        model = maker.from_config(AutoConfig.for_model(model_type, **config))
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def request(text, system=None, *, temperature=0, max_tokens=8, **settings):
    messages = [{"role": "system", "content": system}] if system else []
    messages.append({"role": "user", "content": text})
    question = Question("Unread by a language model")
    return Request(tuple(messages), question, max_tokens=max_tokens, temperature=temperature, **settings)


def ask(model, *requests, return_exceptions=False):
    """The replies to requests made all at once, on a new event loop."""

    async def gather():
        return await asyncio.gather(*map(model.reply, requests), return_exceptions=return_exceptions)

    return asyncio.run(gather())
