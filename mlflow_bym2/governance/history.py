"""Auditing a chain by what it says: that it replays, and that each table went live by the rules."""

from collections.abc import Iterable

from pydantic import ValidationError

from mlflow_bym2.governance.chain import place_of
from mlflow_bym2.governance.state import ModelState, apply
from mlflow_bym2.schema.ledger import Event, Finding


def audit_history(name: str, events: Iterable[Event]) -> tuple[ModelState, list[Finding]]:
    """The state that the events add up to, and those that could not have followed from the ones before."""
    model, findings = ModelState(name=name), []
    for event in events:
        try:
            problem = _irregularity(model, event)
            model = apply(model, event)
        except (KeyError, TypeError, AttributeError, ValidationError):
            problem = "It does not follow from the events before it."
        if problem:
            findings.append(Finding(place=place_of(name, event.seq), problem=problem))
    return model, findings


def _irregularity(model: ModelState, event: Event) -> str | None:
    if event.action == "promoted" and model.state_of(event.version or 0, event.at) != "approved":
        return f"Version {event.version} went live without the approvals that the policy required."
    if event.action == "rolled_back" and event.version != model.restorable:
        return f"Version {event.version} was restored, but was not the previous live version."
    return None
