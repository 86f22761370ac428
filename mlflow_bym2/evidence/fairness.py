"""Outcomes by group: the factor, its change and A/E in each fifth of an area profile. Of areas, not of people."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from mlflow_bym2.areas import match_keys
from mlflow_bym2.errors import InputError, examples
from mlflow_bym2.evidence.intervals import BOUNDS, LogFactor
from mlflow_bym2.evidence.scores import experienced, quantile_groups
from mlflow_bym2.geography.graph import AreaGraph
from mlflow_bym2.schema.assessment import Interval, Outcomes, Quintile
from mlflow_bym2.schema.record import RefreshSettings
from mlflow_bym2.tables.cells import ROW
from mlflow_bym2.tables.reader import Table, read_table

MOST_COLUMNS = 50
_NUMERIC = r"^[^\p{L}]*\d[^\p{L}]*([eE][-+]?\d+)?$"


def read_profile(settings: RefreshSettings, graph: AreaGraph) -> pl.DataFrame | None:
    """`area` and each profile column, for the areas of the map that the profile describes. None without a profile.

    A profile of districts describes each of their sectors. One that is finer than the map is averaged.
    """
    if settings.profile is None:
        if settings.profile_column:
            raise InputError("--profile-column names a column of --profile, which was not given.")
        return None
    table = read_table(settings.profile, settings, what="area profile", expecting=settings.profile_column)
    named = next(filter(None, map(table.find, (settings.area, settings.map_id or "area"))), None)
    head = next(table.batches(text=[named] if named and settings.profile_column else table.columns))
    key = _id_column(table, head, graph, named)
    columns = list(dict.fromkeys(settings.profile_column)) or _numeric_columns(table, head, key)
    if len(columns) > MOST_COLUMNS:
        raise InputError(
            f"{table.name} has {len(columns)} columns of numbers, over the limit of {MOST_COLUMNS}. "
            "Choose among them with --profile-column."
        )
    if clash := [name for name in columns if table.find(name) == key or name == "area"]:
        raise InputError(f"In {table.name}, {clash[0]!r} is taken for the areas' ids. Rename it, or choose another.")
    rows = table.frame(ids=[key], numbers=columns, optional=columns).rename({key: "area"}).unique(maintain_order=True)
    if len(repeated := rows.filter(pl.col("area").is_duplicated())["area"].unique(maintain_order=True)):
        raise InputError(f"{table.name} has differing rows for {examples(repeated)}. Keep one row for each area.")
    own = rows.with_columns(area=match_keys(rows["area"], graph.ids)).drop_nulls("area").group_by("area").mean()
    wider = pl.DataFrame({"area": graph.ids, "#in": match_keys(graph.ids, rows["area"])})
    wider = wider.join(own, on="area", how="anti").join(rows, left_on="#in", right_on="area").drop("#in")
    profile = pl.concat([own, wider]).sort("area")
    if blank := [name for name in columns if profile[name].is_null().all()]:
        raise InputError(f"In {table.name}, {examples(blank)} is blank for every area of the map. Leave it out.")
    return profile


def _id_column(table: Table, head: pl.DataFrame, graph: AreaGraph, named: str | None) -> str:
    """The column that is named as the book's or the map's ids are, or else the one that names the most areas."""

    def matches(name: str) -> int:
        return max(match_keys(head[name], graph.ids).drop_nulls().n_unique(), match_keys(graph.ids, head[name]).count())

    key = named if named and matches(named) else max(head.drop(ROW).columns, key=matches)
    if not matches(key):
        raise InputError(
            f"In {table.name}, no column names an area of the map, such as {examples(graph.ids.head(3))}. "
            f"Its columns are {examples(table.columns)}. Give a profile of the map's own areas."
        )
    return key


def _numeric_columns(table: Table, head: pl.DataFrame, key: str) -> list[str]:
    """Those that are mostly numbers, so that one mistyped cell is reported and does not drop its column."""
    numeric = {name: head[name].drop_nulls().str.contains(_NUMERIC) for name in table.columns if name != key}
    found = [name for name, cells in numeric.items() if 2 * cells.sum() > len(cells)]
    if not found:
        raise InputError(f"{table.name} has no column of numbers beside {key!r}. Add the measures to group areas by.")
    return found


def outcomes(areas: pl.DataFrame, profile: pl.DataFrame, draws: LogFactor | None) -> Iterator[Outcomes]:
    """`areas` has area, exposure, indicated, relativity, live, claims and fitted, in the order of `draws`' areas."""
    exposure = areas["exposure"].to_numpy()
    described = areas.select("area").join(profile, on="area", how="left", maintain_order="left")
    for column in described.drop("area"):
        values = column.to_numpy()
        used = np.isfinite(values) & (exposure > 0) & (areas["fitted"].to_numpy() > 0)
        if used.any():
            group = np.full(len(values), -1)
            group[used] = quantile_groups(values[used], exposure[used], 5)
            fifths = _quintiles(areas, values, group == np.arange(group.max() + 1)[:, None], draws)
            yield Outcomes(column=column.name, covered=exposure[used].sum() / exposure.sum(), quintiles=tuple(fifths))


def _quintiles(
    areas: pl.DataFrame, values: np.ndarray, groups: np.ndarray, draws: LogFactor | None
) -> Iterator[Quintile]:
    """Each row of `groups` marks the areas of one. The draws are read once for them all."""
    exposures, live = areas["exposure"].to_numpy() * groups, areas["live"].fill_null(0.0).to_numpy()
    weights = np.r_[exposures, exposures * (live > 0)]
    totals = weights @ areas["indicated"].to_numpy()
    bounds = None if draws is None else np.quantile(draws.totals(weights), BOUNDS, axis=1).T

    def mean_factor(row: int, over: float, less: float = 0.0) -> Interval:
        lower, upper = (None, None) if bounds is None else bounds[row] / over - less
        return Interval(value=totals[row] / over - less, lower=lower, upper=upper)

    for row, (inside, exposure) in enumerate(zip(groups, exposures, strict=True)):
        lowest, highest = values[inside].min(), values[inside].max()
        claims, fitted = areas.filter(inside).select(pl.sum("claims", "fitted")).row(0)
        yield Quintile(
            lowest=lowest,
            highest=highest,
            areas=int(inside.sum()),
            exposure=exposure.sum(),
            factor=mean_factor(row, exposure.sum()),
            deployed=np.average(areas["relativity"].to_numpy(), weights=exposure),
            change=mean_factor(len(groups) + row, charged, less=1) if (charged := exposure @ live) else None,
            experience=experienced(f"{lowest:g} to {highest:g}", claims, fitted),
        )
