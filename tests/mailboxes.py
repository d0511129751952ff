"""Loopback servers that take notices."""

import email
import email.policy
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import StreamRequestHandler, ThreadingTCPServer


class _Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        body, is_down = json.loads(self.rfile.read(int(self.headers["content-length"]))), self.server.is_down
        if not is_down:
            self.server.received.append(body | {"path": self.path})
        self.send_response(503 if is_down else 200)
        self.end_headers()
        self.wfile.write(b"ok")

    def log_message(self, *_):
        pass


class _Mail(StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                data = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.received.append(email.message_from_bytes(data, policy=email.policy.default))
            self.wfile.write(b"221 bye\r\n" if line.upper().startswith(b"QUIT") else b"250 ok\r\n")


@contextmanager
def _serving(server):
    server.received, server.is_down, server.daemon_threads = [], False, True
    server.place = f"127.0.0.1:{server.server_address[1]}"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    with server:
        try:
            yield server
        finally:
            server.shutdown()


def hook():
    """Its `received` has each JSON body, with its `path`. While it `is_down`, it refuses them."""
    return _serving(ThreadingHTTPServer(("127.0.0.1", 0), _Hook))


def mail_server():
    return _serving(ThreadingTCPServer(("127.0.0.1", 0), _Mail))
