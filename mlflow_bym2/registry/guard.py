"""The guard inside MLflow's registry store, through which its client, REST API and UI all write.

Every MLflow client in the environment loads this, so the ledger is imported only when a governed model is touched.
"""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa
from mlflow.environment_variables import MLFLOW_ENABLE_WORKSPACES
from mlflow.exceptions import MlflowException
from mlflow.protos import databricks_pb2 as codes
from mlflow.store.artifact.utils.models import _parse_model_uri
from mlflow.store.model_registry.sqlalchemy_store import SqlAlchemyStore
from mlflow.store.model_registry.sqlalchemy_workspace_store import WorkspaceAwareSqlAlchemyStore
from mlflow.tracking.client import MlflowClient
from mlflow.utils.validation import _validate_model_version, _validate_model_version_tag

from mlflow_bym2.errors import Bym2Error, InputError, RefusedError, UnavailableError
from mlflow_bym2.registry import artifacts, triggers
from mlflow_bym2.registry.database import open_database
from mlflow_bym2.registry.names import ALIAS, GOVERN_TAG, WORKSPACE, is_reserved

if TYPE_CHECKING:
    from mlflow_bym2.schema.ledger import Actor

BY_ALIAS = "The alias was set with MLflow's own client."

_KEPT = "A governed model and its versions are kept, since the ledger refers to them. Use `reject` or `rollback`."
_TAGGED = "That tag is set by the registry alone."
_LOGGED = "SELECT artifact_location, source_run_id FROM logged_models WHERE"
_BY_ID = sa.text(f"{_LOGGED} model_id = :id")
_BY_RUN = sa.text(f"{_LOGGED} source_run_id = :id AND name = :name ORDER BY creation_timestamp_ms DESC")
_RUN = sa.text("SELECT artifact_uri FROM runs WHERE run_uuid = :id")


def guarded_store(uri: str) -> Any:
    kind = GuardedWorkspaceStore if MLFLOW_ENABLE_WORKSPACES.get() else GuardedStore
    return kind(uri, read_db_uri=os.environ.get("_MLFLOW_SERVER_READ_REPLICA_BACKEND_STORE"))


def requester() -> "Actor":
    """Inside a server, the user whom it authenticated, and never the account under which it runs."""
    from mlflow_bym2.registry.client import claimed_actor
    from mlflow_bym2.schema.ledger import Actor

    if (flask := sys.modules.get("flask")) and "mlflow.server" in sys.modules and flask.has_request_context():
        user = flask.g.get("mlflow_authenticated_user")
        return Actor(name=user or "anonymous", authenticated=bool(user))
    return claimed_actor()


@contextmanager
def as_mlflow_errors() -> Iterator[None]:
    try:
        yield
    except RefusedError as error:
        raise MlflowException(str(error), codes.PERMISSION_DENIED) from None
    except UnavailableError as error:
        raise MlflowException(str(error), codes.TEMPORARILY_UNAVAILABLE) from error
    except InputError as error:
        from mlflow_bym2.registry.interface import NotFoundError

        code = codes.RESOURCE_DOES_NOT_EXIST if isinstance(error, NotFoundError) else codes.INVALID_PARAMETER_VALUE
        raise MlflowException(str(error), code) from None


