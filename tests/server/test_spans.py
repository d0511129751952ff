"""OpenTelemetry spans, from a real process to a collector of our own on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

import httpx
import pytest
from fake_openai import FakeOpenAI, error
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from scripted import plain_team, saying
from serve_process import ADMIN, ServeProcess
from serving import eventually

from handraise import tracing
from handraise.cli.span_export import export_spans

CALLERS_TRACE, CALLERS_SPAN = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"


class Collector(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.bodies.append(body)
        for part in ExportTraceServiceRequest.FromString(body).resource_spans:
            self.server.service = attributes(part.resource)["service.name"]
            self.server.spans += [span for scope in part.scope_spans for span in scope.spans]
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


def attributes(of):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in of.attributes}


@pytest.fixture
def collector(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Collector) as server:
        server.bodies, server.spans = [], []
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def serve_one_hard_question():
    numbers = count()
    with (
        FakeOpenAI(
            lambda call: error(400, "a private fault") if "Fails" in call.prompt else f"#### {next(numbers)}"
        ) as provider,
        ServeProcess(
            *("--model", f"openai:fake@{provider.url}", "--kind", "number"),
            *("--encoder", "none", "--policy", "margin", "--audit-rate", "0"),
        ) as server,
        httpx.Client(
            base_url=f"http://127.0.0.1:{server.port}",
            headers={"Authorization": f"Bearer {ADMIN}"},
            timeout=60,
        ) as client,
    ):
        parent = {"traceparent": f"00-{CALLERS_TRACE}-{CALLERS_SPAN}-01"}
        id = client.post("/api/questions", json={"question": "A private matter?"}, headers=parent).json()[
            "id"
        ]
        ticket = eventually(lambda: client.get(f"/api/questions/{id}").json()["ticket"])
        assert (
            client.post("/api/questions", json={"question": "Fails?", "wait": 30}).json()["status"]
            == "failed"
        )
        assert "private matter" in client.get("/traces?q=private").text
        assert client.post(f"/api/tickets/{ticket}/answer", json={"text": "7, private"}).is_success
        server.process.terminate()  # which sends what is still queued
        server.process.wait()
    return id, ticket


def test_a_request_its_question_its_model_calls_and_its_ticket_are_one_trace_without_text(collector):
    id, ticket = serve_one_hard_question()
    spans = [span for span in collector.spans if span.trace_id.hex() == CALLERS_TRACE]
    parents = {span.span_id.hex(): span.name for span in spans} | {CALLERS_SPAN: "caller"}
    assert {(parents[span.parent_span_id.hex()], span.name) for span in spans} == {
        ("caller", "POST /api/questions"),
        ("POST /api/questions", "question"),
        ("question", "chat fake"),
        ("question", "ticket"),
    }
    about = {span.name: attributes(span) for span in spans}
    calls = [attributes(span) for span in spans if span.name == "chat fake"]
    tokens = sum(call["gen_ai.usage.input_tokens"] + call["gen_ai.usage.output_tokens"] for call in calls)
    assert about["question"]["handraise.question.tokens"] == tokens > 0
    assert about["question"]["handraise.episode.id"] == id and collector.service == "handraise"
    assert (calls[0]["gen_ai.provider.name"], calls[0]["gen_ai.request.model"]) == ("openai", "fake")
    assert (about["ticket"]["handraise.ticket.id"], about["ticket"]["handraise.ticket.outcome"]) == (
        ticket,
        "answered",
    )
    assert {span.name for span in collector.spans if "error.type" in attributes(span)} == {
        "question",
        "chat fake",
    }
    assert not any(secret in body for body in collector.bodies for secret in (b"private", ADMIN.encode()))


def test_a_programs_own_provider_gets_a_files_spans_with_the_messages_if_it_asks(monkeypatch):
    (provider := TracerProvider()).add_span_processor(SimpleSpanProcessor(kept := InMemorySpanExporter()))
    monkeypatch.setattr(
        "opentelemetry.trace.get_tracer_provider", lambda: provider
    )  # it can be set only once
    monkeypatch.setattr(tracing, "tracer", provider.get_tracer("handraise"))
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true")
    with plain_team(saying("#### 4")) as team, tracing.tracer.start_as_current_span("own") as own:
        for _ in range(2):
            team.run(["One?", "Two?"])
    spans = kept.get_finished_spans()
    assert [span.parent for span in spans if span.name == "question"] == [own.get_span_context()] * 2
    call = next(span.attributes for span in spans if span.name == "chat scripted")
    assert "One?" in json.loads(call["gen_ai.input.messages"])[-1]["parts"][0]["content"]
    assert json.loads(call["gen_ai.output.messages"])[0]["parts"] == [{"type": "text", "content": "#### 4"}]


@pytest.mark.parametrize(
    ("name", "value", "warning"),
    [
        ("OTEL_SDK_DISABLED", "true", ""),
        ("OTEL_TRACES_EXPORTER", "none", ""),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc", "http/protobuf"),
    ],
)
def test_the_standard_variables_turn_it_off(collector, monkeypatch, caplog, name, value, warning):
    monkeypatch.setenv(name, value)
    export_spans()
    assert not tracing.is_on() and warning in caplog.text and bool(warning) == bool(caplog.text)
