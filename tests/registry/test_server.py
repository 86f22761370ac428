"""`mlflow-bym2 serve`, over HTTP: raw REST, its administrator, its artifact store and its webhooks."""

import json
import queue
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from mlflow import MlflowClient

import mlflow_bym2 as bym2
from mlflow_bym2.registry.client import connect
from mlflow_bym2.registry.interface import NoGuardError, NotFoundError
from mlflow_bym2.schema.ledger import MAX_REQUEST_BYTES, REGISTRY, Decision
from tests.fixtures.servers import Server

REST = "/api/2.0/mlflow"
FILES = "/api/2.0/mlflow-artifacts/artifacts/"


@pytest.fixture(scope="module")
def on_postgres(postgres, tmp_path_factory):
    with Server(postgres.create(), tmp_path_factory.mktemp("on_postgres")) as running:
        yield running


@pytest.fixture
def host(request):
    return request.getfixturevalue(getattr(request, "param", "server"))


both = pytest.mark.parametrize("host", ["server", "on_postgres"], indirect=True)


@pytest.fixture
def registry_uri(host):
    return host.url


@pytest.fixture
def name(fresh_name, add_version, release):
    """A model whose version 1 is live, and whose version 2 is a draft."""
    release(add_version(name=fresh_name).version, fresh_name)
    return add_version(name=fresh_name).name


@contextmanager
def listener(status):
    """A server on loopback that answers every POST with `status`. Yields its address and the bodies that it got."""
    bodies = queue.Queue()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(status)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", bodies
        server.shutdown()


@both
def test_raw_rest_puts_nothing_live_even_for_the_administrator(registry, host, name):
    attempts = [
        ("POST", "/registered-models/alias", {"alias": "production", "version": "2"}),
        ("POST", "/registered-models/alias", {"alias": "PRODUCTION", "version": "2"}),
        ("DELETE", "/registered-models/alias", {"alias": "production"}),
        (
            "POST",
            "/model-versions/transition-stage",
            {"version": "2", "stage": "Production", "archive_existing_versions": True},
        ),
        ("POST", "/model-versions/set-tag", {"version": "2", "key": "bym2.state", "value": "approved"}),
        ("DELETE", "/model-versions/delete", {"version": "1"}),
        ("DELETE", "/registered-models/delete", {}),
    ]
    for prefix in REST, "/ajax-api/2.0/mlflow":
        for method, path, body in attempts:
            assert host.request("admin", method, prefix + path, json={"name": name} | body).status_code == 403, path
    refusals = registry.events(name, action="refused")
    assert [(event.actor, event.authenticated) for event in refusals] == [("admin", True)] * 2 * len(attempts)
    assert (registry.live(name), registry.verify(name).findings) == (1, ())


@both
def test_nobody_can_write_into_a_versions_folder_or_delete_it(registry, host, name):
    folder = MlflowClient().get_model_version_download_uri(name, 1).removeprefix("mlflow-artifacts:/").strip("/")
    attempts = [
        ("PUT", f"{folder}/evidence/table.parquet"),
        ("PUT", f"{folder}/extra.py"),
        ("DELETE", f"{folder}/MLmodel"),
        ("DELETE", folder),
        ("DELETE", folder.rpartition("/")[0]),
    ]
    for method, path in attempts:
        assert host.request("admin", method, FILES + path, data=b"other").status_code == 403, path
    assert [event.actor for event in registry.events(name, action="refused")] == ["admin"] * len(attempts)
    assert registry.verify(name).findings == ()
    assert bym2.load_model(f"models:/{name}@production").territory_relativities().height == 225


@both
def test_a_database_that_has_been_served_takes_no_decision_from_an_embedded_client(registry, host, name):
    with pytest.raises(bym2.RefusedError, match="sign in"):
        connect(host.database).decide(name, Decision(verb="submit", version=2, reason="Behind the server's back"))
    (refusal,) = registry.events(name, action="refused")
    assert (refusal.authenticated, registry.status(name, 2).state) == (False, "draft")


def test_nothing_is_served_without_a_login(host, name, monkeypatch):
    for method, path in ("POST", "/api/2.0/bym2/queue"), ("GET", "/bym2/"), ("GET", f"/bym2/models/{name}/versions/1"):
        assert host.request(None, method, path, json={}).status_code == 401
    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", "not the password")
    with pytest.raises(bym2.RefusedError, match="Sign in"):
        bym2.show(name)


def test_a_user_who_may_not_read_a_model_gets_nothing_of_it_from_the_api(registry, name, act_as):
    act_as("outsider")
    calls = [registry.status, registry.versions, registry.events, registry.policy_status, registry.verify]
    for call in (*calls, lambda name: registry.evidence(name, 1), lambda name: bym2.comment(name, 1, "Hello")):
        with pytest.raises(NotFoundError):
            call(name)
    assert (registry.queue().models, registry.heads()) == ((), {})


