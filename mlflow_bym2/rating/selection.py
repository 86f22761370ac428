"""From the indicated table to the deployed one.

    selected = the override; else the live factor, if the significance rule holds it; else indicated
    deployed = round(band(limit(scale x selected))), with the scale that leaves the book's total unchanged

An override is neither scaled nor banded. Every limit holds after banding and rounding, or the selection is refused.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from mlflow_bym2.errors import InputError, refuse_any
from mlflow_bym2.rating.balance import SCALES, TOLERANCE, Limits, balanced
from mlflow_bym2.rating.banding import Areas, Banding, carried_over, drawn_afresh
from mlflow_bym2.rating.dislocation import charged
from mlflow_bym2.rating.overrides import read_overrides
from mlflow_bym2.rating.table import holds, off_balance, usable
from mlflow_bym2.schema.evidence import Baseline, Evidence
from mlflow_bym2.schema.reading import FileFormat
from mlflow_bym2.schema.selection import Band, SelectionRules, SelectionSummary

_REASONS = {
    "held": "held at the live factor, which its interval holds",
    "scaled": "scaled for neutrality",
    "cap": "limited by the cap",
    "collar": "limited by the collar",
    "ceiling": "lowered to the ceiling",
    "floor": "raised to the floor",
    "banded": "banded",
    "hysteresis": "kept in its live band",
    "rounded": "rounded",
}
_OVERRIDDEN = pl.col("override").is_not_null()


def deploy(
    evidence: Evidence, rules: SelectionRules, live: Baseline | None, file_format: FileFormat | None = None
) -> Evidence:
    """Select afresh from the indicated factors, with the evidence's own overrides unless the rules name others."""
    evidence = replace(evidence, table=evidence.table.sort("area"))
    if rules.overrides is not None:
        evidence = replace(evidence, overrides=read_overrides(rules.overrides, evidence.table["area"], file_format))
    rules = SelectionRules(**rules.model_dump(include=set(SelectionRules.model_fields)))
    work, weight = _selected(evidence, rules, live), usable(evidence.table["weight"])
    limits = _limits(work, rules, weight)
    selected, notes = work["selected"].to_numpy(), list(_idle(rules, live))

    scale, factor = balanced(selected, weight, limits)
    _refuse_unless_neutral(factor, weight, _squeezed(factor, weight))
    rounded, free = limits.rounded(rules.decimals), work["override"].is_null().to_numpy()
    steps = {"banded": np.zeros_like(free), "hysteresis": np.zeros_like(free)}
    if rules.bands and free.any():
        banding = _banding(Areas(scale * selected, weight, rounded, free), work, rules, live, notes)
        deployed, steps = banding.factor, {"banded": free, "hysteresis": banding.stayed}
        _refuse_unless_neutral(deployed, weight, "No bands were found that do better. Raise --bands or --decimals.")
    else:
        scale, deployed = balanced(selected, weight, rounded, scale)
        _refuse_unless_neutral(deployed, weight, "The rounding is too coarse. Raise --decimals.")
    steps["rounded"] = ~steps["banded"] & (deployed != limits.hold(scale * selected))

    work = work.with_columns(relativity=deployed, **steps).with_columns(**_limited(scale))
    table = work.with_columns(
        ln_offset=pl.col("relativity").log(),
        band=pl.when("banded").then("relativity").rank("dense").cast(pl.Int32),
        reason=_reason(),
    ).select(evidence.table.columns)
    counts = work.select(_OVERRIDDEN.sum(), pl.col(list(_REASONS)).sum()).row(0, named=True)
    summary = SelectionSummary(
        rules=rules,
        against=live.version if live else None,
        scale=scale,
        off_balance=off_balance(deployed, weight),
        steps={step: count for step, count in counts.items() if count},
        bands=_bands(table, weight),
        notes=tuple(notes),
    )
    return replace(evidence, table=table).noting(selection=summary)


