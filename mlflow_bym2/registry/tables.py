"""Our tables, and the columns of MLflow's that we read and write. With these, a decision needs no MLflow."""

from sqlalchemy import Boolean, Column, Index, Integer, LargeBinary, MetaData, String, Table, Text, column, table
from sqlalchemy.sql.expression import ColumnElement, TableClause

from mlflow_bym2.registry.names import WORKSPACE

REVISION = "0001"
REVISION_TABLE = "bym2_alembic_version"

metadata = MetaData()

events = Table(
    "bym2_events",
    metadata,
    Column("name", String(256), primary_key=True),
    Column("seq", Integer, primary_key=True, autoincrement=False),
    Column("at", String(32), nullable=False),
    Column("actor", String(256), nullable=False),
    Column("authenticated", Boolean, nullable=False),
    Column("action", String(32), nullable=False),
    Column("version", Integer),
    Column("reason", Text, nullable=False),
    Column("details", Text, nullable=False),
    Column("previous", String(64), nullable=False),
    Column("hash", String(64), nullable=False),
    Index("bym2_events_by_version", "name", "version", "seq"),
)
models = Table(
    "bym2_models",
    metadata,
    Column("name", String(256), primary_key=True),
    # True only inside the guard's own transaction, which is how the triggers know it.
    Column("unlocked", Boolean, nullable=False),
    # What the events add up to. `audit verify` replays them and compares.
    Column("state", Text, nullable=False),
)
files = Table(
    "bym2_files",
    metadata,
    Column("sha256", String(64), primary_key=True),
    Column("content", LargeBinary, nullable=False),
)
folders = Table(
    "bym2_folders",
    metadata,
    # Within the artifact store that the server proxies.
    Column("path", String(500), primary_key=True),
    Column("name", String(256), primary_key=True),
    Column("version", Integer, primary_key=True, autoincrement=False),
)


def _theirs(name: str, columns: str) -> TableClause:
    return table(name, *map(column, ["workspace", "name", *columns.split()]))


registered_models = _theirs("registered_models", "last_updated_time")
model_tags = _theirs("registered_model_tags", "key value")
aliases = _theirs("registered_model_aliases", "alias version")
version_tags = _theirs("model_version_tags", "version key value")
versions = _theirs(
    "model_versions",
    "version creation_time last_updated_time description user_id current_stage source storage_location run_id "
    "run_link status",
)

NO_STAGE = "None"
DELETED = "Deleted_Internal"


def of_model(theirs: TableClause, name: str) -> ColumnElement[bool]:
    return (theirs.c.workspace == WORKSPACE) & (theirs.c.name == name)
