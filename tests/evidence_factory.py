"""Plausible evidence without a sampler, for tests of everything downstream of the fit."""

from datetime import UTC, datetime

import numpy as np
import polars as pl

from mlflow_bym2.schema.book import BookSummary, Check, SuiteResult
from mlflow_bym2.schema.evidence import Evidence
from mlflow_bym2.schema.fit import Parameter, Part, Rung
from mlflow_bym2.schema.geography import MapSummary, Moran
from mlflow_bym2.schema.record import Record, RefreshSettings
from tests.assessment_factory import with_assessment

PART = "claims frequency"


def make_evidence(side=15, seed=0, noise=0.01, periods=("2023", "2024", "2025"), author="actuary", name="motor"):
    """A simulated book on a square grid of sectors, whose table is the true factor times `noise`."""
    rng, n = np.random.default_rng(seed), side * side
    row, column = np.divmod(np.arange(n), side)
    area = pl.Series("area", [f"ZZ{i // 9 + 1} {i % 9 + 1}" for i in range(n)])
    truth = np.exp(0.25 * np.sin(row / 2.5) + 0.2 * np.cos(column / 3))
    exposure = np.random.default_rng(0).uniform(100, 400, n)

    def cells(period):
        claims = np.random.default_rng([seed, int(period)]).poisson(0.08 * exposure * truth).astype(float)
        expected = exposure * claims.sum() / exposure.sum()
        known = {"area": area, "period": period, "peril": "claims", "exposure": exposure, "expected": expected}
        absent = (
            "premium",
            "amount",
            "adjusted_amount",
            "excess",
            "paid_claims",
            "paid_rows",
            "cost_scatter",
            "severity",
        )
        return pl.DataFrame(known | {"claims": claims}).with_columns(pl.lit(None, pl.Float64).alias(c) for c in absent)

    inputs = pl.concat(map(cells, periods))
    weight = inputs.filter(period=periods[-1])["expected"].to_numpy()
    factor = truth * np.exp(noise * rng.standard_normal(n))
    factor /= np.average(factor, weights=weight)
    totals = inputs.group_by("area", maintain_order=True).agg(pl.sum("exposure", "claims", "expected"))
    table = totals.select(
        "area",
        relativity=factor,
        lower=factor * np.exp(-0.14),
        upper=factor * np.exp(0.14),
        ln_offset=np.log(factor),
        indicated=factor,
        selected=factor,
        reason=pl.lit(None, pl.String),
        band=pl.lit(None, pl.Int32),
        ln_sd=pl.lit(0.07),
        p_above_one=1 / (1 + factor**-24),
        holds_one=np.abs(np.log(factor)) < 0.14,
        live=pl.lit(None, pl.Float64),
        holds_live=pl.lit(None, pl.Boolean),
        exposure="exposure",
        claims="claims",
        expected="expected",
        raw_oe=pl.col("claims") / pl.col("expected"),
        weight=weight,
        own_share=pl.lit(0.3),
    ).sort("area")
    index = np.arange(n).reshape(side, side)
    left, right = np.r_[index[:, :-1].ravel(), index[:-1].ravel()], np.r_[index[:, 1:].ravel(), index[1:].ravel()]
    healthy = {"r_hat": 1.001, "ess_bulk": 2000.0, "ess_tail": 1800.0, "mcse": 0.001}
    means = {"sigma": 0.2, "rho": 0.8, "alpha": 0.0}
    part = Part(
        name=PART,
        peril="claims",
        measure="frequency",
        parameters={k: Parameter(mean=m, sd=0.02, lower=m - 0.04, upper=m + 0.04, **healthy) for k, m in means.items()},
        rungs=[
            Rung(chains=4, draws=1000, tune=150, target_accept=0.92, divergences=0, bfmi=0.95, gradients_per_draw=7)
        ],
        moran=Moran(i=0.5, p=0.001),
        residual_moran=Moran(i=-0.05, p=0.9),
    )
    passed = Check(name="expect_column_values_to_not_be_null", success=True, severity="critical", detail="area")
    record = Record(
        kind="bym2",
        created_at=datetime.now(UTC),
        author=author,
        settings=RefreshSettings(name=name, exposure="exposure", period="year"),
        book=BookSummary(
            rows=inputs.height,
            areas_with_exposure=n,
            claims=inputs["claims"].sum(),
            exposure=inputs["exposure"].sum(),
            periods=periods,
            perils=["claims"],
            stage_one="exposure",
            unmapped_areas=[],
            unmapped_exposure=0,
        ),
        map=MapSummary(
            kind="points", digest="0" * 64, areas=n, edges=len(left), components=1, lone_areas=[], scaling_factors=[0.6]
        ),
        validation=[SuiteResult(name=suite, digest="0" * 64, checks=[passed]) for suite in ("book", "graph", "table")],
        parts=[part],
    )
    chain, draw = np.divmod(np.arange(400), 100)
    traces = [
        pl.DataFrame({"part": PART, "parameter": k, "chain": chain, "draw": draw, "value": rng.normal(m, 0.02, 400)})
        for k, m in means.items()
    ]
    evidence = Evidence(
        record,
        table,
        inputs=inputs.sort("area", "period"),
        areas=pl.DataFrame({"area": area, "component": 0, "x": column * 1e3, "y": row * 1e3}).sort("area"),
        edges=pl.DataFrame({"a": area[left], "b": area[right]}),
        effects=table.select("area", pl.lit(PART).alias("part"), "relativity", "lower", "upper", "ln_sd", **healthy),
        traces=pl.concat(traces),
    )
    return with_assessment(evidence)
