"""Gates on the inputs of one version."""

from collections.abc import Iterator

import polars as pl

from mlflow_bym2.errors import examples
from mlflow_bym2.governance.gates.finding import checked_inputs, judge, need, when
from mlflow_bym2.schema.evidence import Baselines, Evidence
from mlflow_bym2.schema.gates import GatePolicy
from mlflow_bym2.schema.verdict import GateResult


def data_quality(evidence: Evidence, policy: GatePolicy, _baselines: Baselines) -> GateResult:
    suites = need(evidence.record.validation, "validation results")
    checks = [(suite.name, check) for suite in suites for check in need(suite.checks, f"checks in {suite.name!r}")]

    def unmet(severity: str) -> list[str]:
        found = [f"{suite}: {c.name} ({c.detail})" for suite, c in checks if not c.success and c.severity == severity]
        return found if len(found) <= 5 else [*found[:5], f"and {len(found) - 5} more"]

    critical, doubtful = unmet("critical"), unmet("warning")
    met = sum(check.success for _, check in checks)
    failures = when(bool(critical), f"Failed: {'; '.join(critical)}. Mend the extract and refresh again.")
    return judge(
        f"{met} of {len(checks)} checks passed.",
        value=sum(not check.success and check.severity != "info" for _, check in checks),
        threshold=0,
        failures=[*failures, *_policy_breaches(evidence, policy)],
        warnings=when(bool(doubtful), f"Doubtful: {'; '.join(doubtful)}. Confirm these against the source."),
    )


def _policy_breaches(evidence: Evidence, policy: GatePolicy) -> Iterator[str]:
    digests = {suite.name: suite.digest for suite in evidence.record.validation}
    for name, pinned in policy.suites.items():
        if name not in digests:
            yield f"The policy requires the suite {name!r}, which was not run. Refresh with it."
        elif pinned not in ("*", digests[name]):
            yield f"The suite {name!r} is not the one that the policy pins ({pinned[:12]}). Refresh with that one."
    settings = need(evidence.record.settings, "the settings of the refresh")
    given = {name: bool(getattr(settings, name, None)) for name in policy.required_inputs} | {
        "expected": need(evidence.record.book, "a summary of the book").stage_one != "exposure",
        "control_totals": "control_totals" in digests,
    }
    if absent := [name for name in policy.required_inputs if not given[name]]:
        yield f"The policy requires the inputs {examples(absent)}. Refresh with them."
    if policy.allowed_covariates != "*":
        stored = [] if evidence.covariates is None else evidence.covariates.drop("area").columns
        allowed = {name.casefold() for name in policy.allowed_covariates}
        if barred := sorted({name for name in (*settings.covariate, *stored) if name.casefold() not in allowed}):
            yield f"The policy does not allow the covariates {examples(barred)}. Refresh without them."


def unmapped_exposure(evidence: Evidence, policy: GatePolicy, _baselines: Baselines) -> GateResult:
    book, limits = need(evidence.record.book, "a summary of the book"), policy.unmapped_exposure
    share = need(book.unmapped_exposure, "the share of exposure that is not on the map")
    where = f", in {examples(book.unmapped_areas)}" if book.unmapped_areas else ""
    cure = "Use a newer map, or give --successors for ids that changed."
    return judge(
        f"{share:.2%} of exposure is not on the map{where}.",
        value=share,
        threshold=limits.fail if share > limits.fail else limits.warn,
        failures=when(share > limits.fail, cure),
        warnings=when(limits.warn < share <= limits.fail, cure),
    )


def data_volume(evidence: Evidence, policy: GatePolicy, _baselines: Baselines) -> GateResult:
    inputs, limits = checked_inputs(evidence), policy.data_volume
    areas = inputs.filter(pl.col("exposure") > 0)["area"].n_unique()
    by_peril = inputs.group_by("peril").agg(pl.sum("claims")).sort("claims", "peril")
    peril, claims = by_peril.row(0)
    too_few, few_areas, few_claims = areas < limits.fail_areas, areas < limits.warn_areas, claims < limits.warn_claims
    value, threshold = (claims, limits.warn_claims) if few_claims and not few_areas else (areas, limits.warn_areas)
    thinnest = f" of the thinnest peril, {peril!r}" if by_peril.height > 1 else ""
    return judge(
        f"{areas:,} areas have exposure, and there are {claims:,.0f} claims{thinnest}.",
        value=value,
        threshold=limits.fail_areas if too_few else threshold,
        failures=when(too_few, f"Under {limits.fail_areas} areas cannot show a spatial pattern: use finer areas."),
        warnings=[
            *when(few_areas and not too_few, f"Under {limits.warn_areas} areas the priors matter: read the intervals."),
            *when(few_claims, f"Under {limits.warn_claims:,.0f} claims the table says little: add periods."),
        ],
    )


def spatial_signal(evidence: Evidence, policy: GatePolicy, _baselines: Baselines) -> GateResult:
    limit = policy.spatial_signal.p
    if need(evidence.record.map, "a summary of the map").edges == 0:
        advice = "No area has a neighbour, so nothing is smoothed. Check the map, or declare --links."
        return judge("", threshold=limit, warnings=[advice])
    tests = {}
    for part in need([part for part in evidence.record.parts if part.measure == "frequency"], "a frequency fit"):
        moran = need(part.moran, what := f"Moran's I of {part.name}")
        tests[part.name] = need(moran.i, what), need(moran.p, what)
    weak = any(i <= 0 or p >= limit for i, p in tests.values())
    return judge(
        "Moran's I is " + "; ".join(f"{i:.3f} (p = {p:.3f}) for {name}" for name, (i, p) in tests.items()) + ".",
        value=max(p for _, p in tests.values()),
        threshold=limit,
        warnings=when(
            weak,
            "Neighbours are no more alike than chance would make them. Check that the book's ids are the map's, and "
            "run `compare` to see whether plain credibility would do.",
        ),
    )
