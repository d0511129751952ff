"""The API's reference says what the service does."""

import html
import json
import re
import runpy
import subprocess

import pytest
from jsonschema import Draft202012Validator
from manual import ROOT
from scripted import plain_team, saying
from serving import serving

from handraise.server import openapi
from handraise.server.api_routes import routes_of
from handraise.server.app import ROUTERS

API = openapi.describe(ROUTERS)
ROUTES = {route.operation["operationId"]: route for group in routes_of(API).values() for route in group}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with serving(plain_team(saying("#### 391"), home=tmp_path_factory.mktemp("home"))) as served:
        yield served


def validate(value, schema):
    Draft202012Validator(schema | {"components": API["components"]}).validate(value)


def check_reply(route, status, reply):
    documented = route.operation["responses"].get(str(status))
    assert documented, (route.method, route.path, status)
    for part in documented.get("content", {}).values():
        validate(reply, part["schema"])


def check_calls(calls):
    assert calls.keys() == ROUTES.keys(), "call each route in scripts/api_examples.py, and run it"
    for name, route in ROUTES.items():
        assert any(call["status"] < 300 for call in calls[name].values())
        for call in calls[name].values():
            check_reply(route, call["status"], call["reply"])
            if call["body"] and call["status"] != 422:
                validate(call["body"], route.body["schema"])


def test_every_route_has_an_example_that_fits_its_schemas():
    check_calls(json.loads(openapi.EXAMPLES.read_text("utf-8")))


def test_the_examples_calls_still_work_and_get_the_documented_replies():
    check_calls(runpy.run_path(str(ROOT / "scripts/api_examples.py"))["record"]())


@pytest.mark.parametrize("role", [None, "application", "reviewer", "admin"])
def test_roles_and_errors_are_the_documented_ones(served, role):
    client = served.client(role)
    for route in ROUTES.values():
        bodies = [None, {}, {"unknown": 1}, *(e["value"] for e in route.body.get("examples", {}).values())]
        paths = sorted({re.sub(r"{\w+}", id, route.path) for id in ("7", "no-such-id")})
        is_refused = bool(route.roles) and role not in route.roles
        for body in bodies if route.body and not is_refused else [None]:
            for path in paths[:1] if is_refused else paths:
                response = client.request(route.method, path, json=body)
                is_text = route.path == "/metrics" and response.is_success
                reply = response.text if is_text or not response.content else response.json()
                check_reply(route, response.status_code, reply)
                assert (response.status_code in (401, 403)) == is_refused


def test_it_has_no_names_from_inside():
    text, schemas = json.dumps(API), API["components"]["schemas"]
    assert {*re.findall(r"#/components/schemas/([^\"]+)", text)} == schemas.keys()
    assert {*openapi.PUBLIC_NAMES.values()} <= schemas.keys()
    assert not [name for name in schemas if re.search(r"(In|Out|Body|View|Input|Output)$|_|-", name)]
    assert not re.findall(r"(?i:episode|handraise\.server)|\bNone\b|_api_|_v1_", text)
    for route in ROUTES.values():
        assert all(
            each.get("description") for each in [route.operation, *route.operation.get("parameters", ())]
        )
    assert schemas["Ticket"]["properties"]["revision"]["description"].startswith("Send it with a correction")


def test_the_pages_first_example_can_be_pasted_into_a_shell(served):
    page = served.client("reviewer").get("/api/docs").text
    assert all(f'id="{anchor}"' in page for anchor in re.findall(r'href="#(\w+)"', page))
    assert "Role: application or admin" in page and page.count("<summary>Example") >= len(ROUTES)
    command = html.unescape(re.sub("<[^>]+>", "", re.search("<pre>(.*?)</pre>", page, re.S)[1]))
    shell = f"TOKEN={served.token('application')}; unset http_proxy; {command}"
    assert json.loads(subprocess.check_output(shell, shell=True))["answer"] == "391"