def _selected(evidence: Evidence, rules: SelectionRules, live: Baseline | None) -> pl.DataFrame:
    """The table with `selected`, and with each limit as a column that is null where it does not apply."""
    absent = dict.fromkeys(("live", "least_live", "most_live", "override"), pl.lit(None, pl.Float64))
    work = evidence.table.with_columns(**absent, in_band=False, why=pl.lit(None, pl.String))
    if live:
        work = work.with_columns(charged(evidence, live.evidence, rebased=rules.rebase_live))
    if evidence.overrides is not None:
        work = work.update(evidence.overrides.select("area", override="relativity", why="reason"), on="area")
    if rules.significant_only and not work["lower"].count():
        raise InputError("--significant-only needs intervals, and this table's method gives none. Leave it out.")
    held = (holds(pl.col("live")) & rules.significant_only & ~_OVERRIDDEN).fill_null(False)
    collar = rules.cap if rules.collar is None else rules.collar
    bounds = {
        "cap": pl.col("least_live") * (1 + pl.lit(rules.cap, pl.Float64)),
        "collar": pl.col("most_live") * (1 - pl.lit(collar, pl.Float64)),
        "ceiling": pl.lit(rules.ceiling, pl.Float64),
        "floor": pl.lit(rules.floor, pl.Float64),
    }
    return work.with_columns(
        holds_live=holds(pl.col("live")),
        held=held,
        selected=pl.coalesce("override", pl.when(held).then("live"), "indicated"),
        **{name: pl.when(~(_OVERRIDDEN & rules.exempt_overrides)).then(bound) for name, bound in bounds.items()},
    )


def _limits(work: pl.DataFrame, rules: SelectionRules, weight: np.ndarray) -> Limits:
    """Each area's limits, once it is clear that some neutral table meets them all."""

    def refuse(faulty: pl.Series | np.ndarray, fault: str) -> None:
        refuse_any(work["area"].filter(faulty), fault)

    # A limit is a product of floats, so an override or floor that sits exactly on it may seem a hair beyond.
    def beyond(low: str, high: str) -> pl.Series:
        return work[low] > work[high] * (1 + 1e-12)

    refuse(
        beyond("collar", "cap"),
        "No one factor is within --cap and --collar of all the live areas that lie in {}. Widen or drop them.",
    )
    refuse(beyond("floor", "cap"), "--floor is above what --cap allows for {}. Lower the floor or widen the cap.")
    refuse(
        beyond("collar", "ceiling"),
        "--ceiling is below what --collar allows for {}. Raise the ceiling or widen the collar.",
    )
    for low, high in ("override", "cap"), ("override", "ceiling"), ("collar", "override"), ("floor", "override"):
        option = high if low == "override" else low
        refuse(beyond(low, high), f"The override breaks --{option} for {{}}. Change it, or give --exempt-overrides.")
    fixed = pl.col("override") if rules.decimals is None else pl.col("override").round(rules.decimals)
    refuse(
        work.select(fixed.is_close(pl.col("override"), rel_tol=1e-12).not_()).to_series(),
        "The override has more places than --decimals for {}. Round it in the file, or raise --decimals.",
    )
    highest = pl.coalesce("override", pl.min_horizontal("cap", "ceiling"), np.inf)
    lowest = pl.coalesce("override", pl.max_horizontal("collar", "floor"), 0.0).clip(upper_bound=highest)
    limits = Limits(*work.select(lowest=lowest, highest=highest).to_numpy().T)
    rounded = limits.rounded(rules.decimals)
    refuse(
        rounded.lowest > rounded.highest,
        "No factor of that many --decimals lies within the limits of {}. Raise --decimals, or widen the limits.",
    )
    least, most = off_balance(limits.lowest, weight), off_balance(limits.highest[weight > 0], weight[weight > 0])
    if least > TOLERANCE or most < -TOLERANCE:
        side, excess, options = ("lowest", least, "collar floor") if least > 0 else ("highest", most, "cap ceiling")
        named = [f"--{name}" for name in options.split() if work[name].count()]
        named += ["the overrides"] * bool(work["override"].count())
        raise InputError(
            f"The book cannot stay neutral: with every area at the {side} factor allowed by {' and '.join(named)}, its "
            f"total still changes by {excess:+.2%}. Loosen the limits.{_live_level(work, rules, weight)}"
        )
    return limits


