"""From the settings of a refresh to everything that a fit needs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from mlflow_bym2.errors import InputError, examples
from mlflow_bym2.geography.graph import AreaGraph
from mlflow_bym2.geography.reading import read_map
from mlflow_bym2.inputs.control_totals import reconcile
from mlflow_bym2.inputs.covariates import covariates_of, find_covariates, settle_within_areas
from mlflow_bym2.inputs.perils import by_peril, column_totals, period_totals
from mlflow_bym2.inputs.placing import Placed, place
from mlflow_bym2.inputs.rows import BookRows, of_peril
from mlflow_bym2.inputs.totals import add_up
from mlflow_bym2.inputs.validation import own_suites, validate
from mlflow_bym2.progress import stage
from mlflow_bym2.rating.successors import read_successors
from mlflow_bym2.rating.table import latest_periods
from mlflow_bym2.schema.book import BookSettings, BookSummary, PeriodTotals, SuiteResult


@dataclass(frozen=True)
class Book:
    graph: AreaGraph
    inputs: pl.DataFrame
    """As `schema.columns.INPUTS`, for the areas of the graph, sorted by area, period and peril."""
    covariates: pl.DataFrame | None
    """`area` and each covariate, with a row for every area of the graph."""
    successors: pl.DataFrame | None
    summary: BookSummary
    totals: tuple[PeriodTotals, ...]
    given_expected: dict[tuple[str, str], float]
    """By period and peril, the sum of --expected over `inputs` before it was scaled. Empty without that option."""
    validation: tuple[SuiteResult, ...]
    exposure: str | None
    """The book's column of exposure, which may have been found without being named."""

    def frames(self) -> dict[str, pl.DataFrame | None]:
        """The frames of `Evidence` that come from the book and its map."""
        areas, edges = self.graph.frames()
        of_map = {"areas": areas, "edges": edges, "outlines": self.graph.outlines}
        return {"inputs": self.inputs, "covariates": self.covariates, "successors": self.successors} | of_map


def read_book(
    settings: BookSettings,
    graph: AreaGraph | None = None,
    successors: pl.DataFrame | None = None,
    *,
    suites: bool = True,
) -> Book:
    """Read, add up and validate the book. A `graph` and `successors` that were stored stand in for their files."""
    rows = BookRows.open(settings)
    if graph is None:
        with stage("map", "Reading the map"):
            graph = read_map(settings, settings)
    with stage("book", "Reading the book"):
        own = own_suites(settings)
        if settings.successors is not None:
            successors = read_successors(settings.successors, settings)
        sources = find_covariates(settings, rows.table)
        totals = add_up(replace(rows, covariates=sources.in_book), graph.ids)
        cells, unweighted = settle_within_areas(totals.cells, sources)
        placed = place(cells, graph, successors, settings.level)
        fitted = _fitted(placed, totals.periods, settings)
        covariates, filled = covariates_of(placed, sources, unweighted, graph.ids, settings)
        notes = (*totals.notes, *_repeats(totals.cells), *placed.notes, *filled, *_stage_one_notes(settings))
        notes += _short_period_note(fitted)
        columns = column_totals(placed.cells, rows.measures)
        validation = reconcile(columns.drop("area").group_by("period").sum().sort("period"), settings)
    if suites:
        with stage("validate", "Validating the inputs"):
            frames = {"book": _book_frame(placed, columns, covariates, settings), "graph": _graph_frame(placed)}
            validation = *validate(frames, own), *validation
    return Book(
        graph=placed.graph,
        inputs=by_peril(fitted, settings),
        covariates=covariates,
        successors=successors,
        summary=_summary(placed, fitted, totals.periods, notes, settings),
        totals=period_totals(placed.cells, settings),
        given_expected={
            (period, name): float(fitted.filter(period=period)[of_peril("expected", peril)].sum())
            for peril, name in enumerate(settings.claims if settings.expected else ())
            for period in totals.periods
        },
        validation=validation,
        exposure=rows.exposure,
    )


