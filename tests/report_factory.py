"""Versions of every kind, and text that would do harm if a page, a PDF or a spreadsheet took it for code."""

from dataclasses import replace

import polars as pl
import shapely

from mlflow_bym2.schema.evidence import Evidence
from mlflow_bym2.schema.league import Entry, League, Ranking
from mlflow_bym2.schema.record import Record
from tests.evidence_factory import make_evidence

MARKUP = "</script><img src=x onerror=alert(1)><b id=planted>{{7*7}}"
TYPST = '#panic("ran") *bold* $x^2$ \\u{41} ] //'
FORMULAS = ("=1+1", "{=SUM(1,2)}", "@SUM(1,2)", "+1", "mailto:actuary", "007")


def with_squares(evidence):
    """Give each area of the grid its outline."""
    x, y = evidence.areas["x"].to_numpy(), evidence.areas["y"].to_numpy()
    squares = shapely.to_wkb(shapely.box(x - 500, y - 500, x + 500, y + 500))
    return replace(evidence, outlines=evidence.areas.select("area", wkb=pl.Series(squares.tolist())))


def without_coordinates(evidence):
    return replace(evidence, areas=evidence.areas.with_columns(pl.lit(None, pl.Float64).alias(c) for c in "xy"))


def with_ids(evidence, ids):
    """Rename the areas with the highest factors, which every report lists."""
    new = dict(zip(evidence.table.sort("relativity", descending=True)["area"], ids, strict=False))
    frames = {
        name: frame.with_columns(pl.col("^(area|a|b)$").replace(new)).sort(frame.columns[0])
        for name, frame in vars(evidence).items()
        if isinstance(frame, pl.DataFrame) and {"area", "a"} & set(frame.columns)
    }
    return replace(evidence, **frames)


def _emptied(table, *kept):
    return table.with_columns(pl.lit(None, dtype).alias(c) for c, dtype in table.schema.items() if c not in kept)


def imported():
    evidence = make_evidence()
    record = Record(kind="imported", method="imported", created_at=evidence.record.created_at, author="actuary")
    return Evidence(record, _emptied(evidence.table, "area", "relativity", "ln_offset", "indicated", "selected"))


def challenger():
    evidence = make_evidence()
    kept = ("area", "relativity", "ln_offset", "indicated", "selected", "exposure", "claims", "expected", "weight")
    entries = [
        Entry(
            method=method, deviance=1.1 + excess, excess=excess, excess_se=0.01, gini=0.1, lift=2, drift=0.04, seconds=1
        )
        for method, excess in {"bym2": 0.0, "gam": 0.035, "flat": 0.5}.items()
    ]
    ranking = Ranking(
        peril="claims", split="out_of_time", held_out=["2025"], claims=4000, windows=[["2023"], ["2024"]],
        entries=entries, justified=True, advice="BYM2 is justified.",
    )  # fmt: skip
    bare = replace(evidence, table=_emptied(evidence.table, *kept), effects=None, traces=None)
    return bare.noting(kind="challenger", method="gam", parts=(), league=League(rankings=[ranking]))


def preview():
    evidence = make_evidence()
    undiagnosed = dict.fromkeys(("r_hat", "ess_bulk", "ess_tail", "mcse"))
    (part,) = evidence.record.parts
    parameters = {name: p.model_copy(update=undiagnosed) for name, p in part.parameters.items()}
    part = part.model_copy(update={"rungs": (), "parameters": parameters})
    effects = evidence.effects.with_columns(pl.lit(None, pl.Float64).alias(c) for c in undiagnosed)
    return replace(evidence, effects=effects, traces=None).noting(kind="preview", parts=(part,), assessment=None)


def two_parts():
    evidence = make_evidence()
    (frequency,) = evidence.record.parts
    severity = frequency.model_copy(update={"name": "claims severity", "measure": "severity", "shape": 1.5})
    frames = {name: getattr(evidence, name) for name in ("effects", "traces")}
    both = {name: pl.concat([f, f.with_columns(part=pl.lit(severity.name))]) for name, f in frames.items()}
    return replace(evidence, **both).noting(parts=(frequency, severity))
