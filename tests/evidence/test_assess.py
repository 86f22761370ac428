from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from mlflow_bym2.evidence.assess import assess
from mlflow_bym2.evidence.regions import regions_of
from mlflow_bym2.geography.graph import AreaGraph
from mlflow_bym2.models.protocol import Estimate
from mlflow_bym2.schema.evidence import Baseline, Baselines, Evidence
from tests.assessment_factory import altered, edited, times, verdict
from tests.evidence_factory import make_evidence

LIVE, NEW = make_evidence(), make_evidence(periods=("2024", "2025", "2026"))
GRAPH = AreaGraph.from_frames(LIVE.areas, LIVE.edges)


def assessed(evidence, live=None, folds=0, **given):
    return assess(altered(evidence, "settings.folds", folds), GRAPH, Baselines(live and Baseline(2, live)), **given)


def by_split(evidence):
    return {test.split: test for test in evidence.record.assessment.backtests}


@pytest.fixture(scope="module")
def full():
    return assessed(replace(NEW, profile=NEW.areas.select("area", east="x")), LIVE, folds=5)


def test_the_method_beats_a_flat_table_on_every_split_and_random_folds_flatter_it(full):
    scores = {split: test.scores for split, test in by_split(full).items()}
    assert list(scores) == ["thinning", "out_of_time", "spatial_blocks", "random_folds"]
    assert all(each["flat"].excess > 0 for each in scores.values())
    assert scores["random_folds"]["model"].deviance < scores["spatial_blocks"]["model"].deviance
    assert scores["out_of_time"]["model"].coverage == pytest.approx(0.95, abs=0.03)


def test_an_assessment_survives_storage_and_passes_the_gates_that_read_it(full):
    stored = Evidence.from_files(full.to_files())
    assert stored.record.assessment == full.record.assessment
    gates = "backtest", "residual_autocorrelation", "drift", "experience"
    assert [verdict(gate, stored, LIVE).status for gate in gates] == ["pass"] * 4


def test_the_same_seed_gives_the_same_assessment(full):
    assert assessed(full, LIVE, folds=5).record.assessment == full.record.assessment


def test_the_live_table_is_scored_only_on_periods_that_it_has_not_seen(full):
    assert {split: t.periods for split, t in by_split(full).items() if "live" in t.scores} == {
        "thinning": ("2026",),
        "out_of_time": ("2026",),
    }
    again = assessed(LIVE, LIVE)
    assert not any("live" in test.scores for test in by_split(again).values())
    assert "may have been fitted to every one of these periods" in again.record.assessment.notes[0]


def test_a_method_that_memorises_its_claims_fails_the_backtest():
    def memoriser(experience):
        claims, expected = experience.pooled()
        return Estimate(((claims + 0.1) / expected) ** 3)

    assert verdict("backtest", assessed(NEW, smoother=memoriser)).status == "fail"


def test_a_refit_on_spoiled_older_periods_loses_to_the_live_table():
    spoiled = edited(NEW, "inputs", pl.col("period") != "2026", area=pl.col("area").reverse())
    result = verdict("backtest", assessed(spoiled, LIVE), LIVE)
    assert (result.status, "worse than version 2" in result.message) == ("fail", True)


def test_a_method_that_ignores_the_map_leaves_a_pattern_in_its_residuals():
    flat = assessed(NEW, smoother=lambda experience: Estimate(np.ones(225)))
    assert verdict("residual_autocorrelation", flat).status == "warn"


def test_the_quintiles_follow_the_simulated_gradient_and_the_change_ignores_the_live_level(full):
    (east,) = assessed(full, times(LIVE, 1.3)).record.assessment.outcomes
    truth = np.exp(0.2 * np.cos(np.arange(15) / 3)).reshape(5, 3).mean(axis=1)
    assert [q.factor.value for q in east.quintiles] == pytest.approx(truth / truth.mean(), abs=0.04)
    assert [q.change.value for q in east.quintiles] == pytest.approx([0] * 5, abs=0.005)
    assert [q.experience.ratio.value for q in east.quintiles] == pytest.approx([1] * 5, abs=0.05)


def test_a_book_of_one_period_is_thinned_and_its_changes_are_read_against_the_live_one():
    found = assessed(make_evidence(periods=("2026",)), make_evidence(periods=("2025",))).record.assessment
    assert [test.split for test in found.backtests] == ["thinning"]
    assert [(change.earlier, change.later, change.found) for change in found.changes] == [(("2025",), ("2026",), 0)]
    assert "nothing is tested out of time" in found.notes[0]


def test_regions_are_postcode_areas_or_else_blocks_of_the_map(grid_of):
    ids = [f"{letter}A1 {k}" for letter in "BCDEFGHJ" for k in (1, 2)]
    postcodes = AreaGraph.from_edges(ids, pl.DataFrame({"a": ids[:-1], "b": ids[1:]}))
    assert regions_of(postcodes).to_list() == [sector[:2] for sector in ids]
    assert regions_of(grid_of(30)).n_unique() == 22
