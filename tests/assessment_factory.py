"""A plausible assessment without any refit, for `evidence_factory`."""

from dataclasses import replace

import polars as pl

from mlflow_bym2.schema.assessment import Assessment, Backtest, Experienced, Interval, Score, Sensitivity
from mlflow_bym2.schema.geography import Moran


def make_score(excess=0.0, se=0.01):
    ratio = Interval(value=1.0, lower=0.88, upper=1.12)
    deciles = [Experienced(label=str(k), claims=200 + 15 * k, expected=200 + 15 * k, ratio=ratio) for k in range(1, 11)]
    return Score(deviance=1.1 + excess, excess=excess, excess_se=se, gini=0.12, lift=2, coverage=0.95, deciles=deciles)


def with_assessment(evidence):
    """Add regions, a back-test against a flat table, and a mild sensitivity to each prior."""
    record = evidence.record
    backtests = [
        Backtest(
            peril=peril,
            split="thinning",
            periods=record.book.periods,
            claims=record.book.claims // 5,
            scores={"model": make_score(), "flat": make_score(0.5, 0.08)},
            residual_moran=Moran(i=0.004, p=0.41),
        )
        for peril in record.book.perils
    ]
    moves = {"pareto_k": 0.1, "sigma_change": -0.002, "rho_change": -0.02, "table_change": 0.001}
    sensitivity = [
        Sensitivity(part=part.name, prior=prior, method="reweighted", **moves)
        for part in record.parts
        for prior in ("sigma ~ HalfNormal(0.5)", "rho ~ Uniform(0, 1)")
    ]
    tile = (pl.col("x", "y") // 5000).cast(pl.Int32)
    areas = evidence.areas.with_columns(region=pl.concat_str(pl.lit("tile"), tile, separator=" "))
    return replace(evidence, areas=areas).noting(assessment=Assessment(backtests=backtests, sensitivity=sensitivity))
