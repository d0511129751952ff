"""The CPU that a client spends on its import and on each model call: ours, and the libraries that could be.

    python benchmarks/model_clients.py [--python OTHER_PYTHON] [CLIENT ...]

Each runs in a process of its own and calls a provider on loopback, 16 calls at once. LiteLLM and any-llm are
not among our dependencies, so `--python` names an environment that has them. The clients `anthropic`,
`gemini`, `azure` and `bedrock` are ours for those providers. `bedrock_signed` has AWS credentials and no key.
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

CALLS, AT_ONCE = 320, 16
PROMPT = "Which queue is this ticket for? " * 30
MESSAGES = [{"role": "user", "content": PROMPT}]


def handraise(url, provider="openai", api_key="key"):
    import aiohttp  # noqa: F401  (it would be imported at the first call)

    from handraise.models.base import Request
    from handraise.models.openai import OpenAIModel
    from handraise.questions.types import Question

    model = OpenAIModel("m", url, provider=provider, api_key=api_key)
    return lambda: model.reply(Request(tuple(MESSAGES), Question(PROMPT))), model.aclose


def bedrock_signed(url):
    os.environ |= {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "key", "AWS_REGION": "us-east-1"}
    os.environ |= {"AWS_ENDPOINT_URL_BEDROCK_RUNTIME": url, "AWS_EC2_METADATA_DISABLED": "true"}
    return handraise(url, "bedrock", api_key="")


def openai(url):
    from openai import AsyncOpenAI

    client = AsyncOpenAI(base_url=url, api_key="key")
    return lambda: client.chat.completions.create(model="m", messages=MESSAGES), client.close


def pydantic_ai(url):
    from pydantic_ai.direct import model_request
    from pydantic_ai.messages import ModelRequest
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIChatModel("m", provider=OpenAIProvider(base_url=url, api_key="key"))
    return lambda: model_request(model, [ModelRequest.user_text_prompt(PROMPT)]), model.client.close


def any_llm(url):
    from any_llm import AnyLLM

    llm = AnyLLM.create("openai", api_key="key", api_base=url)
    return lambda: llm.acompletion(model="m", messages=MESSAGES), llm.client.close


def litellm(url):
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"  # or its import downloads a price list
    import litellm

    def call():
        return litellm.acompletion("openai/m", MESSAGES, api_base=url, api_key="key")

    return call, litellm.close_litellm_async_clients


CLIENTS = {each.__name__: each for each in (handraise, bedrock_signed, openai, pydantic_ai, any_llm, litellm)}
CLIENTS |= {name: partial(handraise, provider=name) for name in ("anthropic", "gemini", "azure", "bedrock")}
REPLIES = {
    "messages": {
        "content": [{"type": "text", "text": "billing"}],
        "stop_reason": "end_turn",
        "usage": {"input_tokens": 210, "output_tokens": 1},
    },
    "converse": {
        "output": {"message": {"content": [{"text": "billing"}]}},
        "stopReason": "end_turn",
        "usage": {"inputTokens": 210, "outputTokens": 1},
    },
}
"""By the end of their paths, where they are not in OpenAI's shape."""


async def measure(name, url):
    start = time.process_time()
    call, close = CLIENTS[name](url)
    await call()
    ready = time.process_time() - start

    async def worker(calls):
        for _ in range(calls):
            await call()

    await asyncio.gather(*(worker(1) for _ in range(AT_ONCE)))  # opens the connections
    start = time.process_time()
    await asyncio.gather(*(worker(CALLS // AT_ONCE) for _ in range(AT_ONCE)))
    each = (time.process_time() - start) / CALLS
    await close()
    return {"client": name, "seconds to the first reply": round(ready, 2), "ms a call": round(1000 * each, 2)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clients", nargs="*", default=["handraise", "openai", "pydantic_ai"])
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--url", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.url:
        print(json.dumps(asyncio.run(measure(options.clients[0], options.url))))
        return
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from fake_openai import FakeOpenAI, Response, completion

    usage = {"prompt_tokens": 210, "completion_tokens": 1, "total_tokens": 211}

    def reply(call):
        own = REPLIES.get(call.path.rpartition("/")[2])
        return Response(own) if own else completion("billing", usage=usage)

    with FakeOpenAI(reply) as provider:
        for name in options.clients:
            subprocess.run([options.python, __file__, name, "--url", provider.url], check=True)


if __name__ == "__main__":
    main()
