"""Responses and candidate covariates by period and area, for screening."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from mlflow_bym2.errors import InputError, examples, noted
from mlflow_bym2.geography.graph import AreaGraph
from mlflow_bym2.geography.reading import read_map
from mlflow_bym2.inputs.book import read_book
from mlflow_bym2.inputs.covariates import find_covariates, keyed_by
from mlflow_bym2.inputs.placing import place
from mlflow_bym2.inputs.rows import ONE_PERIOD, BookRows
from mlflow_bym2.inputs.totals import period_labels
from mlflow_bym2.progress import stage
from mlflow_bym2.rating.successors import read_successors
from mlflow_bym2.schema.screening import ScreenSettings
from mlflow_bym2.tables.cells import folded
from mlflow_bym2.tables.limits import hold
from mlflow_bym2.tables.reader import Table, read_table

_COVARIATES = 200
_VALUES = 100_000_000
_OF_COST = "amount", "large_loss", "premium"
_OF_CLAIMS = "claims", "exposure", "expected", "factor", "suite", "control_total", "control_file"


@dataclass(frozen=True)
class Panel:
    """Arrays are (periods, areas), in the graph's order, and NaN where nothing is known."""

    name: str
    graph: AreaGraph
    response: np.ndarray
    weight: np.ndarray
    """In proportion to the response's precision; 0 where it is unknown."""
    covariates: dict[str, np.ndarray]


def read_panels(settings: ScreenSettings) -> tuple[list[Panel], tuple[str, ...]]:
    """A panel for each peril, or for --response, and the notes of reading them."""
    if not settings.covariate:
        raise InputError("Name the candidates with --covariate, once for each.")
    hold(len(settings.covariate), _COVARIATES, "--covariate", "candidates", "Screen them in groups.")
    panels, notes = _of_response(settings, settings.response) if settings.response else _of_book(settings)
    unused = _OF_COST + _OF_CLAIMS * bool(settings.response)
    given = [f"--{key.replace('_', '-')}" for key in unused if key in settings.model_fields_set]
    return panels, (*notes, *noted("These options play no part in this screen", given))


def of_claims(
    name: str, graph: AreaGraph, claims: np.ndarray, expected: np.ndarray, covariates: dict[str, np.ndarray]
) -> Panel:
    """The response is claims / expected, whose variance is tau^2 + 1 / expected, with tau^2 from Pearson's statistic.

    Its mean, unlike its logarithm's, does not depend on the size of an area, so size cannot pass for risk.
    """
    known = expected > 0
    ratio = np.divide(claims, expected, out=np.full(expected.shape, np.nan), where=known)
    tau2 = max(0, (np.nansum(expected * (ratio - 1) ** 2) - known.sum()) / np.nansum(expected))
    return Panel(name, graph, ratio, np.where(known, expected / (1 + tau2 * expected), 0), covariates)


def _of_book(settings: ScreenSettings) -> tuple[list[Panel], tuple[str, ...]]:
    if settings.effects == "fixed":
        raise InputError("A book's covariates have one value an area, which fixed effects absorb. Drop --effects.")
    book = read_book(settings, suites=bool(settings.suite))
    assert book.covariates is not None
    covariates = {name: book.covariates[name].to_numpy()[None] for name in settings.covariate}
    panels = []
    for peril in book.summary.perils:
        grids = _grids(
            book.inputs.filter(peril=peril).select("area", "period", "claims", "expected"), book.graph, settings
        )
        panels.append(of_claims(peril, book.graph, grids["claims"], grids["expected"], covariates))
    unmet = [check.name for suite in book.validation for check in suite.checks if not check.success]
    return panels, (*book.summary.notes, *book.graph.summary.notes, *noted("These checks of the inputs failed", unmet))