def test_a_request_that_is_too_large_malformed_or_from_a_page_decides_nothing(registry, host, name):
    decision = {"verb": "submit", "version": 2, "reason": "Ready"}
    answers = [
        host.call("actuary", "decide", name=name, decision=decision | {"reason": "x" * MAX_REQUEST_BYTES}),
        host.call("actuary", "decide", name=name, decision=decision | {"reason": "x" * 10_001}),
        host.call("actuary", "decide", name=name, decision=decision | {"actor": "validator"}),
        host.call("actuary", "settle", name=name, decision=decision),
        host.request(
            "actuary",
            "POST",
            "/api/2.0/bym2/decide",
            json={"name": name, "decision": decision},
            headers={"Origin": host.url},
        ),
    ]
    assert [answer.status_code for answer in answers] == [413, 400, 400, 404, 403]
    assert registry.status(name, 2).state == "draft"


def test_the_commands_work_over_http_and_a_repeated_request_makes_one_decision(registry, name, run, act_as):
    start = len(registry.events(name))
    for gate in registry.status(name, 2).failing:
        act_as("owner")
        run("waive", name, 2, "--gate", gate, "--reason", "Known")
        start += 1
    warnings = [text for gate in registry.status(name, 2).warnings for text in ("--acknowledge", gate)]
    steps = [
        ("actuary", "submit", 2),
        ("validator", "approve", 2, *warnings),
        ("owner", "promote", 2),
        ("owner", "rollback"),
    ]
    for user, verb, *rest in steps:
        act_as(user)
        for _ in range(2):
            run(verb, name, *rest, "--reason", "Sent twice")
    assert [e.action for e in registry.events(name)[start:]] == ["submitted", "approved", "promoted", "rolled_back"]
    act_as("validator")
    assert [w["need"]["action"] for w in run("list", "--json")["waiting"] if w["name"] == name] == ["ratify"]
    assert run("export", name, "--to", "table.csv", "--json")["version"] == 1
    assert run("audit", "verify", name, "--json")["unauthenticated"] == 0
    assert {check["status"] for check in run("doctor", "--json")["checks"]} <= {"pass", "warn"}


def test_a_policy_needs_an_administrator_and_a_second_person_and_then_binds(name, run, act_as, release, tmp_path):
    run("policy", "owner", name, "owner", "--reason", "Mine", status=1)
    act_as("admin")
    run("policy", "owner", name, "owner", "--reason", "Head of pricing")
    act_as("actuary")
    (file := tmp_path / "policy.toml").write_text(run("policy", "show", name).replace("approvals = 1", "approvals = 2"))
    digest = run("policy", "set", name, "--file", file, "--reason", "Two pairs of eyes", "--json")["proposal"]["digest"]
    for user, status in ("actuary", 1), ("validator", 1), ("owner", 0):
        act_as(user)
        run("policy", "confirm", name, "--digest", digest, "--reason", "Agreed", status=status)
    with pytest.raises(bym2.RefusedError, match="1 of 2 approvals"):
        release(2, name)


def test_decisions_reach_mlflows_webhooks(host, name, release):
    events = [{"entity": "MODEL_VERSION_TAG", "action": "SET"}, {"entity": "MODEL_VERSION_ALIAS", "action": "CREATED"}]
    with listener(200) as (url, bodies):
        hook = host.administer(f"{REST}/webhooks", name=name, url=url, events=events)["webhook"]["webhook_id"]
        release(2, name)
        heard = set()
        while not heard >= {("submitted", "actuary"), ("approved", "validator"), ("promoted", "owner"), "production"}:
            data = bodies.get(timeout=30)["data"]
            assert (data["name"], data["version"]) == (name, "2")
            event = json.loads(data.get("value", "{}"))
            heard.add(data.get("alias") or (event["action"], event["actor"]))
        assert host.request("admin", "DELETE", f"{REST}/webhooks/{hook}").ok


def test_a_registry_with_no_guard_is_named_as_such_before_any_work(registry, monkeypatch, tmp_path, small_book):
    with listener(404) as (url, _):
        for uri in url, (tmp_path / "mlruns").as_uri():
            monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
            with pytest.raises(NoGuardError, match="no guard"):
                bym2.refresh(**small_book, name="motor")
            assert bym2.doctor().exit_status == 1


def test_serve_has_no_default_password_and_writes_nothing_without_one(run, tmp_path, monkeypatch):
    monkeypatch.setattr("mlflow_bym2.jobs.serve.registry_uri", lambda: f"sqlite:///{tmp_path / 'new.db'}")
    monkeypatch.delenv("MLFLOW_AUTH_ADMIN_PASSWORD", raising=False)
    assert "no default password" in run("serve", status=2)
    assert list(tmp_path.iterdir()) == []


def test_anyone_can_verify_the_registrys_own_chain_against_an_administrators_checkpoint(name, act_as):
    act_as("admin")
    head = connect().heads()[REGISTRY]
    act_as("validator")
    assert connect().verify(REGISTRY, [head]).ok
    assert REGISTRY in connect().heads()
