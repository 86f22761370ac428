"""How the table has moved from one live version to the next, and what monitoring found."""

from collections.abc import Iterator
from dataclasses import dataclass

from mlflow_bym2.rating.dislocation import changes, share_moving
from mlflow_bym2.rating.drift import measure_drift
from mlflow_bym2.report.blocks import Block, Figure, Figures, Section, Text, table
from mlflow_bym2.report.charts import Axis, Chart
from mlflow_bym2.report.dossier import Dossier
from mlflow_bym2.report.sections.history import events_table, spells, spells_table
from mlflow_bym2.report.sections.summary import LARGE_MOVE, span
from mlflow_bym2.report.sections.testing import intervals
from mlflow_bym2.report.wording import MISSING, interval, number, percent
from mlflow_bym2.schema.assessment import Interval
from mlflow_bym2.schema.evidence import Baseline
from mlflow_bym2.schema.record import Record


@dataclass(frozen=True)
class _Step:
    version: int
    replaces: int | None
    record: Record
    factors: Interval
    drift: float | None = None
    moved: float | None = None


def stability(dossier: Dossier) -> Section:
    steps, blocks = list(_steps(dossier)), list[Block]()
    if len(steps) > 1:
        blocks.append(_charts(steps))
    if any(step.replaces for step in steps):
        blocks.append(_table(steps))
    else:
        blocks.append(Text("No table replaced another in this period, so there is no movement over time to show."))
    blocks.append(spells_table(dossier.period.spells))
    if monitored := [event for event in dossier.period.events if event.action == "monitored"]:
        blocks.append(events_table(monitored, title="Monitoring of the live table"))
    return Section("stability", "Stability over time", "", blocks)


def _steps(dossier: Dossier) -> Iterator[_Step]:
    """Each table that was live in the period, against the one that it replaced."""
    every = spells(dossier.ledger)
    for spell in dossier.period.spells:
        place, evidence = every.index(spell), dossier.evidence_of(spell.version)
        low, middle, high = (evidence.table["relativity"].quantile(q) for q in (0.05, 0.5, 0.95))
        factors = Interval(value=middle, lower=low, upper=high)
        if not place:
            yield _Step(spell.version, None, evidence.record, factors)
            continue
        before = Baseline(every[place - 1].version, dossier.evidence_of(every[place - 1].version))
        drift = measure_drift(evidence, before, "live").deployed.weighted
        moved = share_moving(changes(evidence, before), LARGE_MOVE)
        yield _Step(spell.version, before.version, evidence.record, factors, drift, moved)


def _charts(steps: list[_Step]) -> Figures:
    x = Axis.of([str(step.version) for step in steps], "Version, in the order that they went live")
    spread = intervals("Spread of the factors in each version", x, [step.factors for step in steps], "Factor", 1)
    drifts = [step.drift or 0 for step in steps]
    drift = Chart("Drift of each version", x, Axis.over([0, 0.01, *drifts], "Drift")).bars(
        range(len(steps)), drifts, 0.4
    )
    return Figures(
        [
            Figure("Spread of the factors", spread.svg(), "The median area, and the range of nine areas in ten."),
            Figure("Drift from the table replaced", drift.svg(), "Of the deployed factors; 0.05 is about 5%."),
        ]
    )


def _table(steps: list[_Step]) -> Block:
    def parameter(record: Record, name: str) -> str:
        return number(record.parts[0].parameters[name].mean, 2) if record.parts else MISSING

    rows = (
        [
            str(step.version),
            str(step.replaces or MISSING),
            span(step.record.book.periods) if step.record.book else MISSING,
            parameter(step.record, "sigma"),
            parameter(step.record, "rho"),
            interval(step.factors.lower, step.factors.upper, 2),
            number(step.drift, 3),
            percent(step.moved),
        ]
        for step in steps
    )
    headers = ["Version", "Replaced", "Data", ">Sigma", ">Rho", ">Nine areas in ten", ">Drift", ">Large moves"]
    return table("", headers, rows, note=f"Large moves are the share of exposure that moved by over {LARGE_MOVE:.0%}.")
