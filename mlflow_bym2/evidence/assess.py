"""Everything that a validator asks of a version beyond convergence, gathered into its evidence."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from mlflow_bym2.evidence.backtest import Rival, backtests
from mlflow_bym2.evidence.change import real_changes
from mlflow_bym2.evidence.fairness import outcomes, read_profile
from mlflow_bym2.evidence.intervals import LogFactor
from mlflow_bym2.evidence.noise import noise_drift
from mlflow_bym2.evidence.refits import Frequency, factors_of
from mlflow_bym2.evidence.regions import regions_of
from mlflow_bym2.evidence.scores import error_blocks, levelled
from mlflow_bym2.evidence.sensitivity import sensitivities
from mlflow_bym2.evidence.timeline import Timeline
from mlflow_bym2.geography.graph import AreaGraph
from mlflow_bym2.governance.gates import history
from mlflow_bym2.governance.gates.finding import need
from mlflow_bym2.models.protocol import Estimate, Smoother
from mlflow_bym2.rating.dislocation import charged
from mlflow_bym2.schema.assessment import Assessment, RealChange
from mlflow_bym2.schema.evidence import Baseline, Baselines, Evidence

if TYPE_CHECKING:
    from mlflow_bym2.models.sampler import Fit


def assess(
    evidence: Evidence,
    graph: AreaGraph,
    baselines: Baselines,
    *,
    fits: "Mapping[str, Fit] | None" = None,
    draws: LogFactor | None = None,
    smoother: Smoother | None = None,
) -> Evidence:
    """The evidence with `record.assessment`, each area's `region`, and the area profile.

    Refits use `smoother` for a challenger, and the Laplace approximation otherwise. Without `fits` the priors are not
    varied, and without `draws` the outcomes by group have no intervals for the factor.
    """
    settings, live = need(evidence.record.settings, "the settings of the refresh"), baselines.live
    perils = need(evidence.record.book, "a summary of the book").perils
    frequencies = [Frequency.of(evidence, graph, peril, smoother) for peril in perils]
    profile = evidence.profile if evidence.profile is not None else read_profile(settings, graph)
    blocks, exposure = error_blocks(graph), graph.in_order(evidence.table)["exposure"].to_numpy()
    rivals = {peril: _rival(evidence, graph, live, peril) for peril in perils}
    earlier = {b.version: b for b in (live or baselines.previous, baselines.year_ago) if b is not None}
    assessment = Assessment(
        backtests=tuple(test for f in frequencies for test in backtests(f, rivals[f.peril], blocks)),
        sensitivity=tuple(each for name, fit in (fits or {}).items() for each in sensitivities(name, fit, exposure)),
        noise=tuple(filter(None, (noise_drift(evidence, frequencies, b) for b in earlier.values()))),
        changes=tuple(filter(None, (_changes(evidence, f, live) for f in frequencies))),
        outcomes=() if profile is None else tuple(outcomes(_rated(evidence, frequencies, live), profile, draws)),
        notes=tuple(_notes(evidence, live, rivals)),
    )
    regions = pl.DataFrame([graph.ids, regions_of(graph)])
    areas = need(evidence.areas, "the areas of the map").drop("region", strict=False)
    areas = areas.join(regions, on="area", maintain_order="left")
    return replace(evidence, areas=areas, profile=profile).noting(assessment=assessment)


def _rival(evidence: Evidence, graph: AreaGraph, live: Baseline | None, peril: str) -> Rival | None:
    if live is None or not (unseen := history.unseen_periods(evidence, live.evidence)):
        return None
    if (factors := history.frequency_factors(evidence, live.evidence, peril)) is None:
        return None
    factor = graph.in_order(evidence.table.select("area", factor=factors))["factor"]
    return Rival(
        history.table_digest(live.evidence, "relativity"),
        Estimate(factor.fill_null(strategy="mean").fill_null(1.0).to_numpy()),
        np.isin(history.periods_of(evidence), unseen),
    )


def _changes(evidence: Evidence, frequency: Frequency, live: Baseline | None) -> RealChange | None:
    """The periods that are new since the live version against its own or, failing that, the last against the rest."""
    experience, periods = frequency.experience, frequency.periods
    timeline = live and Timeline.of(experience, frequency.peril, evidence, live.evidence)
    if timeline and not timeline.may_overlap and len(new := np.setdiff1d(timeline.now, timeline.then)):
        later = np.isin(np.arange(len(timeline.periods)), new)
        return real_changes(timeline.experience, frequency.peril, timeline.periods, later)
    later = np.arange(len(periods)) == len(periods) - 1
    return real_changes(experience, frequency.peril, periods, later) if len(periods) > 1 else None


def _rated(evidence: Evidence, frequencies: Sequence[Frequency], live: Baseline | None) -> pl.DataFrame:
    """The table, with the live factor, and the claims that the fit saw beside those that it expects."""
    graph = frequencies[0].experience.graph
    table = evidence.table.with_columns(charged(evidence, live.evidence, rebased=True) if live else [])
    table, (claims, fitted) = graph.in_order(table), np.zeros((2, len(graph.ids)))
    for frequency in frequencies:
        seen, expected = frequency.experience.pooled(frequency.decay)
        claims, fitted = claims + seen, fitted + levelled(seen, expected, factors_of(evidence, graph, frequency.part))
    return table.with_columns(claims=claims, fitted=fitted)


def _notes(evidence: Evidence, live: Baseline | None, rivals: Mapping[str, Rival | None]) -> Iterator[str]:
    if len(history.periods_of(evidence)) == 1:
        yield "The book has one period, so nothing is tested out of time."
    if any(part.measure == "severity" for part in evidence.record.parts):
        yield "Claim counts are back-tested. Their cost is not."
    if live is None or all(rivals.values()):
        return
    if history.unseen_periods(evidence, live.evidence):
        yield f"Version {live.version} is not scored: it has no factor for a peril's frequency alone."
    elif live.evidence.inputs is None:
        yield f"Version {live.version} is not scored: --imported-through must show which periods it has not seen."
    else:
        yield f"Version {live.version} is not scored: it may have been fitted to every one of these periods."
