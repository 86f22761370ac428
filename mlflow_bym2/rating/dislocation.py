"""What a new table does to the prices that are charged now."""

import numpy as np
import polars as pl

from mlflow_bym2.rating.drift import earlier, within
from mlflow_bym2.rating.table import usable
from mlflow_bym2.schema.evidence import Baseline, Evidence
from mlflow_bym2.schema.selection import ChangeBand, Dislocation, Mover

_EDGES = (-0.25, -0.15, -0.10, -0.05, -0.02, 0.02, 0.05, 0.10, 0.15, 0.25)


def charged(evidence: Evidence, live: Evidence, *, rebased: bool) -> pl.DataFrame:
    """`live` for each of today's areas, null where it has no factor; and `in_band`, if that may be a band's.

    Where an area takes in several live ones, `live` is their mean, between `least_live` and `most_live`.
    """
    # A table without a band column, such as an imported one, is banded if it has few factors.
    before = earlier(evidence, live)
    in_band = pl.col("band").is_not_null() if live.table["band"].count() else pl.col("match") == "area"
    ranges = within(evidence, live).group_by(area="heir").agg(least=pl.min("relativity"), most=pl.max("relativity"))
    before = before.join(ranges, on="area", how="left", maintain_order="left").select(
        live="relativity", least_live=pl.coalesce("least", "relativity"), most_live=pl.coalesce("most", "relativity"),
        in_band=in_band,
    )  # fmt: skip
    known = before["live"].is_not_null()
    if not rebased or not known.any():
        return before
    level = np.average(before["live"].drop_nulls(), weights=usable(evidence.table["weight"].filter(known)))
    return before.with_columns(pl.col("live", "least_live", "most_live") / level)


def changes(evidence: Evidence, live: Baseline | Evidence, *, apart: bool = True) -> pl.DataFrame:
    """Each area that has a live factor, with the fields of `Mover`, its `weight`, and its key today as `rated_as`.

    Live areas that lie within one of today's see different changes, so each has its own row unless `apart` is false.

    To first order the log factor is own_share x (the area's own log O/E) + (1 - own_share) x (what the rest of the map
    says). So its own claims ask for own_share x (O/E / live - 1), in logs, and the rest of the indicated move is the
    neighbours'. The parts are then put on the scale of the change, to which they add up.
    """
    selection = evidence.record.selection
    other = live.evidence if isinstance(live, Baseline) else live
    before = charged(evidence, other, rebased=bool(selection and selection.rules.rebase_live))
    indicated, ln_change = (pl.col("indicated") / pl.col("live")).log(), (pl.col("relativity") / pl.col("live")).log()
    # The Poisson working response about the fitted value, which is finite for an area without claims.
    own_view = indicated + pl.col("raw_oe") / pl.col("indicated") - 1
    own = pl.when(pl.col("expected") == 0).then(0.0).otherwise(pl.col("own_share") * own_view)
    # Rounded so that a move of exactly a cap, or a gate's limit, is not counted as beyond it.
    change = (pl.col("relativity") / pl.col("live") - 1).round(12)
    stretch = pl.when(ln_change.abs() > 1e-9).then(change / ln_change).otherwise(1.0)
    rows = evidence.table.with_columns(*before.select("live", "most_live"), rated_as="area").drop_nulls("live")
    return (
        (_taken_apart(rows, within(evidence, other)) if apart else rows)
        .select(
            "area", "rated_as", "live", "relativity", "exposure", "weight", "reason", change=change,
            own=own * stretch, neighbours=(indicated - own) * stretch, selection=(ln_change - indicated) * stretch,
        )
    )  # fmt: skip


def _taken_apart(rows: pl.DataFrame, parts: pl.DataFrame) -> pl.DataFrame:
    """An area's exposure is shared among its parts as it was in the live version or, if that had none, equally."""
    size = pl.col("exposure").fill_null(0.0) + 1e-9
    parts = parts.select(
        area="heir", part="area", share=size / size.sum().over("heir"),
        level=pl.col("relativity") / pl.max("relativity").over("heir"),
    )  # fmt: skip
    return rows.join(parts, on="area", how="left", maintain_order="left_right").with_columns(
        pl.col("exposure", "weight") * pl.col("share").fill_null(1.0),
        area=pl.coalesce("part", "area"),
        live=pl.coalesce(pl.col("most_live") * pl.col("level"), "live"),
    )


def share_moving(moves: pl.DataFrame, beyond: float) -> float:
    """The share of exposure in `changes` whose factor moves, up or down, by more than `beyond`."""
    exposure = usable(moves["exposure"])
    return float(exposure[np.abs(moves["change"].to_numpy()) > beyond].sum() / exposure.sum()) if moves.height else 0.0


def dislocation(evidence: Evidence, live: Baseline | Evidence, movers: int = 20) -> Dislocation:
    moves = changes(evidence, live)
    change = moves["change"].to_numpy()
    exposure, premium = usable(moves["exposure"]), usable(moves["weight"]) * moves["live"].to_numpy()
    exposure, premium = exposure / exposure.sum(), premium / premium.sum()
    # A change that lies on an edge belongs to the band nearer to no change.
    place = np.where(change > 0, np.searchsorted(_EDGES, change), np.searchsorted(_EDGES, change, side="right"))
    bands = [
        ChangeBand(
            label=_label(lower, upper),
            lower=lower,
            upper=upper,
            areas=int((place == index).sum()),
            exposure=float(exposure[place == index].sum()),
            premium=float(premium[place == index].sum()),
        )
        for index, (lower, upper) in enumerate(zip((None, *_EDGES), (*_EDGES, None), strict=True))
    ]
    largest = moves.filter(exposure > 0, change != 0).sort(-pl.col("change").abs(), "area").head(movers)
    return Dislocation(
        areas=moves.height,
        new_areas=evidence.table.height - moves["rated_as"].n_unique(),
        overall=float(premium @ change),
        largest_rise=float(change.max(initial=0.0)),
        largest_fall=float(change.min(initial=0.0)),
        bands=tuple(bands),
        movers=tuple(Mover(**row) for row in largest.drop("weight", "rated_as").iter_rows(named=True)),
    )


def _label(lower: float | None, upper: float | None) -> str:
    if lower is None:
        return f"below {upper:+.0%}"
    return f"above {lower:+.0%}" if upper is None else f"{lower:+.0%} to {upper:+.0%}"
