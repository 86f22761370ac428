"""Whether the draws describe the posterior. Every comparison is written so that None and NaN do not meet it."""

import math
from collections.abc import Iterator

import polars as pl

from mlflow_bym2.errors import examples
from mlflow_bym2.governance.gates.finding import checked_inputs, holds, judge, need, when
from mlflow_bym2.schema.evidence import Baselines, Evidence
from mlflow_bym2.schema.fit import Part
from mlflow_bym2.schema.gates import ConvergenceLimits, GatePolicy
from mlflow_bym2.schema.verdict import GateResult

# A standard deviation below this is the rounding error of constant draws.
_CONSTANT = 1e-7


def convergence(evidence: Evidence, policy: GatePolicy, _baselines: Baselines) -> GateResult:
    parts = need(evidence.record.parts, "a fit")
    effects = need(evidence.effects, "the diagnostics of each area")
    mapped = need(evidence.areas, "the areas of the map")["area"]
    found = [f"{peril} {measure} was not fitted" for peril, measure in _unfitted(evidence)]
    for part in parts:
        own = effects.filter(pl.col("part") == part.name)
        absent = mapped.filter(~mapped.is_in(own["area"].implode()))
        listed = [
            *faults(part, own, policy.convergence),
            *when(0 < len(absent) < len(mapped), f"no diagnostics for {examples(absent)}"),
            *_stuck_chains(need(evidence.traces, "the traces"), part),
        ]
        found += [f"{part.name}: {fault}" if len(parts) > 1 else fault for fault in listed]
    scalars = [parameter for part in parts for parameter in part.parameters.values()]
    worst = max((_number(p.r_hat) for p in scalars if math.isfinite(_number(p.r_hat))), default=None)
    if found:
        cure = "Sample with more --draws and --tune, or refit at district level with --level district."
        failure = f"Not converged: {'; '.join(found)}. {cure}"
        return judge("", value=worst, threshold=policy.convergence.r_hat, failures=[failure])
    ess = min(min(_number(p.ess_bulk), _number(p.ess_tail)) for p in scalars)
    summary = f"The worst scalar R-hat is {worst:.4f} and the least ESS {ess:,.0f}; every area is within its limits."
    return judge(summary, value=worst, threshold=policy.convergence.r_hat)


def faults(part: Part, effects: pl.DataFrame, limits: ConvergenceLimits) -> list[str]:
    """Each way in which the last rung of `part` falls short. `effects` holds that part's rows of `columns.EFFECTS`."""
    return [*_sampler_faults(part, limits), *_scalar_faults(part, limits), *_area_faults(effects, limits)]


def _sampler_faults(part: Part, limits: ConvergenceLimits) -> Iterator[str]:
    if not part.rungs:
        yield "the sampler was not run"
        return
    rung = part.rungs[-1]
    if rung.chains < limits.chains:
        yield f"{rung.chains} chains, under {limits.chains}"
    if rung.divergences > limits.divergences:
        yield f"{rung.divergences} divergences"
    if not (bfmi := _number(rung.bfmi)) >= limits.bfmi:
        yield f"BFMI is {bfmi:.2f}, not at least {limits.bfmi}"


def _scalar_faults(part: Part, limits: ConvergenceLimits) -> Iterator[str]:
    yield from (f"no draws of {name}" for name in ("sigma", "rho", "alpha") if name not in part.parameters)
    for name, parameter in part.parameters.items():
        if not _number(parameter.sd) > _CONSTANT * abs(_number(parameter.mean)):
            yield f"the draws of {name} are constant or not finite"
            continue
        if not 0 < (r_hat := _number(parameter.r_hat)) <= limits.r_hat:
            yield f"R-hat of {name} is {r_hat:.4f}, not at most {limits.r_hat}"
        for kind, ess in ("bulk", _number(parameter.ess_bulk)), ("tail", _number(parameter.ess_tail)):
            if not ess >= limits.ess:
                yield f"{kind} ESS of {name} is {ess:.0f}, not at least {limits.ess:.0f}"


def _area_faults(effects: pl.DataFrame, limits: ConvergenceLimits) -> Iterator[str]:
    if effects.is_empty():
        yield "no area has diagnostics"
        return
    r_hat, mcse, sd = pl.col("r_hat"), pl.col("mcse"), pl.col("ln_sd")
    usable = holds((sd > _CONSTANT) & (r_hat > 0) & (mcse >= 0), "ln_sd", "r_hat", "mcse", "ess_bulk", "ess_tail")
    rules = {
        "constant draws or missing diagnostics": ~usable,
        f"R-hat above {limits.area_r_hat}": usable & (r_hat > limits.area_r_hat),
        f"Monte Carlo error above {limits.mcse}": usable & (mcse > limits.mcse) & (mcse >= limits.mcse_share * sd),
    }
    for fault, condition in rules.items():
        if len(offending := effects.filter(condition)["area"]):
            yield f"{fault} in {examples(offending, 3)}"
    share = 1 - effects.select((usable & (r_hat > limits.r_hat)).mean()).item()
    if share < limits.area_share:
        yield f"{share:.1%} of areas have R-hat at most {limits.r_hat}, under {limits.area_share:.0%}"


def _stuck_chains(traces: pl.DataFrame, part: Part) -> list[str]:
    """Read from the draws themselves, whatever R-hat was reported for them."""
    own = need(traces.filter(pl.col("part") == part.name), f"the traces of {part.name}")
    value = pl.col("value")
    chains = own.group_by("parameter", "chain").agg(moved=(holds(pl.lit(True), "value").all() & (value.n_unique() > 1)))
    stuck = chains.filter(~pl.col("moved"))["chain"].unique().sort()
    return when(len(stuck) > 0, f"chain {examples(stuck)} never moved")


def _unfitted(evidence: Evidence) -> list[tuple[str, str]]:
    costed = checked_inputs(evidence).group_by("peril").agg(pl.col("amount").is_not_null().any())
    wanted = {(peril, "frequency") for peril in costed["peril"]}
    wanted |= {(peril, "severity") for peril in costed.filter("amount")["peril"]}
    return sorted(wanted - {(part.peril, part.measure) for part in evidence.record.parts})


def _number(statistic: float | None) -> float:
    return statistic if statistic is not None and math.isfinite(statistic) else math.nan