def _live_level(work: pl.DataFrame, rules: SelectionRules, weight: np.ndarray) -> str:
    if (rules.cap, rules.collar) == (None, None) or not work["live"].count():
        return ""
    level = off_balance(work["live"].fill_null(1.0).to_numpy(), weight)
    cure = f" The live table averages {1 + level:.3f} on this book: --rebase-live leaves that level to the base rate."
    return cure if abs(level) > TOLERANCE else ""


def _squeezed(factor: np.ndarray, weight: np.ndarray) -> str:
    bound = f"under {SCALES[0]:g}" if off_balance(factor, weight) > 0 else f"over {SCALES[1]:g}"
    return f"The limits and overrides would need the other areas scaled by {bound}. Loosen them, or try --rebase-live."


def _refuse_unless_neutral(factor: np.ndarray, weight: np.ndarray, why: str) -> None:
    if not abs(excess := off_balance(factor, weight)) <= TOLERANCE:
        raise InputError(
            f"The book cannot stay neutral within {TOLERANCE:.1%}: it would change by {excess:+.2%}. {why}"
        )


def _banding(
    areas: Areas, work: pl.DataFrame, rules: SelectionRules, before: Baseline | None, notes: list[str]
) -> Banding:
    live = work.select(pl.when("in_band").then("live")).to_series()
    # Bands that meet at a limit merge, so a table may have fewer than were asked for.
    asked = before and before.evidence.record.selection and before.evidence.record.selection.rules.bands
    if rules.hysteresis and live.count() and rules.bands in (asked, live.drop_nulls().n_unique()):
        if banding := carried_over(areas, live.to_numpy(), rules.hysteresis):
            return banding
        notes.append("The live bands could not meet the limits, so new ones were drawn, without hysteresis.")
    elif rules.hysteresis and live.count():
        notes.append(f"The live table is not in {rules.bands} bands, so new ones were drawn, without hysteresis.")
    return drawn_afresh(areas, rules.bands or 1)


def _idle(rules: SelectionRules, live: Baseline | None) -> list[str]:
    given = {"cap": rules.cap, "collar": rules.collar, "significant-only": rules.significant_only or None}
    idle = [f"--{option}" for option, value in given.items() if value is not None]
    return [f"No table is live, so {' and '.join(idle)} had nothing to act on."] if idle and live is None else []


def _limited(scale: float) -> dict[str, pl.Expr]:
    """Whether each limit is the one that stopped an area."""
    target = pl.when(~_OVERRIDDEN).then(scale * pl.col("selected"))
    upper, lower = pl.min_horizontal("cap", "ceiling"), pl.max_horizontal("collar", "floor")
    stopped = {name: (target > upper) & (pl.col(name) == upper) for name in ("cap", "ceiling")}
    stopped |= {name: (target < lower) & (pl.col(name) == lower) for name in ("collar", "floor")}
    return {name: test.fill_null(False) for name, test in stopped.items()} | {"scaled": ~_OVERRIDDEN & (scale != 1)}


def _reason() -> pl.Expr:
    parts = ["override: " + pl.col("why"), *(pl.when(step).then(pl.lit(text)) for step, text in _REASONS.items())]
    return pl.concat_str(parts, separator="; ", ignore_nulls=True).replace("", None)


def _bands(table: pl.DataFrame, weight: np.ndarray) -> tuple[Band, ...]:
    bands = table.with_columns(weight=weight / weight.sum()).drop_nulls("band").group_by("band")
    summary = bands.agg(pl.first("relativity"), pl.len().alias("areas"), pl.sum("weight")).sort("band")
    return tuple(Band(**row) for row in summary.iter_rows(named=True))
