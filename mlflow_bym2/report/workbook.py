"""The tables of an audit pack as a spreadsheet. Text is written as text, never as a formula, link or number."""

import io
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC

import polars as pl
from xlsxwriter import Workbook
from xlsxwriter.worksheet import Worksheet

from mlflow_bym2.report.blocks import Section, Table
from mlflow_bym2.report.dossier import Dossier
from mlflow_bym2.report.wording import capitalised, instant
from mlflow_bym2.schema.columns import TABLE

Rows = Iterable[Sequence[object]]

_WIDTHS = {"area": 14, "reason": 60, "finding": 90, "meaning": 110, "item": 22, "at (UTC)": 20, "hash": 66,
           "gate": 24, "by": 20, "authors": 24, "registered (UTC)": 20, "failing": 30}  # fmt: skip


def render_workbook(dossier: Dossier, sections: Sequence[Section]) -> bytes:
    """`sections` are those of the PDF, whose tables are copied as they are printed, with those that it leaves out."""
    contents = dossier.contents
    table, factors = dossier.subject.evidence.table, _factors(dossier)
    about = {
        "Model": contents.name,
        "Period": capitalised(dossier.dates),
        "Made": f"{instant(contents.made_at)} by {contents.made_by}",
        **{f"Column {name}": meaning for name, meaning in TABLE.items() if name in table},
    }
    sheets: dict[str, tuple[Sequence[str], Rows]] = {
        "About": (["item", "meaning"], about.items()),
        f"Version {contents.version}": (table.columns, table.iter_rows()),
        "Live factors": (factors.columns, factors.iter_rows()),
        "Versions": (["version", "state", "kind", "registered (UTC)", "authors", "failing"], _versions(dossier)),
        "Gates": (
            ["version", "event", "action", "gate", "status", "value", "threshold", "basis", "finding"],
            _gates(dossier),
        ),
        "Ledger": (
            ["event", "at (UTC)", "action", "version", "by", "authenticated", "reason", "hash"],
            _ledger(dossier),
        ),
    }
    options = {"constant_memory": True, "remove_timezone": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
    with Workbook(buffer := io.BytesIO(), options | {"nan_inf_to_errors": True}) as workbook:
        for name, (headers, rows) in sheets.items():
            _write(workbook, name, headers, rows)
        _write_report(workbook, sections)
    return buffer.getvalue()


def _factors(dossier: Dossier) -> pl.DataFrame:
    """The deployed factor of each area in each version that was live in the period, and in the one described."""
    numbers = sorted({dossier.contents.version, *(spell.version for spell in dossier.period.spells)})
    each = [dossier.evidence_of(n).table.select("area", pl.col("relativity").alias(f"version {n}")) for n in numbers]
    return pl.concat(each, how="align_full") if len(each) > 1 else each[0]


def _versions(dossier: Dossier) -> Rows:
    for v in dossier.versions:
        yield v.version, v.state, v.kind, v.registered_at.astimezone(UTC), ", ".join(v.authors), ", ".join(v.failing)


def _gates(dossier: Dossier) -> Rows:
    """The last verdict that the ledger holds on each version."""
    last = {event.version: event for event in dossier.ledger if "gates" in event.details}
    for number in dossier.contents.versions:
        for gate, r in last[number].gates.items():
            yield (
                number,
                last[number].seq,
                last[number].action,
                gate,
                r.status,
                r.value,
                r.threshold,
                r.basis,
                r.message,
            )


def _ledger(dossier: Dossier) -> Rows:
    for e in dossier.period.events:
        yield e.seq, e.at.astimezone(UTC), e.action, e.version, e.actor, e.authenticated, e.reason, e.hash


def _sheet(workbook: Workbook, name: str) -> Worksheet:
    sheet = workbook.add_worksheet(name)
    # Left to itself, xlsxwriter reads '{=...}' as an array formula, even with strings_to_formulas off.
    sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
    return sheet


def _write(workbook: Workbook, name: str, headers: Sequence[str], rows: Rows) -> None:
    sheet, last = _sheet(workbook, name), 0
    sheet.freeze_panes(1, 1)
    for place, header in enumerate(headers):
        sheet.set_column(place, place, _WIDTHS.get(header, 14))
    sheet.write_row(0, 0, headers, workbook.add_format({"bold": True, "font_color": "white", "bg_color": "#16283b"}))
    for last, row in enumerate(rows, 1):
        sheet.write_row(last, 0, row)
    sheet.autofilter(0, 0, last, len(headers) - 1)


def _write_report(workbook: Workbook, sections: Sequence[Section]) -> None:
    sheet, bold = _sheet(workbook, "Report tables"), workbook.add_format({"bold": True})
    sheet.set_column(0, 0, 44)
    sheet.set_column(1, 9, 22)
    for place, (row, heads) in enumerate(_printed(sections)):
        sheet.write_row(place, 0, row, bold if heads else None)


def _printed(sections: Sequence[Section]) -> Iterator[tuple[Sequence[str], bool]]:
    for section in sections:
        for block in section.blocks:
            if isinstance(block, Table) and block.rows:
                yield [": ".join(filter(None, [section.title, block.title]))], True
                if any(labels := [column.label for column in block.columns]):
                    yield labels, True
                for row in block.rows:
                    yield [f"{cell.text} ({cell.note})" if cell.note else cell.text for cell in row], False
                yield [], False
