import io
import re
import socket
from datetime import timedelta

import pytest

from rootcase.cases.models.case import now
from rootcase.cases.store.tables import sessions
from rootcase.config.settings import load_settings
from rootcase.console.api.access import MAX_BODY_BYTES, MAX_WRONG_TOKENS, TOKEN_FILE, link
from rootcase.errors import StoreUnavailable, UserError
from rootcase.starter.cli.output.streams import Output
from rootcase.starter.server import app as server
from support.console_api import client_for, reading_app
from support.sample_case import sample_case

TOKEN = "a-token-for-tests"
VERDICT = "/api/cases/c0ffee12/verdict"


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    app, store = reading_app(tmp_path_factory.mktemp("local"))
    store.add(sample_case())
    return client_for(app)


def remote(folder, token=TOKEN, **env):
    app, store = reading_app(folder, on_loopback=False, ROOTCASE_API_TOKEN=token, **env)
    return client_for(app, "http://rootcase.example", {}), store


def sign_in(http):
    """The header that a copy of the cookie would be sent in."""
    return {"Cookie": http.post("/api/session", json={"token": TOKEN}).headers["set-cookie"].split(";")[0]}


def operations(http):
    for path, methods in http.get("/openapi.json").json()["paths"].items():
        if path.startswith("/api/"):
            yield from ((method, re.sub(r"{\w+}", "c0ffee12", path), it) for method, it in methods.items())


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://elsewhere.example"}, 403),
        ({"Origin": "http://localhost:8001"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Host": "elsewhere.example", "Origin": "http://elsewhere.example"}, 400),
    ],
)
def test_another_sites_page_reaches_no_route(local, headers, status):
    answers = [local.request(method, path, headers=headers) for method, path, _ in operations(local)]
    assert {answer.status_code for answer in answers} == {status}


def test_its_own_page_is_let_in_and_a_link_may_lead_to_it(local):
    own = {"Origin": "http://localhost:8000", "Sec-Fetch-Site": "same-origin"}
    assert local.get("/api/inbox", headers=own).headers["cache-control"] == "no-store"
    assert local.get("/api/inbox", headers=own).json()["total"] == 1
    page = local.get("/", headers={"Sec-Fetch-Site": "cross-site"})
    assert "<title>Rootcase" in page.text
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]
    assert local.get("/static/app.js").headers["content-type"].startswith("text/javascript")


def test_bad_requests_are_explained(local):
    as_form = local.post(VERDICT, content='{"decision": "dismiss"}', headers={"Content-Type": "text/plain"})
    assert "application/json" in as_form.json()["detail"]
    assert "`decision`" in local.post(VERDICT, json={"decision": "maybe"}).json()["detail"]
    assert local.post(VERDICT, json={"reason": "x" * MAX_BODY_BYTES}).status_code == 413
    for body in (b"{", b"[" * 50_000, b"\xff", rb'{"decision": "dismiss", "by": "\ud800"}'):
        answer = local.post(VERDICT, content=body, headers={"Content-Type": "application/json"})
        assert answer.status_code in (400, 422) and isinstance(answer.json()["detail"], str)
    assert local.post("/api/cases/nope/verdict", json={"decision": "dismiss"}).status_code == 404
    assert local.post("/api/cases/c0ffee12/proposals/nope", json={"decision": "reject"}).status_code == 404
    assert [local.get(path).status_code for path in (VERDICT, "/api/nope", "/docs")] == [405, 404, 404]


def test_every_answer_is_described(local):
    for _, path, operation in operations(local):
        [content] = operation["responses"]["200"]["content"].values()
        assert content.get("schema") or content.get("itemSchema"), path


