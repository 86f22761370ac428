"""Many clients at once, and a server or database that stops under them."""

import itertools
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import requests
import sqlalchemy as sa

from mlflow_bym2.errors import RefusedError
from mlflow_bym2.registry.database import open_database
from mlflow_bym2.registry.local import LocalRegistry
from mlflow_bym2.schema.ledger import Actor, Decision
from tests.fixtures.servers import Server, postgres_programs, running_postgres, wait_until

CLIENTS, VERSIONS = 16, 3
ROLES = {"submit": "actuary", "approve": "validator", "revoke": "validator", "promote": "owner", "rollback": "owner"}
VERBS = ["submit", "approve", "promote"] * 3 + ["revoke", "rollback"]
AGREEMENT = sa.text(
    "SELECT (SELECT version FROM registered_model_aliases WHERE name = 'motor'), (SELECT version FROM bym2_events "
    "WHERE name = 'motor' AND action IN ('promoted', 'rolled_back') ORDER BY seq DESC LIMIT 1)"
)


class Race:
    """Clients that each send random decisions, and a watcher that reads alias and ledger in one statement."""

    def __init__(self, database, send, gates):
        self.engine, self.send, self.gates = sa.create_engine(database, poolclass=sa.NullPool), send, gates
        self.acknowledged, self.verbs, self.seen, self.over = [], set(), set(), threading.Event()

    def __enter__(self):
        self.pool = ThreadPoolExecutor(CLIENTS + 1)
        self.running = [self.pool.submit(self.watch), *(self.pool.submit(self.client, n) for n in range(CLIENTS))]
        return self

    def __exit__(self, failure, *_):
        try:
            if not failure:  # By chance, a short race may lack its rarest decisions.
                wait_until(lambda: self.verbs == set(ROLES) or any(f.done() for f in self.running), "every verb")
        finally:
            self.over.set()
            self.pool.shutdown()
        for future in self.running:
            future.result()

    def client(self, number):
        rng = random.Random(number)
        for count in itertools.takewhile(lambda _: not self.over.is_set(), range(5000)):
            verb, reason = rng.choice(VERBS), f"Request {count} of client {number}."
            version = None if verb == "rollback" else rng.randint(1, VERSIONS)
            decision = {"verb": verb, "version": version, "reason": reason, "acknowledge": self.gates}
            if self.send(ROLES[verb], decision):
                self.acknowledged.append(reason)
                self.verbs.add(verb)

    def watch(self):
        while not self.over.wait(0.02):
            with suppress(sa.exc.OperationalError), self.engine.connect() as connection:
                self.seen.add(tuple(connection.execute(AGREEMENT).one()))

    def run_for(self, decisions):
        goal = len(self.acknowledged) + decisions
        wait_until(lambda: len(self.acknowledged) >= goal or any(f.done() for f in self.running), "more decisions")

    def check(self, registry):
        events = [event for event in registry.events("motor") if event.action != "refused"]
        reasons = [event.reason for event in events if event.reason.startswith("Request")]
        assert set(self.acknowledged) <= set(reasons) and len(reasons) == len(set(reasons))
        assert len(self.seen) > 1 and all(alias == ledger for alias, ledger in self.seen)
        assert {"promoted", "revoked", "rolled_back"} <= {event.action for event in events}
        assert registry.verify("motor").findings == ()


@pytest.fixture
def registry_uri(each_database):
    return each_database


def with_versions(add_version):
    versions = [add_version() for _ in range(VERSIONS)]
    return list(versions[0].gates)


def test_sixteen_embedded_clients_leave_alias_and_ledger_in_agreement(registry, registry_uri, add_version):
    def send(user, decision):
        with suppress(RefusedError):
            return LocalRegistry(open_database(registry_uri), Actor(name=user)).settle("motor", Decision(**decision))

    with Race(registry_uri, send, with_versions(add_version)) as race:
        race.run_for(120)
    race.check(registry)


def over_http(server):
    def send(user, decision):
        try:
            status = server.call(user, "decide", name="motor", decision=decision).status_code
        except requests.RequestException:
            status = 503
        if status >= 500:
            time.sleep(0.5)
        return status == 200

    return send


@pytest.mark.slow
def test_no_acknowledged_decision_is_lost_when_the_server_is_killed_in_mid_write(
    registry, registry_uri, add_version, tmp_path
):
    gates = with_versions(add_version)
    with Server(registry_uri, tmp_path) as server, Race(registry_uri, over_http(server), gates) as race:
        for _ in range(4):
            race.run_for(25)
            server.kill()
            server.start()
        race.run_for(25)
    race.check(registry)


@pytest.mark.slow
@pytest.mark.parametrize("each_database", ["postgresql"], indirect=True)
def test_the_server_outlives_a_crash_of_postgresql_and_loses_no_decision(registry, add_version, tmp_path, monkeypatch):
    with running_postgres(postgres_programs()) as cluster:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := cluster.create())
        gates = with_versions(add_version)
        with Server(uri, tmp_path) as server, Race(uri, over_http(server), gates) as race:
            for _ in range(3):
                race.run_for(30)
                cluster.crash()
                assert server.call("owner", "status", name="motor").status_code >= 500
                cluster.start()
            race.run_for(30)
        race.check(registry)
