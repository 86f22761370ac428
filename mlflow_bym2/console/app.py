"""The MLflow server app: MLflow with its authentication, our API and the console. It has no mode without a login."""

from collections.abc import Callable
from functools import partial
from typing import Any

from flask import Request
from mlflow.environment_variables import MLFLOW_ENABLE_WORKSPACES
from mlflow.server import app, auth, handlers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mlflow_bym2.console import api, pages, uploads, webhooks
from mlflow_bym2.errors import InputError
from mlflow_bym2.registry.guard import GuardedStore
from mlflow_bym2.registry.ledger import require_authentication
from mlflow_bym2.registry.names import API, CONSOLE
from mlflow_bym2.schema.ledger import MAX_REQUEST_BYTES

_BLUEPRINTS = api.blueprint, pages.blueprint
_ASSISTANT = "/mlflow/assistant"


def create_app() -> ASGIApp:
    store = handlers._get_model_registry_store()
    if not isinstance(store, GuardedStore) or MLFLOW_ENABLE_WORKSPACES.get():
        raise InputError("The server needs SQLite or PostgreSQL, with MLflow's workspaces off. Run `doctor`.")
    for blueprint in _BLUEPRINTS:
        app.register_blueprint(blueprint)
    auth._find_validator = partial(_find_validator, auth._find_validator)
    server = auth.create_app(app)
    if server is app:
        raise InputError("The server runs under uvicorn only.")
    uploads.protect(store.database)
    store.database.listeners.append(partial(webhooks.announce, store))
    require_authentication(store.database)

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        await _front_door(server, scope, receive, send)

    return guarded


def _find_validator(mlflows: Callable[[Request], Any], request: Request) -> Any:
    """MLflow has authenticated the user by now. What they may do on our routes is for `api.registry()` to say."""
    return (lambda: True) if request.blueprint in {blueprint.name for blueprint in _BLUEPRINTS} else mlflows(request)


async def _front_door(server: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
    path = scope.get("path", "")
    ours = path.startswith((f"{API}/", f"{CONSOLE}/"))
    if not ours and _ASSISTANT in path and "/mlflow-artifacts/" not in path:
        # It runs commands on the server's host for any user, and the host can write to the ledger's database.
        await JSONResponse({"detail": "MLflow's assistant is off on this server."}, 404)(scope, receive, send)
        return
    if ours:
        # MLflow would hold a body of any size in memory, even before it asks for a password.
        body = await _body(receive)
        if body is None:
            failure = {"kind": "InputError", "error": f"A request may have {MAX_REQUEST_BYTES:,} bytes at most."}
            await JSONResponse(failure, 413)(scope, receive, send)
            return
        receive = partial(_replay, [{"type": "http.request", "body": body}], receive)
    with uploads.serving(scope):
        await server(scope, receive, send)


async def _body(receive: Receive) -> bytes | None:
    body = bytearray()
    while len(body) <= MAX_REQUEST_BYTES:
        message = await receive()
        # A request whose sender went away is not whole, and must decide nothing.
        if message["type"] != "http.request":
            return None
        body += message.get("body", b"")
        if not message.get("more_body"):
            break
    return bytes(body) if len(body) <= MAX_REQUEST_BYTES else None


async def _replay(pending: list[Message], receive: Receive) -> Message:
    return pending.pop() if pending else await receive()
