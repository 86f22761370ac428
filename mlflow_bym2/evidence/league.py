"""The league table: how well BYM2 and each challenger predict unseen claims, and how steady they are."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import polars as pl

from mlflow_bym2.errors import InputError, examples
from mlflow_bym2.evidence.change import choose_decay
from mlflow_bym2.evidence.intervals import NormalFactor, whole_factor
from mlflow_bym2.evidence.scores import block_mean, deviance, error_blocks, levelled, score_tables
from mlflow_bym2.evidence.splits import Split, out_of_time, thinning
from mlflow_bym2.geography.graph import AreaGraph
from mlflow_bym2.inputs.book import Book
from mlflow_bym2.models.challengers import CHALLENGERS, challenger
from mlflow_bym2.models.laplace import approximate
from mlflow_bym2.models.parts import peril_costs
from mlflow_bym2.models.protocol import Estimate, Experience, Smoother, by_period_and_area
from mlflow_bym2.progress import Advance, stage
from mlflow_bym2.rating.table import indicated_table, rebase, weights
from mlflow_bym2.schema.book import BookSummary
from mlflow_bym2.schema.comparison import CompareSettings
from mlflow_bym2.schema.fit import Priors
from mlflow_bym2.schema.league import METHODS, Entry, League, Ranking

REPEATS = 5
"""Thinnings of a book with one period. A single one holds out too few claims to rank close methods."""
CLEAR = 2
"""A lead of this many standard errors is taken as real."""
_WITHOUT_A_MAP = ("flat", "credibility")
"""The advice rests on these, so they always run."""


def league_of(book: Book, settings: CompareSettings) -> League:
    periods, rankings = book.summary.periods, []
    chosen = (*_WITHOUT_A_MAP, *settings.challenger, settings.adopt) if settings.challenger else METHODS
    for peril in book.summary.perils:
        with stage("compare", f"Comparing methods on {peril}") as advance:
            ranking = rank(
                Experience.of(book.graph, book.inputs, book.covariates, peril, periods),
                by_period_and_area(book.graph, book.inputs, peril, periods, "exposure")[0].sum(axis=0),
                peril=peril,
                periods=periods,
                challengers=[name for name in CHALLENGERS if name in chosen],
                priors=settings,
                decay=settings.decay,
                seed=settings.seed,
                advance=advance,
            )
        rankings.append(ranking)
    unmet = [c.name for suite in book.validation for c in suite.checks if not c.success and c.severity == "critical"]
    notes = {
        f"The inputs fail the checks {examples(unmet)}. Run `check` before relying on this ranking.": unmet,
        f"{book.summary.unmapped_exposure:.2%} of exposure is not on the map.": book.summary.unmapped_areas,
        "Claim counts are compared. Their cost is not.": settings.amount,
        "The map has no coordinates, so the GAM, GBM and kernel use a layout of its graph, which handicaps them.": (
            book.graph.centres is None
        ),
    }
    return League(rankings=tuple(rankings), notes=tuple(note for note, applies in notes.items() if applies))


def challenger_table(
    smoother: Smoother, graph: AreaGraph, inputs: pl.DataFrame, covariates: pl.DataFrame | None, book: BookSummary
) -> pl.DataFrame:
    """The indicated table of a challenger, with its perils combined as those of BYM2 are. It has no intervals."""
    weight = weights(inputs, graph.ids)
    estimates = (smoother(Experience.of(graph, inputs, covariates, peril, book.periods)) for peril in book.perils)
    parts = [[NormalFactor(estimate.factor, np.zeros(len(weight)))] for estimate in estimates]
    whole = whole_factor(parts, peril_costs(graph, inputs, book.perils, book.periods), weight)
    return indicated_table(pl.DataFrame({"area": graph.ids, "indicated": rebase(whole.mean, weight)}), inputs)


def rank(
    experience: Experience,
    exposure: np.ndarray,
    *,
    peril: str,
    periods: tuple[str, ...],
    challengers: Sequence[str],
    priors: Priors,
    decay: float | None,
    seed: int,
    advance: Advance = lambda _share: None,
) -> Ranking:
    """The last period is held out where there are several. Drift is then from that fit to one a period later."""
    splits = _splits(experience, peril, seed)
    decay = decay or choose_decay(splits[0].training, priors)
    smoothers: dict[str, Smoother] = {"bym2": partial(approximate, priors=priors, decay=decay)}
    smoothers |= {name: challenger(name, decay=decay, seed=seed) for name in challengers}
    moves = splits[0].name == "out_of_time"
    estimates, seconds, drift = {}, {}, {}
    for done, (name, smoother) in enumerate(smoothers.items(), 1):
        start = time.process_time()
        estimates[name] = [split.predict(smoother) for split in splits]
        seconds[name] = (time.process_time() - start) / len(splits)
        if moves:
            later = smoother(experience.periods(slice(1, None)))
            drift[name] = _drift(estimates[name][0], later, experience.expected[-1], exposure)
        advance(done / len(smoothers))
    entries = sorted(_entries(splits, estimates, drift, seconds), key=lambda entry: entry.deviance)
    justified, advice = advise(entries)
    return Ranking(
        peril=peril,
        split=splits[0].name,
        held_out=tuple(period for period, held in zip(periods, splits[0].periods, strict=True) if held),
        claims=round(np.mean([split.claims.sum() for split in splits])),
        windows=(periods[:-1], periods[1:]) if moves else (),
        decay=decay,
        entries=tuple(entries),
        justified=justified,
        advice=advice,
    )


def advise(entries: Sequence[Entry]) -> tuple[bool, str]:
    """Whether BYM2 is justified, and why. The entries are in order, best first."""
    others = [entry for entry in entries if entry.method != "bym2"]

    def those(test: Callable[[float, float], bool]) -> list[str]:
        return [e.method for e in others if test(e.excess, np.inf if e.excess_se is None else CLEAR * e.excess_se)]

    ahead, level = those(lambda excess, margin: excess < -margin), those(lambda excess, margin: abs(excess) <= margin)
    if "flat" in level + ahead and not set(ahead) - {"flat"}:
        return False, (
            "BYM2 is not justified: it predicts no better than a flat table, within chance. These claims show no "
            "territory effect. Check that the book's ids are the map's, add periods, or do not rate by territory."
        )
    if ahead:
        return False, (
            f"BYM2 is not justified: {METHODS[ahead[0]]} predicts better, by more than chance. To register that "
            f"table, add --adopt {ahead[0]} and --name."
        )
    if "credibility" in level:
        return False, (
            "BYM2 is not justified by these claims: it is within chance of credibility, which ignores the neighbours "
            "and is simpler to explain. To register that table, add --adopt credibility and --name."
        )
    if not level:
        return True, "BYM2 is justified: it predicts better than every challenger, by more than chance."
    return True, (
        "BYM2 is justified: it predicts better than a flat table and credibility, by more than chance, and nothing "
        f"clearly beats it. Within chance of it: {', '.join(METHODS[method] for method in level)}."
    )


def _splits(experience: Experience, peril: str, seed: int) -> list[Split]:
    if experience.claims[-1].any() and experience.claims[:-1].any():
        return [out_of_time(experience)]
    splits = [thinning(experience, seed=seed + repeat) for repeat in range(REPEATS)]
    if not all(split.claims.any() and split.training.claims.any() for split in splits):
        raise InputError(f"{peril!r} has too few claims to hold some out, so no methods can be compared. Add periods.")
    return splits


def _drift(earlier: Estimate, later: Estimate, weight: np.ndarray, exposure: np.ndarray) -> float:
    before, after = (rebase(np.maximum(each.factor, 1e-6), weight) for each in (earlier, later))
    return float(np.average(np.abs(np.log(after / before)), weights=exposure))


def _entries(
    splits: Sequence[Split],
    estimates: Mapping[str, Sequence[Estimate]],
    drift: Mapping[str, float],
    seconds: Mapping[str, float],
) -> list[Entry]:
    """Scores are means over the splits. Those share their claims, so the error is taken from each area's mean."""
    blocks, used = error_blocks(splits[0].training.graph), splits[0].expected > 0
    scores = [
        score_tables(split, {name: each[at] for name, each in estimates.items()}, blocks, reference="bym2")
        for at, split in enumerate(splits)
    ]

    def by_area(name: str) -> np.ndarray:
        pairs = zip(splits, estimates[name], strict=True)
        held = [(split.claims[used], split.expected[used], estimate.factor[used]) for split, estimate in pairs]
        return np.mean([deviance(each[0], levelled(*each)) for each in held], axis=0)

    def entry(name: str) -> Entry:
        excess, excess_se = block_mean(by_area(name) - by_area("bym2"), blocks[used])
        lifts = [lift for score in scores if (lift := score[name].lift) is not None]
        return Entry(
            method=name,
            deviance=np.mean([score[name].deviance for score in scores]),
            excess=excess,
            excess_se=excess_se,
            gini=np.mean([score[name].gini for score in scores]),
            lift=np.mean(lifts) if lifts else None,
            drift=drift.get(name),
            seconds=round(seconds[name], 2),
        )

    return list(map(entry, estimates))
