import numpy as np
import polars as pl
import pytest

from mlflow_bym2.schema.record import Parent
from tests.assessment_factory import altered, edited, verdict
from tests.evidence_factory import make_evidence

LIVE, NEW = make_evidence(), make_evidence(periods=("2024", "2025", "2026"))
NEWEST = pl.col("period") == "2026"
REGION = pl.col("area").is_in(NEW.areas.filter(region="tile 1 1")["area"].implode())
CLAIMS, EXPOSURE = pl.col("claims"), pl.col("exposure")


def spoiled(evidence, where, **columns):
    """As the book's reader would hand it over: with each period's expected claims scaled to its total."""
    evidence = edited(evidence, "inputs", where, **columns)
    return edited(evidence, "inputs", expected=EXPOSURE * (CLAIMS.sum() / EXPOSURE.sum()).over("period"))


def thinned(evidence, share):
    return pl.Series(np.random.default_rng(0).binomial(evidence.inputs["claims"].cast(int).to_numpy(), share) * 1.0)


@pytest.mark.parametrize("live", [None, LIVE], ids=["first version", "later version"])
@pytest.mark.parametrize(
    ("where", "columns", "finding"),
    [
        (NEWEST, {"claims": 2 * CLAIMS}, "The frequency of 'claims' in 2026 is 1.9"),
        (NEWEST, {"claims": thinned(NEW, 0.7)}, "times that of the period most like it"),
        (NEWEST, {"claims": 2 * thinned(NEW, 0.5)}, "The dispersion of 'claims' in 2026"),
        (NEWEST, {"claims": CLAIMS * (pl.int_range(pl.len()) % 20 != 2)}, "areas have no 'claims' in 2026"),
        (
            NEWEST & REGION,
            {"claims": 0.0, "exposure": 0.0},
            "Exposure from 2025 to 2026 moved unlike the rest in 'tile 1 1'",
        ),
        (NEWEST, {"exposure": EXPOSURE.shuffle(0)}, "exposures in 2025 and 2026 correlate by"),
        (NEWEST, {"amount": 1e3 * CLAIMS + 5e5 * (pl.col("area") == "ZZ3 3")}, "The mean claim in 'ZZ3 3' is over"),
        (NEWEST & pl.col("area").str.ends_with(" 5"), {"claims": 0.0, "exposure": 0.0}, "have none in 2026: 'ZZ1 5'"),
        (NEWEST & REGION, {"exposure": 12 * EXPOSURE}, "'tile 1 1' (x 12.00"),
        (
            NEWEST & REGION,
            {"claims": thinned(NEW, 0.3)},
            "Frequency from 2025 to 2026 moved unlike the rest in 'tile 1 1'",
        ),
    ],
)
def test_each_departure_of_the_newest_period_is_named(live, where, columns, finding):
    assert verdict("experience", NEW, live).status == "pass"
    result = verdict("experience", spoiled(NEW, where, **columns), live)
    assert result.status == "warn"
    assert finding in result.message


def test_a_fault_in_every_period_shows_against_the_live_versions_inputs():
    faulty = spoiled(NEW, REGION, exposure=12 * EXPOSURE)
    assert "in 2025 since the live version" in verdict("experience", faulty, LIVE).message


def test_a_single_period_is_set_beside_the_live_versions():
    one, doubled = make_evidence(periods=("2025",)), spoiled(make_evidence(periods=("2026",)), None, claims=2 * CLAIMS)
    assert verdict("experience", doubled).status == "pass"
    assert verdict("experience", doubled, one).status == "warn"


def test_a_steady_trend_or_a_book_that_halves_everywhere_is_no_departure():
    year = NEW.inputs["period"].cast(int).to_numpy() - 2024
    assert verdict("experience", spoiled(NEW, None, exposure=EXPOSURE / 1.15**year)).status == "pass"
    halving = spoiled(NEW, None, exposure=EXPOSURE * 0.5**year, claims=thinned(NEW, 0.5**year))
    assert verdict("experience", halving).status == "pass"


def test_data_that_are_no_newer_warn_unless_the_version_only_selects_from_the_live_fit():
    again = altered(LIVE, "settings.seed", 1)
    assert "no newer" in verdict("experience", again, LIVE).message
    assert "they end at 2025, and it reached 2026" in verdict("experience", make_evidence(seed=1), NEW).message
    selection = again.noting(kind="selection", parent=Parent(version=2, kind="bym2", digest="0"))
    assert verdict("experience", selection, LIVE).status == "pass"
