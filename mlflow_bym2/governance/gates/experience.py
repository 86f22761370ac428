"""Whether each new period looks like the others. These statistics use the inputs alone, so no fit can hide a fault.

A departure must be both large and beyond chance: size alone would warn on every thin book, and significance alone on
every large one.
"""

import math
from collections.abc import Iterator
from itertools import pairwise

import polars as pl

from mlflow_bym2.errors import examples
from mlflow_bym2.governance.gates import history
from mlflow_bym2.governance.gates.finding import checked_inputs, judge, regions, robust_z
from mlflow_bym2.schema.evidence import Baselines, Evidence
from mlflow_bym2.schema.gates import ExperienceLimits, GatePolicy
from mlflow_bym2.schema.verdict import GateResult

_FEWEST_CLAIMS = 10
_MOST_LISTED = 6
_STEADY, _UNRELATED = 0.8, 0.4
"""Correlations of the areas' exposure from one period to the next."""
_VANISHED = 0.02
_DEAR, _SHARE_OF_COST = 3, 0.01


def experience(evidence: Evidence, policy: GatePolicy, baselines: Baselines) -> GateResult:
    limits, periods = policy.experience, history.periods_of(evidence)
    region, inputs = regions(evidence), checked_inputs(evidence)
    cells = inputs.select("area", "period", "peril", *history.AMOUNTS).join(region, on="area")
    live = baselines.live.evidence if baselines.live else None
    before = history.earlier_inputs(evidence, live) if live else None
    found: list[str] = []
    fresh, timeline = list(periods), list(periods)
    if live is not None and before is not None:
        before, fitted = before.join(region, on="area"), history.periods_of(live)
        changed = _changed_periods(cells, before)
        fresh = [period for period in periods if period in changed]
        found += _staleness(evidence, live, fresh)
        for period in sorted(set(fresh) & set(fitted)):
            found += _restatement(cells.filter(period=period), before.filter(period=period), period, limits)
        older = [old for old in fitted if _is_older(old, periods)]
        cells, timeline = pl.concat([before.filter(pl.col("period").is_in(older)), cells]), [*older, *periods]
    found += _period_departures(cells, fresh, limits)
    found += _area_departures(cells, timeline, fresh)
    found += _large_losses(inputs)
    by_region = _by_region(cells)
    for first, second in pairwise(timeline):
        if second in fresh or first in fresh:
            pair = by_region.filter(period=first), by_region.filter(period=second)
            found += _region_departures(*pair, f"from {first} to {second}", limits)
    if not found:
        alone = len(timeline) == 1 and before is None
        said = "There is one period and nothing live to set it beside." if alone else "No period or region stands out."
        return judge(said, value=0, threshold=0)
    more = f" And {len(found) - _MOST_LISTED} more." if len(found) > _MOST_LISTED else ""
    advice = "Check the extract for repeated, missing, undeveloped or mis-keyed rows, and for its unit of exposure."
    return judge("", value=len(found), threshold=0, warnings=[f"{' '.join(found[:_MOST_LISTED])}{more} {advice}"])


def _changed_periods(cells: pl.DataFrame, before: pl.DataFrame) -> set[str]:
    both = cells.join(before, on=["area", "period", "peril"], how="full", coalesce=True).fill_null(0.0)
    same = [(pl.col(c) - pl.col(f"{c}_right")).abs() <= 1e-9 * pl.col(c) for c in ("exposure", "claims")]
    return set(both.filter(~pl.all_horizontal(same))["period"].unique())


def _is_older(old: str, periods: tuple[str, ...]) -> bool:
    """Whether a period of the live version can stand before these, as one more of the same kind."""
    alike = len(history.months(old) or ()) == len(history.months(periods[0]) or ())
    return alike and history.is_later(periods[0], old) and not any(history.may_overlap(old, p) for p in periods)


def _staleness(evidence: Evidence, live: Evidence, fresh: list[str]) -> Iterator[str]:
    last, live_last = history.periods_of(evidence)[-1], history.periods_of(live)[-1]
    if not fresh and (evidence.record.kind == "selection" or evidence.record == live.record):
        return
    repeated = last in history.repeated_periods(evidence, live)
    dated = history.months(last) and history.months(live_last)
    older = (dated or not history.may_overlap(last, live_last)) and history.is_later(live_last, last)
    if repeated or older:
        why = "it had the latest claims already" if repeated else f"they end at {last}, and it reached {live_last}"
        yield f"The data are no newer than the live version's: {why}."


