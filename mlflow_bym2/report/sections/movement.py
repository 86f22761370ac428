"""How far the table moved, for whom, and why."""

from collections.abc import Iterator

from mlflow_bym2.errors import counted
from mlflow_bym2.report.blocks import Block, Cell, Fact, Facts, Figure, Figures, Section, Text, table
from mlflow_bym2.report.charts import BLUE, GREY, ORANGE, WIDE, Axis, Chart
from mlflow_bym2.report.sections.summary import span
from mlflow_bym2.report.subject import Subject
from mlflow_bym2.report.wording import MINUS, figure, number, percent, titled
from mlflow_bym2.schema.selection import ChangeBand, Dislocation

_CHANGED_AREAS = 25


def dislocation(subject: Subject) -> Section | None:
    blocks = [
        *(_moves(subject.dislocation, rebased=subject.rebases_live) if subject.dislocation else ()),
        *_drift(subject),
        *_real_changes(subject),
    ]
    lead = f"What policyholders would see: this table against {subject.against}." if subject.dislocation else ""
    return Section("change", "Change", lead, blocks) if blocks else None


def _change(share: float | None) -> str:
    return percent(share, signed=True)


def _label(band: ChangeBand) -> str:
    return band.label.replace("-", MINUS)


def _moves(moved: Dislocation, *, rebased: bool) -> Iterator[Block]:
    base_rate = "once the base rate takes up the live table's mean" if rebased else "before any change of base rate"
    yield Facts(
        [
            Fact("Book's premium", percent(moved.overall, 2, signed=True), base_rate),
            Fact("Largest rise", _change(moved.largest_rise), "of any area"),
            Fact("Largest fall", _change(moved.largest_fall), "of any area"),
            Fact("New areas", number(moved.new_areas), "with no earlier factor"),
        ]
    )
    yield Figures([Figure("Dislocation", _by_size(moved))], across=1)
    rows = ([_label(b), number(b.areas), percent(b.exposure), percent(b.premium)] for b in moved.bands)
    yield table("Dislocation as a table", ["Change", ">Areas", ">Exposure", ">Premium"], rows, folded=True)
    yield table(
        "Largest movers",
        ["Area", ">Was", ">Now", ">Change", ">Own claims", ">Neighbours", ">Selection", ">Exposure"],
        (
            [
                Cell(m.area, m.reason or "", area=True),
                *(number(factor, 3) for factor in (m.live, m.relativity)),
                *map(_change, (m.change, m.own, m.neighbours, m.selection)),
                number(m.exposure),
            ]
            for m in moved.movers
        ),
        note="Each change is split into what the area's own claims ask for, what comes from its neighbours and the "
        "rest of the book, and what selection added.",
    )


def _by_size(moved: Dislocation) -> str:
    edges = [(place + 0.5, percent(band.upper, 0, signed=True)) for place, band in enumerate(moved.bands[:-1])]
    x = Axis(-0.5, len(moved.bands) - 0.5, edges, "Change in factor")
    y = Axis.over([0, 1.08 * max(b.exposure for b in moved.bands)], "Share of exposure", lambda v: percent(v, 0))
    chart = Chart("Share of exposure by size of change", x, y, WIDE)
    for place, band in enumerate(moved.bands):
        colour = BLUE if (band.upper or 1) < 0 else ORANGE if (band.lower or -1) > 0 else GREY
        chart.bars([place], [band.exposure], 0.9, colour)
        if band.exposure:
            chart.tag(place, band.exposure, percent(band.exposure) if band.exposure >= 0.0005 else "<0.1%")
    return chart.svg()


def _drift(subject: Subject) -> Iterator[Block]:
    if not (drift := subject.drift):
        return
    rows = [
        ["Indicated table", number(drift.indicated.weighted, 3), number(drift.indicated.plain, 3)],
        ["Deployed table", number(drift.deployed.weighted, 3), number(drift.deployed.plain, 3)],
        *(
            ["What the randomness of claims alone would give", number(noise.weighted, 3), number(None)]
            for noise in subject.assessment.noise
            if noise.against == drift.against
        ),
    ]
    note = f"Mean absolute change in log factor over {counted(drift.indicated.areas, 'area')}; 0.05 is about 5%."
    if drift.role == "previous":
        note += " Nothing was live, so this is advice only."
    yield table(f"Drift against version {drift.against}", ["Of", ">By exposure", ">Plain"], rows, note=note)
    if stored := subject.record.drift:
        yield table(
            f"Drift of the inputs against version {stored.against}",
            ["Input", "Method", ">Score", ">Threshold", "Result"],
            (
                [titled(i.column), i.method, figure(i.score), figure(i.threshold), _DRIFTED[i.drifted]]
                for i in stored.inputs
            ),
            folded=True,
        )


_DRIFTED = {True: Cell("Drifted", tone="caution"), False: Cell("Steady", tone="good")}


def _real_changes(subject: Subject) -> Iterator[Block]:
    for change in subject.assessment.changes:
        yield Text(
            f"In {change.found:,} of {counted(change.tested, 'area')}, the frequency of {change.peril} in "
            f"{span(change.later)} differs from that in {span(change.earlier)} by more than chance allows, at a "
            f"false-discovery rate of {percent(change.false_discovery_rate, 0)}."
        )
        rows = ([Cell(a.area, area=True), _change(a.ratio - 1), figure(a.q)] for a in change.areas[:_CHANGED_AREAS])
        yield table(f"The clearest changes in {change.peril}", ["Area", ">Change in A/E", ">q"], rows, folded=True)
