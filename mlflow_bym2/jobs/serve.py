"""`serve`: an MLflow server with the guard, the console and MLflow's authentication."""

import configparser
import logging
import os
import secrets
import socket
import ssl
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

from mlflow_bym2.errors import InputError, UnavailableError
from mlflow_bym2.registry.client import is_database, registry_uri
from mlflow_bym2.registry.database import Database, open_database
from mlflow_bym2.registry.names import CONSOLE
from mlflow_bym2.schema.serving import ServeSettings, Stopped

_APP = "mlflow_bym2.console.app:create_app"
_PASSWORD = "MLFLOW_AUTH_ADMIN_PASSWORD"
_ACCOUNTS = "MLFLOW_AUTH_CONFIG_PATH"
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


def serve(*, config: str | Path | None = None, **options: Any) -> Stopped:
    """Serve the database at MLFLOW_TRACKING_URI until interrupted. This takes over the process's environment."""
    settings = ServeSettings.gather(config, **options)
    if not is_database(uri := registry_uri()):
        raise InputError("`serve` needs MLFLOW_TRACKING_URI to be the database itself: SQLite or PostgreSQL.")
    db = open_database(uri)
    if not (db.has_table("users") or os.environ.get(_PASSWORD) or os.environ.get(_ACCOUNTS)):
        raise InputError(f"There is no default password. Set {_PASSWORD} (12 characters or more) for the user admin.")
    _check_address(settings)
    with tempfile.TemporaryDirectory() as private:
        os.environ.update(_environment(settings, db, Path(private)))
        os.environ.pop("MLFLOW_REGISTRY_URI", None)
        _prepare(db)
        print(f"MLflow:  {settings.url}\nConsole: {settings.url}{CONSOLE}/", file=sys.stderr)
        if settings.host not in _LOOPBACK and not settings.tls_cert:
            print("Passwords travel unencrypted unless a proxy in front adds TLS. See --tls-cert.", file=sys.stderr)
        import uvicorn

        # MLflow's start-up tasks serve only its assistant and job runner, neither of which runs here.
        uvicorn.run(
            _APP,
            factory=True,
            host=settings.host,
            port=settings.port,
            workers=settings.workers,
            ssl_certfile=settings.tls_cert,
            ssl_keyfile=settings.tls_key,
            lifespan="off",
            log_level="warning",
            timeout_graceful_shutdown=30,
        )
    return Stopped(url=settings.url)


def _check_address(settings: ServeSettings) -> None:
    """Before anything is written: a server that starts closes the registry to embedded clients for good."""
    try:
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        socket.create_server((settings.host, settings.port), family=family).close()
    except OSError as error:
        raise InputError(f"Cannot listen on {settings.url}: {error.strerror}. Choose --host or --port.") from None
    try:
        if settings.tls_cert:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(settings.tls_cert, settings.tls_key)
    except OSError as error:
        raise InputError(f"--tls-cert and --tls-key are not a PEM certificate and its key: {error}") from None


def _environment(settings: ServeSettings, db: Database, private: Path) -> dict[str, str]:
    """What `mlflow server` would pass to its workers."""
    uri = db.url.render_as_string(hide_password=False)
    folder = Path(str(db.url.database)).parent if db.is_sqlite else Path.cwd()
    artifacts = settings.artifacts or str(folder / "mlartifacts")
    environment = {
        "MLFLOW_TRACKING_URI": uri,
        "_MLFLOW_SERVER_FILE_STORE": uri,
        "_MLFLOW_SERVER_REGISTRY_STORE": uri,
        "_MLFLOW_SERVER_ARTIFACT_ROOT": "mlflow-artifacts:/",
        "_MLFLOW_SERVER_ARTIFACT_DESTINATION": artifacts if ":/" in artifacts else str(Path(artifacts).absolute()),
        "_MLFLOW_SERVER_SERVE_ARTIFACTS": "true",
        "_MLFLOW_SGI_NAME": "uvicorn",
        "_MLFLOW_AUTH_ADMIN_BOOTSTRAPPED": "true",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_FLASK_SERVER_SECRET_KEY": os.environ.get("MLFLOW_FLASK_SERVER_SECRET_KEY") or secrets.token_hex(32),
        _ACCOUNTS: os.environ.get(_ACCOUNTS) or _accounts_file(uri, private),
    }
    if names := settings.allowed_host:
        hosts = [*names, *(f"{name}:*" for name in (*names, "localhost", "127.0.0.1"))]
        environment["MLFLOW_SERVER_ALLOWED_HOSTS"] = ",".join(hosts)
        origins = [
            f"{scheme}://{name}{port}"
            for name in names
            for scheme in ("http", "https")
            for port in ("", f":{settings.port}")
        ]
        environment["MLFLOW_SERVER_CORS_ALLOWED_ORIGINS"] = ",".join(origins)
    return environment


def _accounts_file(uri: str, private: Path) -> str:
    """Accounts share the database, so one backup holds both. MLflow checks a password several times in a request."""
    parser = configparser.ConfigParser()
    parser["mlflow"] = {
        "default_permission": "READ",
        "database_uri": uri.replace("%", "%%"),
        "admin_username": "admin",
        "auth_cache_ttl_seconds": "60",
    }
    with (private / "accounts.ini").open("w") as stream:
        parser.write(stream)
    return stream.name


def _prepare(db: Database) -> None:
    """Migrate, and make the administrator, once and before any worker starts."""
    # MLflow's notices about its own internals would bury the address.
    warnings.filterwarnings("ignore", message="starlette.middleware.wsgi")
    logging.getLogger("mlflow.server.auth").addFilter(lambda record: "still experimental" not in str(record.msg))
    from mlflow.server import auth, handlers

    from mlflow_bym2.registry import ledger
    from mlflow_bym2.registry.interface import mlflow_errors

    try:
        with mlflow_errors():
            handlers.initialize_backend_stores()
            auth.bootstrap_admin_user()
    except UnavailableError as error:
        raise InputError(f"The server cannot start: {error}") from None
    ledger.prepare(db)