def _fitted(placed: Placed, periods: tuple[str, ...], settings: BookSettings) -> pl.DataFrame:
    """The cells that enter the fit."""
    cells = placed.cells.filter(pl.col("exposure") > 0, pl.col("area").is_in(placed.graph.ids.implode()))
    if empty := sorted(set(periods) - set(cells["period"])):
        cure = "Leave them out with --window." if settings.period else "Check --exposure."
        raise InputError(f"The book has no exposure on the map in the periods {examples(empty)}. {cure}")
    for measure in ("claims", "amount"):
        for peril, name in enumerate(getattr(settings, measure)):
            if not cells[of_peril(measure, peril)].sum():
                raise InputError(f"The book's column {name!r} is 0 in every area of the map, so nothing can be fitted.")
    if settings.premium and not cells.filter(period=periods[-1])["premium"].sum():
        raise InputError(f"The book's column {settings.premium!r} is 0 throughout {periods[-1]!r}. Drop --premium.")
    return cells


def _repeats(cells: pl.DataFrame) -> tuple[str, ...]:
    """In a book by area, a second row for an area is more likely a slip than a second policy."""
    repeated = cells.filter(pl.col("rows") > 1)["area"]
    if not 0 < len(repeated) <= 0.05 * cells.height:
        return ()
    return (
        f"Most areas have one row a period. These have more, which were added: {examples(repeated.unique().sort())}.",
    )


def _short_period_note(fitted: pl.DataFrame) -> tuple[str, ...]:
    if len(latest := latest_periods(fitted)) == 1:
        return ()
    return (f"{latest[-1]!r} has little exposure, so the table is rebased on {examples(latest)} together.",)


def _stage_one_notes(settings: BookSettings) -> Iterator[str]:
    if not (settings.expected or settings.factor):
        yield "Stage 1 is exposure alone, so an area's mix of risks counts as territory. See --expected and --factor."
    if settings.amount and not (settings.expected_severity or settings.factor):
        yield "Claim cost has no stage 1, so an area's mix of cover counts as territory. See --expected-severity."


def _summary(
    placed: Placed, fitted: pl.DataFrame, periods: tuple[str, ...], notes: tuple[str, ...], settings: BookSettings
) -> BookSummary:
    cells, unmapped = placed.cells, placed.cells.filter(~pl.col("on_map"))
    return BookSummary(
        rows=round(cells["rows"].sum()),
        areas_with_exposure=fitted["area"].n_unique(),
        claims=round(cells.select(pl.sum_horizontal("^claims:.*$")).sum().item()),
        exposure=cells["exposure"].sum(),
        periods=periods,
        perils=settings.claims,
        stage_one="glm" if settings.factor else "column" if settings.expected else "exposure",
        unmapped_areas=tuple(unmapped["area"].unique(maintain_order=True)),
        unmapped_exposure=float(unmapped["exposure"].sum()) / float(cells["exposure"].sum()),
        notes=notes,
    )


def _book_frame(
    placed: Placed, columns: pl.DataFrame, covariates: pl.DataFrame | None, settings: BookSettings
) -> pl.DataFrame:
    """What the suites see of the book: a row for each area and period, under our names and under the user's."""
    claims = pl.sum_horizontal("^claims:.*$")
    base = pl.sum_horizontal("^expected:.*$") if settings.expected or settings.factor else pl.col("exposure")
    ours = placed.cells.select(
        "area", "period", "on_map", "rows", "exposure", claims=claims,
        expected=(base * (claims.sum() / base.sum()).over("period")).fill_nan(0.0),
    )  # fmt: skip
    keys = {settings.area: ours["area"]} | ({settings.period: ours["period"]} if settings.period else {})
    theirs = [*columns, *(series.alias(name) for name, series in keys.items())]
    if covariates is not None:
        theirs += ours.select("area").join(covariates, on="area", how="left", maintain_order="left").get_columns()
    return pl.DataFrame({series.name: series for series in theirs} | ours.to_dict())


def _graph_frame(placed: Placed) -> pl.DataFrame:
    graph = placed.graph
    neighbours = np.bincount(np.r_[graph.left, graph.right], minlength=len(graph.ids))
    return graph.frames()[0].with_columns(
        neighbours=neighbours, component_size=np.bincount(graph.component)[graph.component],
        scaling_factor=graph.scale[graph.component],
    )  # fmt: skip
