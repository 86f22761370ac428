"""Compare any two versions of a model."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from mlflow_bym2.areas import match_keys
from mlflow_bym2.files import replacing
from mlflow_bym2.rating.dislocation import changes, dislocation
from mlflow_bym2.rating.drift import measure_drift
from mlflow_bym2.rating.writing import writer_for
from mlflow_bym2.registry.client import connect
from mlflow_bym2.schema.evidence import Baseline, Evidence
from mlflow_bym2.schema.history import Changed, Diff


def diff(name: str, before: int, after: int, *, to: str | Path | None = None) -> Diff:
    """What moving from one version to the other does to the factors as they stand. `to` takes every area's change."""
    registry = connect()
    old, new = registry.evidence(name, before), registry.evidence(name, after)
    weighed = _weighed(new, old).noting(selection=None)
    moves = changes(weighed, old)
    if to is not None:
        write = writer_for(Path(to))
        with replacing(Path(to)) as scratch:
            write([moves.drop("weight").rename({"live": "before", "relativity": "after"})], scratch, None)
    return Diff(
        name=name,
        before=before,
        after=after,
        changed=(moves["change"] != 0).sum(),
        added=_only_in(new, old),
        removed=_only_in(old, new),
        settings=_differing(_settings(old), _settings(new)),
        parameters=_differing(_means(old), _means(new)),
        drift=measure_drift(weighed, Baseline(before, old), "chosen"),
        dislocation=dislocation(weighed, old) if moves.height else None,
    )


def _weighed(evidence: Evidence, other: Evidence) -> Evidence:
    """An imported table has no exposure, and borrows the other version's."""
    if evidence.table["weight"].count():
        return evidence
    borrowed = other.table.with_columns(area=match_keys(other.table["area"], evidence.table["area"]))
    totals = borrowed.group_by("area").agg(pl.sum("exposure", "weight"))
    return replace(evidence, table=evidence.table.update(totals, on="area"))


def _only_in(evidence: Evidence, other: Evidence) -> tuple[str, ...]:
    areas = evidence.table["area"]
    return tuple(areas.filter(match_keys(areas, other.table["area"], roll_up=False).is_null()))


def _settings(evidence: Evidence) -> dict[str, Any]:
    record = evidence.record
    facts: dict[str, Any] = {"kind": record.kind, "method": record.method}
    facts["overrides"] = 0 if evidence.overrides is None else evidence.overrides.height
    facts |= record.book.model_dump(mode="json", include={"periods", "claims", "exposure"}) if record.book else {}
    facts |= {"map": record.map.digest} if record.map else {}
    options = record.settings.model_dump(mode="json", exclude={"name"}) if record.settings else {}
    return facts | {f"--{key.replace('_', '-')}": value for key, value in options.items()}


def _means(evidence: Evidence) -> dict[str, float | None]:
    return {f"{part.name}: {key}": p.mean for part in evidence.record.parts for key, p in part.parameters.items()}


def _differing(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Changed]:
    """Of what both versions have: beside an imported table, every option of a fit would be listed."""
    return {key: Changed(before=old[key], after=new[key]) for key in new if key in old and old[key] != new[key]}
