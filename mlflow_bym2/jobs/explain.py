"""Which factor applied to an area on a day, how it was reached, who signed, and when the engine held it."""

from collections.abc import Sequence
from datetime import date, datetime, time
from typing import Any

import polars as pl

from mlflow_bym2.errors import InputError
from mlflow_bym2.rating.lookup import Lookup
from mlflow_bym2.registry.client import connect
from mlflow_bym2.registry.interface import Registry
from mlflow_bym2.schema.evidence import MANIFEST, Evidence, sha256
from mlflow_bym2.schema.history import Charge, Derivation, EngineCheck, Explanation, Signed
from mlflow_bym2.schema.ledger import Event
from mlflow_bym2.schema.moments import read_moment

_GOES_LIVE = ("promoted", "rolled_back")
_SIGNED = ("registered", "submitted", "waived", "reproduced", "approved", "revoked", "ratified", *_GOES_LIVE)


def explain(name: str, area: str, *, on: str | date | datetime | None = None) -> Explanation:
    """`on` is a day in UTC, or an instant; by default, now. The answer comes from the registry's ledger and copies."""
    try:
        first, last = (read_moment(on, edge) if on else None for edge in (time.min, time.max))
    except ValueError as error:
        raise InputError(f"--on {on!r} {error}.") from None
    registry = connect()
    events = registry.events(name, action=(*_SIGNED, "deployed"))
    starts = [event for event in events if event.action in _GOES_LIVE]
    spells = [
        (start, end) for start, end in zip(starts, [*starts[1:], None], strict=False) if not last or start.at <= last
    ]
    if not spells:
        since = f"The first went live at {starts[0].at:%Y-%m-%d %H:%M:%S} UTC." if starts else "None has been yet."
        raise InputError(f"No table of {name} {f'was live on {on}' if on else 'is live'}. {since}")
    within = [(start, end) for start, end in spells[:-1] if first and end and end.at > first]
    *earlier, charge = (_charge(registry, events, str(area), *spell) for spell in (*within, spells[-1]))
    if all(each.relativity is None for each in (*earlier, charge)):
        raise InputError(f"{name} version {charge.version}, which was live then, has no factor for {area!r}.")
    return Explanation(**dict(charge), name=name, area=str(area), on=last, earlier_that_day=tuple(earlier))


def _charge(registry: Registry, events: Sequence[Event], area: str, start: Event, end: Event | None) -> Charge:
    assert start.version is not None
    files = registry.evidence_files(start.name, start.version)
    evidence = Evidence.from_files(files)
    record, found = evidence.record, Lookup(evidence).find(pl.Series([area])).row(0, named=True)
    own = (pl.col("area") == pl.lit(found["rated_as"], pl.String)) & (found["match"] == "area")
    rows = evidence.table.filter(own).select(list(Derivation.model_fields)).to_dicts()
    parts = [] if evidence.effects is None else evidence.effects.filter(own).select("part", "relativity").rows()
    before_end = [event for event in events if end is None or event.seq < end.seq]
    checks = [
        EngineCheck(**_signature(event), version=event.version, agrees=event.details["agrees"])
        for event in before_end
        if event.action == "deployed" and event.seq > start.seq
    ]
    return Charge(
        **{key: found[key] for key in ("relativity", "rated_as", "match")},
        version=start.version,
        live_from=start.at,
        live_until=end.at if end else None,
        kind=record.kind,
        parent=record.parent.version if record.parent else None,
        evidence_digest=sha256(files[MANIFEST]),
        derivation=Derivation(**rows[0]) if rows else None,
        parts=dict(parts),
        scale=record.selection.scale if record.selection else 1.0,
        signatures=tuple(_signed(e) for e in before_end if e.version == start.version and e.action in _SIGNED),
        confirmed_at=next((check.at for check in checks if check.agrees and check.version == start.version), None),
        engine_checks=tuple(checks),
    )


def _signature(event: Event) -> dict[str, Any]:
    return {"by": event.actor, "at": event.at, "reason": event.reason, "authenticated": event.authenticated}


def _signed(event: Event) -> Signed:
    gates = [event.details["gate"]] if event.action == "waived" else event.details.get("acknowledged", ())
    return Signed(**_signature(event), action=event.action, seq=event.seq, gates=gates)
