"""What the guard and the ledger cost: python -m benchmarks.registry

The database is SQLite, and the tables are simulated.
"""

import os
import statistics
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from typing import Any

from mlflow.entities.model_registry import ModelVersionTag
from mlflow.store.model_registry.sqlalchemy_store import SqlAlchemyStore

from mlflow_bym2.governance.chain import Entry
from mlflow_bym2.registry import ledger
from mlflow_bym2.registry.client import connect
from mlflow_bym2.registry.database import open_database
from mlflow_bym2.registry.guard import GuardedStore
from mlflow_bym2.schema.ledger import Actor, Decision
from tests.evidence_factory import make_evidence
from tests.fixtures.registry import log_evidence
from tests.fixtures.servers import Server

Figures = Iterator[tuple[str, str]]


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def other_model(store: Any) -> None:
    store.create_registered_model(name := uuid.uuid4().hex)
    store.create_model_version(name, "/models/other")
    store.set_model_version_tag(name, 1, ModelVersionTag("checked", "yes"))
    store.set_registered_model_alias(name, "production", 1)
    store.get_model_version_by_alias(name, "production")
    store.get_registered_model(name)
    store.delete_model_version(name, 1)


def overhead(uri: str) -> Figures:
    """The two take turns. Stock MLflow's database has no triggers."""
    stores = SqlAlchemyStore(f"{uri}-stock"), GuardedStore(uri)
    rounds = [[seconds(partial(other_model, store)) for store in stores] for _ in range(300)]
    stock, guarded = (statistics.median(each) for each in zip(*rounds, strict=True))
    yield (
        "Seven calls on another model: stock MLflow, guarded",
        f"{stock * 1e3:.1f} ms, {guarded * 1e3:.1f} ms ({guarded / stock - 1:+.1%})",
    )


def long_ledger(uri: str) -> Figures:
    with ledger.extending(open_database(uri), "long", Actor(name="validator")) as chain:
        for number in range(100_000):
            chain.append(Entry("commented", 1, f"Remark {number}."))
    yield "Verify 100,000 events", f"{seconds(lambda: connect().verify('long')):.1f} s"


def many_models(uri: str) -> None:
    """200 models of 50 versions. The first is registered in full, and the others are given its state."""
    source = log_evidence(make_evidence()).model_uri
    for _ in range(50):
        connect().register(source, "model-0")
    with open_database(uri).writing() as connection:
        state = ledger.read_state(connection, "model-0")
        for name in (f"model-{number}" for number in range(1, 200)):
            text = state.model_copy(update={"name": name}).model_dump_json()
            connection.execute(ledger.models.insert().values(name=name, state=text, unlocked=False))


def on_server(server: Server) -> Figures:
    def decide(user: str, verb: str, version: int) -> None:
        acknowledged = list(connect().policy("national").gates.listed.bym2)
        decision = Decision(verb=verb, version=version, reason="Timed", acknowledge=acknowledged).model_dump(
            mode="json"
        )
        taken.append(
            seconds(lambda: server.call(user, "decide", name="national", decision=decision).raise_for_status())
        )

    taken: list[float] = []
    for version in 1, 2:
        for user, verb in ("actuary", "submit"), ("validator", "approve"), ("owner", "promote"):
            decide(user, verb, version)
    yield (
        "A decision on 10,816 areas, over HTTP: median, slowest",
        f"{statistics.median(taken):.2f} s, {max(taken):.2f} s",
    )
    visits = [seconds(lambda: server.request("validator", "GET", "/bym2/").raise_for_status()) for _ in range(2)]
    yield "The queue, 200 models of 50 versions: first visit, second", "{:.2f} s, {:.2f} s".format(*visits)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        uri = f"sqlite:///{folder}/mlflow.db"
        os.environ.update(MLFLOW_TRACKING_URI=uri, MLFLOW_TRACKING_USERNAME="actuary")
        connect().register(log_evidence(make_evidence()).model_uri, "long")
        for first in 2022, 2023:
            evidence = make_evidence(side=104, seed=0, periods=tuple(map(str, range(first, first + 3))))
            connect().register(log_evidence(evidence).model_uri, "national")
        found = [*overhead(uri), *long_ledger(uri)]
        many_models(uri)
        with Server(uri, folder) as server:
            found += on_server(server)
    print("| | |\n|---|--:|", *(f"| {name} | {figure} |" for name, figure in found), sep="\n")


if __name__ == "__main__":
    main()
