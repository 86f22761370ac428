"""A plausible assessment without any refit, and quick ways to spoil evidence and ask a gate about it."""

from dataclasses import replace

import polars as pl

from mlflow_bym2.governance.gates import evaluate
from mlflow_bym2.schema.assessment import Assessment, Backtest, Experienced, Interval, Score, Sensitivity
from mlflow_bym2.schema.evidence import Baseline, Baselines, Evidence
from mlflow_bym2.schema.gates import GatePolicy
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


def verdict(gate, evidence, live=None, year_ago=None, previous=None, **policy):
    """One gate's result. The live table is version 2, and the others are version 1."""
    earlier = (None if e is None else Baseline(n, e) for n, e in ((2, live), (1, year_ago), (1, previous)))
    policy = {"listed": {"bym2": [gate], "challenger": [gate]}} | policy
    return evaluate(evidence, GatePolicy(**policy), Baselines(*earlier))[gate]


def altered(stored, path, value):
    """Evidence, or any part of its record, with the field at a dotted path replaced."""
    key, _, rest = path.partition(".")
    if isinstance(stored, Evidence):
        return replace(stored, record=altered(stored.record, path, value))
    if isinstance(stored, tuple):
        return tuple((altered(x, rest, value) if rest else value) if k == int(key) else x for k, x in enumerate(stored))
    if isinstance(stored, dict):
        return stored | {key: altered(stored[key], rest, value) if rest else value}
    return stored.model_copy(update={key: altered(getattr(stored, key), rest, value) if rest else value})


def edited(evidence, frame, where=None, **columns):
    """Evidence with some columns of one frame replaced, in every row or in those that meet `where`."""
    chosen = pl.lit(True) if where is None else where
    changes = (pl.when(chosen).then(value).otherwise(name).alias(name) for name, value in columns.items())
    return replace(evidence, **{frame: getattr(evidence, frame).with_columns(changes)})


def times(evidence, factor):
    """The table with every factor multiplied."""
    moved = edited(evidence, "table", **{c: pl.col(c) * factor for c in ("relativity", "indicated", "lower", "upper")})
    return edited(moved, "table", ln_offset=pl.col("relativity").log())
