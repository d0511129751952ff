"""The local engine beside batched Transformers `generate` in float32.

    python benchmarks/generation.py DATA

DATA holds benchmarks/gsm8k-test.jsonl.gz (openai/grade-school-math, MIT) and streams/banking77-test.csv
(PolyAI-LDN/task-specific-datasets, CC BY 4.0). Both sides decode greedily, and every prompt is different.
Times include reading the prompts, but not loading the weights.
"""

import argparse
import asyncio
import csv
import gzip
import json
import time
from functools import partial
from pathlib import Path

import torch

from handraise.models.base import Request
from handraise.models.local import LocalModel
from handraise.models.local.chat import prompt_ids, reply_ids
from handraise.models.local.loading import load
from handraise.models.local.prepacked import prepack
from handraise.questions.types import Question

WORKED = "Solve the problem step by step, and end with the number."


def request(system, text, **settings):
    messages = ({"role": "system", "content": system}, {"role": "user", "content": text})
    return Request(messages, Question(text), temperature=0, **settings)


def ours(model, requests):
    async def gather():
        return await asyncio.gather(*map(model.reply, requests))

    return [(reply.text, reply.completion_tokens) for reply in asyncio.run(gather())]


def baseline(model, tokenizer, requests):
    """One left-padded batch, held to the allowed replies in the way that Transformers offers."""
    prompts = [prompt_ids(tokenizer, each.messages) for each in requests]
    batch = tokenizer.pad({"input_ids": prompts}, padding_side="left", return_tensors="pt").to(model.device)
    width, end = batch.input_ids.shape[1], tokenizer.eos_token_id
    options = [[*tokenizer.encode(text, add_special_tokens=False), end] for text in requests[0].allowed]

    def allowed_next(_, tokens):
        said = tokens[width:].tolist()
        return [each[len(said)] for each in options if each[:-1][: len(said)] == said] or [end]

    output = model.generate(
        **batch,
        max_new_tokens=requests[0].max_tokens,
        do_sample=False,
        prefix_allowed_tokens_fn=allowed_next if options else None,
    )
    rows = [row[: row.index(end) + 1] if end in row else row for row in output[:, width:].tolist()]
    return [(tokenizer.decode(row, skip_special_tokens=True), len(row)) for row in rows]


def timed(generate, requests):
    start = time.perf_counter()
    texts, tokens = zip(*generate(requests), strict=True)
    return texts, sum(tokens), time.perf_counter() - start


@torch.inference_mode()
def top_tokens(model, tokenizer, problems):
    """The likeliest next token at each place in people's worked solutions."""
    tops = []
    for problem in problems:
        messages = request(WORKED, problem["question"]).messages
        solution = reply_ids(tokenizer, messages, problem["answer"])
        ids = torch.tensor([prompt_ids(tokenizer, messages) + solution[:-1]], device=model.device)
        tops.append(model(ids, logits_to_keep=len(solution)).logits[0].argmax(-1))
    return torch.cat(tops)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--dtype", choices=["float32", "bfloat16"], help="ours; by default the fast one")
    parser.add_argument("--max-tokens", type=int, default=64)
    args = parser.parse_args()

    with gzip.open(args.data / "benchmarks/gsm8k-test.jsonl.gz", "rt") as lines:
        problems = [json.loads(line) for line in lines]
    with (args.data / "streams/banking77-test.csv").open(newline="") as lines:
        tickets = list(csv.DictReader(lines))
    labels = tuple(sorted({ticket["category"] for ticket in tickets}))
    labelling = "Reply with the one label that fits the customer's message:\n" + "\n".join(labels)
    worked = [request(WORKED, each["question"], max_tokens=args.max_tokens) for each in problems[:13]]
    labelled = [request(labelling, each["text"], allowed=labels, max_tokens=32) for each in tickets[:12]]
    jobs = {"1 worked answer": worked[:1], "12 worked answers": worked[1:], "12 labels of 77": labelled}

    reference, tokenizer = load(args.model, dtype=torch.float32)
    local = LocalModel(args.model, dtype=args.dtype)
    sides = partial(baseline, reference, tokenizer), partial(ours, local)
    for side in sides:
        side([request("Warm up.", "Hello", max_tokens=2)])
    print(f"{args.model} on {reference.device}, {torch.get_num_threads()} threads")
    print(f"{'':18}{'generate: s':>12}{'tokens/s':>10}{'ours: s':>10}{'tokens/s':>10}{'speed-up':>10}  same")
    for name, requests in jobs.items():
        (expected, n, slow), (texts, m, fast) = (timed(side, requests) for side in sides)
        same = sum(a == b for a, b in zip(expected, texts, strict=True))
        figures = f"{slow:12.1f}{n / slow:10.1f}{fast:10.1f}{m / fast:10.1f}{m / fast / (n / slow):9.1f}x"
        print(f"{name:18}{figures}  {same} of {len(requests)}", flush=True)
    local.close()

    served, _ = load(args.model, dtype=args.dtype and getattr(torch, args.dtype))
    prepack(served)
    agree = top_tokens(served, tokenizer, problems[:12]) == top_tokens(reference, tokenizer, problems[:12])
    print(f"Top-token agreement of {served.dtype} with float32: {agree.float().mean():.1%} of {len(agree)}")


if __name__ == "__main__":
    main()
