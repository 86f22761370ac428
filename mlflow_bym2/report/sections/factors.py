"""The table itself: its map, its spread and certainty, and the rules that made it from the indicated one."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from mlflow_bym2.errors import counted
from mlflow_bym2.report.blocks import Block, Cell, Fact, Facts, Figure, Figures, Points, Section, pairs, table
from mlflow_bym2.report.charts import BLUE, GREY, HALF, Axis, Chart, histogram
from mlflow_bym2.report.shapes import NOTES
from mlflow_bym2.report.subject import Subject
from mlflow_bym2.report.wording import interval, number, percent, titled
from mlflow_bym2.schema.base import Settings
from mlflow_bym2.schema.selection import SelectionRules

_EXTREMES = 5
_RANKS = 70
_OVERRIDES = 200


def atlas(subject: Subject) -> Section:
    return Section("map", "Map", NOTES[subject.shapes.kind])


def factors(subject: Subject) -> Section:
    ranked = subject.areas.sort("relativity", "area", descending=[True, False])
    spread = histogram("Histogram of the factors", ranked["relativity"], "Factor", "Areas", HALF)
    figures = [Figure("Spread of the factors", spread)]
    blocks: list[Block] = [Figures(figures), _extremes(ranked)]
    if ranked["lower"].null_count() == len(ranked):
        return Section("factors", "Factors", "This kind of table has no intervals.", blocks)
    figures.append(_ranked_intervals(ranked.sort("indicated")))
    lead = "An interval that holds 1.0 is usual where claims are few. For a change of rate, ask whether it holds the "
    return Section("factors", "Factors", lead + "live factor.", [Facts(list(_certainty(subject))), *blocks])


def _certainty(subject: Subject) -> Iterator[Fact]:
    def holding(value: pl.Expr) -> str:
        return percent(subject.areas.select(value.is_between("lower", "upper").mean()).item(), 0)

    width = subject.areas.select(((pl.col("upper") - pl.col("lower")) / (2 * pl.col("indicated"))).median()).item()
    yield Fact("Typical interval", f"±{percent(width, 0)}", "at 95%, in the median area")
    yield Fact("Hold 1.0", holding(pl.lit(1.0)), "of the intervals")
    if subject.areas["live"].is_not_null().any():
        yield Fact("Hold the old factor", holding(pl.col("live")), f"that of {subject.against}")
    if (share := subject.areas.filter(pl.col("exposure") > 0)["own_share"].quantile(0.5)) is not None:
        yield Fact("Weight of own claims", percent(share, 0), "in the median area's factor")


def _ranked_intervals(ranked: pl.DataFrame) -> Figure:
    ranks = np.unique(np.linspace(0, len(ranked) - 1, _RANKS).round().astype(int))
    shown, at = ranked[ranks], ranks / max(len(ranked) - 1, 1)
    x = Axis.over([-0.01, 1.01], "Areas, from lowest factor to highest", lambda v: percent(v, 0), tight=True)
    y = Axis.over([*shown["lower"], *shown["upper"], 1], "Factor")
    chart = Chart("Indicated factors with their 95% intervals", x, y).whiskers(at, shown["lower"], shown["upper"], GREY)
    note = f"{counted(len(shown), 'area')}, evenly spaced by rank."
    return Figure("Indicated factors and 95% intervals", chart.level(1).line(at, shown["indicated"], BLUE).svg(), note)


def _extremes(ranked: pl.DataFrame) -> Block:
    ends = pl.concat([ranked.head(_EXTREMES), ranked.slice(_EXTREMES).tail(_EXTREMES)])
    columns = {
        ">Factor": [number(value, 3) for value in ends["relativity"]],
        ">95% interval": [interval(*bounds) for bounds in ends.select("lower", "upper").rows()],
        ">Exposure": [number(value) for value in ends["exposure"]],
        ">Claims": [number(value) for value in ends["claims"]],
        ">Raw O/E": [number(value, 2) for value in ends["raw_oe"]],
    }
    known = {label: cells for label, cells in columns.items() if set(cells) != {number(None)}}
    areas = (Cell(area, area=True) for area in ends["area"])
    return table("Highest and lowest factors", ["Area", *known], zip(areas, *known.values(), strict=True))


def selection(subject: Subject) -> Section | None:
    summary, overrides = subject.record.selection, subject.evidence.overrides
    if not summary or (summary.rules == SelectionRules() and overrides is None):
        return None
    changed = subject.areas["reason"].count()
    facts = [
        Fact("Areas changed by a rule", number(changed), f"of {len(subject.areas):,}"),
        Fact("Scale", number(summary.scale, 4), "keeps the book neutral"),
        Fact("Off-balance", percent(summary.off_balance, 2, signed=True), "change in the book's total"),
    ]
    bands = [[str(b.band), number(b.relativity, 3), number(b.areas), percent(b.weight)] for b in summary.bands]
    blocks: list[Block] = [
        Facts(facts),
        Points(summary.notes),
        pairs("Rules", chosen(summary.rules)),
        table("What each rule did", ["Rule", ">Areas"], ([titled(k), number(n)] for k, n in summary.steps.items())),
        table(f"Bands ({len(bands)})", ["Band", ">Factor", ">Areas", ">Share of the book"], bands, folded=True),
    ]
    if overrides is not None:
        first = overrides.head(_OVERRIDES).select("area", "relativity", "reason").rows()
        rows = ([Cell(area, area=True), number(factor, 3), reason or ""] for area, factor, reason in first)
        note = f"The first {_OVERRIDES} of {len(overrides):,}." if len(overrides) > _OVERRIDES else ""
        blocks.append(table("Overrides", ["Area", ">Factor", "Reason"], rows, note=note))
    return Section("selection", "Selection", "How the indicated factors became the ones that are charged.", blocks)


def chosen(settings: Settings) -> list[tuple[str, str]]:
    """The options that differ from their defaults."""

    def shown(value: object) -> str:
        if isinstance(value, bool):
            return "yes" if value else "no"
        return ", ".join(map(str, value)) if isinstance(value, tuple) else str(value)

    return [(titled(key), shown(value)) for key, value in settings.model_dump(exclude_defaults=True).items()]
