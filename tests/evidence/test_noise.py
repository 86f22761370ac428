from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from mlflow_bym2.evidence.noise import noise_drift
from mlflow_bym2.evidence.refits import Frequency
from mlflow_bym2.geography.graph import AreaGraph
from mlflow_bym2.inputs.book import read_book
from mlflow_bym2.jobs.estimate import Estimator
from mlflow_bym2.rating.drift import measure_drift
from mlflow_bym2.schema.evidence import Baseline, Evidence
from mlflow_bym2.schema.record import RefreshSettings
from tests.evidence_factory import make_evidence

RECORD = make_evidence().record


@pytest.fixture(scope="module")
def compare(experience_of):
    """The drift between two windows of a book whose risk never changes, and what the noise is said to be."""
    experience, truth = experience_of(side=24, periods=6, claims=8)
    graph, rng = experience.graph, np.random.default_rng(0)
    cost = rng.gamma(0.7 * experience.claims) * np.exp(truth[:, ::-1])
    rows = pl.concat(
        pl.DataFrame({"area": graph.ids, "t": t, "exposure": experience.expected[0], "claims": claims, "cost": cost[t]})
        for t, claims in enumerate(experience.claims)
    )

    def fitted(times, year, **options):
        book = rows.filter(pl.col("t").is_in(times)).with_columns(year=year)
        settings = RefreshSettings(name="motor", book=book, preview=True, decay=1, **options)
        book = read_book(settings, graph, suites=False)
        fit = Estimator(graph, book.inputs, None, book.summary, settings).estimate()
        record = RECORD.model_copy(update={"settings": settings, "book": book.summary, "parts": fit.parts})
        return Evidence(record, fit.table, effects=fit.effects, **book.frames())

    def both(then, now, year=2020 + pl.col("t"), **options):  # noqa: B008
        live, new = Baseline(1, fitted(then, year, **options)), fitted(now, year, **options)
        noise = noise_drift(new, [Frequency.of(new, graph, "claims")], live)
        return noise.weighted, measure_drift(new, live, "live").indicated.weighted

    return both


@pytest.mark.parametrize(
    ("then", "now", "options"),
    [
        pytest.param([0, 1, 2], [1, 2, 3], {"period": "year"}, id="rolling"),
        pytest.param([0], [1], {"period": "year"}, id="disjoint"),
        pytest.param([0, 1], [0, 1, 2, 3, 4], {"period": "year"}, id="growing"),
        pytest.param([0, 1, 2, 3], range(6), {"period": "year", "year": 2020 + pl.col("t") // 3}, id="open year"),
        pytest.param([0, 1, 2], [1, 2, 3], {}, id="rolling without periods"),
        pytest.param([0, 1, 2], [1, 2, 3], {"period": "year", "amount": "cost"}, id="loss cost"),
    ],
)
def test_the_drift_of_noise_is_the_drift_of_a_book_whose_risk_never_changes(compare, then, now, options):
    noise, measured = compare(then, now, **options)
    assert noise == pytest.approx(measured, rel=0.15)


def test_the_same_claims_give_no_noise(compare):
    assert compare([0, 1], [0, 1], period="year")[0] == 0
    assert compare([0, 1], [0, 1])[0] == pytest.approx(0, abs=1e-9)


def test_nothing_is_simulated_against_a_table_without_claims():
    new = make_evidence()
    frequency = Frequency.of(new, AreaGraph.from_frames(new.areas, new.edges), "claims")
    assert noise_drift(new, [frequency], Baseline(1, replace(new, inputs=None))) is None
