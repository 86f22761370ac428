"""Registering a version: MLflow's row, our copy of its files and its first verdict, in one transaction."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa
from sqlalchemy import Connection

from mlflow_bym2.errors import InputError, RefusedError
from mlflow_bym2.governance.admission import admit
from mlflow_bym2.governance.chain import Entry, digest_of
from mlflow_bym2.governance.policy import adopt
from mlflow_bym2.registry import artifacts, copies
from mlflow_bym2.registry.database import Database, now
from mlflow_bym2.registry.interface import NotFoundError
from mlflow_bym2.registry.ledger import attempting, extending, read_state
from mlflow_bym2.registry.names import PROMPT_TAG, WORKSPACE, check_spelling, console_path, is_reserved
from mlflow_bym2.registry.tables import (
    DELETED,
    NO_STAGE,
    folders,
    model_tags,
    of_model,
    registered_models,
    version_tags,
    versions,
)
from mlflow_bym2.schema.evidence import MANIFEST, Evidence, sha256
from mlflow_bym2.schema.ledger import REGISTRY, Actor

_LONGEST_DESCRIPTION = 4000


@dataclass(frozen=True)
class Application:
    """The arguments of MLflow's `create_model_version`, and the folder that its source stands for."""

    name: str
    source: str
    location: str
    run_id: str | None
    run_link: str | None
    description: str | None
    tags: Mapping[str, str]


def check_free(connection: Connection, name: str) -> None:
    """A name that is not yet governed must hold nothing else."""
    in_use = sa.select(versions.c.version).where(of_model(versions, name), versions.c.current_stage != DELETED)
    prompt = sa.select(model_tags.c.key).where(of_model(model_tags, name), model_tags.c.key == PROMPT_TAG)
    if connection.execute(in_use.limit(1)).first() or connection.execute(prompt).first():
        raise RefusedError(f"{name} is a prompt, or has versions that mlflow-bym2 does not govern. Use another name.")


def register(db: Database, actor: Actor, application: Application) -> int:
    name = application.name
    check_spelling(name)
    if len(application.description or "") > _LONGEST_DESCRIPTION:
        raise InputError(f"A version's description may have {_LONGEST_DESCRIPTION:,} characters at most.")
    with attempting(db, name, actor, "register a version"):
        if reserved := sorted(filter(is_reserved, application.tags)):
            raise RefusedError(f"The tag {reserved[0]} of a version of {name} is set by the registry alone.")
        files = artifacts.read_folder(application.location) if artifacts.declares_flavor(application.location) else {}
        if not artifacts.names_flavor(files.get(artifacts.MLMODEL, b"")):
            raise RefusedError(f"{name} takes only the bym2 flavor, and no such model can be read at this source.")
        return _enter(db, actor, application, files)


def _enter(db: Database, actor: Actor, application: Application, files: Mapping[str, bytes]) -> int:
    name, evidence_files = application.name, copies.within_evidence(files)
    evidence = Evidence.from_files(evidence_files)
    hashes = {path: sha256(content) for path, content in files.items()}
    if db.governs(name):  # The gates run before the lock is taken. Under it, their verdict is found in the cache.
        with db.reading() as connection:
            before = read_state(connection, name)
            copies.judge(connection, before, evidence, digest_of(hashes), before.latest + 1, now())
    with extending(db, name, actor) as chain:
        connection = chain.connection
        if not connection.execute(sa.select(registered_models.c.name).where(of_model(registered_models, name))).first():
            raise NotFoundError(f"Registered Model with name={name} not found")
        if not chain.model.head.seq:
            check_free(connection, name)
            chain.append(adopt(read_state(connection, REGISTRY).policy, "The registry's default policy."))
        model, origin = chain.model, evidence.record.parent
        parent = (
            copies.evidence(connection, model, origin.version) if origin and origin.version in model.versions else None
        )
        facts = admit(model, actor, evidence, parent, hashes)
        highest = connection.scalar(sa.select(sa.func.max(versions.c.version)).where(of_model(versions, name)))
        number = max(highest or 0, model.latest) + 1
        facts |= {
            "evidence": sha256(evidence_files[MANIFEST]),
            "source": application.source,
            "location": application.location,
            "run_id": application.run_id,
            "gates": copies.judge(connection, model, evidence, str(facts["model"]), number, chain.now),
        }
        copies.store(connection, files.values())
        insert_version(connection, application, number, actor.name, chain.now)
        chain.append(Entry("registered", number, f"A new {evidence.record.kind} version.", facts))
    return number


def insert_version(connection: Connection, application: Application, number: int, user: str, at: datetime) -> None:
    key = {"workspace": WORKSPACE, "name": application.name, "version": number}
    link = f"[Review this version in the console]({console_path(application.name, number)})"
    milliseconds = int(at.timestamp() * 1000)
    row = sa.insert(versions).values(
        **key,
        creation_time=milliseconds,
        last_updated_time=milliseconds,
        description="\n\n".join(filter(None, [application.description, link]))[:5000],
        user_id=user,
        current_stage=NO_STAGE,
        source=application.source,
        storage_location=application.location,
        run_id=application.run_id,
        run_link=application.run_link,
        status="READY",
    )
    connection.execute(row)
    for tag, value in application.tags.items():
        connection.execute(sa.insert(version_tags).values(**key, key=tag, value=value))
    if path := artifacts.proxied_path(application.location):
        connection.execute(folders.delete().filter_by(name=application.name, version=number))
        connection.execute(folders.insert().values(path=path.lower(), name=application.name, version=number))
