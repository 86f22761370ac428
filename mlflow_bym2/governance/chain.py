"""The hash chain. Each model has its own, so that one can be verified, or packed, without showing the others."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from pydantic_core import to_json

from mlflow_bym2.schema.ledger import LEDGER_FORMAT, Action, Actor, Event, Finding, Head

GENESIS = Head(seq=0, hash="0" * 64)


@dataclass(frozen=True)
class Entry:
    """An event that has not yet joined a chain."""

    action: Action
    version: int | None
    reason: str
    details: Mapping[str, Any] = field(default_factory=dict)


def canonical(value: object) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"))


def digest_of(value: object) -> str:
    return hashlib.sha256(canonical(value).encode()).hexdigest()


def timestamp(moment: datetime) -> str:
    """Fixed-width UTC, so that the text sorts as time does."""
    return moment.astimezone(UTC).isoformat(timespec="microseconds")


def hash_of(event: Event) -> str:
    return digest_of([
        LEDGER_FORMAT, event.name, event.seq, timestamp(event.at), event.actor, event.authenticated, event.action,
        event.version, event.reason, event.details, event.previous,
    ])  # fmt: skip


def link(name: str, head: Head, entry: Entry, actor: Actor, at: datetime) -> Event:
    event = Event(
        name=name,
        seq=head.seq + 1,
        at=at,
        actor=actor.name,
        authenticated=actor.authenticated,
        action=entry.action,
        version=entry.version,
        reason=entry.reason,
        details=json.loads(to_json(entry.details, inf_nan_mode="null")),
        previous=head.hash,
        hash="",
    )
    return event.model_copy(update={"hash": hash_of(event)})


def place_of(name: str, seq: int) -> str:
    return f"{name} event {seq}"


def verify_anchors(name: str, events: Iterable[Event], anchors: Iterable[Head]) -> list[Finding]:
    """Find where a chain departs from the heads that checkpoints vouch for."""
    hashes, findings = {event.seq: event.hash for event in events}, []
    for anchor in anchors:
        if anchor.seq not in hashes:
            problem = "A checkpoint vouches for it, but it is gone: the ledger's tail was cut."
        elif hashes[anchor.seq] != anchor.hash:
            problem = "It is not the event that a checkpoint vouches for: the chain was rebuilt, here or earlier."
        else:
            continue
        findings.append(Finding(place=place_of(name, anchor.seq), problem=problem))
    return findings


def verify_chain(name: str, events: Iterable[Event]) -> list[Finding]:
    """Find each event that was edited, removed or moved. Only a checkpoint can expose a cut tail."""
    findings, seq, previous = [], GENESIS.seq, GENESIS.hash
    for event in events:
        if event.seq != seq + 1:
            problem = f"It is missing or out of order: event {event.seq} stands in its place."
            findings.append(Finding(place=place_of(name, seq + 1), problem=problem))
        if event.name != name or hash_of(event) != event.hash:
            problem = "It does not match its hash: it was edited or moved."
            findings.append(Finding(place=place_of(name, event.seq), problem=problem))
        elif event.seq == seq + 1 and event.previous != previous:
            problem = "It does not follow the event before it, which was replaced."
            findings.append(Finding(place=place_of(name, event.seq), problem=problem))
        seq, previous = event.seq, event.hash
    return findings
