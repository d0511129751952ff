"""Tokens, sessions and roles, over every route that the application has."""

import re

import pytest
from fastapi.routing import iter_route_contexts
from scripted import plain_team, saying
from serving import serving
from stored import stored_bytes

from handraise import InputError

HTML = {"Accept": "text/html"}
PUBLIC, ANYONE = {None, "application", "reviewer", "admin"}, {"application", "reviewer", "admin"}
WHO_MAY = {
    r"/(health|sign-in|favicon\.ico)": PUBLIC,
    r"/(|sign-out|metrics|openapi\.json|api/openapi\.json|api/docs)": ANYONE,
    r"/api/routes/.+|POST /inbox/routes": {"admin"},
    r"/dashboard/rollback|/ask/uploads/[^/]+/forget": {"admin"},
    r"/(inbox|api/tickets|api/routes|answers|api/answers|dashboard|traces)(/.*)?": {"reviewer", "admin"},
    r"/(ask|advice|v1|api/questions|api/checks|api/advice)(/.*)?": {"application", "admin"},
}
"""The first match counts. A route that none matches fails the tests until it is given its roles here."""


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with serving(plain_team(saying("#### 4"), home=tmp_path_factory.mktemp("home"))) as served:
        yield served


def routes(app):
    found = [
        (method, re.sub(r"{[^}]+}", "0123456789ab", route.path))
        for route in iter_route_contexts(app.routes)
        for method in route.methods or ()
    ]
    assert len(found) > 45
    return [(method, path, who_may(method, path)) for method, path in found]


def who_may(method, path):
    return next(
        who for p, who in WHO_MAY.items() if re.fullmatch(p, path) or re.fullmatch(p, f"{method} {path}")
    )


def signed_in(served, token):
    browser = served.client(None)
    assert browser.post("/sign-in", data={"token": token}).status_code == 303
    return browser


def csrf_of(browser):
    return re.search(r'name="csrf" content="(\w+)"', browser.get("/api/docs").text)[1]


@pytest.mark.parametrize("role", [None, "application", "reviewer", "admin"])
def test_every_route_refuses_the_wrong_role_and_admits_the_right_one(served, role):
    client = served.client(role)
    for method, path, allowed in routes(served.app):
        status = client.request(method, path, json={} if method == "POST" else None).status_code
        if role not in allowed:
            assert status == (403 if role else 401), (method, path)
        elif (method, path) != ("POST", "/sign-in"):
            assert status not in (401, 403) and status < 500, (method, path)


def test_every_route_that_changes_something_needs_the_sessions_csrf_token(served):
    browser, other = (signed_in(served, served.token()) for _ in range(2))
    own, foreign = csrf_of(browser), csrf_of(other)
    changing = [(m, path) for m, path, who in routes(served.app) if m != "GET" and who != PUBLIC]
    for method, path in sorted(changing, key=lambda each: each[1] == "/sign-out"):
        for wrong in ({}, {"data": {"csrf": foreign}}, {"headers": {"X-CSRF-Token": foreign}}):
            assert browser.request(method, path, **wrong).status_code == 403, path
        right = browser.request(method, path, headers={"X-CSRF-Token": own})
        assert right.status_code not in (401, 403), path


def test_a_request_from_another_site_is_refused_even_at_sign_in(served):
    for foreign in ({"Origin": "http://other.example"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}):
        response = served.client(None).post("/sign-in", data={"token": served.token()}, headers=foreign)
        assert response.status_code == 403 and "set-cookie" not in response.headers


def test_a_browser_is_sent_to_sign_in_and_then_back_but_never_elsewhere(served):
    browser = served.client(None)
    assert browser.get("/dashboard", headers=HTML).headers["location"] == "/sign-in?next=%2Fdashboard"
    for wanted, landed in {"/dashboard": "/dashboard", "//a.example": "/", "/\\a.example": "/"}.items():
        response = browser.post("/sign-in", data={"token": served.token(), "next": wanted})
        assert response.headers["location"] == landed
    assert {"httponly", "samesite=lax"} <= set(response.headers["set-cookie"].lower().split("; "))


def test_a_link_signs_in_once_and_is_neither_a_token_nor_a_cookie(served):
    code, name = served.link("reviewer").partition("#")[2], f"handraise_{served.service.settings.port}"
    for headers in ({"Authorization": f"Bearer {code}"}, {"Cookie": f"{name}={code}"}):
        assert served.client(None).get("/dashboard", headers=headers).status_code == 401
    browser = signed_in(served, code)
    assert (browser.get("/dashboard").status_code, browser.get("/ask").status_code) == (200, 403)
    for used in (code, browser.cookies[name]):
        assert served.client(None).post("/sign-in", data={"token": used}).status_code == 401


@pytest.mark.parametrize("end", ["revoke", "replace"])
def test_sessions_and_links_end_with_their_token(served, end):
    client, link = served.client("reviewer", end), served.link("reviewer", end)
    browser = signed_in(served, served.token("reviewer", end))
    assert client.get("/dashboard").status_code == browser.get("/dashboard").status_code == 200
    served.tokens.revoke(end) if end == "revoke" else served.tokens.create(end, "reviewer", replace=True)
    assert client.get("/dashboard").status_code == browser.get("/dashboard").status_code == 401
    assert browser.post("/sign-in", data={"token": link.partition("#")[2]}).status_code == 401
    with pytest.raises(InputError, match="taken"):
        served.tokens.create(end, "application")


def test_a_copied_cookie_dies_with_sign_out_or_age(served, pass_time):
    browser = signed_in(served, served.token())
    copy = {"Cookie": "; ".join(f"{name}={value}" for name, value in browser.cookies.items())}
    assert served.client(None).get("/dashboard", headers=copy).status_code == 200
    browser.post("/sign-out", data={"csrf": csrf_of(browser)})
    assert served.client(None).get("/dashboard", headers=copy).status_code == 401
    cookie = served.tokens.sign_in(served.token())
    pass_time(13 * 86400)
    assert served.tokens.session(cookie)
    pass_time(2 * 86400)
    assert served.tokens.session(cookie) is None


def test_the_admins_sessions_end_when_the_environments_token_changes():
    team = plain_team(saying("#### 4"))
    with serving(team, token="the first") as served:
        cookie = served.tokens.sign_in("the first")
    for token, alive in {"the first": True, "the second": False, None: False}.items():
        with serving(team, token=token) as served:
            assert bool(served.tokens.session(cookie)) == bool(served.tokens.bearer("the first")) == alive
            assert served.tokens.bearer("") is None


def test_only_hashes_are_stored(served):
    token, code = served.token("application"), served.link().partition("#")[2]
    secrets = [token, code, served.tokens.sign_in(token)]
    stored = stored_bytes(served.team.home.path)
    assert b"application" in stored and not any(secret.encode() in stored for secret in secrets)


@pytest.mark.parametrize(
    ("name", "role"), [("", "admin"), ("a b", "admin"), ("admin", "reviewer"), ("a", "x")]
)
def test_a_bad_name_or_role_is_refused(served, name, role):
    with pytest.raises(InputError):
        served.tokens.create(name, role, replace=True)
