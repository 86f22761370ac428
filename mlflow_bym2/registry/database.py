"""The database that MLflow's registry and our ledger share: its transactions and its migrations.

Our tables are made when something is first governed, so a database that never holds a territory table is untouched.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa
from sqlalchemy import Connection

from mlflow_bym2.errors import InputError, UnavailableError
from mlflow_bym2.registry.tables import REVISION, REVISION_TABLE

if TYPE_CHECKING:
    from mlflow_bym2.schema.ledger import Event

_WAIT_SECONDS = 60
_MIGRATION_LOCK = 0x62796D32
_HAS_TABLE = {
    "sqlite": sa.text("SELECT 1 FROM sqlite_master WHERE name = :name"),
    "postgresql": sa.text("SELECT to_regclass(:name)"),
}
_GOVERNS = sa.text("SELECT 1 FROM bym2_events WHERE name = :name LIMIT 1")


def now() -> datetime:
    return datetime.now(UTC)


class Database:
    def __init__(self, url: sa.URL) -> None:
        self.url = url
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.listeners: list[Callable[[Event], None]] = []
        """Told of each event once it is committed."""
        self._installed = False
        # SQLite's driver begins no transaction for a read, so we begin each one ourselves.
        options = {"isolation_level": None, "timeout": _WAIT_SECONDS} if self.is_sqlite else {}
        try:
            self.engine = sa.create_engine(url, connect_args=options, pool_pre_ping=not self.is_sqlite, max_overflow=40)
        except (ImportError, sa.exc.ArgumentError) as error:
            raise InputError(f"{self} needs a driver ({error}). Install mlflow-bym2[postgres].") from None

    def __str__(self) -> str:
        return self.url.set(query={}).render_as_string(hide_password=True)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """One consistent view."""
        with self._transaction("BEGIN", "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ") as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """SQLite has one writer at a time. On PostgreSQL the caller locks the rows that it depends on."""
        with self._transaction("BEGIN IMMEDIATE", f"SET LOCAL lock_timeout = '{_WAIT_SECONDS}s'") as connection:
            yield connection

    def first(self, query: sa.Executable, **parameters: Any) -> sa.Row | None:
        with self._available(), self.engine.connect() as connection:
            return connection.execute(query, parameters).first()

    def has_table(self, name: str) -> bool:
        if self.is_sqlite and not self.url.query and not Path(str(self.url.database)).exists():
            return False
        found = self.first(_HAS_TABLE[self.engine.dialect.name], name=name)
        return bool(found and found[0])

    @property
    def installed(self) -> bool:
        self._installed = self._installed or self.has_table(REVISION_TABLE)
        return self._installed

    def governs(self, name: str) -> bool:
        return self.installed and str(name).isprintable() and self.first(_GOVERNS, name=name) is not None

    def revision(self) -> str | None:
        found = self.first(sa.text(f"SELECT version_num FROM {REVISION_TABLE}")) if self.installed else None
        return found[0] if found else None

    @contextmanager
    def altering(self) -> Iterator[Connection]:
        """A transaction in which our tables are up to date, and nobody else changes their definitions."""
        from alembic import command, config, util

        if not self.has_table("registered_models"):
            from mlflow.store.model_registry.sqlalchemy_store import SqlAlchemyStore

            SqlAlchemyStore(self.url.render_as_string(hide_password=False))
        with self.writing() as connection:
            if not self.is_sqlite:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            settings = config.Config(attributes={"connection": connection})
            settings.set_main_option("script_location", "mlflow_bym2.registry:migrations")
            try:
                command.upgrade(settings, REVISION)
            except util.CommandError:
                raise InputError(f"A later release of mlflow-bym2 has migrated {self}. Upgrade this one.") from None
            yield connection

    @contextmanager
    def _transaction(self, on_sqlite: str, on_postgresql: str) -> Iterator[Connection]:
        with self._available(), self.engine.begin() as connection:
            connection.exec_driver_sql(on_sqlite if self.is_sqlite else on_postgresql)
            yield connection

    @contextmanager
    def _available(self) -> Iterator[None]:
        try:
            yield
        except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
            cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
            raise UnavailableError(f"The registry's database failed: {cause}. It is safe to try again.") from error


def open_database(uri: str) -> Database:
    try:
        url = sa.make_url(uri)
    except (sa.exc.ArgumentError, ValueError):
        raise InputError("The registry's address is not a database URI, such as sqlite:///mlflow.db.") from None
    if url.get_backend_name() == "sqlite" and "uri" not in url.query:
        url = url.set(database=str(Path(url.database or ":memory:").absolute()))
    return _shared(url)


_shared = cache(Database)
