"""The HTTP API, which the server and the client both take from the signatures of `Registry`."""

from functools import cache
from typing import Any, get_type_hints

from pydantic import ConfigDict, TypeAdapter

from mlflow_bym2.errors import Bym2Error, InputError, IntegrityError, RefusedError, UnavailableError
from mlflow_bym2.registry.interface import NotFoundError, Registry

CALLS = Registry.__abstractmethods__
ERRORS = {NotFoundError: 404, InputError: 400, IntegrityError: 409, RefusedError: 403, UnavailableError: 503}
"""The HTTP status of each, the more particular first."""


def kind_of(error: Bym2Error) -> type[Bym2Error]:
    return next((kind for kind in ERRORS if isinstance(error, kind)), UnavailableError)


@cache
def answer_of(call: str) -> TypeAdapter[Any]:
    member = getattr(Registry, call)
    kind = get_type_hints(getattr(member, "fget", member))["return"]
    binary = kind == dict[str, bytes]
    return TypeAdapter(kind, config=ConfigDict(ser_json_bytes="base64", val_json_bytes="base64") if binary else None)
