"""What an earlier version knew. The assessment and the gates that read it must agree on this."""

import re
from dataclasses import replace
from typing import Literal

import polars as pl

from mlflow_bym2.areas import match_keys
from mlflow_bym2.governance.gates.finding import need
from mlflow_bym2.rating.drift import earlier
from mlflow_bym2.rating.successors import carry
from mlflow_bym2.schema.evidence import Evidence, sha256

AMOUNTS = ("exposure", "expected", "claims")
_CALENDAR = re.compile(r"(\d{4})(?:-?([QH])(\d)|-(0[1-9]|1[0-2]))?")
_MONTHS = {"Q": 3, "H": 6}


def table_digest(evidence: Evidence, column: Literal["relativity", "indicated"]) -> str:
    """Identifies a table by its factors, whichever model and number it is registered under."""
    table = evidence.table.sort("area")
    return sha256("\n".join(table["area"]).encode() + table[column].to_numpy().astype("<f8").tobytes())


def periods_of(evidence: Evidence) -> tuple[str, ...]:
    return need(need(evidence.record.book, "a summary of the book").periods, "the periods of the book")


def months(period: str) -> range | None:
    """The months that a year, half, quarter or month covers. None for any other label."""
    if not (found := _CALENDAR.fullmatch(period)):
        return None
    year, unit, number, month = found.groups()
    length, place = (_MONTHS[unit], int(number)) if unit else (1, int(month)) if month else (12, 1)
    start = 12 * int(year) + length * (place - 1)
    return range(start, start + length)


def may_overlap(one: str, other: str) -> bool:
    """Periods are taken to overlap unless their labels show that they do not. 'all' overlaps everything."""
    first, second = months(one), months(other)
    if first and second:
        return first.start < second.stop and second.start < first.stop
    same_scheme = re.sub(r"\d+", "0", one) == re.sub(r"\d+", "0", other) and not (first or second)
    return one == other or not same_scheme


def unseen_periods(evidence: Evidence, other: Evidence) -> tuple[str, ...]:
    """The periods of `evidence` whose claims `other` cannot have been fitted to.

    Claims that come back under a new label have been seen. So has everything, by an imported table, unless the refresh
    says where its data ended.
    """
    periods = periods_of(evidence)
    if other.inputs is None:
        through = evidence.record.settings and evidence.record.settings.imported_through
        return tuple(p for p in periods if through and not may_overlap(p, through) and is_later(p, through))
    apart = [period for period in periods if not any(may_overlap(period, old) for old in periods_of(other))]
    repeated = repeated_periods(evidence, other) if apart else set()
    return tuple(period for period in apart if period not in repeated)


def repeated_periods(evidence: Evidence, other: Evidence) -> set[str]:
    """The periods of `evidence` whose claims, area for area, are those of some period of `other`."""
    known = set(_claim_digests(other).values())
    return {period for period, digest in _claim_digests(evidence).items() if digest in known}


def is_later(one: str, other: str) -> bool:
    first, second = months(one), months(other)
    return first.stop > second.stop if first and second else (len(one), one) > (len(other), other)


def _claim_digests(evidence: Evidence) -> dict[str, str]:
    """A digest of each period's claims by area. A period without claims has none."""
    cells = need(evidence.inputs, "the aggregated inputs").filter(pl.col("claims") > 0)
    totals = cells.group_by("period", "area").agg(pl.sum("claims").round(6)).sort("area")
    return {
        str(period): sha256(rows.drop("period").write_csv().encode())
        for (period,), rows in totals.partition_by("period", as_dict=True).items()
    }


def earlier_inputs(evidence: Evidence, other: Evidence) -> pl.DataFrame | None:
    """The inputs of `other` on today's areas and perils. None if under half of its exposure can be placed there."""
    if other.inputs is None:
        return None
    cells = other.inputs.select("area", "period", "peril", *AMOUNTS)
    if evidence.successors is not None:
        cells = carry(cells, evidence.successors, AMOUNTS)
    renamed = {peril_in(other, evidence, peril): peril for peril in _perils(evidence)}
    placed = cells.with_columns(
        area=match_keys(cells["area"], evidence.table["area"]),
        peril=pl.col("peril").replace_strict(renamed, default=None, return_dtype=pl.String),
    )
    if not placed.drop_nulls("area")["exposure"].sum() > cells["exposure"].sum() / 2:
        return None
    return placed.drop_nulls(["area", "peril"]).group_by("area", "period", "peril").agg(pl.sum(*AMOUNTS)).sort("area")


def frequency_factors(evidence: Evidence, other: Evidence, peril: str) -> pl.Series | None:
    """What `other` says of one peril's frequency in each of today's areas; None if it says nothing of that alone.

    That is the deployed factor of a table with one part. In any other it mixes perils or cost, and the part's own
    factor is taken.
    """
    named, settings = peril_in(other, evidence, peril), other.record.settings or evidence.record.settings
    if _perils(other if other.record.book else evidence) == (named,) and not (settings and settings.amount):
        return earlier(evidence, other)["relativity"]
    parts = [part.name for part in other.record.parts if (part.peril, part.measure) == (named, "frequency")]
    if not parts or other.effects is None:
        return None
    own = other.effects.filter(pl.col("part") == parts[0]).select("area", "relativity")
    return earlier(evidence, replace(other, table=other.table.update(own, on="area")))["relativity"]


def _perils(evidence: Evidence) -> tuple[str, ...]:
    return evidence.record.book.perils if evidence.record.book else ()


def peril_in(other: Evidence, evidence: Evidence, peril: str) -> str:
    """Two books of one peril each are of the same peril, whatever their claims columns are called."""
    return _perils(other)[0] if len(_perils(other)) == len(_perils(evidence)) == 1 else peril
