"""Gates that set a table beside the live one."""

from mlflow_bym2.errors import examples
from mlflow_bym2.governance.gates.finding import NOTHING_LIVE, judge, need, reweighed, when
from mlflow_bym2.rating import table
from mlflow_bym2.rating.dislocation import changes, share_moving
from mlflow_bym2.rating.lookup import Lookup
from mlflow_bym2.schema.evidence import Baselines, Evidence
from mlflow_bym2.schema.fit import Priors
from mlflow_bym2.schema.gates import GatePolicy
from mlflow_bym2.schema.verdict import GateResult


def area_coverage(evidence: Evidence, _policy: GatePolicy, baselines: Baselines) -> GateResult:
    if baselines.live is None:
        return NOTHING_LIVE
    wanted = Lookup(evidence).find(baselines.live.evidence.table["area"])
    lost, fallen = wanted.filter(match="unknown")["area"], wanted.filter(match="district").height
    fallback = f" {fallen:,} of them get only their district's." if fallen else ""
    return judge(
        f"{len(wanted) - len(lost):,} of the live table's {len(wanted):,} areas get a factor.{fallback}",
        value=len(lost),
        threshold=0,
        failures=when(len(lost) > 0, f"None for {examples(lost)}: put them on the map, or give --successors."),
    )


def method_change(evidence: Evidence, _policy: GatePolicy, baselines: Baselines) -> GateResult:
    if baselines.live is None:
        return NOTHING_LIVE
    live = baselines.live.evidence
    if live.record.fitted_kind == "imported":
        listed = [f"method: imported -> {evidence.record.method}"]
    else:
        old, new = _method(live), _method(evidence)
        listed = [f"{key}: {old[key]} -> {new[key]}" for key in new if new[key] != old[key]]
        listed += _window_change(live, evidence)
    return judge(
        "" if listed else "Method, priors, window, map and covariates are those of the live version.",
        value=len(listed),
        threshold=0,
        warnings=when(bool(listed), f"Changed since the live version: {'; '.join(listed)}. Confirm each is meant."),
    )


def _method(evidence: Evidence) -> dict[str, str]:
    record = evidence.record
    settings = need(record.settings, "the settings of the refresh")
    book, graph = need(record.book, "a summary of the book"), need(record.map, "a summary of the map")
    return {
        "method": record.method,
        **{key: str(getattr(settings, key)) for key in Priors.model_fields},
        "decay": "by back-test" if settings.decay is None else str(settings.decay),
        "map": f"{graph.areas:,} areas and {graph.edges:,} edges ({graph.digest[:12]})",
        "covariates": ", ".join(sorted(settings.covariate)) or "none",
        "stage 1": " ".join([book.stage_one, *sorted(settings.factor)]),
        "perils": ", ".join(sorted(book.perils)),
        "measure": "loss cost" if settings.amount else "frequency",
        "stage 1 of severity": "column" if settings.expected_severity else "no column",
        "large-loss cap": ", ".join(f"{cap:,.0f}" for cap in settings.large_loss) or "none",
        "weights": "premium" if settings.premium else "expected",
    }


def _window_change(live: Evidence, evidence: Evidence) -> list[str]:
    """A window that rolls forward, or grows from the same start, is the same method."""
    old, new = (need(need(e.record.book, "a summary of the book").periods, "periods") for e in (live, evidence))
    same = len(old) == len(new) or new[: len(old)] == old
    return when(not same, f"window: {old[0]} to {old[-1]} -> {new[0]} to {new[-1]}")


def off_balance(evidence: Evidence, policy: GatePolicy, _baselines: Baselines) -> GateResult:
    rated, limit = reweighed(evidence).table, policy.off_balance.fail
    excess = need(table.off_balance(rated["relativity"].to_numpy(), rated["weight"].to_numpy()), "finite factors")
    return judge(
        f"The deployed table changes the book's total by {round(excess, 5) + 0.0:+.3%}.",
        value=abs(excess),
        threshold=limit,
        failures=when(abs(excess) > limit, "Run `select` again with wider caps, more bands or more decimals."),
    )


def dislocation(evidence: Evidence, policy: GatePolicy, baselines: Baselines) -> GateResult:
    if baselines.live is None:
        return NOTHING_LIVE
    limits = policy.dislocation
    moves = need(changes(reweighed(evidence), baselines.live), "areas in common with the live table")
    need(float(moves["change"].sum()), "finite factors in the live table")
    share = share_moving(moves, limits.change)
    return judge(
        f"{share:.1%} of exposure moves by over {limits.change:.0%}.",
        value=share,
        threshold=limits.warn,
        warnings=when(share > limits.warn, "Accept the effect on customers, or cap the change with `select`."),
    )