def _of_response(settings: ScreenSettings, response: str) -> tuple[list[Panel], tuple[str, ...]]:
    names = [folded(name) for name in (settings.area, settings.period, response, *settings.covariate) if name]
    if len(set(names)) < len(names):
        raise InputError("Give --area, --period, --response and each --covariate its own column.")
    if settings.book is None:
        raise InputError("The book is required.")
    table = read_table(settings.book, settings, expecting=[settings.area, response])
    with stage("map", "Reading the map"):
        whole = read_map(settings, settings)
    sources = find_covariates(settings, table)
    rows = _rows(table, [response, *sources.in_book], settings)
    blank = rows.filter(pl.col("0").is_null())["area"].unique(maintain_order=True)
    successors = None if settings.successors is None else read_successors(settings.successors, settings)
    placed = place(rows.drop_nulls("0").fill_null(np.nan).with_columns(rows=1.0), whole, successors, settings.level)
    # An area that is made of several rows' areas takes their plain mean.
    grids = _grids(placed.cells.select("area", "period", pl.col(r"^\d+$") / pl.col("rows")), placed.graph, settings)
    values, *columns = grids.values()
    found = dict(zip(sources.in_book, columns, strict=True))
    for frame in sources.frames:
        frame = placed.graph.in_order(
            keyed_by(frame, whole.ids if settings.level else placed.graph.ids, settings.level)
        )
        found |= {column.name: column.to_numpy()[None] for column in frame.drop("area")}
    for name, column in found.items():
        if len(absent := placed.graph.ids.filter((np.isnan(column) & ~np.isnan(values)).any(axis=0))):
            raise InputError(f"--covariate {name!r} has no value for {examples(absent)}. Fill it in, or leave it out.")
    panel = Panel(
        response, placed.graph, values, 1.0 * ~np.isnan(values), {name: found[name] for name in settings.covariate}
    )
    left_out = noted(f"Rows with a blank {response!r} were left out", blank)
    return [panel], (*table.notes, *left_out, *placed.notes, *placed.graph.summary.notes)


def _rows(table: Table, columns: list[str], settings: ScreenSettings) -> pl.DataFrame:
    """The window's rows: `area`, `period`, and each of `columns` under its position."""
    frame = table.frame(ids=[settings.area, *filter(None, [settings.period])], numbers=columns, optional=columns)
    rows = frame.select(
        area=frame[settings.area],
        period=frame[settings.period] if settings.period else pl.lit(ONE_PERIOD),
        **{str(at): frame[name] for at, name in enumerate(columns)},
    )
    labels = period_labels(set(rows["period"].unique()), BookRows(table, settings, None))
    rows = rows.with_columns(pl.col("period").replace_strict(labels, default=None, return_dtype=pl.String))
    rows = rows.drop_nulls("period")
    if len(repeated := rows.filter(rows.select("area", "period").is_duplicated())["area"].unique(maintain_order=True)):
        cure = "Keep one." if settings.period else "Name the column of periods with --period."
        raise InputError(f"{table.name} has several rows in one period for {examples(repeated)}. {cure}")
    if rows["0"].drop_nulls().n_unique() < 2:
        raise InputError(f"In {table.name}, --response {columns[0]!r} does not vary, so nothing can explain it.")
    return rows


def _grids(cells: pl.DataFrame, graph: AreaGraph, settings: ScreenSettings) -> dict[str, np.ndarray]:
    """Each column of `cells` as (periods, areas)."""
    cells = cells.join(graph.ids.to_frame("area").with_row_index("position"), on="area")
    periods, period = np.unique(cells["period"].to_numpy(), return_inverse=True)
    size = len(periods) * len(graph.ids) * len(settings.covariate)
    hold(size, _VALUES, "the panel", "periods x areas x covariates", "Give --window or --period-length.")
    grids = {
        name: np.full((len(periods), len(graph.ids)), np.nan)
        for name in cells.drop("area", "period", "position").columns
    }
    for name, grid in grids.items():
        grid[period, cells["position"].to_numpy()] = cells[name].to_numpy()
    return grids
