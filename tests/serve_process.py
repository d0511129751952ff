"""A real `handraise serve` process on a free loopback port, and a client light enough to run by the dozen."""

import json
import os
import socket
import subprocess
import sys
from http.client import HTTPConnection, HTTPException

from waiting import until

GONE = (OSError, HTTPException)
ADMIN = "a-token-for-tests"


class Caller:
    def __init__(self, port, token=""):
        self._connection = HTTPConnection("127.0.0.1", port, timeout=120)
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def __call__(self, path, body=None):
        """GET, or with a body POST. Raises one of `GONE` if the server is not there."""
        try:
            method, data = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
            self._connection.request(method, path, data, self._headers)
            reply = self._connection.getresponse()
            text = reply.read()
        except GONE:
            self.close()
            raise
        assert reply.status < 300, text
        return json.loads(text)

    def close(self):
        self._connection.close()


class ServeProcess:
    def __init__(self, *options):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self._command = [sys.executable, "-m", "handraise", "serve", "--port", str(self.port), *options]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        environment = os.environ | {"HANDRAISE_TOKEN": ADMIN}
        self.process = subprocess.Popen(self._command, env=environment, stdout=subprocess.DEVNULL)
        until(self._is_up, 120)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _is_up(self):
        assert self.process.poll() is None, "the server has ended"
        caller = Caller(self.port, ADMIN)
        try:
            return caller("/v1/models")
        except GONE:
            return False
        finally:
            caller.close()
