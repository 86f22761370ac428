"""Areas that were split, merged or retired, and the areas that took over from them."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter

import polars as pl

from mlflow_bym2.areas import match_keys, spelt_alike
from mlflow_bym2.errors import InputError, examples, refuse_any
from mlflow_bym2.schema.base import Source
from mlflow_bym2.schema.reading import FileFormat

_SHARE_TOLERANCE = 0.011  # Three thirds, typed as 0.33, still add up.


def read_successors(source: Source, file_format: FileFormat) -> pl.DataFrame:
    """`old`, `new` and `share`, with chains followed to their end. An area without shares is split equally."""
    from mlflow_bym2.tables.reader import read_table

    table = read_table(source, file_format, what="successor map", expecting=["old", "new"])
    links = table.frame(ids=["old", "new"], numbers=["share"] if table.find("share") else [], optional=["share"])
    ids = spelt_alike(pl.concat([links["old"], links["new"]]))
    share = pl.col("share") if "share" in links else pl.lit(None, pl.Float64)
    links = links.select(old=ids.head(links.height), new=ids.tail(links.height), share=share)

    def refuse(faulty: pl.Expr, fault: str) -> None:
        refuse_any(links.filter(faulty)["old"], fault, table.name)

    share, total = pl.col("share"), pl.sum("share").over("old")
    refuse(pl.struct("old", "new").is_duplicated(), "{} has the same successor twice. Keep one row for each pair.")
    refuse(share <= 0, "column 'share' is not above zero for {}. Remove those rows, or give their shares.")
    refuse(share.is_null() & (total > 0), "{} has a share on some rows only. Give all of them, or none.")
    adds_up = (total == 0) | ((total - 1).abs() < _SHARE_TOLERANCE) | ((total / 100 - 1).abs() < _SHARE_TOLERANCE)
    refuse(~adds_up, "column 'share' does not add up to 1 for {}. Say where the rest of each area went.")
    links = links.with_columns(share.fill_null(1.0)).with_columns(share / total)
    try:
        return _followed(links)
    except CycleError as error:
        raise InputError(
            f"In {table.name}, these areas succeed each other in a circle: {examples(error.args[1])}. "
            "List each change from the old id to the new one only."
        ) from None


def carry(frame: pl.DataFrame, successors: pl.DataFrame, amounts: Sequence[str]) -> pl.DataFrame:
    """Move `amounts` from old ids in `area` to their successors, and add up rows that agree in every other column.

    An area that keeps its id through a split gives up its share only in periods before the new areas first appear.
    """
    areas = frame["area"].unique()
    links = successors.with_columns(
        pl.coalesce(match_keys(successors[c], areas, roll_up=False), c).alias(c) for c in ("old", "new")
    )
    period = pl.col("period") if "period" in frame else pl.lit("")
    begun = frame.with_columns(begun=period).group_by(new="area").agg(pl.min("begun"))
    splits = links.filter((pl.col("old") == pl.col("new")).any().over("old"), pl.col("old") != pl.col("new"))
    split_at = splits.join(begun, on="new").group_by(area="old").agg(pl.min("begun"))
    stays = (period >= pl.col("begun")).fill_null(False)
    moved = (
        frame.join(split_at, on="area", how="left", maintain_order="left")
        .with_columns(old=pl.when(~stays).then("area"))
        .join(links, on="old", how="left", maintain_order="left_right")
        .with_columns(pl.col(amounts) * pl.col("share").fill_null(1.0), area=pl.coalesce("new", "area"))
    )
    keys = [column for column in frame.columns if column not in amounts]
    sums = [pl.when(pl.col(column).is_not_null().any()).then(pl.sum(column)) for column in amounts]
    return moved.group_by(keys).agg(sums).select(frame.columns).sort(keys)


def _followed(links: pl.DataFrame) -> pl.DataFrame:
    direct: dict[str, dict[str, float]] = {}
    for old, new, share in links.select("old", "new", "share").sort("old", "new").iter_rows():
        direct.setdefault(old, {})[new] = share
    final: dict[str, dict[str, float]] = {}
    for old in TopologicalSorter({old: set(news) - {old} for old, news in direct.items()}).static_order():
        ends: dict[str, float] = {}
        for new, share in direct.get(old, {old: 1.0}).items():
            for end, onward in final.get(new, {new: 1.0}).items():
                ends[end] = ends.get(end, 0.0) + share * onward
        final[old] = ends
    rows = sorted((old, new, share) for old in direct for new, share in final[old].items())
    return pl.DataFrame(rows, schema={"old": pl.String, "new": pl.String, "share": pl.Float64}, orient="row")
