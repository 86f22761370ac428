import numpy as np
import polars as pl
import pytest

from mlflow_bym2.evidence.monitoring import Watch, mix
from mlflow_bym2.evidence.regions import regions_of
from mlflow_bym2.models.laplace import approximate


@pytest.fixture(scope="module")
def watch(experience_of):
    """A table fitted to three periods, and a fourth whose risk is multiplied by `change`."""
    experience, truth = experience_of(side=24, periods=3, claims=10)
    factor, expected = approximate(experience).factor, experience.expected[0]

    def fourth(change=1.0, seed=0, power=1.0):
        claims = np.random.default_rng(seed + 1).poisson(expected * np.exp(truth[0]) * change).astype(float)
        return Watch(experience.graph, claims, expected, factor**power, experience.claims.sum(), tolerance=0.1)

    return fourth


def test_a_sound_table_seldom_raises_an_alert(watch):
    regions, alerted = regions_of(watch().graph), 0
    for each in (watch(seed=seed) for seed in range(60)):
        alerted += any(group.alert for group in (*each.by(each.deciles()), *each.by(regions), *each.clusters()))
    assert alerted <= 3


def test_a_table_that_is_too_steep_shows_in_its_outer_bands(watch):
    steep = watch(power=2)
    lowest, *_, highest = steep.by(steep.deciles())
    assert (lowest.alert, highest.alert) == (True, True)
    assert lowest.ratio.lower > 1 > highest.ratio.upper


def test_a_hot_spot_and_a_cold_one_are_found_where_they_are(watch):
    change = np.ones((24, 24))
    change[3:6, 3:6], change[15:19, 15:19] = 2.5, 0.3
    found = {cluster.ratio.value > 1: cluster for cluster in watch(change.ravel()).clusters() if cluster.alert}
    assert {change.ravel()[int(area)] for area in found[True].areas[:7]} == {2.5}
    assert {change.ravel()[int(area)] for area in found[False].areas[:7]} == {0.3}


def test_the_mix_weighs_areas_by_their_exposure():
    assert mix(pl.DataFrame({"exposure": [1.0, 3.0], "factor": [2.0, 1.0]}))["factor"].mean() == pytest.approx(1.25)
