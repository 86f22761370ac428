"""The HTTP API: `POST /api/2.0/bym2/CALL`, with the arguments of that method of `Registry` as a JSON object."""

import inspect
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

from flask import Blueprint, Response, g, jsonify, request
from mlflow.server import auth, handlers
from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from mlflow_bym2.errors import Bym2Error, InputError, RefusedError
from mlflow_bym2.registry import health
from mlflow_bym2.registry.interface import NotFoundError, Registry, mlflow_errors
from mlflow_bym2.registry.local import LocalRegistry
from mlflow_bym2.registry.names import API
from mlflow_bym2.registry.wire import CALLS, ERRORS, answer_of, kind_of
from mlflow_bym2.schema.health import Health
from mlflow_bym2.schema.ledger import REGISTRY, Actor

blueprint = Blueprint("bym2_api", __name__, url_prefix=API)


class ServedRegistry(LocalRegistry):
    """MLflow's permissions say who sees a model and who adds to it. Its policy says who decides."""

    @cached_property
    def _readable(self) -> Callable[[str], bool]:
        with mlflow_errors():
            return auth._role_based_read_predicate(self.actor.name, "registered_model")

    def may_read(self, name: str) -> bool:
        return self.actor.admin or (name != REGISTRY and self._readable(name))

    def check_name(self, name: str) -> None:
        super().check_name(name)
        with mlflow_errors():
            taken = auth._fetch_or_none(handlers._get_model_registry_store().get_registered_model, name)
            if taken and not self.actor.admin and not auth._get_registered_model_permission(name).can_update:
                raise RefusedError(f"{self.actor.name} needs MLflow's EDIT permission on {name} to add a version.")

    def health(self) -> Health:
        return Health(checks=(*health.installation("server"), *super().health().checks))


def registry() -> Registry:
    """The registry as the user who made this request."""
    if "bym2_registry" not in g:
        if not (user := g.get("mlflow_authenticated_user")):
            raise RefusedError("Sign in first.")
        with mlflow_errors():
            actor = Actor(name=user, authenticated=True, admin=auth.store.get_user(user).is_admin)
        g.bym2_registry = ServedRegistry(handlers._get_model_registry_store().database, actor)
    return g.bym2_registry


@blueprint.post("/<call>")
def answer(call: str) -> Response:
    if call not in CALLS:
        raise NotFoundError(f"There is no call {call[:80]!r}. Client and server may be of different releases.")
    # A browser sends its saved login with a request from any page, and names the page's origin when it does.
    if "Origin" in request.headers or not request.is_json:
        raise RefusedError("The API takes application/json from programs. In a browser, use the console.")
    member = getattr(registry(), call)
    try:
        arguments = dict(_arguments_of(call).model_validate_json(request.get_data())) if callable(member) else None
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, fault['loc']))[:200] or 'body'}: {fault['msg']}" for fault in error.errors()[:5])
        raise InputError("; ".join(faults)) from None
    result = member if arguments is None else member(**arguments)
    return Response(answer_of(call).dump_json(result), mimetype="application/json")


@cache
def _arguments_of(call: str) -> type[BaseModel]:
    _, *parameters = inspect.signature(getattr(Registry, call)).parameters.values()
    fields: dict[str, Any] = {p.name: (p.annotation, ... if p.default is p.empty else p.default) for p in parameters}
    return create_model(call, __config__=ConfigDict(extra="forbid"), **fields)


@blueprint.errorhandler(Bym2Error)
def _failure(error: Bym2Error) -> tuple[Response, int]:
    kind = kind_of(error)
    return jsonify(kind=kind.__name__, error=str(error)), ERRORS[kind]
