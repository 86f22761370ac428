"""Checking a model against its ledger, and putting back what was changed around it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import sqlalchemy as sa

from mlflow_bym2.errors import IntegrityError, RefusedError, UnavailableError, examples
from mlflow_bym2.governance.case import owners
from mlflow_bym2.governance.chain import Entry, place_of, verify_anchors, verify_chain
from mlflow_bym2.governance.history import audit_history
from mlflow_bym2.governance.state import ModelState
from mlflow_bym2.registry import admission, artifacts, copies, ledger, mirror
from mlflow_bym2.registry.database import Database
from mlflow_bym2.registry.names import ALIAS
from mlflow_bym2.registry.tables import DELETED, NO_STAGE, events, models, of_model, versions
from mlflow_bym2.schema.ledger import Actor, Event, Finding, Head, Verification


@dataclass(frozen=True)
class _Inspection:
    """`broken` are faults of the ledger, which nothing can mend. `astray` are departures from it."""

    chain: list[Event]
    model: ModelState
    broken: list[Finding]
    astray: list[Finding]


def left_traces(db: Database, name: str) -> bool:
    if not db.installed or not name.isprintable():
        return False
    with db.reading() as connection:
        stored = connection.scalar(sa.select(models.c.name).where(models.c.name == name))
        return bool(stored or mirror.read_tags(connection, name))


def verify(db: Database, name: str, anchors: Sequence[Head], files: bool) -> Verification:
    found = _inspect(db, name, files) if db.installed else _Inspection([], ModelState(name=name), [], [])
    return Verification(
        name=name,
        events=len(found.chain),
        versions=len(found.model.versions),
        head=found.model.head if found.chain else None,
        checkpoints=len(anchors),
        unauthenticated=sum(not event.authenticated for event in found.chain),
        findings=(*found.broken, *verify_anchors(name, found.chain, anchors), *found.astray),
    )


def repair(db: Database, name: str, actor: Actor, reason: str) -> Verification:
    with ledger.attempting(db, name, actor, "repair"):
        found = _inspect(db, name, files=True)
        if found.broken:
            first = found.broken[0]
            raise IntegrityError(f"{first.place}: {first.problem} Only a backup can restore the ledger itself.")
        if not actor.admin and not owners(found.model).held_by(actor.name):
            raise RefusedError(f"{actor.name} cannot repair {name}. That needs {owners(found.model)}.")
        if found.astray:
            for number in found.model.versions:
                _restore_files(db, found.model, number)
            with ledger.extending(db, name, actor, replayed=found.model) as chain:
                _restore_rows(chain)
                chain.append(Entry("repaired", None, reason, {"findings": found.astray}))
    return verify(db, name, (), files=True)


def _inspect(db: Database, name: str, files: bool) -> _Inspection:
    with db.reading() as connection:
        rows = connection.execute(ledger.chain_of(name).order_by(events.c.seq)).all()
        stored = connection.scalar(sa.select(models.c.state).where(models.c.name == name))
        aliases, tags = mirror.read_aliases(connection, name), mirror.read_tags(connection, name)
        listed = {row.version: row for row in connection.execute(sa.select(versions).where(of_model(versions, name)))}
    chain, broken = [], []
    for row in rows:
        try:
            chain.append(ledger.parse_event(row))
        except IntegrityError:
            broken.append(Finding(place=place_of(name, row.seq), problem="It cannot be read: it was edited."))
    model, irregular = audit_history(name, chain)
    broken += verify_chain(name, chain) + irregular
    astray = [*_alias_findings(model, aliases), *_row_findings(model, chain, listed)]
    try:
        kept = ledger.parse_state(name, stored or "")
    except IntegrityError:
        kept = None
    if kept and kept.head.seq > (last := rows[-1].seq if rows else 0):
        problem = f"The ledger's tail is cut: it ran to event {kept.head.seq}."
        broken.append(Finding(place=place_of(name, last + 1), problem=problem))
    # Where the ledger is broken, all that follows from it differs too, and says nothing more.
    if not broken:
        if chain and kept != model:
            astray.append(Finding(place=f"{name} state", problem="It is not what the ledger's events add up to."))
        astray += _tag_findings(model, tags)
    if files:
        astray += (finding for number in model.versions for finding in _file_findings(db, model, number))
    return _Inspection(chain, model, broken, astray)


def _alias_findings(model: ModelState, aliases: dict[str, int]) -> Iterator[Finding]:
    due = f"the ledger says that version {model.live} is live" if model.live else "the ledger has nothing live"
    if model.live and ALIAS not in aliases:
        yield Finding(place=f"{model.name} alias {ALIAS}", problem=f"It is missing, but {due}.")
    for alias, number in aliases.items():
        if (alias, number) != (ALIAS, model.live):
            yield Finding(place=f"{model.name} alias {alias}", problem=f"It points to version {number}, but {due}.")


def _row_findings(model: ModelState, chain: list[Event], listed: dict[int, sa.Row]) -> Iterator[Finding]:
    registered = {event.version: event.details for event in chain if event.action == "registered"}
    for number in sorted(model.versions.keys() | listed.keys()):
        row, place = listed.get(number), f"{model.name} version {number}"
        absent = row is None or row.current_stage == DELETED
        if number not in model.versions:
            if not absent:
                yield Finding(place=place, problem="It is in MLflow's registry, but not in the ledger.")
        elif row is None or absent:
            yield Finding(place=place, problem="It was deleted from MLflow's registry.")
        elif (row.source, row.storage_location) != (
            registered[number].get("source"),
            registered[number].get("location"),
        ):
            yield Finding(place=place, problem="Its source is not the one that was registered.")
        elif row.current_stage != NO_STAGE:
            yield Finding(place=place, problem=f"It was moved to the stage {row.current_stage}.")


def _tag_findings(model: ModelState, tags: mirror.Tags) -> Iterator[Finding]:
    differing: dict[int | None, set[str]] = {}
    for (number, key), _ in tags.items() ^ mirror.tags_of(model).items():
        differing.setdefault(number, set()).add(key)
    for number in sorted(differing, key=lambda number: number or 0):
        problem = f"The tags {examples(sorted(differing[number]))} are not as the ledger has them."
        yield Finding(place=f"{model.name} version {number}" if number else model.name, problem=problem)


def _file_findings(db: Database, model: ModelState, number: int) -> Iterator[Finding]:
    place, registered = f"{model.name} version {number}", None
    try:
        with db.reading() as connection:
            registered = copies.registration(connection, model, number)
            copies.fetch(connection, registered.files)
    except IntegrityError as error:
        yield Finding(place=place, problem=str(error))
    try:
        if registered and (damage := artifacts.damage(registered.location, registered.files)):
            yield Finding(place=place, problem=damage)
    except UnavailableError as error:
        yield Finding(place=place, problem=str(error))


def _restore_files(db: Database, model: ModelState, number: int) -> None:
    """Whichever of the folder and the registry's copy is sound restores the other."""
    with db.reading() as connection:
        registered = copies.registration(connection, model, number)
    if artifacts.damage(registered.location, registered.files):
        with suppress(IntegrityError):
            with db.reading() as connection:
                sound = copies.fetch(connection, registered.files)
            artifacts.write_folder(registered.location, sound)
    else:
        contents = artifacts.read_folder(registered.location).values()
        with db.writing() as connection:
            copies.store(connection, contents)


def _restore_rows(chain: ledger.Chain) -> None:
    connection, model = chain.connection, chain.model
    rows = sa.update(versions).where(of_model(versions, model.name))
    connection.execute(rows.where(versions.c.version.not_in(model.versions)).values(current_stage=DELETED))
    for number, version in model.versions.items():
        known = copies.registration(connection, model, number)
        values = {"source": known.source, "storage_location": known.location, "run_id": known.run_id}
        if not connection.execute(
            rows.where(versions.c.version == number).values(current_stage=NO_STAGE, **values)
        ).rowcount:
            application = admission.Application(model.name, known.source, known.location, known.run_id, None, None, {})
            admission.insert_version(connection, application, number, version.authors[0], version.registered_at)
    mirror.write_tags(connection, model, mirror.read_tags(connection, model.name))
    mirror.write_alias(connection, model)
