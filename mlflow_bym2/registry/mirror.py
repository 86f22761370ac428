"""What MLflow shows of a model's state: the alias, and tags for its UI and searches."""

from collections.abc import Mapping

import sqlalchemy as sa
from sqlalchemy import Connection

from mlflow_bym2.governance.state import ModelState
from mlflow_bym2.registry.names import ALIAS, MODEL_TAG, STATE_TAG, TAG_PREFIX, WORKSPACE, is_reserved
from mlflow_bym2.registry.tables import aliases, model_tags, of_model, registered_models, version_tags

Tags = Mapping[tuple[int | None, str], str]
"""By version and key. The version None stands for the model itself."""


def tags_of(model: ModelState) -> Tags:
    tags: dict[tuple[int | None, str], str] = {}
    if model.versions:
        tags[None, f"{TAG_PREFIX}live"] = str(model.live or "none")
    for number, version in model.versions.items():
        state = model.state_of(number, model.at)
        tags[number, STATE_TAG], tags[number, MODEL_TAG] = state, version.model
        tags[number, f"{TAG_PREFIX}kind"] = version.kind
        if state == "approved":
            expiry = min(given.expires for given in version.approvals_at(model.at))
            tags[number, f"{TAG_PREFIX}approved_until"] = f"{expiry:%Y-%m-%d}"
        tags.update(((number, f"{TAG_PREFIX}gate.{gate}"), status) for gate, status in version.gates.items())
    return tags


def read_tags(connection: Connection, name: str) -> Tags:
    query = sa.union_all(
        sa.select(version_tags.c.version, version_tags.c.key, version_tags.c.value).where(of_model(version_tags, name)),
        sa.select(sa.null(), model_tags.c.key, model_tags.c.value).where(of_model(model_tags, name)),
    )
    return {(version, key): value for version, key, value in connection.execute(query) if is_reserved(key)}


def read_aliases(connection: Connection, name: str) -> dict[str, int]:
    """The production alias, in every letter case in which it is found."""
    query = sa.select(aliases.c.alias, aliases.c.version).where(_is_production(name))
    return {row.alias: row.version for row in connection.execute(query)}


def update(connection: Connection, before: ModelState, after: ModelState) -> None:
    if not after.versions or after is before:
        return
    # Tags that a name was given before it was governed must go.
    write_tags(connection, after, tags_of(before) if before.versions else read_tags(connection, after.name))
    if after.spells != before.spells:
        write_alias(connection, after)
    if after.versions is not before.versions:
        touched = sa.update(registered_models).where(of_model(registered_models, after.name))
        connection.execute(touched.values(last_updated_time=int(after.at.timestamp() * 1000)))


def write_tags(connection: Connection, model: ModelState, present: Tags) -> None:
    wanted = tags_of(model)
    for (version, key), _ in present.items() - wanted.items():
        table = version_tags if version else model_tags
        stale = sa.delete(table).where(of_model(table, model.name), table.c.key == key)
        connection.execute(stale.where(table.c.version == version) if version else stale)
    for (version, key), value in wanted.items() - present.items():
        row = {"workspace": WORKSPACE, "name": model.name, "key": key, "value": value}
        connection.execute(
            sa.insert(version_tags if version else model_tags), row | ({"version": version} if version else {})
        )


def write_alias(connection: Connection, model: ModelState) -> None:
    connection.execute(sa.delete(aliases).where(_is_production(model.name)))
    if model.live:
        connection.execute(
            sa.insert(aliases).values(workspace=WORKSPACE, name=model.name, alias=ALIAS, version=model.live)
        )


def _is_production(name: str) -> sa.ColumnElement[bool]:
    return of_model(aliases, name) & (sa.func.lower(aliases.c.alias) == ALIAS)
