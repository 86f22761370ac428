"""Database triggers, which stop an MLflow client that has no plugin, and a slip in SQL.

A governed model's rows change only while its row of `bym2_models` is unlocked, which no other transaction ever sees.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from sqlalchemy import Connection, text

from mlflow_bym2.registry.names import ALIAS, PROMPT_TAG, TAG_PREFIX, WORKSPACE

_GOVERNED = "mlflow-bym2 governs this model. Install mlflow-bym2 in this client, or use its server."
_APPEND_ONLY = "The ledger of mlflow-bym2 is append-only."
_ROWS = {"INSERT": ("NEW",), "UPDATE": ("OLD", "NEW"), "DELETE": ("OLD",)}
_TAG = f"(substr(lower(ROW.key), 1, {len(TAG_PREFIX)}) = '{TAG_PREFIX}' OR lower(ROW.key) = '{PROMPT_TAG}')"
_WATCHED = {
    # table: (the rows that are protected, the columns that an update may not change)
    "registered_models": ("TRUE", ("workspace", "name")),
    "model_versions": ("TRUE", ("workspace", "name", "version", "source", "storage_location", "current_stage")),
    "registered_model_aliases": (f"lower(ROW.alias) = '{ALIAS}'", ("workspace", "name", "alias", "version")),
    "registered_model_tags": (_TAG, ("workspace", "name", "key", "value")),
    "model_version_tags": (_TAG, ("workspace", "name", "version", "key", "value")),
}


@dataclass(frozen=True)
class Trigger:
    table: str
    operation: str
    condition: str
    message: str

    @property
    def name(self) -> str:
        return f"bym2_{self.table.removeprefix('bym2_')}_{self.operation.lower()}"

    def statements(self, dialect: str) -> list[str]:
        when = f"{self.name} BEFORE {self.operation} ON {self.table} FOR EACH ROW"
        if dialect == "sqlite":
            return [f"CREATE TRIGGER {when} WHEN {self.condition} BEGIN SELECT RAISE(ABORT, '{self.message}'); END"]
        # To register a version, MLflow's client inserts the model again, and expects to hear that it exists.
        exists = (self.table, self.operation) == ("registered_models", "INSERT")
        error = "unique_violation" if exists else "insufficient_privilege"
        # The condition is in the function, since PostgreSQL will not alter a column that a trigger's WHEN names.
        return [
            f"CREATE OR REPLACE FUNCTION {self.name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
            f"IF {self.condition} THEN RAISE {error} USING MESSAGE = '{self.message}'; END IF; "
            f"RETURN {_ROWS[self.operation][-1]}; END $$",
            f"DROP TRIGGER IF EXISTS {self.name} ON {self.table}",
            f"CREATE TRIGGER {when} EXECUTE FUNCTION {self.name}()",
        ]


def _triggers() -> Iterator[Trigger]:
    governed = "EXISTS (SELECT 1 FROM bym2_models WHERE name = ROW.name AND NOT unlocked)"
    locked = f"ROW.workspace = '{WORKSPACE}' AND {governed}"
    for table, (protected, columns) in _WATCHED.items():
        changed = " OR ".join(f"OLD.{c} <> NEW.{c} OR (OLD.{c} IS NULL) <> (NEW.{c} IS NULL)" for c in columns)
        for operation, rows in _ROWS.items():
            condition = " OR ".join(f"({protected} AND {locked})".replace("ROW.", f"{row}.") for row in rows)
            yield Trigger(table, operation, f"({changed}) AND ({condition})" if rows[1:] else condition, _GOVERNED)
    for operation in ("UPDATE", "DELETE"):
        yield Trigger("bym2_events", operation, "TRUE", _APPEND_ONLY)


TRIGGERS = tuple(_triggers())
_PRESENT = {
    "sqlite": text("SELECT name FROM sqlite_master WHERE type = 'trigger'"),
    "postgresql": text("SELECT tgname FROM pg_trigger WHERE tgenabled IN ('O', 'A') AND pg_table_is_visible(tgrelid)"),
}


def missing(connection: Connection) -> list[Trigger]:
    present = set(connection.scalars(_PRESENT[connection.dialect.name]))
    return [trigger for trigger in TRIGGERS if trigger.name not in present]


def install(connection: Connection) -> list[str]:
    """Create those that are missing, and name them. MLflow's migrations drop them when they rebuild a table."""
    absent = missing(connection)
    for trigger in absent:
        for statement in trigger.statements(connection.dialect.name):
            connection.exec_driver_sql(statement)
    return [trigger.name for trigger in absent]
