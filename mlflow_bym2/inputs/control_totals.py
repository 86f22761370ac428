"""Totals from another system, such as the ledger, that the book must meet."""

from collections.abc import Iterator, Mapping

import polars as pl

from mlflow_bym2.errors import InputError, examples
from mlflow_bym2.schema.book import BookSettings, Check, SuiteResult
from mlflow_bym2.schema.evidence import sha256
from mlflow_bym2.tables.cells import folded
from mlflow_bym2.tables.periods import read_periods
from mlflow_bym2.tables.reader import read_table

TOLERANCE = 0.001


def reconcile(by_period: pl.DataFrame, settings: BookSettings) -> tuple[SuiteResult, ...]:
    """`by_period` has `period` and each added-up column of the book under the user's name for it."""
    columns = {folded(name): name for name in by_period.columns if name != "period"}
    controls = [*_typed(settings, columns), *_filed(settings, columns, by_period["period"].to_list())]
    checks = []
    for column, period, wanted in controls:
        found = float((by_period if period is None else by_period.filter(period=period))[column].sum())
        gap = f" ({found / wanted - 1:+.2%})" if wanted else ""
        checks.append(
            Check(
                name=f"Total of {column}" + ("" if period is None else f" in {period}"),
                success=abs(found - wanted) <= TOLERANCE * abs(wanted),
                severity="critical",
                detail=f"{found:,.10g} in the book against {wanted:,.10g}{gap}",
            )
        )
    digest = sha256(repr(controls).encode())
    return (SuiteResult(name="control_totals", digest=digest, checks=tuple(checks)),) if checks else ()


def _typed(settings: BookSettings, columns: Mapping[str, str]) -> Iterator[tuple[str, str | None, float]]:
    for given in settings.control_total:
        name, _, total = given.rpartition("=")
        if folded(name) not in columns or not total.strip():
            raise InputError(
                f"--control-total {given!r} is not COLUMN=TOTAL for one of {examples(columns.values(), 30)}."
            )
        table = read_table(pl.DataFrame({"total": [total]}), settings, what=f"--control-total {given!r}")
        yield columns[folded(name)], None, table.frame(numbers=["total"]).item()


def _filed(
    settings: BookSettings, columns: Mapping[str, str], window: list[str]
) -> Iterator[tuple[str, str | None, float]]:
    if settings.control_file is None:
        return
    table = read_table(settings.control_file, settings, what="control file", expecting=list(columns.values()))
    if not (held := [name for name in columns.values() if table.find(name)]):
        raise InputError(f"{table.name} has none of the columns {examples(columns.values(), 30)}.")
    period = next((name for name in (settings.period, "period") if name and table.find(name)), None)
    rows = table.frame(ids=[period] if period else [], numbers=held)
    if period is None:
        if rows.height > 1:
            raise InputError(f"{table.name} has {rows.height} rows. Give one, or add the book's column of periods.")
        yield from ((name, None, rows[name].item()) for name in held)
        return
    where = f"In {table.name}, column {period!r}"
    periods = read_periods(set(rows[period]), where, settings.date_order, settings.period_length)
    labels = rows[period].replace_strict({spelling: each.label for spelling, each in periods.items()})
    if absent := [label for label in window if label not in labels]:
        raise InputError(f"{table.name} has no row for the book's periods {examples(absent)}. Add them.")
    # Without a window, a period that only the control file has is one that the extract lost.
    for label in sorted(label for label in set(labels) if not settings.window or window[0] <= label <= window[-1]):
        yield from ((name, label, float(rows[name].filter(labels == label).sum())) for name in held)
