"""Headers, host names and limits."""

import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families
from pydantic import ValidationError
from scripted import plain_team, saying
from serving import eventually, serving

from handraise import InputError
from handraise.server import guard
from handraise.server.limits import nesting
from handraise.server.rest_bodies import QuestionIn
from handraise.settings.service import load_service_settings


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    team = plain_team(saying("#### 4"), home=tmp_path_factory.mktemp("home"))
    with serving(team, url="https://review.example", max_body=10_000, max_upload=50_000) as served:
        served.url = f"http://127.0.0.1:{served.service.settings.port}"
        yield served


def test_every_response_has_the_strict_headers(served):
    client = served.client()
    responses = [client.get(path) for path in ("/dashboard", "/api/docs", "/nowhere", "/static/panel.js")]
    responses += [served.client(None).get("/ask"), client.post("/api/questions", content=b"x" * 20_000)]
    assert [response.status_code for response in responses] == [200, 200, 404, 200, 401, 413]
    for response in responses:
        policy = response.headers["content-security-policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert not re.search(r"unsafe|\*|http|data:", policy)
        assert response.headers["x-content-type-options"] == "nosniff" and "server" not in response.headers
        assert "static" in response.url.path or response.headers["cache-control"] == "no-store"


def test_only_known_host_names_are_served(served):
    client = served.client()
    for host in ("localhost:1", "127.0.0.1", "[::1]:80", "Review.Example"):
        assert client.get("/health", headers={"Host": host}).status_code == 200
    for host in (
        "other.example",
        "localhost.other.example",
        "localhost:x",
        "[",
        "localhost/x",
        "a@localhost",
    ):
        assert client.get("/dashboard", headers={"Host": host}).status_code == 400, host


def test_behind_the_proxy_the_cookie_is_secure(served):
    proxied = {"Host": "review.example", "Origin": "https://review.example"}
    response = served.client(None).post("/sign-in", data={"token": served.token()}, headers=proxied)
    assert "; Secure" in response.headers["set-cookie"] and "strict-transport-security" in response.headers
    assert served.link().startswith("https://review.example/sign-in#")


@pytest.mark.parametrize(("role", "status"), [("application", b"413"), (None, b"401")])
def test_a_large_or_unsigned_body_is_refused_before_it_is_sent(served, role, status):
    token = served.token(role) if role else "wrong"
    head = f"POST /api/questions HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n"
    with socket.create_connection(("127.0.0.1", served.service.settings.port), timeout=20) as connection:
        connection.sendall(f"{head}Content-Length: 1000000000\r\n\r\n".encode())
        assert connection.recv(100).split()[1] == status


def test_a_body_of_unstated_length_is_limited_too(served):
    client = served.client()
    assert client.post("/api/questions", content=iter([b" " * 6_000] * 2)).status_code == 413
    head = b'--b\r\nContent-Disposition: form-data; name="file"; filename="q.csv"\r\n\r\nquestion\n'
    for size, status in {30_000: 303, 60_000: 413}.items():
        body, form = iter([head, b"x" * size, b"\r\n--b--\r\n"]), "multipart/form-data; boundary=b"
        assert client.post("/ask/uploads", content=body, headers={"Content-Type": form}).status_code == status


def test_deep_json_is_refused_in_each_doors_shape(served):
    client, deep = served.client(), {"content": "[" * 4_000 + "]" * 4_000}
    for form in ("application/json", "application/form+json"):
        response = client.post("/api/questions", **deep, headers={"Content-Type": form})
        assert response.status_code == 400 and "nested 32" in response.json()["detail"]
    assert client.post("/v1/chat/completions", **deep).json()["error"]["type"] == "invalid_request_error"
    assert client.post("/api/questions", json={"question": '\\"' + "[" * 500}).is_success


def depth(value):
    inner = value.values() if isinstance(value, dict) else value
    return 1 + max(map(depth, inner), default=0) if isinstance(value, dict | list) else 0


TEXT = st.text('[]{}"\\a', max_size=6)


@given(
    st.recursive(TEXT, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3))
)
def test_nesting_is_counted_outside_strings_alone(value):
    assert nesting(json.dumps(value).encode()) == depth(value)


