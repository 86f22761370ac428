"""The registry's own copy of each version's files, and the verdicts that it computes from them.

Both are cached by the hashes of what they are made from, so neither can go stale.
"""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from threading import Lock
from typing import Any

import sqlalchemy as sa
from cachetools import LRUCache, cached
from sqlalchemy import Connection
from sqlalchemy.dialects import postgresql, sqlite

from mlflow_bym2.errors import IntegrityError, examples
from mlflow_bym2.flavor import EVIDENCE_DIR
from mlflow_bym2.governance.chain import digest_of, place_of
from mlflow_bym2.governance.gates import GATES, evaluate
from mlflow_bym2.governance.state import ModelState
from mlflow_bym2.registry import tables
from mlflow_bym2.registry.ledger import read_event
from mlflow_bym2.schema.evidence import Baseline, Baselines, Evidence, sha256
from mlflow_bym2.schema.verdict import GateResult

UNWAIVABLE = frozenset(name for name, gate in GATES.items() if not gate.waivable)


@dataclass(frozen=True)
class Registration:
    """What the ledger says of a version's files."""

    source: str
    location: str
    run_id: str | None
    files: dict[str, str]


def registration(connection: Connection, model: ModelState, number: int) -> Registration:
    version = model.versions[number]
    details: dict[str, Any] = read_event(connection, model.name, version.registered_seq).details
    if digest_of(details.get("files")) != version.model:
        raise IntegrityError(f"{place_of(model.name, version.registered_seq)} was edited. Run `audit verify`.")
    return Registration(details.get("source", ""), details.get("location", ""), details.get("run_id"), details["files"])


def store(connection: Connection, contents: Iterable[bytes]) -> None:
    """A file that several versions share, such as the map, is stored once. One that was damaged is replaced."""
    insert = (sqlite if connection.dialect.name == "sqlite" else postgresql).insert(tables.files)
    stored, sound = tables.files.c.content, insert.excluded.content
    upsert = insert.on_conflict_do_update(index_elements=["sha256"], set_={"content": sound}, where=stored != sound)
    for digest, content in sorted({sha256(content): content for content in contents}.items()):
        connection.execute(upsert, {"sha256": digest, "content": content})


def fetch(connection: Connection, hashes: Mapping[str, str]) -> dict[str, bytes]:
    query = sa.select(tables.files).where(tables.files.c.sha256.in_(set(hashes.values())))
    rows = connection.execute(query)
    sound = {digest: content for digest, content in rows if isinstance(content, bytes) and sha256(content) == digest}
    if damaged := [name for name, digest in hashes.items() if digest not in sound]:
        raise IntegrityError(f"The registry's copy of {examples(damaged)} is missing or changed. Run `audit repair`.")
    return {name: sound[digest] for name, digest in hashes.items()}


def within_evidence[T](files: Mapping[str, T]) -> dict[str, T]:
    prefix = f"{EVIDENCE_DIR}/"
    return {name.removeprefix(prefix): value for name, value in files.items() if name.startswith(prefix)}


def evidence_files(connection: Connection, model: ModelState, number: int) -> dict[str, bytes]:
    return fetch(connection, within_evidence(registration(connection, model, number).files))


@cached(LRUCache(12), lambda _connection, model, number: model.versions[number].model, Lock())
def evidence(connection: Connection, model: ModelState, number: int) -> Evidence:
    return Evidence.from_files(evidence_files(connection, model, number))


def verdict(connection: Connection, model: ModelState, number: int, now: datetime) -> dict[str, GateResult]:
    """The gates of a version against whatever is live now."""
    return judge(connection, model, evidence(connection, model, number), model.versions[number].model, number, now)


def _grounds(
    _connection: Connection, model: ModelState, _candidate: Evidence, digest: str, number: int, now: datetime
) -> Hashable:
    against = tuple((role, other, model.versions[other].model) for role, other in model.baselines(number, now).items())
    return digest, model.policy_digest, against


@cached(LRUCache(256), _grounds, Lock())
def judge(
    connection: Connection, model: ModelState, candidate: Evidence, _digest: str, number: int, now: datetime
) -> dict[str, GateResult]:
    roles = model.baselines(number, now).items()
    baselines = {role: Baseline(other, evidence(connection, model, other)) for role, other in roles}
    return evaluate(candidate, model.policy.gates, Baselines(**baselines))
