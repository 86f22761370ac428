from dataclasses import replace

import polars as pl
import pytest

from tests.assessment_factory import altered, edited, verdict
from tests.evidence_factory import make_evidence

SOUND = make_evidence()


def first(count):
    return pl.int_range(pl.len()) < count


@pytest.mark.parametrize(
    ("path", "just_enough", "too_poor"),
    [
        ("rungs.0.chains", 4, 3),
        ("rungs.0.divergences", 0, 1),
        ("rungs.0.bfmi", 0.3, 0.29),
        ("parameters.rho.r_hat", 1.01, 1.0101),
        ("parameters.sigma.ess_bulk", 400, 399),
        ("parameters.alpha.ess_tail", 400, 399),
        ("parameters.sigma.sd", 0.001, 0.0),
    ],
)
def test_each_limit_on_the_sampler_and_the_scalars_is_held_exactly(path, just_enough, too_poor):
    assert verdict("convergence", altered(SOUND, f"parts.0.{path}", just_enough)).status == "pass"
    failed = verdict("convergence", altered(SOUND, f"parts.0.{path}", too_poor))
    assert failed.status == "fail"
    assert "--level district" in failed.message


@pytest.mark.parametrize(("areas", "r_hat", "status"), [(2, 1.05, "pass"), (3, 1.011, "fail"), (1, 1.051, "fail")])
def test_one_area_in_a_hundred_may_mix_a_little_worse(areas, r_hat, status):
    assert verdict("convergence", edited(SOUND, "effects", first(areas), r_hat=r_hat)).status == status


@pytest.mark.parametrize(("mcse", "sd", "status"), [(0.01, 0.07, "pass"), (0.02, 0.5, "pass"), (0.02, 0.3, "fail")])
def test_monte_carlo_error_must_be_small_in_itself_or_beside_the_posterior(mcse, sd, status):
    assert verdict("convergence", edited(SOUND, "effects", first(1), mcse=mcse, ln_sd=sd)).status == status


def test_only_the_last_rung_is_judged():
    (good,) = SOUND.record.parts[0].rungs
    bad = altered(good, "divergences", 9)
    assert verdict("convergence", altered(SOUND, "parts.0.rungs", (bad, good))).status == "pass"
    assert verdict("convergence", altered(SOUND, "parts.0.rungs", (good, bad))).status == "fail"


def test_a_chain_that_never_moved_fails_whatever_r_hat_was_reported():
    result = verdict("convergence", edited(SOUND, "traces", pl.col("chain") == 2, value=0.2))
    assert (result.status, "chain 2 never moved" in result.message) == ("fail", True)


def test_leaving_an_area_or_a_part_out_of_the_diagnostics_fails():
    assert "no diagnostics for" in verdict("convergence", replace(SOUND, effects=SOUND.effects.slice(1))).message
    assert "severity was not fitted" in verdict("convergence", edited(SOUND, "inputs", amount=100.0)).message
