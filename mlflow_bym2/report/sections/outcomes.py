"""Whom the factors fall on."""

from collections.abc import Iterator

from mlflow_bym2.report.blocks import Block, Cell, Figure, Figures, Heading, Section, Text, table
from mlflow_bym2.report.charts import Axis
from mlflow_bym2.report.sections.testing import intervals
from mlflow_bym2.report.subject import Subject
from mlflow_bym2.report.wording import MISSING, figure, interval, number, percent, titled
from mlflow_bym2.schema.assessment import ABOUT_AREAS, Interval, Outcomes


def outcomes(subject: Subject) -> Section | None:
    blocks = [block for group in subject.assessment.outcomes for block in _group(group)]
    if review := subject.record.settings and subject.record.settings.fairness_review:
        blocks += [Heading("Written review"), *(Text(part) for part in review.split("\n\n") if part.strip())]
    return Section("outcomes", "Outcomes by group", ABOUT_AREAS, blocks) if blocks else None


def _group(group: Outcomes) -> Iterator[Block]:
    fifths = group.quintiles
    x = Axis.of([str(k + 1) for k in range(len(fifths))], "Fifth of exposure, lowest values first")
    factor = intervals(f"Mean factor by {group.column}", x, [q.factor for q in fifths], "Factor", 1)
    ratio = intervals(f"A/E by {group.column}", x, [q.experience.ratio for q in fifths], "A/E", 1)
    yield Heading(titled(group.column))
    yield Figures([Figure("Mean indicated factor", factor.svg()), Figure("Claims against the fit", ratio.svg())])
    yield table(
        "",
        ["Values", ">Areas", ">Indicated factor", ">Deployed", ">Change", ">A/E"],
        (
            [
                f"{figure(q.lowest)} to {figure(q.highest)}",
                number(q.areas),
                _bounded(q.factor),
                number(q.deployed, 3),
                _change(q.change),
                _bounded(q.experience.ratio),
            ]
            for q in fifths
        ),
        note=f"With 95% intervals. The profile covers {percent(group.covered)} of exposure.",
    )


def _bounded(estimate: Interval) -> Cell:
    return Cell(number(estimate.value, 3), "" if estimate.lower is None else interval(estimate.lower, estimate.upper))


def _change(change: Interval | None) -> Cell:
    if change is None:
        return Cell(MISSING)
    value, lower, upper = (percent(share, signed=True) for share in (change.value, change.lower, change.upper))
    return Cell(value, "" if change.lower is None else f"{lower} to {upper}")
