"""How far the indicated table moved: overall, against what noise alone would give, and region by region."""

import math

import polars as pl

from mlflow_bym2.errors import examples
from mlflow_bym2.governance.gates.finding import NOTHING_LIVE, judge, need, reweighed, robust_z, when
from mlflow_bym2.governance.gates.history import table_digest
from mlflow_bym2.rating.drift import measure_drift, paired
from mlflow_bym2.schema.evidence import Baseline, Baselines, Evidence
from mlflow_bym2.schema.gates import DriftLimits, GatePolicy
from mlflow_bym2.schema.verdict import GateResult

_LEAST_REGION = 0.002


def drift(evidence: Evidence, policy: GatePolicy, baselines: Baselines) -> GateResult:
    evidence, live, year_ago = reweighed(evidence), baselines.live, baselines.year_ago
    if live is None:
        return _as_advice(evidence, baselines.previous)
    results = [_against(evidence, live, "which is live", policy.drift)]
    if year_ago and year_ago.version != live.version:
        results.append(_against(evidence, year_ago, "which was live a year ago", policy.drift))
    results.append(judge("", warnings=_regions_out_of_line(evidence, live, policy.drift)))
    return GateResult(
        status=max((result.status for result in results), key=["pass", "warn", "fail"].index),
        value=results[0].value,
        threshold=results[0].threshold,
        message=" ".join(result.message for result in results).strip(),
        basis="attested" if any(result.basis == "attested" for result in results) else "recomputed",
    )


def _against(evidence: Evidence, baseline: Baseline, role: str, limits: DriftLimits) -> GateResult:
    measured = measure_drift(evidence, baseline, "live").indicated
    moved = need(measured.weighted, f"finite factors for areas that version {baseline.version} also has")
    found = f"Drift is {moved:.3f} (plain mean {measured.plain:.3f}) against version {baseline.version}, {role}"
    warn, fail = limits.warn, limits.fail
    digest, assessment = table_digest(baseline.evidence, "indicated"), evidence.record.assessment
    for noise in [noise for noise in (assessment.noise if assessment else ()) if noise.digest == digest][:1]:
        # On a small map the drift of noise is itself uncertain.
        likely = need(noise.weighted + 1.5 * noise.sd, "a finite drift of noise")
        warn, fail = max(warn, limits.warn_noise * likely), max(fail, limits.fail_noise * likely)
        found += f"; noise alone would give {noise.weighted:.3f}"
    can_fail = baseline.evidence.record.fitted_kind != "imported"
    failed = can_fail and moved > fail
    result = judge(
        f"{found}.",
        value=moved,
        threshold=fail if failed else warn,
        failures=when(failed, f"That is above {fail:.3f}: check the extract's keys, periods and exposure."),
        warnings=when(not failed and moved > warn, f"That is above {warn:.3f}: read the largest movers with `diff`."),
    )
    spared_by_noise = limits.warn < moved <= warn or (can_fail and limits.fail < moved <= fail)
    return result.model_copy(update={"basis": "attested"}) if spared_by_noise else result


def _regions_out_of_line(evidence: Evidence, live: Baseline, limits: DriftLimits) -> list[str]:
    areas = need(evidence.areas, "the areas of the map")
    exposure, move = pl.col("exposure"), pl.col("move")
    odd = (
        paired(evidence, live.evidence)
        .join(areas.select("area", region="region" if "region" in areas else "component"), on="area")
        .group_by("region")
        .agg(exposure.sum(), move=(pl.col("indicated_change") * exposure).sum() / exposure.sum())
        .filter(exposure > _LEAST_REGION * exposure.sum())
        .filter((move - move.median()).abs() > limits.region, robust_z(move) > limits.region_z)
        .sort(-move.abs(), "region")
    )
    if odd.is_empty():
        return []
    first = f"{math.expm1(odd['move'][0]):+.0%} in the first"
    return [f"Factors moved far out of line in {examples(odd['region'], 3)} ({first}): check their rows."]


def _as_advice(evidence: Evidence, previous: Baseline | None) -> GateResult:
    moved = None if previous is None else measure_drift(evidence, previous, "previous").indicated.weighted
    if previous is None or moved is None or not math.isfinite(moved):
        return NOTHING_LIVE
    advice = f"{NOTHING_LIVE.message} As advice only: drift is {moved:.3f} against version {previous.version}."
    return GateResult(status="not_applicable", value=moved, message=advice)
