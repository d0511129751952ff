"""A real HTTP server on loopback that speaks the chat API with scripted replies, faults and latency.

    with FakeOpenAI(lambda call: "4" if "2+2" in call.prompt else error(500), latency=0.05) as server:
        model = OpenAIModel("fake", server.url)

A script is a function of the `Call`, a list (played in order, the last item repeating) or one item.
An item is a string, `completion(...)`, `error(...)`, any other `Response`, `GARBAGE`, `SILENCE` or `HANG_UP`.
`calling(tool_call("refund", amount=5))` is a completion that calls tools.
"""

import asyncio
import json
import threading
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus


@dataclass
class Call:
    path: str
    headers: dict
    """With names in lower case."""
    body: dict
    raw: bytes = b""

    @property
    def prompt(self):
        """The text of all messages."""
        return "\n".join(_text(message.get("content")) for message in self.body["messages"])

    @property
    def tools(self):
        """The names of the tools on offer."""
        return [tool[tool["type"]]["name"] for tool in self.body.get("tools") or []]

    @property
    def response_format(self):
        """Its type, or None."""
        return self.body.get("response_format", {}).get("type")

    @property
    def schema(self):
        return self.body.get("response_format", {}).get("json_schema", {}).get("schema")


def _text(content):
    return "\n".join(part.get("text", "") for part in content) if isinstance(content, list) else content or ""


@dataclass
class Response:
    body: dict | bytes
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0.0


GARBAGE = Response(b"<html>Bad gateway \xff</html>")
SILENCE = Response(b"", delay=86_400)
HANG_UP = Response(b"")


def completion(text, *, finish_reason="stop", tokens=None, top=None, usage=None, delay=0.0, **message):
    """`tokens` is [(token, logprob)], and `top` is {token: logprob} at each. Usage counts words."""
    if top and not tokens:
        tokens = [(text, top.get(text, 0.0))]
    candidates = [{"token": token, "logprob": logprob} for token, logprob in (top or {}).items()]
    content = [{"token": token, "logprob": p, "top_logprobs": candidates} for token, p in tokens or []]
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": text, **message},
        "finish_reason": finish_reason,
        "logprobs": {"content": content} if content else None,
    }
    body = {"id": "fake", "object": "chat.completion", "created": 0, "model": "fake", "choices": [choice]}
    return Response(body | ({"usage": usage} if usage else {}), delay=delay)


def tool_call(name, written=None, /, **arguments):
    """With a fresh id. `written` stands for the arguments as it is, valid JSON or not."""
    function = {"name": name, "arguments": json.dumps(arguments) if written is None else written}
    return {"id": f"call_{uuid.uuid4().hex[:24]}", "type": "function", "function": function}


def calling(*calls, text=None, finish_reason="tool_calls", **more):
    return completion(text, finish_reason=finish_reason, tool_calls=list(calls), **more)


def error(status, message="It failed.", *, code=None, headers=None):
    return Response({"error": {"message": message, "code": code}}, status, headers or {})


class FakeOpenAI:
    """`latency` is seconds, or a function of the `Call`. With `key`, any other key gets a 401."""

    def __init__(self, script="OK", *, latency=0.0, key=None):
        self.script, self.latency, self.key = script, latency, key
        self.calls = []
        self.connections = 0
        self.most_at_once = 0
        self._at_once = 0
        self._writers = set()
        self.port = 0

    def __enter__(self):
        ready = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve(ready)), daemon=True)
        self._thread.start()
        ready.wait()
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        """Drop every connection and refuse new ones, as a server that dies does."""
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._stopping.set)
            self._thread.join()

    async def _serve(self, ready):
        self._loop, self._stopping = asyncio.get_running_loop(), asyncio.Event()
        server = await asyncio.start_server(self._connection, "127.0.0.1", self.port, backlog=2048)
        self.port = server.sockets[0].getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}/v1"
        self.key_variable = f"HANDRAISE_KEY_127_0_0_1_{self.port}"
        ready.set()
        await self._stopping.wait()
        server.close()
        for writer in self._writers:
            writer.transport.abort()

    async def _connection(self, reader, writer):
        self.connections += 1
        self._writers.add(writer)
        try:
            with suppress(asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
                while (response := await self._respond(await _read_call(reader))) is not HANG_UP:
                    writer.write(_encode(response))
                    await writer.drain()
        finally:
            self._writers.discard(writer)
            writer.close()

    async def _respond(self, call):
        self.calls.append(call)
        if self.key and call.headers.get("authorization") != f"Bearer {self.key}":
            return error(401, f"Incorrect API key provided: {call.headers.get('authorization')}")
        return await self._answer(call)

    async def _answer(self, call):
        item = self.script(call) if callable(self.script) else self.script
        if isinstance(item, list):
            item = item[min(len(self.calls), len(item)) - 1]
        response = item if isinstance(item, Response) else completion(item)
        self._at_once += 1
        self.most_at_once = max(self.most_at_once, self._at_once)
        await asyncio.sleep(response.delay + (self.latency(call) if callable(self.latency) else self.latency))
        self._at_once -= 1
        if isinstance(response.body, dict) and response.body.get("choices"):
            said = str(response.body["choices"][0].get("message", {}).get("content") or "")
            usage = {"prompt_tokens": len(call.prompt.split()), "completion_tokens": len(said.split())}
            return Response({"usage": usage} | response.body, response.status, response.headers)
        return response


async def _read_call(reader):
    first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").strip().split("\r\n")
    headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
    body = await reader.readexactly(int(headers.get("content-length", 0)))
    return Call(first.split()[1], headers, json.loads(body or b"{}"), body)


def _encode(response):
    body = response.body if isinstance(response.body, bytes) else json.dumps(response.body).encode()
    headers = {"Content-Type": "application/json", "Content-Length": len(body), **response.headers}
    lines = [f"HTTP/1.1 {response.status} {HTTPStatus(response.status).phrase}"]
    lines += [f"{name}: {value}" for name, value in headers.items()]
    return "\r\n".join([*lines, "", ""]).encode() + body
