"""From cells with a column for each peril to the stored inputs, which have a row for each."""

from collections.abc import Mapping

import polars as pl

from mlflow_bym2.inputs.rows import of_peril
from mlflow_bym2.inputs.tally import steadied
from mlflow_bym2.schema.book import BookSettings, PeriodTotals
from mlflow_bym2.schema.columns import INPUTS


def by_peril(cells: pl.DataFrame, settings: BookSettings) -> pl.DataFrame:
    """As `schema.columns.INPUTS`."""
    claims, expected = pl.col("claims"), pl.col("expected")
    # A period with no claims at all takes the level of the others, so that its areas keep a weight.
    level = pl.when(claims.sum().over("period", "peril") > 0).then(
        (claims.sum() / expected.sum()).over("period", "peril")
    )
    paid = pl.col("paid_claims")
    scatter = (steadied(pl.col("cost_squares") * (paid / pl.col("adjusted_amount")) ** 2) - paid).fill_nan(0.0).clip(0)
    return (
        _long(cells, settings)
        .with_columns(
            expected=expected * level.otherwise((claims.sum() / expected.sum()).over("peril")),
            cost_scatter=scatter,
            severity=steadied(pl.col("expected_cost") / expected).fill_nan(None),
        )
        .select(list(INPUTS))
        .sort("area", "period", "peril")
    )


def period_totals(cells: pl.DataFrame, settings: BookSettings) -> tuple[PeriodTotals, ...]:
    cost = (pl.sum("amount") + pl.sum("excess")) if settings.amount else pl.lit(None)
    totals = _long(cells, settings).group_by("peril", "period", maintain_order=True)
    rows = totals.agg(pl.sum("exposure", "claims"), amount=cost).sort("peril", "period")
    return tuple(PeriodTotals(**row) for row in rows.iter_rows(named=True))


def column_totals(cells: pl.DataFrame, measures: Mapping[str, str]) -> pl.DataFrame:
    """`area`, `period` and the sums of the book's columns under their own names, before any cap or scaling."""

    def whole(ours: str) -> pl.Series:
        return cells[ours] + cells[ours.replace("amount", "excess")] if ours.startswith("amount") else cells[ours]

    sums = {theirs: whole(ours) for ours, theirs in measures.items()}
    return pl.DataFrame({"exposure": cells["exposure"]} | sums | {"area": cells["area"], "period": cells["period"]})


def _long(cells: pl.DataFrame, settings: BookSettings) -> pl.DataFrame:
    def column(name: str, otherwise: pl.Expr | None = None) -> pl.Expr:
        return pl.col(name) if name in cells else pl.lit(None, pl.Float64) if otherwise is None else otherwise

    of_cost = ("amount", "adjusted_amount", "excess", "paid_claims", "paid_rows", "cost_squares", "expected_cost")
    return pl.concat(
        cells.select(
            "area",
            "period",
            "exposure",
            peril=pl.lit(name),
            premium=column("premium"),
            claims=of_peril("claims", peril),
            expected=column(of_peril("expected", peril), pl.col("exposure")),
            **{measure: column(of_peril(measure, peril)) for measure in of_cost},
        )
        for peril, name in enumerate(settings.claims)
    )
