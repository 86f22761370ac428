"""What went in, how it was checked, and how to make the table again."""

from collections.abc import Iterator, Sequence

import polars as pl

from mlflow_bym2.errors import counted
from mlflow_bym2.report.blocks import Block, Cell, Points, Section, pairs, table
from mlflow_bym2.report.sections.factors import chosen
from mlflow_bym2.report.sections.summary import span
from mlflow_bym2.report.subject import Subject
from mlflow_bym2.report.wording import capitalised, figure, listed, number, percent, titled
from mlflow_bym2.schema.book import BookSummary, Check, SuiteResult
from mlflow_bym2.schema.geography import MapSummary

_STAGE_ONE = {
    "column": "From the insurer's own model without geography, supplied as a column.",
    "glm": "From a GLM fitted to the rating factors, without geography.",
    "exposure": "In proportion to exposure. No other rating factor is allowed for, so differences in the mix of "
    "business can appear as territory.",
}


def data(subject: Subject) -> Section | None:
    record = subject.record
    notes = [*(record.book.notes if record.book else ()), *(record.map.notes if record.map else ())]
    rows = [*(_book(record.book) if record.book else ()), *(_map(record.map) if record.map else ())]
    blocks = [pairs("", rows), Points(notes), *_periods(subject), *_validation(record.validation)]
    return Section("data", "Data", "", blocks) if rows or record.validation else None


def _book(book: BookSummary) -> Iterator[tuple[str, Cell | str]]:
    yield "Book", f"{counted(book.rows, 'row')}, {span(book.periods)}; exposure {number(book.exposure)}"
    yield "Perils", listed(book.perils)
    yield "Expected claims", _STAGE_ONE[book.stage_one]
    unmapped = f"{percent(book.unmapped_exposure, 2)} of exposure, in {counted(len(book.unmapped_areas), 'area')}"
    yield "Not on the map", Cell(unmapped, listed(book.unmapped_areas)) if book.unmapped_areas else "None"


def _map(summary: MapSummary) -> Iterator[tuple[str, Cell | str]]:
    counts = [counted(summary.areas, "area"), f"{counted(summary.edges, 'pair')} of neighbours"]
    yield "Map", f"{capitalised(summary.kind)}: {listed([*counts, counted(summary.components, 'separate piece')])}"
    yield "Areas with no neighbour", listed(summary.lone_areas) or "None"


def _periods(subject: Subject) -> Iterator[Block]:
    inputs, book = subject.evidence.inputs, subject.record.book
    if inputs is None or book is None or len(book.periods) < 2:
        return
    totals = inputs.group_by("peril", "period").agg(pl.len(), pl.sum("exposure", "claims")).rows()
    order = {period: place for place, period in enumerate(book.periods)}
    rows = [
        [
            f"{period}, {peril}" if len(book.perils) > 1 else period,
            *map(number, (areas, exposure, claims)),
            figure(claims / exposure if exposure else None),
        ]
        for peril, period, areas, exposure, claims in sorted(totals, key=lambda row: (row[0], order.get(row[1], 0)))
    ]
    yield table("By period", ["Period", ">Areas", ">Exposure", ">Claims", ">Frequency"], rows, folded=len(rows) > 12)


def _result(check: Check) -> Cell:
    if check.success:
        return Cell("Pass", tone="good")
    return Cell("Fail", tone="bad") if check.severity == "critical" else Cell("Warning", tone="caution")


def _validation(suites: Sequence[SuiteResult]) -> Iterator[Block]:
    def overall(suite: SuiteResult) -> Cell:
        worst = min(suite.checks, key=lambda check: (check.success, check.severity != "critical"), default=None)
        return _result(worst) if worst else Cell("Empty", tone="quiet")

    def checks(title: str, success: bool) -> Block:
        rows = [
            [titled(suite.name), titled(check.name), check.detail, _result(check)]
            for suite in suites
            for check in suite.checks
            if check.success == success
        ]
        return table(f"{title} ({len(rows)})", ["Suite", "Check", "Detail", "Result"], rows, folded=success)

    passed = [f"{sum(check.success for check in suite.checks)} of {len(suite.checks)}" for suite in suites]
    rows = ([titled(suite.name), count, overall(suite)] for suite, count in zip(suites, passed, strict=True))
    yield table("Validation", ["Suite", "Checks passed", "Result"], rows)
    yield checks("Checks that did not pass", False)
    yield checks("Checks that passed", True)


def provenance(subject: Subject) -> Section:
    record, status = subject.record, subject.status
    rows = [("Authors", listed(status.authors) if status else record.author)]
    if status:
        rows += [("Model", status.model_uri), ("Run", status.run_id or ""), ("Evidence hash", status.evidence_digest)]
    blocks = [
        pairs("", rows),
        pairs("Settings that are not the default", chosen(record.settings) if record.settings else [], folded=True),
        pairs("Libraries", record.libraries.items(), folded=True),
        pairs("Seconds in each stage", ((titled(k), number(s, 1)) for k, s in record.seconds.items()), folded=True),
    ]
    return Section("provenance", "Provenance", "", blocks)
