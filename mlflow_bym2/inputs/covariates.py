"""A value of each covariate for every area of the graph, from a file of them, the book, or the map's properties."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from mlflow_bym2.areas import match_keys
from mlflow_bym2.errors import InputError, examples
from mlflow_bym2.geography.graph import AreaGraph
from mlflow_bym2.geography.reading import read_map_properties
from mlflow_bym2.inputs.placing import Placed, level_of
from mlflow_bym2.inputs.tally import steadied
from mlflow_bym2.schema.book import BookSettings
from mlflow_bym2.tables.reader import Table, read_table

_THIN_SHARE, _THIN_CLAIMS = 0.001, 5
"""A covariate's tail with less of the book than both of these cannot check a factor that is extrapolated into it."""


@dataclass(frozen=True)
class Sources:
    """Where each covariate stands. Both frames have `area`, as spelt, and a column for each of their covariates."""

    in_book: tuple[str, ...]
    frames: tuple[pl.DataFrame, ...]


def find_covariates(settings: BookSettings, book: Table) -> Sources:
    if "area" in settings.covariate:
        raise InputError("A covariate cannot be called 'area', which names the key of every table. Rename it.")
    frames, wanted = [], list(settings.covariate)
    if settings.covariate_file is not None:
        frames.append(_from_file(settings))
        wanted = [name for name in wanted if name not in frames[0]]
    in_book = tuple(name for name in wanted if book.find(name))
    if wanted := [name for name in wanted if name not in in_book]:
        properties = read_map_properties(settings, settings, wanted)
        if absent := [name for name in wanted if properties is None or name not in properties]:
            raise InputError(
                f"The covariates {examples(absent)} are not in {book.name}, on the map or in a --covariate-file. "
                f"The book's columns are {examples(book.columns, 30)}."
            )
        frames += [] if properties is None else [properties]
    return Sources(in_book, tuple(frames))


def settle_within_areas(cells: pl.DataFrame, sources: Sources) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Refuse a covariate that describes policies, and part the book's cells from the values of rows with no exposure.

    Postcodes of one sector may differ: the sector takes their mean.
    """
    plain = [pl.col("area")]
    for at, name in enumerate(sources.in_book):
        least, most = pl.col(f"least:covariate:{at}"), pl.col(f"most:covariate:{at}")
        differs = most - least > 1e-6 * most.abs()
        if len(varied := cells.filter(differs & (pl.col("postcodes") == 0) if "postcodes" in cells else differs)):
            raise InputError(
                f"--covariate {name!r} differs between rows of one area and period, in "
                f"{examples(varied['area'].unique().sort())}. A covariate describes the area; give a column that "
                "describes the policy as --factor."
            )
        plain.append(most.alias(name))
    return cells.drop("^(least|most):.*$", "^postcodes$"), cells.select(plain)


def covariates_of(
    placed: Placed, sources: Sources, unweighted: pl.DataFrame, map_ids: pl.Series, settings: BookSettings
) -> tuple[pl.DataFrame | None, tuple[str, ...]]:
    """The frame and its notes. A value from the book is its mean over the window, weighted by exposure."""
    if not settings.covariate:
        return None, ()
    graph = placed.graph
    means = {
        name: steadied(pl.sum(f"weighted:covariate:{at}") / pl.sum(f"weight:covariate:{at}")).fill_nan(None)
        for at, name in enumerate(sources.in_book)
    }
    by_area = placed.cells.group_by("area").agg(pl.sum("exposure"), claims=pl.sum_horizontal("^claims:.*$").sum())
    exposure, claims = graph.in_order(by_area).drop("area").fill_null(0.0).to_numpy().T
    exposed, tail = exposure > 0, min(_THIN_SHARE, _THIN_CLAIMS / claims.sum())
    given = [graph.in_order(placed.cells.group_by("area").agg(**means))] if means else []
    known = map_ids if settings.level else graph.ids
    given += [graph.in_order(keyed_by(frame, known, settings.level)) for frame in (*sources.frames, unweighted)]
    columns, notes = [graph.ids.alias("area")], []
    for name in settings.covariate:
        values = pl.select(pl.coalesce(frame[name] for frame in given if name in frame)).to_series().to_numpy()
        missing = np.isnan(values)
        if (missing & exposed).any():
            raise InputError(
                f"--covariate {name!r} has no value for areas with exposure: "
                f"{examples(graph.ids.filter(missing & exposed))}. Fill them in, or leave the covariate out."
            )
        low, high = np.quantile(values[exposed], [tail, 1 - tail], weights=exposure[exposed], method="inverted_cdf")
        if high - low <= 1e-9 * max(abs(low), abs(high)):
            raise InputError(f"--covariate {name!r} is constant: {low:g} across the book. Leave it out.")
        if (beyond := (values < low) | (values > high)).any():
            notes.append(
                f"{name!r} was held between {low:g} and {high:g}, since there is almost no exposure beyond: "
                f"{examples(graph.ids.filter(beyond))}."
            )
        if missing.any():
            where = examples(graph.ids.filter(missing))
            notes.append(f"Areas with no exposure and no {name!r} took their neighbours' mean of it: {where}.")
        columns.append(pl.Series(name, _filled(np.clip(values, low, high), graph)))
    return pl.DataFrame(columns), tuple(notes)


def _from_file(settings: BookSettings) -> pl.DataFrame:
    names = [settings.area, *filter(None, [settings.map_id]), "area"]
    table = read_table(
        settings.covariate_file, settings, what="covariate file", expecting=[*names, *settings.covariate]
    )
    key = next((name for name in names if table.find(name)), settings.area)
    if not (held := [name for name in settings.covariate if table.find(name)]):
        raise InputError(f"{table.name} has no column that --covariate names. It has {examples(table.columns, 30)}.")
    frame = table.frame(ids=[key], numbers=held, optional=held).rename({key: "area"}).unique(maintain_order=True)
    if len(repeated := frame["area"].filter(frame["area"].is_duplicated()).unique(maintain_order=True)):
        raise InputError(f"{table.name} gives different values for one area: {examples(repeated)}. Keep one row each.")
    return frame


def keyed_by(frame: pl.DataFrame, known: pl.Series, level: str | None) -> pl.DataFrame:
    """An area that is made of several rows' areas takes their plain mean."""
    keys = match_keys(frame["area"], known).fill_null(frame["area"])
    keyed = frame.with_columns(area=level_of(keys, level) if level else keys)
    return keyed.sort(keyed.columns).group_by("area").mean()


def _filled(values: np.ndarray, graph: AreaGraph) -> np.ndarray:
    """Spread known values outwards ring by ring. An island with none takes the mean of the map."""
    values, adjacency = values.copy(), graph.adjacency()
    while len(missing := np.flatnonzero(np.isnan(values))):
        near = adjacency[missing]
        count, total = near @ ~np.isnan(values), near @ np.nan_to_num(values)
        if not count.any():
            return np.nan_to_num(values, nan=float(np.nanmean(values)))
        values[missing[count > 0]] = total[count > 0] / count[count > 0]
    return values