def _restatement(now: pl.DataFrame, then: pl.DataFrame, period: str, limits: ExperienceLimits) -> Iterator[str]:
    """A period that the live version also had, with other figures."""
    name = "the book" if period == "all" else period
    totals = _totals(now).join(_totals(then), on="peril", suffix="_then")
    for row in totals.iter_rows(named=True):
        ratio = _departure(row["claims"], row["exposure"], row["claims_then"], row["exposure_then"], limits)
        if ratio is not None:
            yield f"The frequency of {row['peril']!r} in {name} is {ratio:.2f} times what the live version had."
    yield from _vanished(then, now, "the live version", name)
    yield from _region_departures(_by_region(then), _by_region(now), f"in {name} since the live version", limits)


def _totals(cells: pl.DataFrame) -> pl.DataFrame:
    return cells.group_by("peril", "period").agg(pl.sum("claims", "exposure")).filter(pl.col("exposure") > 0)


def _departure(
    claims: float, exposure: float, other_claims: float, other_exposure: float, limits: ExperienceLimits
) -> float | None:
    """The ratio of two frequencies, if it is large and beyond chance. Given their total, the claims are binomial."""
    total, share = claims + other_claims, exposure / (exposure + other_exposure)
    if total == 0 or abs(claims - total * share) < limits.z * math.sqrt(total * share * (1 - share)):
        return None
    ratio = claims / exposure / (max(other_claims, 0.5) / other_exposure)
    return None if 1 / limits.frequency <= ratio <= limits.frequency else ratio


def _period_departures(cells: pl.DataFrame, fresh: list[str], limits: ExperienceLimits) -> Iterator[str]:
    statistics = _totals(cells).join(_scatter(cells), on=["peril", "period"], how="left").sort("peril", "period")
    for row in statistics.filter(pl.col("period").is_in(fresh)).iter_rows(named=True):
        others = statistics.filter(pl.col("peril") == row["peril"], pl.col("period") != row["period"])
        if others.is_empty():
            continue
        whose = f"{row['peril']!r} in {row['period']}"
        # Frequency trends, so a period is judged by the one that it is most like.
        ratios = [
            _departure(row["claims"], row["exposure"], claims, exposure, limits)
            for claims, exposure in others.select("claims", "exposure").iter_rows()
        ]
        if None not in ratios:
            nearest = min((r for r in ratios if r is not None), key=lambda r: max(r, 1 / max(r, 1e-9)))
            yield f"The frequency of {whose} is {nearest:.2f} times that of the period most like it."
        usual = others.select(pl.median("dispersion", "zero_ratio")).row(0, named=True)
        if row["dispersion_se"] is None or usual["dispersion"] is None:
            continue
        dispersion, normal = row["dispersion"], max(usual["dispersion"], 1.0)
        # The error of a variance is in proportion to it, and the test needs the error that a normal period would have.
        if dispersion > normal * max(limits.dispersion, 1 + limits.z * row["dispersion_se"] / max(dispersion, 1.0)):
            yield f"The dispersion of {whose} is {dispersion:.2f}, against {usual['dispersion']:.2f} in other periods."
        zeros, foreseen = row["zeros"], row["foreseen_zeros"] * max(usual["zero_ratio"], 1.0)
        if zeros > limits.zeros * foreseen and 2 * (math.sqrt(zeros) - math.sqrt(foreseen + 1)) > limits.z:
            yield f"{zeros:,} areas have no {whose}, where the other periods suggest {foreseen:,.0f}."


def _scatter(cells: pl.DataFrame) -> pl.DataFrame:
    """Each period's Pearson dispersion and count of zeros.

    If no risk changes, an area's claims fall among its periods as a multinomial on their expected claims, whatever
    its own level is. So neither statistic depends on the map or the model.
    """
    area = "peril", "area"
    total, share, claims = pl.col("total"), pl.col("share"), pl.col("claims")
    shared = cells.with_columns(total=claims.sum().over(area), share=pl.col("expected") / pl.sum("expected").over(area))
    pearson = (claims - total * share) ** 2 / (total * share * (1 - share))
    return (
        shared.filter(total > 0, share.is_between(1e-9, 1 - 1e-9))
        .group_by("peril", "period")
        .agg(
            dispersion=pearson.mean(),
            dispersion_se=pearson.std() / pl.len().sqrt(),
            zeros=(claims == 0).sum(),
            foreseen_zeros=((1 - share) ** total).sum(),
        )
        .with_columns(zero_ratio=(pl.col("zeros") + 1) / (pl.col("foreseen_zeros") + 1))
    )


