"""Reading a model's chain, and extending it in the transaction that makes the change."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import sqlalchemy as sa
from pydantic import ValidationError
from sqlalchemy import Connection

from mlflow_bym2.errors import IntegrityError, RefusedError
from mlflow_bym2.governance.chain import Entry, canonical, link, place_of, timestamp
from mlflow_bym2.governance.policy import adopt
from mlflow_bym2.governance.state import ModelState, apply
from mlflow_bym2.registry import database, mirror, triggers
from mlflow_bym2.registry.database import Database
from mlflow_bym2.registry.tables import REVISION, events, models, of_model, registered_models
from mlflow_bym2.schema.ledger import MAX_TEXT, REGISTRY, Actor, Event, EventFilter
from mlflow_bym2.schema.policy import Policy

SYSTEM = Actor(name="mlflow-bym2", authenticated=True)


def parse_state(name: str, text: str) -> ModelState:
    try:
        return ModelState.model_validate_json(text)
    except ValidationError:
        raise IntegrityError(f"The stored state of {name} cannot be read. Run `audit verify`.") from None


def read_state(connection: Connection, name: str) -> ModelState:
    """With no event, if the name is not governed."""
    text = connection.scalar(sa.select(models.c.state).where(models.c.name == name))
    return parse_state(name, text) if text else ModelState(name=name)


def parse_event(row: sa.Row) -> Event:
    try:
        return Event(**dict(zip(_COLUMNS, row, strict=True)) | {"details": json.loads(row.details)})
    except (ValueError, TypeError):
        raise IntegrityError(f"{place_of(row.name, row.seq)} cannot be read: it was edited.") from None


_COLUMNS = events.columns.keys()


def chain_of(name: str) -> sa.Select:
    return sa.select(events).where(events.c.name == name)


def read_event(connection: Connection, name: str, seq: int) -> Event:
    if row := connection.execute(chain_of(name).where(events.c.seq == seq)).first():
        return parse_event(row)
    raise IntegrityError(f"{place_of(name, seq)} is missing from the ledger. Run `audit verify`.")


def read_events(connection: Connection, name: str, where: EventFilter) -> list[Event]:
    column = events.c
    conditions = [
        where.version and column.version == where.version,
        where.action and column.action.in_(where.action),
        where.actor and sa.func.lower(column.actor) == sa.func.lower(where.actor),
        where.since and column.at >= timestamp(where.since),
        where.until and column.at <= timestamp(where.until),
    ]
    query = chain_of(name).where(*(given for given in conditions if isinstance(given, sa.ColumnElement)))
    return [parse_event(row) for row in connection.execute(query.order_by(column.seq.desc()).limit(where.last))][::-1]


class Chain:
    """One model's chain, locked for the length of a transaction."""

    def __init__(self, connection: Connection, name: str, actor: Actor, replayed: ModelState | None = None) -> None:
        self.connection, self.actor = connection, actor
        # MLflow's own writes take the first of these locks, so a promotion cannot race one of them, or a revocation.
        untouched = {"last_updated_time": registered_models.c.last_updated_time}
        connection.execute(sa.update(registered_models).where(of_model(registered_models, name)).values(untouched))
        self._stored = connection.execute(models.update().where(models.c.name == name).values(unlocked=True)).rowcount
        self.model = self._before = replayed or read_state(connection, name)
        last = connection.scalar(
            sa.select(events.c.hash).where(events.c.name == name).order_by(events.c.seq.desc()).limit(1)
        )
        if last != (self.model.head.hash if self.model.head.seq else None):
            raise BrokenChainError(
                f"The ledger of {name} does not end where it did. Run `audit verify`. Only a backup can restore events."
            )
        # A clock that is set back must not reorder history.
        self.now = max(database.now(), self.model.at + timedelta(microseconds=1))
        self.added: list[Event] = []

    def append(self, entry: Entry, actor: Actor | None = None) -> Event:
        event = link(self.model.name, self.model.head, entry, actor or self.actor, self.now)
        self.connection.execute(events.insert(), dict(event, at=timestamp(event.at), details=canonical(event.details)))
        self.model = apply(self.model, event)
        self.added.append(event)
        return event

    def last(self, *conditions: sa.ColumnElement[bool]) -> Event | None:
        query = chain_of(self.model.name).where(events.c.action != "refused", *conditions)
        row = self.connection.execute(query.order_by(events.c.seq.desc()).limit(1)).first()
        return parse_event(row) if row else None

    def close(self) -> None:
        mirror.update(self.connection, self._before, self.model)
        values: dict[str, Any] = {"unlocked": False, "state": self.model.model_dump_json()}
        if self._stored:
            self.connection.execute(models.update().where(models.c.name == self.model.name).values(values))
        elif self.model.head.seq:
            self.connection.execute(models.insert().values(name=self.model.name, **values))


class BrokenChainError(IntegrityError):
    """Nothing can be added to the chain, not even a refusal."""


@contextmanager
def extending(db: Database, name: str, actor: Actor, replayed: ModelState | None = None) -> Iterator[Chain]:
    prepare(db)
    with db.writing() as connection:
        chain = Chain(connection, name, actor, replayed)
        yield chain
        chain.close()
    for event in chain.added:
        for listener in db.listeners:
            listener(event)


@contextmanager
def attempting(db: Database, name: str, actor: Actor, attempt: str, version: int | None = None) -> Iterator[None]:
    """Record any refusal, in a transaction of its own. That of a name not yet governed joins the registry's chain."""
    try:
        check_authenticated(db, actor)
        yield
    except BrokenChainError:
        raise
    except RefusedError as refusal:
        governed = db.governs(name)
        with extending(db, name if governed else REGISTRY, actor) as chain:
            details = {"attempt": attempt} if governed else {"attempt": attempt, "model": name}
            reason = str(refusal).replace("\0", "")[:MAX_TEXT]
            chain.append(Entry("refused", version if version in chain.model.versions else None, reason, details))
        raise


def registry_state(db: Database) -> ModelState:
    if not db.installed:
        return ModelState(name=REGISTRY)
    with db.reading() as connection:
        return read_state(connection, REGISTRY)


def check_authenticated(db: Database, actor: Actor) -> None:
    if not actor.authenticated and registry_state(db).authentication_required:
        raise RefusedError(
            f"This registry has a server, and takes changes only from people who sign in to it. {actor.name} did not. "
            "Set MLFLOW_TRACKING_URI to the server's address."
        )


def prepare(db: Database) -> None:
    """Make or migrate our tables, and put back any trigger that has gone."""
    if db.revision() == REVISION:
        with db.reading() as connection:
            if not triggers.missing(connection):
                return
    with db.altering() as connection:
        restored = triggers.install(connection)
        chain = Chain(connection, REGISTRY, SYSTEM)
        if not chain.model.head.seq:
            chain.append(adopt(Policy(), "The default policy of mlflow-bym2."))
        elif restored:
            chain.append(Entry("triggers_restored", None, "Triggers were missing.", {"triggers": restored}))
        chain.close()


def require_authentication(db: Database) -> None:
    with extending(db, REGISTRY, SYSTEM) as chain:
        if not chain.model.authentication_required:
            chain.append(Entry("authentication_required", None, "A server with authentication was started."))
