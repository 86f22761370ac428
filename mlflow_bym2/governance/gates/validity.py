"""Gates on the assessment: whether the table predicts, rests on the data, and has had its outcomes reviewed."""

from mlflow_bym2.governance.gates import history
from mlflow_bym2.governance.gates.finding import checked_inputs, judge, need, when
from mlflow_bym2.schema.assessment import ABOUT_AREAS, Backtest
from mlflow_bym2.schema.evidence import Baseline, Baselines, Evidence
from mlflow_bym2.schema.gates import GatePolicy
from mlflow_bym2.schema.verdict import GateResult


def backtest(evidence: Evidence, policy: GatePolicy, baselines: Baselines) -> GateResult:
    limit, live, tests = policy.backtest.fail, baselines.live, _thinned(evidence)
    behind, untested = {}, []
    for test in tests:
        of_peril = f" on {test.peril!r}" if len(tests) > 1 else ""
        behind[f"a flat table{of_peril}"] = _errors_behind(test, "flat")
        if live is not None and _can_be_scored(evidence, live, test.peril):
            if _was_scored(evidence, live, test):
                behind[f"version {live.version}{of_peril}"] = _errors_behind(test, "live")
            else:
                untested.append(
                    f"It was not tested{of_peril} against version {live.version}, which is live now. Refresh again to "
                    "test it, or accept it without."
                )
    found = "; ".join(f"{abs(z):.1f} {'worse' if z > 0 else 'better'} than {rival}" for rival, z in behind.items())
    found = f"In standard errors, on {sum(test.claims for test in tests):,.0f} held-out claims, it is {found}."
    if live is not None and not untested and len(behind) == len(tests):
        found += " The live table is not scored: it may have been fitted to these claims, or it rates something else."
    worst = max(behind.values())
    return judge(
        found,
        value=worst,
        threshold=limit,
        failures=when(worst > limit, "Check the older periods and the map's keys, and run `compare`."),
        warnings=untested,
    )


def _thinned(evidence: Evidence) -> list[Backtest]:
    tests = need(evidence.record.assessment, "an assessment").backtests
    by_peril = {test.peril: test for test in tests if test.split == "thinning"}
    perils = checked_inputs(evidence)["peril"].unique().sort()
    return [need(by_peril.get(peril), f"a back-test of {peril!r}") for peril in perils]


def _can_be_scored(evidence: Evidence, live: Baseline, peril: str) -> bool:
    unseen = history.unseen_periods(evidence, live.evidence)
    return bool(unseen) and history.frequency_factors(evidence, live.evidence, peril) is not None


def _was_scored(evidence: Evidence, live: Baseline, test: Backtest) -> bool:
    """Whether this very table was scored, and only on claims that it had not seen."""
    same_table = test.live_digest == history.table_digest(live.evidence, "relativity")
    return same_table and set(test.periods) <= set(history.unseen_periods(evidence, live.evidence))


def _errors_behind(test: Backtest, rival: str) -> float:
    """The refit lacks the held-out claims and the live table lacked none of its own, hence the handicap."""
    what = f"the score of the {rival} table on {test.peril!r}"
    score = need(test.scores.get(rival), what)
    lead = -need(score.excess, what) - (need(test.handicap, what) if rival == "live" else 0.0)
    return lead / max(need(score.excess_se, what), 1e-9)


def residual_autocorrelation(evidence: Evidence, policy: GatePolicy, _baselines: Baselines) -> GateResult:
    limits = policy.residual_autocorrelation
    if need(evidence.record.map, "a summary of the map").edges == 0:
        return GateResult(status="not_applicable", message="No area has a neighbour.")
    readings = []
    for test in _thinned(evidence):
        moran = need(test.residual_moran, what := f"Moran's I of the held-out residuals of {test.peril!r}")
        i, p = need(moran.i, what), need(moran.p, what)
        readings.append((i > limits.i and p < limits.p, i, p, test.peril))
    clustered, i, p, peril = max(readings)
    return judge(
        f"Moran's I of the held-out residuals of {peril!r} is {i:.3f} (p = {p:.3f}).",
        value=i,
        threshold=limits.i,
        warnings=when(clustered, "Neighbours miss alike: look for a missing covariate, or use fewer periods."),
    )


def prior_sensitivity(evidence: Evidence, policy: GatePolicy, _baselines: Baselines) -> GateResult:
    limits, tried = policy.prior_sensitivity, need(evidence.record.assessment, "an assessment").sensitivity
    warnings, rho_changes, table_changes = [], [0.0], [0.0]
    for part in need(evidence.record.parts, "a fit"):
        for trial in need([t for t in tried if t.part == part.name], what := f"the sensitivity of {part.name}"):
            rho, sigma, table = (need(x, what) for x in (trial.rho_change, trial.sigma_change, trial.table_change))
            rho_changes.append(abs(rho))
            table_changes.append(table)
            moved = [
                *when(abs(rho) > limits.rho, f"rho by {rho:+.2f}"),
                *when(abs(sigma) > limits.sigma, f"sigma by {sigma:+.0%}"),
                *when(table > limits.table, f"the log factors by {table:.3f}"),
            ]
            warnings += when(bool(moved), f"For {part.name}, {trial.prior} moves {' and '.join(moved)}.")
    return judge(
        f"Other priors move rho by at most {max(rho_changes):.3f}, and the log factors by {max(table_changes):.4f}.",
        value=max(rho_changes),
        threshold=limits.rho,
        warnings=[*warnings, *when(bool(warnings), "Add periods, or record why these priors are the right ones.")],
    )


def fairness(evidence: Evidence, _policy: GatePolicy, _baselines: Baselines) -> GateResult:
    outcomes = need(evidence.record.assessment, "an assessment").outcomes
    review = need(evidence.record.settings, "the settings of the refresh").fairness_review
    spreads = {o.column: o.quintiles[-1].deployed / o.quintiles[0].deployed for o in outcomes}
    found = "; ".join(f"{ratio:.2f} for {column!r}" for column, ratio in spreads.items())
    return judge(
        f"The top quintile's mean factor over the bottom one's is {found}. {ABOUT_AREAS}" if spreads else "",
        value=max((max(ratio, 1 / ratio) for ratio in spreads.values()), default=None),
        warnings=[
            *when(not outcomes or evidence.profile is None, "No area profile is attached: refresh with --profile."),
            *when(not (review or "").strip(), "No written review is attached: refresh with --fairness-review."),
        ],
    )
