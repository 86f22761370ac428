"""The factor table: its weights, its level and its columns."""

import numpy as np
import polars as pl

from mlflow_bym2.schema.columns import TABLE

_OPTIONAL = ("lower", "upper", "ln_sd", "p_above_one", "own_share")
_TOTALS = ("exposure", "claims", "expected")


def latest_periods(inputs: pl.DataFrame) -> tuple[str, ...]:
    """The last period and, if it has only begun, enough of those before it to make half of a typical one's exposure."""
    periods = inputs.group_by("period").agg(pl.sum("exposure")).sort("period")
    later = pl.col("exposure").cum_sum(reverse=True) - pl.col("exposure")
    return tuple(periods.filter(later < 0.499 * pl.median("exposure"))["period"])


def expected_cost(inputs: pl.DataFrame) -> pl.Expr:
    """Of each row of the inputs, by stage 1; without amounts, its expected claims.

    The mean claim includes what was above the large-loss cap, which spreads that excess over its peril in proportion.
    """
    expected, severity = pl.col("expected"), pl.col("severity").fill_null(1.0)
    if not inputs["amount"].count():
        return expected
    mean_cost = (pl.sum("amount") + pl.sum("excess")) / pl.sum("claims")
    return expected * severity * (mean_cost * expected.sum() / expected.dot(severity)).over("peril").fill_nan(0.0)


def weights(inputs: pl.DataFrame, ids: pl.Series) -> np.ndarray:
    """Each area's weight in rebasing: the latest period's premium, else its expected cost, else its expected claims."""
    weight = pl.col("premium") / pl.len().over("area", "period") if inputs["premium"].count() else expected_cost(inputs)
    latest = inputs.with_columns(weight=weight).filter(pl.col("period").is_in(latest_periods(inputs)))
    by_area = latest.group_by("area").agg(pl.sum("weight"))
    return ids.replace_strict(by_area["area"], by_area["weight"], default=0.0, return_dtype=pl.Float64).to_numpy()


def rebase(factor: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Divide factors, or each draw of them, by their weighted mean, so that the book's total is unchanged."""
    return factor / (factor @ (weight / weight.sum()).astype(factor.dtype))[..., None]


def off_balance(factor: np.ndarray, weight: np.ndarray) -> float:
    """The share by which these factors change the book's total."""
    return float(factor @ weight / weight.sum() - 1)


def usable(weight: pl.Series) -> np.ndarray:
    """Weights to average by. An imported table has none, and its areas count alike."""
    filled = weight.fill_null(0.0).to_numpy()
    return filled if filled.sum() > 0 else np.ones(len(filled))


def holds(factor: pl.Expr) -> pl.Expr:
    """Whether an area's interval holds this factor."""
    return factor.is_between(pl.col("lower"), pl.col("upper"))


def indicated_table(estimates: pl.DataFrame, inputs: pl.DataFrame | None) -> pl.DataFrame:
    """Every column of the table, with the deployed factor equal to the indicated one.

    `estimates` has `area`, `indicated`, and whichever of the uncertainty columns its method gives.
    """
    absent = pl.lit(None, pl.Float64)
    table = estimates.sort("area").select(
        "area",
        *[(pl.col(c) if c in estimates else absent).cast(pl.Float64).alias(c) for c in ("indicated", *_OPTIONAL)],
    )
    if inputs is None:
        table = table.with_columns(absent.alias(column) for column in (*_TOTALS, "weight"))
    else:
        once = pl.col("exposure").filter(pl.col("period").is_first_distinct())
        totals = inputs.group_by("area").agg(once.sum(), pl.sum("claims", "expected"))
        table = table.join(totals, on="area", how="left", maintain_order="left").with_columns(
            pl.col(_TOTALS).cast(pl.Float64).fill_null(0.0), weight=weights(inputs, table["area"])
        )
    return table.with_columns(
        relativity="indicated",
        selected="indicated",
        ln_offset=pl.col("indicated").log(),
        reason=pl.lit(None, pl.String),
        band=pl.lit(None, pl.Int32),
        holds_one=holds(pl.lit(1.0)),
        live=absent,
        holds_live=pl.lit(None, pl.Boolean),
        raw_oe=pl.when(pl.col("expected") > 0).then(pl.col("claims") / pl.col("expected")),
    ).select(list(TABLE))
