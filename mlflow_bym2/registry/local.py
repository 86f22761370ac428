"""The registry as a database opened by this process: an embedded client's, or the server's own."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from functools import cache

import sqlalchemy as sa
from sqlalchemy import Connection

from mlflow_bym2.errors import InputError, UnavailableError
from mlflow_bym2.governance import standing, workflow
from mlflow_bym2.governance.case import Case
from mlflow_bym2.governance.chain import Entry, canonical
from mlflow_bym2.governance.policy import change_policy, stated
from mlflow_bym2.governance.state import ModelState
from mlflow_bym2.registry import admission, artifacts, audit, copies, database, health, ledger
from mlflow_bym2.registry.database import Database
from mlflow_bym2.registry.interface import NotFoundError, Registry
from mlflow_bym2.registry.names import check_spelling
from mlflow_bym2.registry.tables import events, models
from mlflow_bym2.schema.evidence import Evidence
from mlflow_bym2.schema.health import Health
from mlflow_bym2.schema.ledger import REGISTRY, Actor, Decision, Event, EventFilter, Head, Report, Verification
from mlflow_bym2.schema.policy import Policy, PolicyChange, PolicyStatus
from mlflow_bym2.schema.status import Queue, VersionStatus, VersionSummary

_NEED_FILES = ("submit", "approve", "promote", "rollback")


class LocalRegistry(Registry):
    def __init__(self, db: Database, actor: Actor) -> None:
        self.db, self._actor = db, actor

    @property
    def actor(self) -> Actor:
        return self._actor

    def may_read(self, name: str) -> bool:
        """Whoever can open the database can read all of it. A server asks MLflow's permissions."""
        return True

    def check_name(self, name: str) -> None:
        check_spelling(name)
        ledger.check_authenticated(self.db, self.actor)
        if not self.db.governs(name) and self.db.has_table("model_versions"):
            with self.db.reading() as connection:
                admission.check_free(connection, name)

    def status(self, name: str, version: int | None = None) -> VersionStatus:
        with self._reading(name) as (connection, model):
            number = _existing(model, model.latest if version is None else version)
            registered = copies.registration(connection, model, number)
            record = copies.evidence(connection, model, number).record
            case = self._case(connection, model, number, database.now(), afresh=model.versions[number].is_open)
        try:
            damage = _damage(registered)
        except UnavailableError as error:
            damage = str(error)
        return standing.describe(replace(case, damage=damage), record, registered.run_id)

    def versions(self, name: str) -> list[VersionSummary]:
        with self._reading(name) as (_, model):
            return [model.summary(number, database.now()) for number in model.versions]

    def queue(self) -> Queue:
        now, states = database.now(), self._states(also=REGISTRY)
        waiting = [item for model in states for item in standing.waiting(model, self.actor, now, copies.UNWAIVABLE)]
        return Queue(
            actor=self.actor.name,
            waiting=tuple(sorted(waiting, key=lambda item: item.since)),
            models=tuple(standing.summarise(model, now) for model in states if model.name != REGISTRY),
        )

    def live(self, name: str, at: datetime | None = None) -> int | None:
        with self._reading(name) as (_, model):
            return model.live_at(at) if at else model.live

    def evidence(self, name: str, version: int) -> Evidence:
        with self._reading(name) as (connection, model):
            return copies.evidence(connection, model, _existing(model, version))

    def evidence_files(self, name: str, version: int) -> dict[str, bytes]:
        with self._reading(name) as (connection, model):
            return copies.evidence_files(connection, model, _existing(model, version))

    def baseline_versions(self, name: str) -> dict[str, int]:
        if not self._knows(name):
            return {}
        with self._reading(name) as (_, model):
            return model.baselines(model.latest + 1, database.now())

    def search_events(self, name: str, where: EventFilter) -> list[Event]:
        self._find(name)
        with self.db.reading() as connection:
            return ledger.read_events(connection, name, where)

    def policy_status(self, name: str) -> PolicyStatus:
        if name == REGISTRY:
            return _policy_status(ledger.registry_state(self.db))
        with self._reading(name) as (_, model):
            return _policy_status(model)

    def policy(self, name: str) -> Policy:
        return self.policy_status(name if self._knows(name) else REGISTRY).policy

    def change_policy(self, name: str, change: PolicyChange) -> PolicyStatus:
        if name != REGISTRY:
            self._find(name)
        attempt = ledger.attempting(self.db, name, self.actor, f"policy {change.verb}")
        with attempt, ledger.extending(self.db, name, self.actor) as chain:
            if entry := change_policy(chain.model, self.actor, change):
                chain.append(entry)
        return _policy_status(chain.model)

    def decide(self, name: str, decision: Decision) -> VersionStatus:
        return self.status(name, self.settle(name, decision))

    def settle(self, name: str, decision: Decision) -> int | None:
        """Make a decision, and return the version that it was about."""
        with self._reading(name) as (connection, before):
            if decision.verb != "rollback" or decision.version:
                _existing(before, decision.version)

        @cache
        def damage(number: int) -> str | None:
            if decision.verb not in _NEED_FILES:
                return None
            with self.db.reading() as connection:
                registered = copies.registration(connection, before, number) if number in before.versions else None
            return _damage(registered) if registered else "The model changed while it was checked. Try again."

        def case(connection: Connection, model: ModelState, number: int, now: datetime) -> Case:
            afresh = workflow.needs_verdict(model.versions[number], decision.verb)
            return self._case(connection, model, number, now, afresh=afresh)

        with ledger.attempting(self.db, name, self.actor, decision.verb, decision.version):
            # Files are hashed and gates run before the lock is taken. Under it, they are found in the caches.
            if foreseen := workflow.subject(before, decision):
                damage(foreseen)
                with self.db.reading() as connection:
                    case(connection, before, foreseen, database.now())
            with ledger.extending(self.db, name, self.actor) as chain:
                own = [events.c.actor == self.actor.name] if decision.verb == "comment" else []
                if (last := chain.last(*own)) and workflow.repeats(last, self.actor, decision, chain.now):
                    return last.version
                number = workflow.subject(chain.model, decision) or workflow.refuse_rollback(chain.model)
                found = case(chain.connection, chain.model, number, chain.now)
                return chain.append(workflow.decide(replace(found, damage=damage(number)), decision)).version

    def report(self, name: str, report: Report) -> Event:
        self._find(name)
        attempt = ledger.attempting(self.db, name, self.actor, f"record {report.action}", report.version)
        with attempt, ledger.extending(self.db, name, self.actor) as chain:
            entry = Entry(report.action, _existing(chain.model, report.version), report.reason, report.details)
            last = chain.last()
            stated = last and (last.action, last.version, canonical(last.details))
            same = stated == (report.action, report.version, canonical(report.details))
            if last and same and workflow.is_recent(last, self.actor, report.reason, chain.now):
                return last
            return chain.append(entry)

    def heads(self) -> dict[str, Head]:
        heads = {model.name: model.head for model in self._states(also=REGISTRY)}
        return heads if any(map(self.may_read, heads)) else {}

    def verify(self, name: str, anchors: Sequence[Head] = (), files: bool = True) -> Verification:
        # A chain that was wholly removed must be found by its checkpoint, or by the state that it left.
        # Anyone may verify the registry's own chain, which every checkpoint vouches for.
        may_verify = name == REGISTRY or self.may_read(name)
        if not may_verify or not (anchors or self.db.governs(name) or audit.left_traces(self.db, name)):
            raise self._not_found(name)
        return audit.verify(self.db, name, anchors, files)

    def repair(self, name: str, reason: str) -> Verification:
        self._find(name)
        return audit.repair(self.db, name, self.actor, reason)

    def health(self) -> Health:
        return Health(checks=tuple(health.examine(self.db, self._states())))

    def _case(self, connection: Connection, model: ModelState, number: int, now: datetime, *, afresh: bool) -> Case:
        if afresh:
            found = copies.verdict(connection, model, number, now)
        else:
            found = ledger.read_event(connection, model.name, model.versions[number].verdict_seq).gates
        return Case(model, number, self.actor, max(now, model.at), found, copies.UNWAIVABLE)

    def _knows(self, name: str) -> bool:
        return self.db.governs(name) and self.may_read(name)

    def _not_found(self, name: str) -> NotFoundError:
        where = "that you may read" if self.actor.authenticated else f"in {self.db}"
        return NotFoundError(f"There is no governed model {name[:256]!r} {where}. `mlflow-bym2 list` names them.")

    def _find(self, name: str) -> None:
        if not self._knows(name):
            raise self._not_found(name)

    @contextmanager
    def _reading(self, name: str) -> Iterator[tuple[Connection, ModelState]]:
        self._find(name)
        with self.db.reading() as connection:
            yield connection, ledger.read_state(connection, name)

    def _states(self, also: str | None = None) -> list[ModelState]:
        if not self.db.installed:
            return []
        with self.db.reading() as connection:
            rows = connection.execute(sa.select(models.c.name, models.c.state).order_by(models.c.name)).all()
        return [ledger.parse_state(name, text) for name, text in rows if name == also or self.may_read(name)]


def _existing(model: ModelState, version: int | None) -> int:
    if version is None:
        raise InputError(f"Give the version of {model.name}.")
    if version not in model.versions:
        raise NotFoundError(f"{model.name} has no version {version}. Its latest is {model.latest}.")
    return version


def _damage(registered: copies.Registration) -> str | None:
    found = artifacts.damage(registered.location, registered.files)
    return found and f"{found} `audit repair` restores them from the registry's copy."


def _policy_status(model: ModelState) -> PolicyStatus:
    digest = model.policy_digest or stated(model.policy)["digest"]
    return PolicyStatus(name=model.name, policy=model.policy, digest=digest, proposal=model.proposal)