class GuardedStore(SqlAlchemyStore):
    def __init__(self, db_uri: str, read_db_uri: str | None = None) -> None:
        super().__init__(db_uri, read_db_uri=read_db_uri)
        self.database = open_database(db_uri)
        # A client that may only read cannot restore a trigger. It cannot get round one either.
        with suppress(Bym2Error):
            if self.database.installed:
                with self.database.reading() as connection:
                    absent = triggers.missing(connection)
                if absent:
                    from mlflow_bym2.registry.ledger import prepare

                    prepare(self.database)

    def create_model_version(
        self,
        name: str,
        source: str,
        run_id: str | None = None,
        tags: Any = None,
        run_link: str | None = None,
        description: str | None = None,
        local_model_path: str | None = None,
        model_id: str | None = None,
    ) -> Any:
        given = {tag.key: tag.value for tag in tags or ()}
        with as_mlflow_errors():
            location, origin_run = self._locate(source)
            demanded = given.pop(GOVERN_TAG, None) or self._governs(name)
            if not demanded and not (location and artifacts.declares_flavor(location)):
                stock = super().create_model_version
                return stock(name, source, run_id, tags, run_link, description, local_model_path, model_id)
            if self._get_active_workspace() != WORKSPACE:
                raise RefusedError(f"mlflow-bym2 governs models only in the workspace {WORKSPACE!r}.")
            from mlflow_bym2.registry.admission import Application, register

            for key, value in given.items():
                _validate_model_version_tag(key, value)
            application = Application(
                name, source, location or source, run_id or origin_run, run_link, description, given
            )
            return self.get_model_version(name, register(self.database, requester(), application))

    def copy_model_version(self, src_mv: Any, dst_name: str) -> Any:
        why = "A copy would carry the state of its original. Register the logged model instead."
        self._refuse(src_mv.name, f"copy to {dst_name!r}", why, src_mv.version)
        self._refuse(dst_name, "copy a version in", why)
        return super().copy_model_version(src_mv, dst_name)

    def set_registered_model_alias(self, name: str, alias: str, version: Any) -> None:
        if alias == ALIAS and self._governs(name):
            from mlflow_bym2.registry.local import LocalRegistry
            from mlflow_bym2.schema.ledger import Decision

            with as_mlflow_errors():
                registry, number = LocalRegistry(self.database, requester()), _validate_model_version(version)
                if registry.live(name) != number:
                    registry.settle(name, Decision.gather(verb="promote", version=number, reason=BY_ALIAS))
            return
        if str(alias).lower() == ALIAS:
            self._refuse(name, f"set the alias {alias}", f"It would pass for {ALIAS!r}, the live version's.", version)
        super().set_registered_model_alias(name, alias, version)

    def delete_registered_model_alias(self, name: str, alias: str) -> None:
        if str(alias).lower() == ALIAS:
            self._refuse(name, f"delete the alias {alias}", "It moves only by `promote` or `rollback`.")
        super().delete_registered_model_alias(name, alias)

    def transition_model_version_stage(
        self, name: str, version: Any, stage: str, archive_existing_versions: bool
    ) -> Any:
        self._refuse(name, f"set the stage {stage!r}", f"It has no stages: its live version is @{ALIAS}.", version)
        return super().transition_model_version_stage(name, version, stage, archive_existing_versions)

    def rename_registered_model(self, name: str, new_name: str) -> Any:
        self._refuse(name, "rename the model", "Its ledger and its checkpoints are bound to its name.")
        return super().rename_registered_model(name, new_name)

    def delete_registered_model(self, name: str) -> None:
        self._refuse(name, "delete the model", _KEPT)
        super().delete_registered_model(name)

    def delete_model_version(self, name: str, version: Any) -> None:
        self._refuse(name, "delete a version", _KEPT, version)
        super().delete_model_version(name, version)

    def set_registered_model_tag(self, name: str, tag: Any) -> None:
        self._check_tag(name, tag.key)
        super().set_registered_model_tag(name, tag)

    def delete_registered_model_tag(self, name: str, key: str) -> None:
        self._check_tag(name, key)
        super().delete_registered_model_tag(name, key)

    def set_model_version_tag(self, name: str, version: Any, tag: Any) -> None:
        self._check_tag(name, tag.key, version)
        super().set_model_version_tag(name, version, tag)

    def delete_model_version_tag(self, name: str, version: Any, key: str) -> None:
        self._check_tag(name, key, version)
        super().delete_model_version_tag(name, version, key)

    def _governs(self, name: str) -> bool:
        with as_mlflow_errors():
            return self._get_active_workspace() == WORKSPACE and self.database.governs(name)

    def _check_tag(self, name: str, key: str, version: Any = None) -> None:
        if is_reserved(str(key)):
            self._refuse(name, f"change the tag {key[:250]!r}", _TAGGED, version)

    def _refuse(self, name: str, attempt: str, why: str, version: Any = None) -> None:
        """If the model is governed, record the attempt and raise."""
        if self._governs(name):
            from mlflow_bym2.registry.ledger import attempting

            actor, number = requester(), int(version) if str(version).isdecimal() else None
            with as_mlflow_errors(), attempting(self.database, name, actor, attempt[:300], number):
                raise RefusedError(f"{actor.name} cannot {attempt[:300]}: mlflow-bym2 governs {name}. {why}")

    def _locate(self, source: str) -> tuple[str | None, str | None]:
        """The folder that a source stands for, and its run.

        There is no folder for a remote address that MLflow did not log: reading it could stall another flavor's call.
        """
        scheme, _, path = str(source).partition(":/")
        if scheme == "runs":
            run_id, _, name = path.strip("/").partition("/")
            if logged := self.database.first(_BY_RUN, id=run_id, name=name):
                return logged[0], run_id
            run = self.database.first(_RUN, id=run_id)
            return f"{run[0]}/{name}" if run else None, run_id
        if scheme == "models":
            # MLflow explains a source that does not resolve.
            with suppress(MlflowException):
                parsed = _parse_model_uri(source)
                if not parsed.model_id:
                    return self._locate(self.get_model_version_download_uri(parsed.name, parsed.version or 0))
                if logged := self.database.first(_BY_ID, id=parsed.model_id):
                    return logged[0], logged[1]
                elsewhere = MlflowClient().get_logged_model(parsed.model_id)
                return elsewhere.artifact_location, elsewhere.source_run_id
            return None, None
        if source and (folder := artifacts.local_path(source)):
            return str(folder.absolute()), None
        if source and artifacts.proxied_path(source):
            return source, None
        logged = self.database.first(_BY_ID, id=found[0]) if (found := re.search("m-[0-9a-f]{32}", path)) else None
        return (source, logged[1]) if logged and logged[0] == source.rstrip("/") else (None, None)


class GuardedWorkspaceStore(GuardedStore, WorkspaceAwareSqlAlchemyStore):
    """With MLflow's workspaces on, the default one is governed, and the others take no territory tables."""
