"""The decisions on a version. Each returns where the version then stands, or raises RefusedError with the reasons."""

from collections.abc import Sequence
from datetime import date
from typing import Any

from mlflow_bym2.registry.client import connect
from mlflow_bym2.schema.ledger import Decision, Verb
from mlflow_bym2.schema.status import VersionStatus


def submit(name: str, version: int, reason: str) -> VersionStatus:
    """Put a version forward for review. Whoever submits it becomes one of its authors."""
    return _decide("submit", name, version, reason)


def approve(
    name: str, version: int, reason: str, *, acknowledge: str | Sequence[str] = (), not_before: date | str | None = None
) -> VersionStatus:
    """Approve a submitted version, naming each gate that warns. On the live version, ratify a rollback or a review."""
    return _decide("approve", name, version, reason, acknowledge=acknowledge, not_before=not_before)


def reject(name: str, version: int, reason: str) -> VersionStatus:
    """Turn a version down, for good."""
    return _decide("reject", name, version, reason)


def revoke(name: str, version: int, reason: str) -> VersionStatus:
    """Withdraw the approvals of a version that is not yet live."""
    return _decide("revoke", name, version, reason)


def waive(name: str, version: int, reason: str, *, gate: str, until: date | str | None = None) -> VersionStatus:
    """Set one gate of one version aside, until a date or for the life of an approval."""
    return _decide("waive", name, version, reason, gate=gate, until=until)


def promote(name: str, version: int, reason: str) -> VersionStatus:
    """Make an approved version the live one."""
    return _decide("promote", name, version, reason)


def rollback(name: str, reason: str) -> VersionStatus:
    """Restore the previous live version at once, and return its status."""
    return _decide("rollback", name, None, reason)


def comment(name: str, version: int, reason: str) -> VersionStatus:
    """Add a remark to a version's record."""
    return _decide("comment", name, version, reason)


def _decide(verb: Verb, name: str, version: int | None, reason: str, **options: Any) -> VersionStatus:
    decision = Decision.gather(verb=verb, version=version, reason=reason, **options)
    return connect().decide(name, decision)
