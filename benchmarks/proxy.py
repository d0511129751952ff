"""What a question costs through /v1, beside the provider called directly and LiteLLM's proxy.

    python benchmarks/proxy.py [text label json tool student approved] [--litellm PATH] [SERVE_OPTION ...]

`serve` runs with its defaults, and first earns its trust on --warm questions whose tickets are answered at
once. PATH is the `litellm` command of an environment of its own; it runs with a key and no database.
"""

import argparse
import socket
import subprocess
import tempfile
import time
from contextlib import chdir, contextmanager, suppress
from os import environ
from pathlib import Path

import numpy as np
import psutil
from support_desk import QUEUES, WORKS, Desk

from fake_openai import FakeOpenAI  # isort: skip
from serve_process import ADMIN, ServeProcess  # isort: skip

from handraise import Team
from handraise.server.tokens import Tokens

CLIENTS, LATENCY = 48, 0.2
HEADINGS = ("clients", "a second", "p50, ms", "CPU, ms", "calls", "asked", "wrong")


def cpu_seconds(pid):
    process = psutil.Process(pid)
    return sum(sum(each.cpu_times()[:2]) for each in (process, *process.children(recursive=True)))


def measure(name, desk, provider, pid, count, clients, **reviewing):
    cpu, calls, began = cpu_seconds(pid), len(provider.calls), time.perf_counter()
    served = desk.serve(count, clients, **reviewing)
    figures = (
        f"{clients}",
        f"{count / (time.perf_counter() - began):.0f}",
        f"{1000 * np.median(served.seconds):.1f}",
        f"{1000 * (cpu_seconds(pid) - cpu) / count:.2f}" if pid else "",
        f"{(len(provider.calls) - calls) / count:.2f}",
        f"{served.asked / count:.1%}",
        f"{served.wrong / count:.1%}",
    )
    print(f"{name:<32}" + "".join(f"{figure:>9}" for figure in figures), flush=True)


@contextmanager
def litellm(command, provider):
    """Gives its port and its process."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    Path("litellm.yaml").write_text(
        f"model_list: [{{model_name: m, litellm_params: {{model: openai/m, api_base: '{provider.url}', "
        f"api_key: none}}}}]\ngeneral_settings: {{master_key: sk-{ADMIN}}}"
    )
    quiet = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOG": "ERROR", "LITELLM_MODE": "PRODUCTION"}
    options = ["--config", "litellm.yaml", "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(
        [command, *options], env=environ | quiet, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        try:
            while process.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.5)
            yield port, process.pid
        finally:
            process.kill()


def time_litellm(given, provider):
    with litellm(given.litellm, provider) as (port, pid):
        for name in given.works:
            desk, provider.script = Desk(WORKS[name], port, f"sk-{ADMIN}"), WORKS[name].provider
            desk.serve(CLIENTS, CLIENTS)
            measure(f"{name}: LiteLLM", desk, provider, pid, given.count // 2, CLIENTS)
        measure(f"{name}: LiteLLM", desk, provider, pid, given.singles, 1)


def time_handraise(given, provider, name):
    work, provider.script, home = WORKS[name], WORKS[name].provider, f"home-{name}"
    with Team(home=home) as team:
        token = Tokens(team.home.database).create("app", "application")
    model = ("--model", f"openai:m@{provider.url}", "--concurrency", "64")
    with ServeProcess("--home", home, *model, "--rate", "1000000", *work.flags, *given.flags) as server:
        desk, pid, provider.latency = Desk(work, server.port, token), server.process.pid, 0
        measure(f"{name}: from nothing", desk, provider, pid, given.warm, 4, reviewer=ADMIN)
        provider.latency = LATENCY
        measure(f"{name}: trusted", desk, provider, pid, given.count, CLIENTS)
        measure(f"{name}: trusted", desk, provider, pid, given.singles, 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("works", nargs="*", default=list(WORKS))
    parser.add_argument("--litellm", metavar="PATH")
    parser.add_argument("--warm", type=int, default=300)
    parser.add_argument("--count", type=int, default=600, help="of questions with 48 clients")
    parser.add_argument("--singles", type=int, default=21, help="of questions with one client")
    given, flags = parser.parse_known_args()
    given.flags = flags
    print(f"{'':<32}" + "".join(f"{heading:>9}" for heading in HEADINGS))
    with tempfile.TemporaryDirectory() as folder, chdir(folder), FakeOpenAI(latency=LATENCY) as provider:
        Path("queues.txt").write_text("\n".join(QUEUES))
        provider.script = WORKS["text"].provider
        measure(
            "the provider, directly", Desk(WORKS["text"], provider.port, ""), provider, None, given.singles, 1
        )
        if given.litellm:
            time_litellm(given, provider)
        for name in given.works:
            time_handraise(given, provider, name)


if __name__ == "__main__":
    main()
