import numpy as np
import polars as pl
import pytest

from mlflow_bym2.errors import InputError
from mlflow_bym2.inputs.book import read_book
from mlflow_bym2.models.laplace import Laplace
from mlflow_bym2.models.problem import Problem
from mlflow_bym2.models.severity import Costs
from mlflow_bym2.schema.book import BookSettings
from mlflow_bym2.schema.fit import Priors


def costs_of(graph, *, periods=1, by_claim=False, nil=0.0, shape=1.5, inflation=1.0, large=0.0):
    rng, cells = np.random.default_rng(0), []
    n = len(graph.ids)
    level, frequency = np.exp(0.2 * rng.standard_normal(n)), rng.gamma(0.7, 12, n)
    for period in range(periods):
        area = np.repeat(np.arange(n), rng.poisson(frequency))
        cost = rng.gamma(shape, 1000 * inflation**period * level[area] / shape) * (rng.random(len(area)) >= nil)
        cost *= np.where(np.random.default_rng(period).random(len(area)) < large, 30, 1)
        paid = pl.col("cost").filter(pl.col("cost") > 0)
        rows = {"paid_rows": paid.len(), "cost_scatter": ((paid / paid.mean() - 1) ** 2).sum()}
        cells.append(
            pl.DataFrame({"area": graph.ids.gather(area), "cost": cost})
            .group_by("area")
            .agg(claims=pl.len(), adjusted_amount=paid.sum(), paid_claims=paid.len(), **rows)
            .with_columns(period=pl.lit(str(period)), peril=pl.lit("own"))
            .with_columns(**{} if by_claim else {"paid_rows": 1, "cost_scatter": 0.0})
        )
    return Costs.of(graph, pl.concat(cells), "own", tuple(map(str, range(periods))))


each_form = pytest.mark.parametrize(
    "book", [{"by_claim": True}, {"periods": 4}, {}], ids=["claims", "periods", "totals"]
)


@each_form
def test_the_shape_of_a_claims_cost_is_recovered(grid_of, book):
    assert costs_of(grid_of(40), **book).shape == pytest.approx(1.5, rel=0.12)


@each_form
def test_the_shape_allows_for_rare_large_claims(grid_of, book):
    squared_variation = (1 + 1 / 1.5) * (0.98 + 0.02 * 30**2) / (0.98 + 0.02 * 30) ** 2 - 1
    assert costs_of(grid_of(60), large=0.02, **book).shape == pytest.approx(1 / squared_variation, rel=0.2)


@pytest.mark.parametrize("by", [["postcode", "row"], ["postcode"]], ids=["policies", "totals"])
def test_real_costs_give_factors_that_predict_the_other_half_of_the_book(data, by):
    def costs(policies):
        rows = policies.group_by(by).agg(pl.sum("nclaims", "expo", "amount"))
        columns = {"area": "postcode", "claims": "nclaims", "exposure": "expo", "amount": "amount"}
        book = read_book(BookSettings(book=rows, map=data / "be_mtpl97/edges.csv", **columns), suites=False)
        return book.graph, Costs.of(book.graph, book.inputs, "nclaims", book.summary.periods)

    policies, gain = pl.read_parquet(data / "be_mtpl97/policies.parquet").with_row_index("row"), 0
    for seed in range(4):
        half = np.random.default_rng(seed).random(policies.height) < 0.5
        (graph, fitted), (_, held) = costs(policies.filter(half)), costs(policies.filter(~half))
        laplace = Laplace(Problem.of(graph, fitted.likelihood(), {}, Priors()))
        factor, claims, cost = laplace.estimate(laplace.mode()).factor, held.claims[0], held.relative[0]
        factor *= (cost / factor).sum() / claims.sum()
        gain += cost.sum() - (cost / factor + claims * np.log(factor)).sum()
    assert gain > 0


def test_claims_settled_at_nil_widen_the_cost_of_a_claim(grid_of):
    squared_variation = (1 + 1 / 1.5) / 0.7 - 1
    assert costs_of(grid_of(40), by_claim=True, nil=0.3).shape == pytest.approx(1 / squared_variation, rel=0.05)


def test_inflation_changes_nothing(grid_of):
    level, rising = (costs_of(grid_of(10), periods=3, inflation=rate).likelihood() for rate in (1.0, 1.3))
    np.testing.assert_allclose(level.rate, rising.rate)


def test_a_book_without_cost_is_refused(grid_of):
    with pytest.raises(InputError, match="No claim of 'own' has a cost"):
        costs_of(grid_of(5), nil=1.0)


def test_one_huge_claim_among_totals_gets_under_a_tenth_of_the_weight(grid_of):
    graph, rng = grid_of(18), np.random.default_rng(0)
    claims = rng.poisson(rng.gamma(3, 20, len(graph.ids))) + 1.0
    amount = rng.gamma(claims, 2000)
    amount[huge := claims.argsort()[-20]] += 1.5e6
    rows = {"claims": claims, "adjusted_amount": amount, "paid_claims": claims, "paid_rows": 1, "cost_scatter": 0.0}
    costs = Costs.of(graph, pl.DataFrame({"area": graph.ids, "period": "all", "peril": "own"} | rows), "own", ("all",))
    laplace = Laplace(Problem.of(graph, costs.likelihood(), {}, Priors()))
    factor = laplace.estimate(laplace.mode()).factor
    assert factor[huge] / np.median(factor) - 1 < 0.1 * (amount[huge] / claims[huge] / 2000 - 1)