def _area_departures(cells: pl.DataFrame, timeline: list[str], fresh: list[str]) -> Iterator[str]:
    """Large areas stay large."""
    exposure = cells.pivot("period", index="area", values="exposure", aggregate_function="max").fill_null(0.0)
    pairs = [pair for pair in pairwise(timeline) if set(pair) <= set(exposure.columns)]
    alike = {pair: exposure.select(pl.corr(*pair).fill_nan(None)).item() for pair in pairs}
    usual, of_period = max(filter(None, alike.values()), default=0), cells.partition_by("period", as_dict=True)
    for (first, second), found in alike.items():
        if first not in fresh and second not in fresh:
            continue
        if usual > _STEADY and found is not None and found < _UNRELATED:
            yield f"Areas' exposures in {first} and {second} correlate by {found:.2f}, against {usual:.2f} elsewhere."
        yield from _vanished(of_period[first,], of_period[second,], first, second)


def _vanished(then: pl.DataFrame, now: pl.DataFrame, first: str, second: str) -> Iterator[str]:
    """In a thin book as many areas gain their first policy as lose their last."""
    then, now = (cells.filter(pl.col("exposure") > 0).unique("area") for cells in (then, now))
    if then.is_empty() or now.is_empty():
        return
    gone, new = then.join(now, on="area", how="anti"), now.join(then, on="area", how="anti")
    lost, gained = (
        float(part["exposure"].sum()) / float(of["exposure"].sum()) for part, of in ((gone, then), (new, now))
    )
    if lost > _VANISHED + 2 * gained:
        listed = examples(gone["area"].sort(), 3)
        yield f"Areas that had {lost:.1%} of the exposure in {first} have none in {second}: {listed}."


def _large_losses(inputs: pl.DataFrame) -> Iterator[str]:
    """Areas with several times the mean claim, and enough cost above it to matter to the whole book."""
    cost, usual = pl.col("amount"), pl.col("claims") * (pl.sum("amount") / pl.sum("claims")).over("peril")
    areas = inputs.drop_nulls("amount").group_by("peril", "area").agg(pl.sum("amount", "claims"))
    dear = areas.filter(cost > _DEAR * usual, cost - usual > _SHARE_OF_COST * pl.sum("amount").over("peril"))
    if dear.height:
        listed = examples(dear.sort("amount", "area", descending=True)["area"], 3)
        yield f"The mean claim in {listed} is over {_DEAR} times the book's: cap any large loss, as --large-loss does."


def _by_region(cells: pl.DataFrame) -> pl.DataFrame:
    return cells.group_by("period", "region").agg(pl.sum(*history.AMOUNTS))


def _region_departures(then: pl.DataFrame, now: pl.DataFrame, span: str, limits: ExperienceLimits) -> Iterator[str]:
    """Regions whose exposure, or whose claims for it, moved unlike the typical region's."""
    both = now.join(then, on="region", how="full", coalesce=True, suffix="_then").fill_null(0.0).sort("region")
    both = both.filter(pl.max_horizontal("expected", "expected_then") >= _FEWEST_CLAIMS)
    # The clip keeps the logarithm finite for a region that appears or vanishes.
    growth = (pl.col("exposure") / pl.col("exposure_then")).clip(1e-3, 1e3).log()
    total, share = pl.col("claims") + pl.col("claims_then"), pl.col("share")
    rate, rate_then = ((pl.col(f"claims{w}") + 0.5) / pl.col(f"expected{w}") for w in ("", "_then"))
    rated = both.filter(pl.min_horizontal("expected", "expected_then") > 0, total > 0).with_columns(
        share=pl.col("expected") / (pl.col("expected") + pl.col("expected_then")), move=(rate / rate_then).log()
    )
    chance = (pl.col("claims") - total * share).abs() / (total * share * (1 - share)).sqrt()
    tests = {
        "Exposure": (both.with_columns(move=growth), limits.region_exposure, robust_z(pl.col("move"))),
        "Frequency": (rated, limits.region_frequency, pl.min_horizontal(chance, robust_z(pl.col("move")))),
    }
    for what, (moves, limit, z) in tests.items():
        relative = pl.col("move") - pl.median("move")
        odd = moves.with_columns(relative=relative).filter(relative.abs() > math.log(limit), z > limits.z)
        if odd.height:
            worst = odd.sort(-pl.col("relative").abs(), "region")
            times = math.exp(worst["relative"][0])
            yield f"{what} {span} moved unlike the rest in {examples(worst['region'], 3)} (x {times:.2f} in the first)."
