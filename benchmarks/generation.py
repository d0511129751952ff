"""The local engine beside Transformers in the same dtype and a llama.cpp server at Q8_0.

    python benchmarks/generation.py DATA
    python benchmarks/generation.py DATA --sides no-prepacking no-guesses no-prefixes no-stacking no-arena

DATA holds benchmarks/gsm8k-test.jsonl.gz (openai/grade-school-math, MIT) and streams/banking77-test.csv
(PolyAI-LDN/task-specific-datasets, CC BY 4.0). llama-server is found on PATH or in LLAMA_SERVER, with
llama-quantize beside it. Use one built for the CPU: conda-forge's has no AVX, and is far slower. All sides
get the same prompt tokens, limits and threads. Worked answers are sampled as a team samples them, and labels
are greedy. Times include reading the prompts, but not loading the weights. On a busy machine threads wait
for each other, so set OMP_NUM_THREADS=1 there, and give --cpu-time.
"""

import argparse
import asyncio
import csv
import gc
import gzip
import json
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, aclosing, closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import httpx
import psutil
import torch
from plain_generate import ContinuousBatching, PlainGenerate
from transformers import AutoTokenizer

from handraise.models.base import Request
from handraise.models.local import LocalModel, attention, batch, packed
from handraise.models.local.arena import Arena
from handraise.models.local.chat import prompt_ids, reply_ids
from handraise.models.local.loading import load
from handraise.models.local.lookup import Lookup
from handraise.models.local.prepacked import prepack
from handraise.models.openai import OpenAIModel
from handraise.questions.types import Question
from handraise.run.agents import TEMPERATURE

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from llama_server import quantize, serve_gguf, write_gguf

WORKED = "Solve the problem step by step, and end with the number."
SOLUTION = {
    "type": "object",
    "properties": {"steps": {"type": "string"}, "number": {"type": "number"}},
    "required": ["steps", "number"],
    "additionalProperties": False,
}
EXTRACT = "Reply in JSON with the product that the message is about, and a quote that states the problem."
TICKET = {
    "type": "object",
    "properties": {"product": {"type": "string"}, "problem_quote": {"type": "string"}},
    "required": ["product", "problem_quote"],
    "additionalProperties": False,
}
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "handraise-benchmarks"
LLAMA_OPTIONS = "--parallel 12 --ctx-size 12288 --cache-ram 0 --device none --no-op-offload"
ABLATIONS = {
    "no-prepacking": [patch.object(batch, "prepack", lambda model: None)],
    "no-guesses": [patch.object(packed, "MAX_GUESSES", 0)],
    "no-lookup": [patch.object(Lookup, "guess", lambda lookup, count: [])],  # a grammar still guesses
    "no-prefixes": [
        patch.object(Arena, "longest_prefix", lambda arena, tokens: (arena.slots[0], 0)),
        patch.object(packed, "WORTH_WAITING", sys.maxsize // 2),
    ],
    "no-stacking": [patch.object(attention, "_stackable", lambda a, b: False)],  # a call for each sequence
    "no-arena": [patch.object(batch, "can_pack", lambda model: False)],  # and so one sequence a pass
}
SIDES = ["handraise", "generate", "continuous", "llama.cpp"]
MORE_SIDES = ["generate-lookup", "llama.cpp-client"]
JOBS = ["single", "batch", "labels"]  # only the engine and its ablations hold "records" to their schema


def request(system, text, temperature=0, **settings):
    messages = ({"role": "system", "content": system}, {"role": "user", "content": text})
    return Request(messages, Question(text), temperature=temperature, **settings)


WARM_UP = [request("Warm up.", "Hello", max_tokens=2)]


def ours(model, requests):
    """As every side: each reply's text and its number of tokens."""

    async def gather():
        return await asyncio.gather(*map(model.reply, requests))

    return [(reply.text, reply.completion_tokens) for reply in asyncio.run(gather())]


def by_transformers(baseline, requests):
    torch.manual_seed(0)
    return [(reply.text, reply.completion_tokens) for reply in baseline.replies(requests)]


def llama_cpp(address, tokenizer, requests):
    """All at once, but labels in turn on one slot, which then reads their long shared prefix only once."""

    def complete(asked):
        body = {"prompt": prompt_ids(tokenizer, asked.messages), "n_predict": asked.max_tokens}
        body |= {"samplers": ["temperature"], "temperature": asked.temperature, "seed": 0}
        if asked.allowed:
            body |= {"grammar": "root ::= " + " | ".join(map(json.dumps, asked.allowed)), "id_slot": 0}
        reply = client.post("/completion", json=body).raise_for_status().json()
        return reply["content"], reply["tokens_predicted"]

    client = httpx.Client(base_url=address, timeout=None, trust_env=False, verify=False)  # plain loopback
    with client, ThreadPoolExecutor(1 if requests[0].allowed else len(requests)) as pool:
        return list(pool.map(complete, requests))


def through_client(model, requests):
    """As a team uses the server: with chats, and with log-probabilities."""

    async def gather():
        async with aclosing(model):
            return await asyncio.gather(*map(model.reply, requests))

    return [(reply.text, reply.completion_tokens) for reply in asyncio.run(gather())]


def q8_file(source):
    path = CACHE / f"{Path(source).name}-Q8_0.gguf"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            write_gguf(Path(folder, "f16"), source)
            quantize(Path(folder, "f16"), Path(folder, "q8"))
            Path(folder, "q8").rename(path)
    return path


@contextmanager
def running(side, args):
    """Yields a function from requests to their replies. Only one side has weights in memory at a time."""
    dtype = args.dtype and getattr(torch, args.dtype)
    with ExitStack() as stack:
        if side in ("generate", "generate-lookup"):
            plain = PlainGenerate(args.model, dtype, packed.MAX_GUESSES if side.endswith("lookup") else None)
            yield partial(by_transformers, plain)
        elif side == "continuous":
            batching = stack.enter_context(closing(ContinuousBatching(args.model, dtype, TEMPERATURE)))
            yield partial(by_transformers, batching)
        elif side.startswith("llama.cpp"):
            options = ["--threads", torch.get_num_threads(), *args.llama_options.split()]
            address = stack.enter_context(serve_gguf(args.gguf or q8_file(args.model), *options))
            bare = partial(llama_cpp, address, AutoTokenizer.from_pretrained(args.model))
            yield (
                bare
                if side == "llama.cpp"
                else partial(through_client, OpenAIModel("model", f"{address}/v1"))
            )
        else:
            for change in ABLATIONS.get(side, ()):
                stack.enter_context(change)
            yield partial(ours, stack.enter_context(closing(LocalModel(args.model, dtype=args.dtype))))


def cpu_seconds():
    """Of this process and any server that it runs."""
    return time.process_time() + sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())