def test_off_loopback_every_route_needs_the_token_or_its_cookie(tmp_path):
    http, _ = remote(tmp_path)
    guarded = [(method, path) for method, path, _ in operations(http) if path != "/api/session"]
    assert {http.request(*each).status_code for each in guarded} == {401}
    assert http.get("/").status_code == http.get("/healthz").status_code == 200
    assert http.post("/api/session", json={"token": "wrong"}).status_code == 401
    assert http.get("/api/session").json() == {"token_required": True, "signed_in": False}

    cookie = http.post("/api/session", json={"token": TOKEN}).headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=strict" in cookie and TOKEN not in cookie
    assert http.get("/api/inbox").status_code == 200
    assert http.get("/api/inbox", headers={"Origin": "http://elsewhere.example"}).status_code == 403
    for token, status in ((TOKEN, 200), ("changed", 401)):
        restarted, _ = remote(tmp_path, token)
        assert restarted.get("/api/inbox", headers={"Cookie": cookie.split(";")[0]}).status_code == status
    http.delete("/api/session")
    assert http.get("/api/inbox").status_code == 401
    behind_tls = http.post(
        "/api/session", json={"token": TOKEN}, headers={"Origin": "https://rootcase.example"}
    )
    assert "Secure" in behind_tls.headers["set-cookie"]


def test_signing_out_voids_copies_of_that_cookie_alone_on_every_server(tmp_path, new_store_env):
    env = new_store_env()
    (mine, _), (theirs, _), (second, _) = (remote(tmp_path, **env) for _ in range(3))
    copies = [sign_in(mine), sign_in(mine), sign_in(theirs)]

    def statuses():
        return [second.get("/api/inbox", headers=copy).status_code for copy in copies]

    assert statuses() == [200, 200, 200]
    mine.delete("/api/session")
    copies.append(sign_in(mine))
    assert statuses() == [401, 401, 200, 200]


def test_a_store_that_is_down_signs_nobody_out(tmp_path, monkeypatch):
    http, store = remote(tmp_path)
    sign_in(http)

    def connect():
        raise StoreUnavailable("The store does not answer.")

    with monkeypatch.context() as patch:
        patch.setattr(store.database, "connect", connect)
        assert [http.get("/api/inbox").status_code, http.delete("/api/session").status_code] == [503, 503]
    assert http.get("/api/inbox").status_code == 200


def test_a_cookie_expires_and_guesses_are_limited(tmp_path, monkeypatch):
    http, _ = remote(tmp_path)
    sign_in(http)
    for days, status in ((6, 200), (8, 401)):
        monkeypatch.setattr(sessions, "now", lambda days=days: now() + timedelta(days))
        assert http.get("/api/inbox").status_code == status
    for _ in range(MAX_WRONG_TOKENS):
        assert http.get("/api/inbox", headers={"Authorization": "Bearer wrong"}).status_code == 401
    assert http.post("/api/session", json={"token": TOKEN}).status_code == 429


def test_off_loopback_it_does_not_listen_without_a_token(monkeypatch):
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("It listened."))
    with pytest.raises(UserError, match="Set ROOTCASE_API_TOKEN"):
        server.listen(Output(io.StringIO(), io.StringIO(), False), 0, "0.0.0.0")


def test_a_taken_default_port_gives_way_to_a_free_one(monkeypatch):
    said = io.StringIO()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        monkeypatch.setattr(server, "DEFAULT_PORT", taken.getsockname()[1])
        with server.listen(Output(said, said, False), None) as listener:
            assert listener.getsockname()[1] != server.DEFAULT_PORT
    assert "is taken" in said.getvalue()


def test_on_loopback_a_token_is_made_that_only_the_homes_owner_can_read(tmp_path):
    settings = load_settings(tmp_path, {})
    app, _ = reading_app(tmp_path, ROOTCASE_API_TOKEN="")
    assert client_for(app, headers={}).post(VERDICT, json={"decision": "dismiss"}).status_code == 401
    token = link("http://127.0.0.1", settings).partition("#token=")[2]
    assert client_for(app, headers={"Authorization": f"Bearer {token}"}).get("/api/inbox").status_code == 200
    assert (settings.home / TOKEN_FILE).stat().st_mode & 0o777 == 0o600
