"""Outcomes by group: the factor, its change and A/E in each fifth of an area profile. Of areas, not of people."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from mlflow_bym2.areas import match_keys
from mlflow_bym2.errors import InputError, examples
from mlflow_bym2.evidence.scores import experienced, quantile_groups
from mlflow_bym2.geography.graph import AreaGraph
from mlflow_bym2.schema.assessment import Interval, Outcomes, Quintile
from mlflow_bym2.schema.record import RefreshSettings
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
    names = (settings.area, settings.map_id or "area", "area")
    key = next(filter(None, map(table.find, names)), table.columns[0])
    columns = list(dict.fromkeys(settings.profile_column)) or _numeric_columns(table, key)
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
    if profile.is_empty():
        raise InputError(
            f"In {table.name}, column {key!r} names no area of the map: {examples(rows['area'].head(3))}, where the "
            f"map has {examples(graph.ids.head(3))}. Name the column of ids {settings.area!r}, or put it first."
        )
    if blank := [name for name in columns if profile[name].is_null().all()]:
        raise InputError(f"In {table.name}, {examples(blank)} is blank for every area of the map. Leave it out.")
    return profile


def _numeric_columns(table: Table, key: str) -> list[str]:
    """Those that are mostly numbers, so that one mistyped cell is reported and does not drop its column."""
    others = [name for name in table.columns if name != key]
    cells = next(table.batches(ids=[key], text=others))
    found = [name for name in others if (cells[name].drop_nulls().str.contains(_NUMERIC).mean() or 0) > 0.5]  # type: ignore[operator]
    if not found:
        raise InputError(f"{table.name} has no column of numbers beside {key!r}. Add the measures to group areas by.")
    return found


def outcomes(areas: pl.DataFrame, profile: pl.DataFrame, draws: np.ndarray | None) -> Iterator[Outcomes]:
    """`areas` has area, exposure, indicated, relativity, live, claims and fitted, in the order of `draws`' columns."""
    exposure = areas["exposure"].to_numpy()
    described = areas.select("area").join(profile, on="area", how="left", maintain_order="left")
    for column in described.drop("area"):
        values = column.to_numpy()
        used = np.isfinite(values) & (exposure > 0) & (areas["fitted"].to_numpy() > 0)
        if used.any():
            group = np.full(len(values), -1)
            group[used] = quantile_groups(values[used], exposure[used], 5)
            fifths = (_quintile(areas, values, group == k, draws) for k in range(group.max() + 1))
            yield Outcomes(column=column.name, covered=exposure[used].sum() / exposure.sum(), quintiles=tuple(fifths))


def _quintile(areas: pl.DataFrame, values: np.ndarray, inside: np.ndarray, draws: np.ndarray | None) -> Quintile:
    exposure, live = areas["exposure"].to_numpy() * inside, areas["live"].fill_null(0.0).to_numpy()

    def mean_factor(weight: np.ndarray, less: float = 0.0) -> Interval:
        value = areas["indicated"].to_numpy() @ weight - less
        if draws is None:
            return Interval(value=value)
        lower, upper = np.quantile(draws @ weight.astype(draws.dtype), [0.025, 0.975]) - less
        return Interval(value=value, lower=lower, upper=upper)

    lowest, highest = values[inside].min(), values[inside].max()
    claims, fitted = areas.filter(inside).select(pl.sum("claims", "fitted")).row(0)
    return Quintile(
        lowest=lowest,
        highest=highest,
        areas=int(inside.sum()),
        exposure=exposure.sum(),
        factor=mean_factor(exposure / exposure.sum()),
        deployed=np.average(areas["relativity"].to_numpy(), weights=exposure),
        change=mean_factor(exposure * (live > 0) / charged, less=1) if (charged := exposure @ live) else None,
        experience=experienced(f"{lowest:g} to {highest:g}", claims, fitted),
    )
