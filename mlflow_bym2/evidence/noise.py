"""The drift between two versions that the randomness of claims would give if no risk had changed.

Each version's window is fitted to simulated histories. Both take the earlier version's sigma and rho, so that a fault
which changed those cannot pass for noise.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from mlflow_bym2.evidence.intervals import NormalFactor, whole_factor
from mlflow_bym2.evidence.refits import Frequency, factors_of, hyperparameters, part_of
from mlflow_bym2.evidence.timeline import Timeline
from mlflow_bym2.governance.gates import history
from mlflow_bym2.governance.gates.finding import checked_inputs
from mlflow_bym2.models.laplace import Laplace, hyper_of
from mlflow_bym2.models.parts import peril_costs, severity
from mlflow_bym2.schema.assessment import NoiseDrift
from mlflow_bym2.schema.evidence import Baseline, Evidence

# One history of a national map already averages over thousands of areas.
_AREAS_SIMULATED = 10_000
_FEWEST_HISTORIES, _MOST_HISTORIES = 2, 8


def noise_drift(evidence: Evidence, frequencies: Sequence[Frequency], baseline: Baseline) -> NoiseDrift | None:
    """None where the earlier version has no claims to simulate, as an imported table has none."""
    other, first = baseline.evidence, frequencies[0]
    timelines = [t for f in frequencies if (t := Timeline.of(f.experience, f.peril, evidence, other))]
    if len(timelines) < len(frequencies):
        return None
    named = {"against": baseline.version, "digest": history.table_digest(other, "indicated")}
    if all(np.array_equal(t.now, t.then) and (t.known > 1 - 1e-9).all() for t in timelines):
        return NoiseDrift(**named, weighted=0.0, sd=0.0)
    graph, rng = first.experience.graph, np.random.default_rng(first.settings.seed)
    weight, exposure = graph.in_order(evidence.table).select("weight", "exposure").to_numpy().T
    costs = peril_costs(graph, checked_inputs(evidence), tuple(f.peril for f in frequencies), first.periods)

    def one_history() -> float:
        perils = [list(_windows(evidence, other, *each, rng)) for each in zip(frequencies, timelines, strict=True)]
        now, then = (whole_factor(window, costs, weight).mean for window in zip(*perils, strict=True))
        return np.average(np.abs(np.log(now / then)), weights=exposure)

    most = _FEWEST_HISTORIES if first.challenger else _MOST_HISTORIES
    drifts = np.array([one_history() for _ in range(np.clip(_AREAS_SIMULATED // len(weight), _FEWEST_HISTORIES, most))])
    drifts *= np.sqrt(np.mean([timeline.dispersion() for timeline in timelines]))
    return NoiseDrift(**named, weighted=drifts.mean(), sd=drifts.std(ddof=1))


def _windows(
    evidence: Evidence, other: Evidence, frequency: Frequency, timeline: Timeline, rng: np.random.Generator
) -> Iterator[list[NormalFactor]]:
    """One peril's parts, fitted to today's window of one history, and then to the earlier window."""
    peril, graph, earlier = (
        frequency.peril,
        frequency.experience.graph,
        history.peril_in(other, evidence, frequency.peril),
    )
    windows, methods = timeline.redrawn(rng), [frequency, frequency]
    if before := part_of(other, earlier, "frequency"):
        methods = [
            replace(frequency, part=before.model_copy(update={"decay": d})) for d in (frequency.decay, before.decay)
        ]
    cost = part_of(evidence, peril, "severity")
    at = cost and hyperparameters(part_of(other, earlier, "severity") or cost)
    costs = cost and cost.shape and timeline.costed(windows, factors_of(evidence, graph, cost), cost.shape, rng)
    for number, window in enumerate(windows):
        fitted = [methods[number].quick_refit(window)]
        if cost and costs and at:
            problem = severity(peril, window, costs[number], frequency.settings, cost.decay).problem
            fitted.append(Laplace(problem).estimate(hyper_of(*at)))
        yield [NormalFactor(np.maximum(each.factor, 1e-6), np.zeros(len(each.factor))) for each in fitted]