def measure(name, side, jobs, clock=time.perf_counter):
    """Print a row of the table. A job is batches that run one after another."""
    side(WARM_UP)
    cells = []
    for batches in jobs.values():
        start = clock()
        tokens = sum(count for requests in batches for _, count in side(requests))
        seconds = clock() - start
        cells.append(f"{seconds:.1f} s, {tokens / seconds:.1f} tokens/s")
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def grammar_cost(model, requests):
    """The same requests with and without a schema, in turns. The first turn also reads the prompts."""
    shaped = [replace(each, schema=SOLUTION) for each in requests]
    print("| | without a schema | with one |\n| --- | --- | --- |")
    for turn in range(1, 5):
        measure(f"turn {turn}", partial(ours, model), {"without": [requests], "with": [shaped]})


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


def labels_by(model, requests):
    replies = ours(model, requests)
    model.close()
    return [text for text, _ in replies]


def agreement(args, problems, labelled, gold):
    """How far the engine's dtype and kernels move its output from float32's."""
    expected = top_tokens(*load(args.model, dtype=torch.float32), problems)
    served, tokenizer = load(args.model, dtype=args.dtype and getattr(torch, args.dtype))
    prepack(served)
    agree = top_tokens(served, tokenizer, problems) == expected
    print(f"Top-token agreement of {served.dtype} with float32: {agree.float().mean():.1%} of {len(agree)}")
    fast, exact = (
        labels_by(LocalModel(args.model, dtype=each), labelled) for each in (args.dtype, "float32")
    )
    right, right_exact, same = (
        sum(map(str.__eq__, *pair)) for pair in ((fast, gold), (exact, gold), (fast, exact))
    )
    print(f"Of {len(gold)} labels, {right} are right, and in float32 {right_exact}; {same} are the same")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--dtype", choices=["float32", "bfloat16"], help="by default the fast one")
    parser.add_argument("--max-tokens", type=int, default=64)
    parser.add_argument("--in-turn", type=int, default=3, help="requests made one after another")
    parser.add_argument("--at-once", type=int, default=12, help="requests made together")
    parser.add_argument("--cpu-time", action="store_true", help="count CPU seconds, and not the clock's")
    parser.add_argument("--sides", nargs="+", choices=[*SIDES, *MORE_SIDES, *ABLATIONS], default=SIDES)
    parser.add_argument("--jobs", nargs="+", choices=[*JOBS, "records"], default=JOBS)
    parser.add_argument("--gguf", type=Path, help="for llama.cpp; only SmolLM2 is converted here")
    parser.add_argument("--llama-options", default=LLAMA_OPTIONS)
    parser.add_argument("--graded", type=int, help="only compare so many labels with float32's")
    parser.add_argument("--grammar", action="store_true", help="measure only the cost of a JSON Schema")
    args = parser.parse_args()

    with gzip.open(args.data / "benchmarks/gsm8k-test.jsonl.gz", "rt") as lines:
        problems = [json.loads(line) for line in lines]
    with (args.data / "streams/banking77-test.csv").open(newline="") as lines:
        tickets = list(csv.DictReader(lines))
    labels = tuple(sorted({ticket["category"] for ticket in tickets}))
    labelling = "Reply with the one label that fits the customer's message:\n" + "\n".join(labels)
    worked = [request(WORKED, each["question"], TEMPERATURE, max_tokens=args.max_tokens) for each in problems]
    labelled = [request(labelling, each["text"], allowed=labels, max_tokens=32) for each in tickets]
    records = [request(EXTRACT, each["text"], schema=TICKET, max_tokens=args.max_tokens) for each in tickets]
    few, many = args.in_turn, args.at_once
    jobs = {
        "single": (f"{few} worked answers in turn", [[each] for each in worked[:few]]),
        "batch": (f"{many} worked answers at once", [worked[few : few + many]]),
        "labels": (f"{many} labels of 77", [labelled[:many]]),
        "records": (f"{few} records in turn", [[each] for each in records[:few]]),
    }
    jobs = dict(jobs[name] for name in args.jobs)

    print(f"{args.model}, {torch.get_num_threads()} threads\n")
    if args.grammar:
        grammar_cost(LocalModel(args.model, dtype=args.dtype), worked[3:15])
    elif args.graded:
        gold = [ticket["category"] for ticket in tickets[: args.graded]]
        agreement(args, problems[:12], labelled[: args.graded], gold)
    else:
        print(f"| | {' | '.join(jobs)} |\n{'| --- ' * (len(jobs) + 1)}|")
        for name in args.sides:
            with running(name, args) as side:
                measure(name, side, jobs, cpu_seconds if args.cpu_time else time.perf_counter)
            del side
            gc.collect()


if __name__ == "__main__":
    main()
