"""The guard on the server's artifact store: nothing is written into, or deleted from, a governed version's folder."""

import inspect
import posixpath
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from pathlib import PurePosixPath
from typing import Any

import flask
import sqlalchemy as sa
from mlflow.server import handlers
from starlette.types import Scope

from mlflow_bym2.errors import RefusedError
from mlflow_bym2.registry.database import Database
from mlflow_bym2.registry.guard import as_mlflow_errors, requester
from mlflow_bym2.registry.ledger import attempting
from mlflow_bym2.registry.tables import folders
from mlflow_bym2.schema.ledger import Actor

WRITES = (
    "log_artifact",
    "log_artifacts",
    "log_artifact_from_stream",
    "log_artifact_from_async_stream",
    "delete_artifacts",
    "create_multipart_upload",
    "complete_multipart_upload",
    "create_presigned_upload_url",
)
_scope: ContextVar[Scope] = ContextVar("scope")


@contextmanager
def serving(scope: Scope) -> Iterator[None]:
    """Uploads do not pass through Flask. MLflow notes their user in the request's scope."""
    token = _scope.set(scope)
    try:
        yield
    finally:
        _scope.reset(token)


def protect(db: Database) -> None:
    if handlers._is_serving_proxied_artifacts():
        repository = handlers._get_artifact_repo_mlflow_artifacts()
        for name in WRITES:
            if method := getattr(repository, name, None):
                setattr(repository, name, _checked(db, method))


def _checked(db: Database, write: Callable[..., Any]) -> Callable[..., Any]:
    signature = inspect.signature(write)

    @wraps(write)
    def checked(*positional: Any, **named: Any) -> Any:
        given = signature.bind(*positional, **named).arguments
        file = posixpath.basename(given.get("artifact_file_name") or given.get("local_file") or "")
        with as_mlflow_errors():
            _refuse_within(db, posixpath.join(given.get("artifact_path") or "", file))
        return write(*positional, **named)

    return checked


def _refuse_within(db: Database, path: str) -> None:
    # Some file systems ignore case.
    target = PurePosixPath(posixpath.normpath(f"/{path.strip('/')}").lower().lstrip("/"))
    inside = folders.c.path.in_([str(folder) for folder in (target, *target.parents)])
    above = folders.c.path.startswith(f"{target}/" if target.name else "", autoescape=True)
    if hit := db.first(sa.select(folders.c.name, folders.c.version).where(inside | above)):
        user = _scope.get({}).get("state", {}).get("username")
        actor = (
            requester() if flask.has_request_context() else Actor(name=user or "anonymous", authenticated=bool(user))
        )
        with attempting(db, hit.name, actor, "change its files", hit.version):
            raise RefusedError(f"{actor.name} cannot change {path[:300]!r}: it holds files of a governed version.")
