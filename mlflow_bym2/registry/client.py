"""Finding the registry that MLflow's settings point to, and the person who is using it."""

import getpass
import os
import sys
from urllib.parse import urlsplit

from mlflow_bym2.errors import InputError
from mlflow_bym2.registry.interface import NoGuardError, Registry
from mlflow_bym2.registry.names import DEFAULT_URI
from mlflow_bym2.schema.ledger import MAX_NAME, Actor


def registry_uri() -> str:
    """MLflow takes seconds to import, and until it is imported only the environment can have set its address."""
    if mlflow := sys.modules.get("mlflow"):
        return str(mlflow.get_registry_uri())
    return os.environ.get("MLFLOW_REGISTRY_URI") or os.environ.get("MLFLOW_TRACKING_URI") or DEFAULT_URI


def is_database(uri: str) -> bool:
    return urlsplit(uri).scheme.partition("+")[0] in ("sqlite", "postgresql")


def connect(uri: str | None = None) -> Registry:
    uri = uri or registry_uri()
    if is_database(uri):
        from mlflow_bym2.registry.database import open_database
        from mlflow_bym2.registry.local import LocalRegistry

        return LocalRegistry(open_database(uri), claimed_actor())
    if urlsplit(uri).scheme in ("http", "https"):
        from mlflow_bym2.registry.remote import RemoteRegistry

        return RemoteRegistry(uri)
    raise NoGuardError(
        f"A registry of the kind {urlsplit(uri).scheme or uri!r} has no guard, so nothing in it can be governed. "
        "Set MLFLOW_TRACKING_URI to SQLite, to PostgreSQL or to a server started with `mlflow-bym2 serve`."
    )


def actor() -> Actor:
    """On a server, the user whom it authenticated."""
    return connect().actor


def claimed_actor() -> Actor:
    name = os.environ.get("MLFLOW_TRACKING_USERNAME", "").strip() or getpass.getuser()
    if len(name) > MAX_NAME or not name.isprintable():
        raise InputError(f"MLFLOW_TRACKING_USERNAME must be at most {MAX_NAME} printable characters.")
    return Actor(name=name)
