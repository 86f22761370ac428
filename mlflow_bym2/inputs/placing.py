"""Placing the book's ids on the map: spellings, successors, postcode levels, and ids that the map lacks."""

from dataclasses import dataclass

import polars as pl

from mlflow_bym2.areas import district_of, match_keys, sector_of, spelt_alike
from mlflow_bym2.errors import InputError, examples
from mlflow_bym2.geography.graph import AreaGraph
from mlflow_bym2.inputs.tally import summed
from mlflow_bym2.rating.successors import carry

_LEVELS = {"sector": sector_of, "district": district_of}
_MOST_ABSENT_AN_AREA = 3
_ALWAYS_LISTED = 1_000


@dataclass(frozen=True)
class Placed:
    """`cells` are keyed as the graph is. They include ids that it lacks, which `on_map` marks as false."""

    graph: AreaGraph
    cells: pl.DataFrame
    notes: tuple[str, ...]


def place(cells: pl.DataFrame, graph: AreaGraph, successors: pl.DataFrame | None, level: str | None) -> Placed:
    """`cells` has `area`, `period` and columns to add up."""
    spelt = cells["area"].unique().sort()
    known, notes = graph.ids, []
    if successors is not None:
        successors = successors.with_columns(
            pl.coalesce(match_keys(successors[end], known, roll_up=False), end).alias(end) for end in ("old", "new")
        )
        known = pl.concat([known, successors["old"]]).unique()
    keys = match_keys(spelt, known)
    if (respelt := (keys != spelt).fill_null(False)).any():
        pairs = examples(spelt.filter(respelt) + " as " + keys.filter(respelt))
        notes.append(f"Ids were matched to the map in another spelling, or rolled up to its areas: {pairs}.")
    strangers = spelt.filter(keys.is_null())
    keys = keys.fill_null(spelt.replace(strangers, _as_the_map_spells(strangers, graph.ids)))
    cells = summed(cells.with_columns(pl.col("area").replace_strict(spelt, keys)), ["area", "period"])
    if successors is not None:
        moved = keys.filter(keys.is_in(successors["old"].implode())).unique().sort()
        cells = carry(cells, successors, cells.drop("area", "period").columns)
        notes.append(f"Experience was carried to the successors of {examples(moved) or 'no area'}.")
    if level:
        graph = graph.merged(level_of(graph.ids, level, required=True))
        cells = summed(cells.with_columns(level_of(cells["area"], level)), ["area", "period"])
    cells = cells.with_columns(on_map=pl.col("area").is_in(graph.ids.implode())).sort("area", "period")
    absent = cells.filter(~pl.col("on_map"))["area"].unique(maintain_order=True)
    # So many strangers may be policy numbers, which must be neither shown nor stored.
    if len(absent) > max(_MOST_ABSENT_AN_AREA * len(graph.ids), _ALWAYS_LISTED):
        raise InputError(
            f"The book has {len(absent):,} ids that are not on the map, whose {len(graph.ids):,} areas are "
            f"{examples(graph.ids)}. Check that --area names the column of areas, and that this is the book's map."
        )
    if not cells["on_map"].any():
        coarser = len(absent) and absent.is_in(district_of(graph.ids).drop_nulls().implode()).any()
        raise InputError(
            f"None of the book's ids is on the map. The book has {examples(spelt)}; the map has {examples(graph.ids)}. "
            + ("Give --level district." if coarser else "Check --area and --map-id.")
        )
    if len(absent):
        # An edge list cannot name an area that has no neighbours.
        if graph.summary.kind == "edges":
            graph = graph.with_lone_areas(absent)
            notes.append(f"Ids that the edge list lacks are fitted as areas without neighbours: {examples(absent)}.")
        else:
            notes.append(f"Ids that are not on the map are left out of the fit: {examples(absent)}.")
    return Placed(graph, cells, tuple(notes))


def level_of(ids: pl.Series, level: str, *, required: bool = False) -> pl.Series:
    """The sector or district of each id. One that has none stays as it is, unless one is `required`."""
    keys = _LEVELS[level](ids).alias("area")
    if required and keys.has_nulls():
        raise InputError(
            f"--level {level} needs a map of UK postcodes that lie within {level}s, but it has "
            f"{examples(ids.filter(keys.is_null()))}. Give a map of the larger areas instead."
        )
    return keys.fill_null(ids)


def _as_the_map_spells(ids: pl.Series, known: pl.Series) -> pl.Series:
    """Ids that the map lacks, in its style, so that two spellings of one area do not become two areas."""
    styled = spelt_alike(ids)
    if known.str.contains("[A-Z]").any() and not known.str.contains("[a-z]").any():
        styled = styled.str.to_uppercase()
    if (district_of(known) == known).fill_null(False).all():
        styled = district_of(styled).zip_with(styled.str.contains(" [0-9]$"), styled).fill_null(styled)
    if known.str.contains("^[0-9]+$").all():
        styled, width = styled.str.replace(r"^([0-9]+)[.,]0+$", "${1}"), known.str.len_chars()
        if width.n_unique() == 1 and known.str.starts_with("0").any():
            styled = styled.str.zfill(width[0]).zip_with(styled.str.contains("^[0-9]+$"), styled)
    # An id that was not matched to a key, as 1 is not beside 001, must not become that key now.
    return ids.zip_with(styled.is_in(known.implode()), styled)
