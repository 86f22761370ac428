import numpy as np
import polars as pl
import pytest

from mlflow_bym2.errors import InputError
from mlflow_bym2.geography.graph import AreaGraph
from mlflow_bym2.inputs.panel import Panel, of_claims, read_panels
from mlflow_bym2.models.boosting_panel import neighbour_weights, screen_panel
from mlflow_bym2.models.simulate import simulate_effect
from mlflow_bym2.schema.screening import Boosting, ScreenSettings

ITALIAN = ("rgdp", "bank", "den", "rirs", "agen", "school", "vaagr", "fam", "inef", "trust")


def italy(data, map_file, **options):
    folder = data / "italy_insurance"
    columns = {"area": "code", "period": "year", "response": "ppcd", "covariate": ITALIAN}
    settings = ScreenSettings(book=folder / "panel.csv", map=folder / map_file, **columns, **options)
    return screen_panel(read_panels(settings)[0][0], settings)


def kept(screen):
    found = {"constant": screen.constant}
    for each in screen.candidates:
        found |= {each.name: each.coefficient, f"w_{each.name}": each.lag_coefficient}
    return {name: round(value, 3) for name, value in found.items() if value}


def verdicts(screen):
    return {each.name: each.verdict for each in screen.candidates}


def test_italy_by_contiguity_gives_the_known_figures(data):
    screen = italy(data, "edges.csv", steps=100)
    assert [round(value, 4) for _, value in screen.errors] == [0.2856, 0.1830, 0.0696, 0.0170]
    own, lags = {"rgdp": 0.378, "bank": 0.121, "den": 0.159, "inef": -0.053}, {"w_rgdp": 0.250, "w_fam": -0.122}
    assert kept(screen) == own | lags | {"w_trust": 0.119}


def test_italy_by_ten_nearest_gives_the_known_figures(data):
    screen = italy(data, "provinces.csv", nearest=10, steps=100)
    assert [round(value, 4) for _, value in screen.errors] == [-0.2915, 0.4945, 0.0602, 0.0173]
    own = {"constant": -0.013, "rgdp": 0.356, "bank": 0.173, "den": 0.121}
    assert kept(screen) == own | {"w_rgdp": 0.129, "w_fam": -0.225, "w_trust": 0.243}


def test_cross_validation_stops_italy_within_the_known_range(data):
    assert 59 <= np.median([italy(data, "edges.csv", seed=seed).steps for seed in range(5)]) <= 134


def test_fixed_effects_absorb_what_does_not_change_over_time(data):
    screen = italy(data, "edges.csv", effects="fixed")
    assert {name for name, verdict in verdicts(screen).items() if verdict == "absorbed"} == {"inef", "trust"}
    assert (screen.errors.rho1, screen.constant) == (None, 0)


def test_fixed_effects_find_the_true_slope_where_the_area_effect_follows_the_covariate(grid_of):
    rng = np.random.default_rng(0)
    area = rng.standard_normal(400)
    x = 10 * (area + rng.standard_normal((4, 400)))
    y = 0.05 * x + 2 * area + 0.3 * rng.standard_normal((4, 400))
    y[rng.random(y.shape) < 0.2] = np.nan
    panel = Panel("y", grid_of(20), y, 1.0 * ~np.isnan(y), {"x": x})
    fixed, random = (screen_panel(panel, Boosting(effects=e)).candidates[0] for e in ("fixed", "random"))
    assert fixed.coefficient * fixed.to_own_units == pytest.approx(0.05, abs=0.003)
    assert random.coefficient * random.to_own_units > 0.06


def simulated(graph, slope, seed, periods=3):
    """Thin and uneven exposure, a fifth of the areas empty, and a candidate that is the size of the area."""
    rng, n = np.random.default_rng(seed), len(graph.ids)
    size = rng.gamma(0.7, 8, n)
    covariates = {"real": rng.standard_normal(n), "size": np.log(size), "smooth": simulate_effect(graph, 1, 0.9, rng)}
    expected = np.tile(size * (rng.random(n) > 0.2), (periods, 1))
    claims = rng.poisson(expected * np.exp(simulate_effect(graph, 0.25, 0.8, rng) + slope * covariates["real"]))
    return of_claims("claims", graph, claims, expected, {name: values[None] for name, values in covariates.items()})


@pytest.mark.parametrize("periods", [1, 3])
def test_a_real_covariate_of_claims_is_used_with_its_true_slope(grid_of, periods):
    first = screen_panel(simulated(grid_of(40), 0.15, 0, periods), Boosting()).candidates[0]
    assert (first.name, first.verdict) == ("real", "use")
    assert first.coefficient * first.to_own_units == pytest.approx(0.15, abs=0.04)


def test_noise_and_the_size_of_an_area_are_seldom_used(grid_of):
    graph = grid_of(25)
    found = [verdicts(screen_panel(simulated(graph, 0, seed), Boosting(blocks=8))) for seed in range(50)]
    assert sum(verdict == "use" for each in found for verdict in each.values()) <= 15  # 10% of the 150.


def test_a_map_of_islands_is_screened_without_lags(grid_of):
    panel = simulated(graph := grid_of(20), 0.3, 0)
    islands = AreaGraph.from_edges(graph.ids, graph.frames()[1].clear())
    screen = screen_panel(Panel("claims", islands, panel.response, panel.weight, panel.covariates), Boosting())
    assert (verdicts(screen)["real"], screen.errors.rho2, screen.candidates[0].lag_coefficient) == ("use", 0, 0)


def test_an_area_is_never_its_own_nearest_neighbour():
    centres = np.array([[0, 0], [0, 0], [0, 0], [9, 0], [np.nan, np.nan]])
    graph = AreaGraph.from_edges(list("abcde"), pl.DataFrame(schema=dict.fromkeys("ab", pl.String)), centres=centres)
    weights = neighbour_weights(graph, np.ones(5, bool), 1)
    assert (weights.diagonal().sum(), weights.sum(axis=1).tolist()) == (0, [1, 1, 1, 1, 0])


@pytest.mark.parametrize(
    ("side", "response", "covariate", "options", "message"),
    [
        (4, "moving", "still", {}, "known in 16 areas, and these options need 20"),
        (6, "moving", "constant", {}, "'x' is constant"),
        (6, "moving", "moving", {}, "Nothing of 'y' is left to chance"),
        (6, "moving", "still", {"effects": "fixed"}, "absorb them all"),
    ],
)
def test_a_panel_that_cannot_be_screened_is_refused(grid_of, side, response, covariate, options, message):
    moving = np.random.default_rng(0).standard_normal((2, side**2))
    values = {"moving": moving, "still": moving[:1], "constant": np.ones_like(moving)}
    panel = Panel("y", grid_of(side), values[response], np.ones_like(moving), {"x": values[covariate]})
    with pytest.raises(InputError, match=message):
        screen_panel(panel, Boosting(**options))