def test_each_token_has_its_own_rate_and_strangers_theirs(monkeypatch):
    monkeypatch.setattr(guard, "STRANGERS_A_MINUTE", 1)
    with serving(plain_team(saying("#### 4")), rate=12) as served:
        busy, stranger = served.client("application"), served.client(None)
        responses = [busy.get("/v1/models") for _ in range(3)]
        assert [response.status_code for response in responses] == [200, 200, 429]
        assert 1 <= int(responses[-1].headers["retry-after"]) <= 5
        assert responses[-1].json()["error"]["code"] == "rate_limit_exceeded"
        assert [stranger.get("/v1/models").status_code for _ in range(2)] == [401, 429]
        assert served.client().get("/v1/models").status_code == stranger.get("/health").status_code == 200


def test_open_requests_are_limited_and_given_back():
    with serving(plain_team(saying("1", "2", "3")), max_open=1) as served, ThreadPoolExecutor() as pool:
        client = served.client("application")
        held = pool.submit(client.post, "/api/questions", json={"question": "Hard?", "wait": 60})
        tickets = eventually(served.team.inbox.list)
        assert client.get("/v1/models").status_code == 429
        served.team.inbox.answer(tickets[0], "7")
        assert held.result().json()["answer"] == "7"
        assert client.get("/v1/models").status_code == 200


def test_fifty_busy_clients_fit_on_one_key(served):
    clients = [served.client("application", "busy")] * 50
    with ThreadPoolExecutor(50) as pool:
        statuses = pool.map(lambda client: {client.get("/v1/models").status_code for _ in range(6)}, clients)
    assert set().union(*statuses) == {200}


def test_the_reference_describes_the_api_from_this_origin_alone(served):
    client = served.client("application")
    document, page = client.get("/api/openapi.json").json(), client.get("/api/docs").text
    assert {"/api/questions", "/api/tickets", "/v1/chat/completions"} <= document["paths"].keys()
    assert all(path in page for path in document["paths"])
    assert all(re.match("#|/(?!/)", link) for link in re.findall(r'(?:src|href)="([^"]*)"', page))


def test_metrics_count_by_route_and_hold_no_id():
    with serving(plain_team(saying("1", "2", "3"))) as served:
        client = served.client("application")
        id = client.post("/api/questions", json={"question": "Hard?"}).json()["id"]
        eventually(lambda: not client.get(f"/api/questions/{id}").json()["working"])
        text = client.get("/metrics").text
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    values = {(sample.name, *sample.labels.values()): sample.value for sample in samples}
    assert values["handraise_open_tickets",] == values["handraise_asked_questions",] == 1
    assert values["handraise_requests_total", "POST", "/api/questions", "202"] == 1
    assert "/api/questions/{id}" in text and id not in text


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"url": "https://review.example", "token": "short"}, "16 characters"),
        ({"webhook": "http://127.0.0.1:1/"}, "HANDRAISE_WEBHOOK_SECRET"),
        ({"webhook": "ftp://name:hunter2@127.0.0.1/"}, "--webhook"),
        ({"url": "https://review.example/inbox"}, "no path"),
        ({"on_overdue": "release"}, "--deadline"),
        ({"port": 70_000}, "--port"),
    ],
)
def test_a_bad_setting_names_its_cause_and_no_secret(options, cause):
    with pytest.raises(InputError, match=cause) as refused:
        load_service_settings(**options)
    assert "hunter2" not in str(refused.value)


def test_a_list_of_wrong_items_is_refused_at_its_first():
    with pytest.raises(ValidationError) as caught:
        QuestionIn(question="Which?", choices=[1] * 1000, drafts=[1] * 1000)
    assert caught.value.error_count() == 2
