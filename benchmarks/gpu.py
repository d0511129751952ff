"""Generation and training on one GPU, with a model of Llama-3-8B's shape and random weights.

    python benchmarks/gpu.py

Random weights give true times and memory, and meaningless text. Both sides get the same prompts and dtype,
sample at the team's temperature, and are warmed up first on other prompts.
"""

import argparse
import gc
import random
import sys
import tempfile
import time
from pathlib import Path

import torch
from plain_generate import PlainGenerate
from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaConfig

from handraise.learning.weights import Demonstration, Group, Recipe, train_adapter
from handraise.models.local import LocalModel
from handraise.run.agents import TEMPERATURE

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from tiny_model import SMOL, ask, request

SHAPE = {
    "vocab_size": 128256,
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "max_position_embeddings": 8192,
}
REPLY_TOKENS = 64


def write_model(folder, layers):
    tokenizer = AutoTokenizer.from_pretrained(SMOL)
    config = LlamaConfig(**SHAPE, num_hidden_layers=layers, eos_token_id=tokenizer.eos_token_id)
    with torch.device("cuda"):
        AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def text(rng, least, most):
    """So many tokens: the tokenizer gives each digit its own."""
    return "".join(rng.choices("0123456789", k=rng.randint(least, most)))


def requests(count, seed):
    rng = random.Random(seed)
    system = text(rng, 100, 100)
    return [
        request(text(rng, 40, 400), system, temperature=TEMPERATURE, max_tokens=REPLY_TOKENS)
        for _ in range(count)
    ]


def generation(name, model):
    ask(model, *requests(2, seed=0))
    cells = []
    for count in (1, 12, 108):
        start = time.perf_counter()
        tokens = sum(reply.completion_tokens for reply in ask(model, *requests(count, seed=count)))
        cells.append(f"{tokens / (time.perf_counter() - start):.0f}")
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def training(source):
    rng = random.Random(0)
    prompts = [({"role": "user", "content": text(rng, 300, 900)},) for _ in range(64)]
    groups = [Group(prompt, ("A", "B", "C"), (1.0, 0.0, 0.7)) for prompt in prompts[:32]]
    shown = [Demonstration(prompt, text(rng, 200, 200)) for prompt in prompts[32:]]
    torch.cuda.reset_peak_memory_stats()
    times = []
    with tempfile.TemporaryDirectory() as folder:
        note_time = lambda *_: times.append(time.perf_counter())  # noqa: E731
        train_adapter(source, groups, shown, Path(folder), recipe=Recipe(epochs=2), progress=note_time)
    step, peak = (times[-1] - times[1]) / (len(times) - 2), torch.cuda.max_memory_allocated() / 1e9
    print(f"A step of 4 groups and 4 demonstrations: {step:.2f} s, at most {peak:.1f} GB")


def free_memory():
    gc.collect()
    torch.cuda.empty_cache()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--layers", type=int, default=32)
    args = parser.parse_args()
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")
    with tempfile.TemporaryDirectory() as source:
        write_model(source, args.layers)
        free_memory()
        print("| tokens a second | 1 request | 12 | 108 |\n| --- | --- | --- | --- |")
        generation("Handraise", local := LocalModel(source))
        local.close()
        free_memory()
        generation("`generate`", PlainGenerate(source, torch.bfloat16))
        free_memory()
        training(source)


if __name__ == "__main__":
    main()
