import base64
import json
import re
import subprocess
import threading
import time
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from hypothesis import given
from hypothesis import strategies as st
from manual import example
from pydantic import SecretStr
from scripted import plain_team, saying
from serving import eventually, serving
from standardwebhooks import Webhook, WebhookVerificationError

from handraise import InputError
from handraise.server import webhooks
from handraise.settings.service import load_service_settings, signing_key

KEY = b"a key for the tests"


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body, status = self.rfile.read(int(self.headers["content-length"])), self.server.status
        self.server.calls.append((status, self.headers, body))
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver(monkeypatch):
    monkeypatch.setattr(webhooks, "POLL_SECONDS", 0.02)
    monkeypatch.setattr(webhooks, "FIRST_PAUSE", 0.02)
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.calls, server.status = [], 200
        server.settings = {
            "webhook": f"http://127.0.0.1:{server.server_port}/secret-path",
            "webhook_secret": f"whsec_{base64.b64encode(KEY).decode()}",
        }
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def split_team():
    return plain_team(saying("1", "2", "3"))


def delivered(receiver):
    return [json.loads(body) for status, _, body in receiver.calls if status == 200]


def test_new_and_resolved_tickets_are_announced_once_and_signed(receiver):
    elsewhere = split_team()
    elsewhere.ask("From before there was a webhook?")
    with serving(split_team(), **receiver.settings) as served:
        ticket = elsewhere.ask("A private matter?").ticket
        eventually(lambda: receiver.calls)
        elsewhere.inbox.answer(ticket, "7", "ann")
        eventually(lambda: len(receiver.calls) == 2)
        time.sleep(0.2)
    opened, resolved = delivered(receiver)
    assert (opened["type"], resolved["type"]) == ("ticket.opened", "ticket.resolved")
    assert opened["data"]["url"] == f"{served.url}/inbox/{ticket}"
    assert resolved["data"] == opened["data"] | {"outcome": "answered", "author": "ann"}
    exec(example("api.md", "python", "standardwebhooks"), documented := {})
    event_of, secret = documented["event_of"], receiver.settings["webhook_secret"]
    for _, headers, body in receiver.calls:
        assert event_of(secret, dict(headers), body) == json.loads(body) and b"private" not in body
        with pytest.raises(WebhookVerificationError):
            event_of(secret, dict(headers), body + b" ")


@given(st.sampled_from(["", "whsec_"]), st.text("aZ09+/= -_é", max_size=12))
def test_a_secret_is_refused_unless_the_library_reads_the_same_key_in_it(prefix, rest):
    try:
        key = signing_key(SecretStr(prefix + rest))
    except InputError as error:
        assert "openssl" in str(error) and not re.fullmatch(r"whsec_([aZ09]{4})+", prefix + rest)
    else:
        message = ("msg_1", datetime.now(UTC), "{}")
        assert Webhook(prefix + rest).sign(*message) == Webhook(key).sign(*message)


def test_a_plain_secret_stops_the_start_with_a_way_to_keep_its_key(receiver):
    with pytest.raises(InputError, match="whsec_ and then base64") as refusal:
        load_service_settings(**receiver.settings | {"webhook_secret": KEY.decode()})
    cure = str(refusal.value).rpartition("set it to ")[2]
    assert (
        subprocess.check_output(f"KEY='{KEY.decode()}'; echo {cure}", shell=True, text=True).strip()
        == receiver.settings["webhook_secret"]
    )


def test_a_reopened_ticket_is_announced_again(receiver):
    team = split_team()
    with serving(team, **receiver.settings) as served:
        ticket = team.inbox.get(team.ask("Why?").ticket)
        team.inbox.answer(ticket, "7", "ann")
        eventually(lambda: len(receiver.calls) == 2)
        served.service.review.undo(ticket.id, "ann")
        eventually(lambda: len(receiver.calls) == 3)
    assert delivered(receiver)[-1]["type"] == "ticket.opened"


@pytest.mark.parametrize("status", [500, 307])
def test_an_event_is_retried_through_a_restart_as_the_same_message(receiver, status, caplog):
    receiver.status = status
    with serving(team := split_team(), **receiver.settings) as served:
        first = team.ask("First?").ticket
        eventually(lambda: len(receiver.calls) >= 3)
        assert f"HTTP {status}" in served.client().get("/dashboard").text
    second = team.ask("While it was down?").ticket
    receiver.status = 200
    with serving(split_team(), **receiver.settings):
        eventually(lambda: len(delivered(receiver)) == 2)
    assert {event["data"]["ticket"] for event in delivered(receiver)} == {first, second}
    assert len({(headers["webhook-id"], body) for _, headers, body in receiver.calls}) == 2
    assert "retrying" in caplog.text and "secret-path" not in caplog.text


def test_a_hopeless_event_is_given_up_and_counted(receiver, monkeypatch):
    monkeypatch.setattr(webhooks, "LONGEST_PAUSE", 0.04)
    monkeypatch.setattr(webhooks, "GIVE_UP_AFTER", 0)
    receiver.status = 404
    with serving(team := split_team(), **receiver.settings) as served:
        team.ask("Hard?")
        eventually(lambda: "handraise_webhook_abandoned 1" in served.client().get("/metrics").text)
    assert len(receiver.calls) == 2


def test_two_services_on_one_home_send_each_event_once(receiver):
    with serving(team := split_team(), **receiver.settings), serving(split_team(), **receiver.settings):
        tickets = [result.ticket for result in team.run([f"Hard {n}?" for n in range(20)])]
        eventually(lambda: len(receiver.calls) >= 20)
        time.sleep(0.2)
    assert sorted(event["data"]["ticket"] for event in delivered(receiver)) == sorted(tickets)
