"""The book added up by area and period, in one pass or, where we fit stage 1, in two."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from mlflow_bym2.areas import POSTCODE, sector_of
from mlflow_bym2.errors import InputError, examples
from mlflow_bym2.inputs.rows import ONE_PERIOD, BookRows, capped_cost, of_peril
from mlflow_bym2.inputs.tally import Tally, summed
from mlflow_bym2.schema.book import BookSettings
from mlflow_bym2.tables import limits
from mlflow_bym2.tables.periods import Months, in_window, read_periods

_MOST_CLAIMS_A_PAID_ROW = 1.5
_PERIODS = 600
_MOST_COST = 1e18  # Far above any real cost, and within what the exact sums hold.


@dataclass(frozen=True)
class Totals:
    """`cells` has `area` (as spelt), `period` (its label), `rows`, and the sums of the book's columns."""

    cells: pl.DataFrame
    periods: tuple[str, ...]
    notes: tuple[str, ...]


def add_up(rows: BookRows, map_ids: pl.Series) -> Totals:
    settings = rows.settings
    map_has_postcodes = bool(map_ids.str.contains(POSTCODE).any())

    months = Months(settings.date_order)

    def batches() -> Iterator[pl.DataFrame]:
        for batch in rows:
            spellings = batch["period"].unique()
            _hold_spellings(max(len(spellings), len(months.stand_ins)), rows)
            months.meet(spellings)
            yield batch.with_columns(pl.col("period").replace_strict(months.stand_ins))

    def by_sector(batch: pl.DataFrame) -> pl.DataFrame:
        return batch if map_has_postcodes else batch.with_columns(_without_unit(batch["area"]))

    if settings.factor:
        from mlflow_bym2.inputs.stage_one import RatingCells

        rating = RatingCells(rows)
        for batch in batches():
            rating.add(batch)
        labels = period_labels(set(months.stand_ins), rows)
        glm = rating.fit(labels)
        cells, notes = _tallied(map(glm.with_expected, map(by_sector, batches())), settings), glm.notes
    else:
        cells, notes = _tallied(map(by_sector, batches()), settings), ()
        labels = period_labels(set(months.stand_ins), rows)
    if not map_has_postcodes:
        cells = cells.with_columns(_sector_where_postcode(cells["area"]))
    cells = cells.with_columns(pl.col("period").replace_strict(labels, default=None, return_dtype=pl.String))
    cells = summed(cells.drop_nulls("period"), ["area", "period"])
    _refuse_coarse_cap(cells, settings)
    return Totals(cells, tuple(sorted(set(labels.values()))), (*rows.table.notes, *notes))


def _without_unit(ids: pl.Series) -> pl.Series:
    """A country has a hundred times more postcodes than sectors, so each takes the same last letters at once."""
    is_postcode = ids.str.contains(POSTCODE)
    return (ids.str.head(-2) + "AA").zip_with(is_postcode, ids) if is_postcode.any() else ids


def _sector_where_postcode(ids: pl.Series) -> list[pl.Series]:
    is_postcode = ids.str.contains(POSTCODE)
    return [sector_of(ids).zip_with(is_postcode, ids).alias("area"), is_postcode.alias("postcodes").cast(pl.Float64)]


def _tallied(batches: Iterator[pl.DataFrame], settings: BookSettings) -> pl.DataFrame:
    tally = Tally(["area", "period"])
    for batch in batches:
        columns = [pl.col("area", "period", "^(exposure|premium|(claims|expected):.*)$"), pl.lit(1.0).alias("rows")]
        for peril in range(len(settings.amount)):
            columns += _cost(peril, settings)
        for name in (column for column in batch.columns if column.startswith("covariate:")):
            value, exposure = pl.col(name), pl.col("exposure")
            columns += [
                (value * exposure).alias(f"weighted:{name}"),
                (value.is_not_null() * exposure).alias(f"weight:{name}"),
                value.alias(f"least:{name}"),
                value.alias(f"most:{name}"),
            ]
        tally.add(batch.select(columns))
        cure = "Check --area and --period. Dates count by the month: give years, or leave out old rows."
        tally.hold(limits.BOOK_CELLS, "the book", "pairs of area and period", cure)
    return tally.result()


def _cost(peril: int, settings: BookSettings) -> list[pl.Expr]:
    claims, cost = pl.col(of_peril("claims", peril)), pl.col(of_peril("amount", peril))
    capped, paid = capped_cost(peril, settings), cost > 0
    severity = pl.col(of_peril("severity", peril)) if settings.factor or settings.expected_severity else None
    adjusted = capped if severity is None else capped / severity
    sums = {
        "amount": capped,
        "adjusted_amount": adjusted,
        "excess": cost - capped,
        "paid_claims": claims * paid,
        "paid_rows": paid.cast(pl.Float64),
        "cost_squares": pl.when(paid).then(adjusted**2 / claims).otherwise(0.0),
    }
    if severity is not None:
        expected = pl.col(of_peril("expected", peril) if settings.factor or settings.expected else "exposure")
        sums["expected_cost"] = (expected * severity).clip(upper_bound=_MOST_COST)
    return [value.alias(of_peril(name, peril)) for name, value in sums.items()]


def period_labels(spellings: set[str], rows: BookRows) -> dict[str, str]:
    """The label of each spelling that is inside the window."""
    settings = rows.settings
    if not settings.period:
        return {ONE_PERIOD: ONE_PERIOD}
    where = f"In {rows.table.name}, column {settings.period!r}"
    _hold_spellings(len(spellings), rows)
    periods = read_periods(spellings, where, settings.date_order, settings.period_length)
    chosen = set(in_window(periods.values(), settings.window, settings.date_order))
    limits.hold(len(chosen), _PERIODS, where, "periods", "Give --period-length or --window.")
    return {spelling: period.label for spelling, period in periods.items() if period in chosen}


def _hold_spellings(count: int, rows: BookRows) -> None:
    where = f"In {rows.table.name}, column {rows.settings.period!r}"
    limits.hold(count, limits.PERIOD_SPELLINGS, where, "different values", "Is it the column of periods?")


def _refuse_coarse_cap(cells: pl.DataFrame, settings: BookSettings) -> None:
    coarse = [
        name
        for peril, name in enumerate(settings.amount if settings.large_loss else ())
        if cells[of_peril("paid_claims", peril)].sum()
        > _MOST_CLAIMS_A_PAID_ROW * float(cells[of_peril("paid_rows", peril)].sum())
    ]
    if coarse:
        raise InputError(
            f"--large-loss needs a book by policy or by claim, but the rows of {examples(coarse)} each hold the cost "
            "of several claims. Cap the claims before adding them up, and drop --large-loss."
        )
