"""Reading and changing a model's policy. With no name, each verb is about the default that new models take."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from mlflow_bym2.errors import InputError
from mlflow_bym2.registry.client import connect
from mlflow_bym2.schema.base import read_toml
from mlflow_bym2.schema.ledger import REGISTRY
from mlflow_bym2.schema.policy import Policy, PolicyChange, PolicyStatus


def get_policy(name: str | None = None) -> PolicyStatus:
    """The policy in force, and any change that waits for a second person."""
    return connect().policy_status(name or REGISTRY)


def set_policy(name: str | None, policy: str | Path | Mapping[str, Any] | Policy, reason: str) -> PolicyStatus:
    """Propose a whole policy, as a TOML file or as its content. What it leaves out takes the built-in default."""
    return _change(name, verb="propose", policy=_read(policy), reason=reason)


def confirm_policy(name: str | None, digest: str, reason: str) -> PolicyStatus:
    """Put someone else's proposal into force. `digest` is the start of the one that was read."""
    return _change(name, verb="confirm", digest=digest, reason=reason)


def name_owner(name: str, owner: str, reason: str) -> PolicyStatus:
    """As an administrator, give a model its first owner."""
    return _change(name, verb="name_owner", owner=owner, reason=reason)


def _change(name: str | None, **fields: Any) -> PolicyStatus:
    change = PolicyChange.gather(**fields)
    return connect().change_policy(name or REGISTRY, change)


def _read(policy: str | Path | Mapping[str, Any] | Policy) -> Policy:
    name, document = (policy, read_toml(Path(policy))) if isinstance(policy, str | Path) else ("The policy", policy)
    if not document:
        raise InputError(f"{name} is empty, and would set every key back to its default. Start from `policy show`.")
    try:
        return Policy.model_validate(document)
    except ValidationError as error:
        faults = "; ".join(map(_complaint, error.errors()[:5]))
        raise InputError(f"{name}: {faults}. `policy show` prints every key.") from None


def _complaint(error: Any) -> str:
    key = ".".join(map(str, error["loc"]))
    if error["type"] == "extra_forbidden":
        return f"there is no key {key}"
    return ": ".join(filter(None, [key, error["msg"].removeprefix("Value error, ")]))
