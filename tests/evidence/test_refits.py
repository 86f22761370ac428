"""The Laplace approximation may stand in for the sampler only as long as the two agree."""

import numpy as np
import polars as pl
import pytest

from mlflow_bym2.evidence import splits
from mlflow_bym2.evidence.scores import error_blocks, score_tables
from mlflow_bym2.models.laplace import approximate
from mlflow_bym2.models.parts import frequency
from mlflow_bym2.models.protocol import Estimate, Experience
from mlflow_bym2.rating.table import rebase
from mlflow_bym2.schema.fit import Priors, Sampling


def assert_agreement(experience, within):
    """`within` bounds the mean gap in log factor, as a share of its posterior standard deviation."""
    from mlflow_bym2.models.sampler import sample

    split = splits.thinning(experience, seed=0)
    weight, fit = split.expected, sample(frequency("claims", split.training, Priors(), 1.0).problem, Sampling())
    draws = rebase(np.exp(fit.effect[..., :].reshape(-1, len(weight))), weight)
    exact, quick = Estimate(draws.mean(axis=0), np.log(draws).std(axis=0)), approximate(split.training)
    gap = np.abs(np.log(rebase(quick.factor, weight) / exact.factor))
    scores = score_tables(split, {"exact": exact, "quick": quick}, error_blocks(experience.graph), reference="exact")
    assert (gap / exact.ln_sd).mean() < within
    assert np.median(quick.ln_sd / exact.ln_sd) == pytest.approx(1, abs=within)
    assert scores["quick"].deviance == pytest.approx(scores["exact"].deviance, rel=0.005)


@pytest.mark.parametrize(("claims", "within"), [(1, 0.1), (10, 0.05)])
def test_laplace_and_nuts_agree_on_thin_and_full_books(experience_of, claims, within):
    assert_agreement(experience_of(claims=claims)[0], within)


@pytest.mark.slow
def test_laplace_and_nuts_agree_on_londons_vehicle_thefts(data, graph_of):
    panel = pl.read_csv(data / "london_crime/panel.csv").filter(year=2019)
    expected = pl.col("dwellings") * pl.sum("vehicle_thefts") / pl.sum("dwellings")
    inputs = panel.select(
        area="lsoa", period=pl.lit("all"), peril=pl.lit("theft"), claims="vehicle_thefts", expected=expected
    )
    assert_agreement(Experience.of(graph_of(data / "london_crime/edges.csv"), inputs, None, "theft", ("all",)), 0.05)
