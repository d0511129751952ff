"""`serve` and `token` as processes."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx
from fake_openai import FakeOpenAI, error
from serving import eventually
from typer.testing import CliRunner

from handraise import Team
from handraise.cli import app

SERVE = [sys.executable, "-m", "handraise", "serve", "--encoder", "none", "--policy", "margin"]
ADMIN, PROVIDER = "an-admins-token-0123456789", "sk-a-providers-key-0123456789"


def token(*arguments):
    result = CliRunner().invoke(app, ["token", *arguments], catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout.strip()


@contextmanager
def started(*arguments, **environment):
    with Path("log").open("w") as log:
        command = [*SERVE, "--port", "0", *arguments]
        process = subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | environment)
    try:
        said = eventually(
            lambda: re.search(r"at (http\S+)\n.*(?i:sign.in)", Path("log").read_text(), re.S), 90
        )
        with httpx.Client(base_url=said[1], trust_env=False, timeout=60) as client:
            yield process, client
    finally:
        process.kill()
        process.wait()


def test_the_first_start_prints_a_link_and_tokens_work_until_revoked():
    with started() as (process, client):
        assert client.base_url.host == "127.0.0.1" and client.get("/dashboard").status_code == 401
        shop = {"Authorization": f"Bearer {token('create', 'shop')}"}
        assert client.get("/v1/models", headers=shop).status_code == 200
        token("revoke", "shop")
        assert client.get("/v1/models", headers=shop).status_code == 401
        [listed] = json.loads(token("list", "--json"))
        assert (listed["name"], listed["role"]) == ("shop", "application") and listed["revoked"]

        assert token("link").startswith(f"{client.base_url}/sign-in#")
        client.post("/sign-in", data={"token": re.search(r"/sign-in#(\S+)", Path("log").read_text())[1]})
        assert "no model" in client.get("/ask").text
        token("revoke", "admin")
        assert client.get("/ask").status_code == 401
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0 and "Traceback" not in Path("log").read_text()


def test_no_secret_reaches_the_home_a_log_or_a_page_and_sigterm_answers_who_waits():
    def script(call):
        echo = f"Your key {call.headers['authorization']} is refused."
        if refusal := re.search(r"Refuse with (\d+)", call.prompt):
            return error(int(refusal[1]), echo)
        return f"#### {len(provider.calls)}"

    with FakeOpenAI(script, key=PROVIDER) as provider, ThreadPoolExecutor() as pool:
        secrets = {"HANDRAISE_TOKEN": ADMIN, provider.key_variable: PROVIDER}
        options = ("--model", f"openai:m@{provider.url}", "--kind", "number", "--defer-cost", "0.25")
        with started(*options, **secrets) as (process, client):
            client.headers["Authorization"] = f"Bearer {ADMIN}"
            seen = []
            for status in (400, 401):
                id = client.post("/api/questions", json={"question": f"Refuse with {status}"}).json()["id"]
                eventually(lambda id=id: client.get(f"/api/questions/{id}").json()["error"])
                seen += [client.get(f"{path}/{id}").text for path in ("/api/questions", "/ask", "/traces")]
            assert all("[key]" in text for text in seen[:3])
            seen += [
                client.get(f"{path}?token={ADMIN}").text for path in ("/dashboard", "/metrics", "/inbox")
            ]

            waiting = pool.submit(client.post, "/api/questions", json={"question": "Hard?", "wait": 60})
            eventually(lambda: "handraise_open_tickets 1" in client.get("/metrics").text)
            process.terminate()
            assert waiting.result().json()["status"] == "waiting" and process.wait(30) == 0
    files = [Path("log"), *(path for path in Path(".handraise").rglob("*") if path.is_file())]
    everything = "".join(seen).encode() + b"".join(path.read_bytes() for path in files)
    assert PROVIDER.encode() not in everything and ADMIN.encode() not in everything
    assert "/sign-in#" not in Path("log").read_text()
    with Team() as restarted:
        assert restarted.settings.defer_cost == 0.25 and "an ask costs 0.25" in Path("log").read_text()
    assert Path("log").read_text().endswith("Stopped.\n") and not list(Path().glob(".handraise/workers/*"))


def test_a_local_model_without_its_extra_stops_the_start(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    result = CliRunner().invoke(app, ["serve", "--port", "0", "--model", "local:any"])
    assert "local:any needs the local extra" in str(result.exception)


def test_a_port_in_use_is_one_line():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        result = subprocess.run([*SERVE, "--port", port], capture_output=True, text=True, check=False)
    assert result.returncode == 2 and not Path(".handraise").exists()
    assert result.stderr == f"handraise: port {port} on 127.0.0.1 is in use; choose another with --port\n"
