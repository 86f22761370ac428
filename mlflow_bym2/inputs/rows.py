"""The rows of the book, a batch at a time, checked and under the names that the rest of this package uses."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import polars as pl

from mlflow_bym2.errors import InputError
from mlflow_bym2.schema.book import BookSettings
from mlflow_bym2.tables.cells import ROW, folded
from mlflow_bym2.tables.periods import TIME_OF_DAY
from mlflow_bym2.tables.reader import Table, read_table

ONE_PERIOD = "all"
_MOST = 1e15  # Past this a float no longer counts exactly, and sums of squares may overflow.


def of_peril(measure: str, peril: int) -> str:
    return f"{measure}:{peril}"


@dataclass(frozen=True)
class BookRows:
    """Batches hold `area`, `period` (both as spelt), `exposure`, perhaps `premium`, and numbered columns.

    These are `claims:0`, `expected:0`, `amount:0` and `severity:0` for the first peril, `factor:0`, `covariate:0`, etc.
    """

    table: Table
    settings: BookSettings
    exposure: str | None
    covariates: tuple[str, ...] = ()

    @classmethod
    def open(cls, settings: BookSettings) -> Self:
        if settings.book is None:
            raise InputError("The book is required.")
        _refuse_double_use(settings)
        table = read_table(settings.book, settings, what="book", expecting=[settings.area, *settings.claims])
        table.require([settings.area, *settings.claims])
        exposure = settings.exposure or table.find("exposure")
        if exposure is None and not settings.expected:
            raise InputError(f"{table.name} has no column 'exposure'. Name it with --exposure, or give --expected.")
        return cls(table, settings, exposure)

    @property
    def measures(self) -> dict[str, str]:
        """The user's name for each column that is added up."""
        single = {"exposure": self.exposure, "premium": self.settings.premium}
        return {ours: theirs for ours, theirs in single.items() if theirs} | {
            of_peril(measure, peril): theirs
            for measure in ("claims", "expected", "amount")
            for peril, theirs in enumerate(getattr(self.settings, measure))
        }

    @property
    def _severities(self) -> dict[str, str]:
        return {of_peril("severity", peril): name for peril, name in enumerate(self.settings.expected_severity)}

    def __iter__(self) -> Iterator[pl.DataFrame]:
        settings, measures = self.settings, self.measures | self._severities
        for batch in self.table.batches(
            ids=[settings.area, *filter(None, [settings.period])],
            numbers=list(dict.fromkeys([*measures.values(), *self.covariates])),
            text=settings.factor,
            optional=[*settings.amount, *(name for name in self.covariates if name not in measures.values())],
        ):
            batch = batch.select(
                ROW,
                area=batch[settings.area],
                period=_days(batch[settings.period]) if settings.period else pl.lit(ONE_PERIOD),
                **{ours: batch[theirs] for ours, theirs in measures.items()},
                **{f"factor:{at}": batch[name] for at, name in enumerate(settings.factor)},
                **{f"covariate:{at}": batch[name] for at, name in enumerate(self.covariates)},
            )
            if self.exposure is None:
                batch = batch.with_columns(exposure=pl.sum_horizontal(pl.col("^expected:.*$")))
            self._check(batch)
            yield batch.with_columns(pl.col("^claims:.*$").round(), pl.col("^amount:.*$").fill_null(0.0))

    def _check(self, batch: pl.DataFrame) -> None:
        measures = self.measures | self._severities

        def refuse(column: str, faulty: pl.Expr, problem: str, cure: str) -> None:
            if batch.select(faulty.any()).item():
                rows = batch.filter(faulty)
                raise self.table.fault(measures[column], rows[column], rows[ROW], problem, cure, areas=rows["area"])

        for column in measures:
            refuse(column, pl.col(column) < 0, "is negative", "Net each correction against the row that it corrects.")
            refuse(column, pl.col(column) > _MOST, "is too large", "Correct it.")
        for column in self._severities:
            refuse(column, pl.col(column) == 0, "is 0", "Give the mean cost that a claim on this row would have.")
        for peril in range(len(self.settings.claims)):
            count, expected, amount = (of_peril(measure, peril) for measure in ("claims", "expected", "amount"))
            claims = pl.col(count)
            fractional = (claims - claims.round()).abs() > 1e-6
            refuse(count, fractional, "has fractional counts", "Claims are whole numbers; cost goes in --amount.")
            cure = "Give these rows their exposure, or move their claims to the rows that have it."
            refuse(count, (claims > 0) & (pl.col("exposure") == 0), "has claims without exposure", cure)
            if expected in measures:
                cure = "Stage 1 must expect more than 0 claims wherever there is exposure, and none elsewhere."
                refuse(count, (claims > 0) & (pl.col(expected) == 0), "has claims where none are expected", cure)
                refuse(expected, (pl.col(expected) > 0) & (pl.col("exposure") == 0), "has no exposure beside it", cure)
            if amount in measures:
                cost = pl.col(amount)
                refuse(amount, (cost > 0) & (claims == 0), "has cost without a claim", "Count the claim, or remove it.")
                refuse(amount, cost.is_null() & (claims > 0), "is blank beside a claim", "Write 0 for a nil claim.")


def capped_cost(peril: int, settings: BookSettings) -> pl.Expr:
    """A row's claims share their cost equally, so a row with two claims has twice the cap."""
    claims, cost, caps = pl.col(of_peril("claims", peril)), pl.col(of_peril("amount", peril)), settings.large_loss
    return pl.min_horizontal(cost, claims * caps[peril % len(caps)]) if caps else cost


def _refuse_double_use(settings: BookSettings) -> None:
    """One column may be exposure, premium and expectation at once. Any other double use is a slip."""
    sizes = {folded(name): name for name in (settings.exposure, settings.premium, *settings.expected) if name}
    others = [settings.area, settings.period, *settings.claims, *settings.amount, *settings.factor]
    names = [folded(name) for name in others if name]
    for group in ([*names, *sizes], [*names, *map(folded, settings.covariate)]):
        if repeated := next((name for name in group if group.count(name) > 1), None):
            column = next(name for name in others + list(settings.covariate) if name and folded(name) == repeated)
            raise InputError(f"The column {column!r} is named for two purposes. Give each option its own column.")


def _days(periods: pl.Series) -> pl.Series:
    return periods.str.replace(TIME_OF_DAY, "") if periods.str.contains(":", literal=True).any() else periods
