"""Spatial panel boosting (GSPECM; Balzer and Benlahlou, arXiv:2603.14543), and the covariates that it supports.

The columns are a constant, the standardised covariates, and then their means over each area's neighbours.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl
import scipy.sparse as sp
from scipy.spatial import KDTree

from mlflow_bym2.errors import InputError
from mlflow_bym2.geography.blocks import spatial_blocks
from mlflow_bym2.geography.graph import AreaGraph
from mlflow_bym2.inputs.panel import Panel
from mlflow_bym2.models.boosting import boost, held_out_least_squares, held_out_path
from mlflow_bym2.models.boosting_errors import NEGLIGIBLE, estimate_errors, whitened
from mlflow_bym2.schema.screening import MOST_STEPS, Boosting, Candidate, Screen, SpatialErrors

_STANDARD_ERRORS = 1.5
"""By how much a covariate must lower the held-out error to be used."""


def screen_panel(panel: Panel, settings: Boosting) -> Screen:
    fixed, count = settings.effects == "fixed", len(panel.covariates)
    observed = panel.weight.any(axis=0)
    least = max(2 * settings.blocks, 2 * (1 + count * (1 + settings.lags)), (settings.nearest or 0) + 1)
    if observed.sum() < least:
        raise InputError(
            f"{panel.name!r} is known in {observed.sum():,} areas, and these options need {least:,}. "
            "Give fewer covariates, --blocks or --nearest."
        )
    columns, to_own_units = _columns(panel, observed, settings)
    allowed = np.einsum("tij,tij->j", columns, columns)[:-1] > NEGLIGIBLE
    if not allowed[1:].any():
        raise InputError("No covariate changes within an area, so fixed effects absorb them all. Drop --effects.")
    weights = neighbour_weights(panel.graph, observed, settings.nearest)
    errors = _errors(columns, allowed, weights, panel.name, fixed=fixed)
    block = spatial_blocks(_among(panel.graph, observed), settings.blocks, seed=settings.seed)
    grams = np.zeros((settings.blocks, columns.shape[2], columns.shape[2]))
    for rows in whitened(columns, weights, errors, fixed=fixed):
        grams += [part.T @ part for part in (rows[block == b] for b in range(settings.blocks))]

    held_out = held_out_path(grams, settings.steps or MOST_STEPS, allowed)
    steps = settings.steps or int(held_out.argmin())
    credit = boost(grams.sum(axis=0), steps, allowed)[1]
    share = credit / (credit.sum() or 1)
    kept = np.r_[not fixed, share[1:] > settings.deselect]
    coefficients = boost(grams.sum(axis=0), steps, kept)[0][-1]
    candidates = _candidates(
        dict(zip(panel.covariates, to_own_units, strict=True)), coefficients, share, allowed, grams
    )
    return Screen(
        response=panel.name,
        areas=len(block),
        periods=len(columns),
        errors=errors,
        steps=steps,
        constant=coefficients[0],
        candidates=tuple(candidates),
        held_out_error=(held_out / held_out[0]).tolist(),
    )


def neighbour_weights(graph: AreaGraph, among: np.ndarray, nearest: int | None) -> sp.csr_array:
    """Row-normalised, between the areas marked. An area with no neighbour has a row of zeros."""
    if nearest is None:
        links = graph.adjacency()[among][:, among]
        return (sp.diags_array(1 / np.maximum(links.sum(axis=1), 1)) @ links).tocsr()
    centres = np.full((len(among), 2), np.nan) if graph.centres is None else graph.centres
    placed = np.flatnonzero(~np.isnan(centres[among, 0]))
    if len(placed) <= nearest:
        raise InputError("--nearest needs a map of polygons or points. Give one, or drop the option.")
    found = KDTree(xy := centres[among][placed]).query(xy, nearest + 1)[1]
    # Of areas at one point, any may come first.
    itself_last = np.argsort(found == np.arange(len(xy))[:, None], axis=1, kind="stable")
    others = placed[np.take_along_axis(found, itself_last[:, :-1], axis=1)].ravel()
    ends = np.repeat(placed, nearest), others
    return sp.csr_array((np.full(len(others), 1 / nearest), ends), shape=(among.sum(),) * 2)


def _columns(panel: Panel, observed: np.ndarray, settings: Boosting) -> tuple[np.ndarray, list[float]]:
    """[Z y] for the observed areas, each row times the root of its weight, and the scale of each coefficient."""
    weight = panel.weight / panel.weight[panel.weight > 0].mean()
    response, spread = _standardised(panel.response, weight, panel.name)
    own, spreads = zip(*(_standardised(values, weight, name) for name, values in panel.covariates.items()), strict=True)
    lagged = []
    if settings.lags:
        known = np.any([~np.isnan(values).all(axis=0) for values in own], axis=0)
        neighbours = neighbour_weights(panel.graph, known, settings.nearest).T
        for values in (each[:, known] for each in own):
            total, reach = np.nan_to_num(values) @ neighbours, ~np.isnan(values) @ neighbours
            lagged.append(np.divide(total, reach, out=total, where=reach > 0)[:, observed[known]])
    listed = np.ones(1), *(values[:, observed] for values in own), *lagged, response[:, observed]
    columns = np.nan_to_num(np.stack(np.broadcast_arrays(*listed), axis=2), copy=False)
    weight = weight[:, observed, None]
    if settings.effects == "fixed":
        columns -= (weight * columns).sum(axis=0) / weight.sum(axis=0)
    columns *= np.sqrt(weight)
    return columns, [spread / each for each in spreads]


def _standardised(values: np.ndarray, weight: np.ndarray, name: str) -> tuple[np.ndarray, float]:
    known, weight = np.broadcast_to(values, weight.shape)[weight > 0], weight[weight > 0]
    if not np.ptp(known) > 1e-9 * np.abs(known).max():
        raise InputError(f"{name!r} is constant: {known[0]:g} throughout. Leave it out.")
    mean = np.average(known, weights=weight)
    spread = np.sqrt(weight @ (known - mean) ** 2 / (len(known) - 1))
    return (values - mean) / spread, spread


def _errors(
    columns: np.ndarray, allowed: np.ndarray, weights: sp.csr_array, name: str, *, fixed: bool
) -> SpatialErrors:
    rows = columns.reshape(-1, columns.shape[2])
    gram, at = rows.T @ rows, np.flatnonzero(allowed)
    contrast = np.r_[np.zeros(len(allowed)), 1]
    contrast[at] = -np.linalg.lstsq(gram[np.ix_(at, at)], gram[at, -1])[0]
    errors = estimate_errors(columns @ contrast, weights, fixed=fixed)
    if errors.sigma2_v < NEGLIGIBLE:
        raise InputError(
            f"Nothing of {name!r} is left to chance: it is the same in each period, or the covariates "
            "restate it. Give one period with --window, or leave those covariates out."
        )
    return errors


def _among(graph: AreaGraph, observed: np.ndarray) -> AreaGraph:
    if observed.all():
        return graph
    linked = pl.Series(observed[graph.left] & observed[graph.right])
    return AreaGraph.from_edges(graph.ids.filter(observed), graph.frames()[1].filter(linked))


def _candidates(
    to_own_units: dict[str, float], coefficients: np.ndarray, share: np.ndarray, allowed: np.ndarray, grams: np.ndarray
) -> Iterator[Candidate]:
    """Deselection is relative, so it keeps the best of any noise. A covariate must also help on held-out blocks."""
    names = list(to_own_units)
    owner = np.r_[-1, np.arange(len(share) - 1) % len(names)]
    chosen = allowed & (owner < 0)
    start = before = held_out_least_squares(grams, chosen)
    for at in np.argsort(-np.bincount(owner[1:], share[1:]), kind="stable"):
        own = owner == at
        found: dict[str, object] = {"verdict": "dropped" if allowed[own].any() else "absorbed"}
        if coefficients[own].any():
            after = held_out_least_squares(grams, tried := chosen | (own & (coefficients != 0)))
            gains = (before - after) / start.mean()
            gain, error = gains.mean(), gains.std(ddof=1) / np.sqrt(len(gains))
            if use := gain > max(_STANDARD_ERRORS * error, NEGLIGIBLE):
                chosen, before = tried, after
            found = {"verdict": "use" if use else "unconfirmed", "gain": gain, "gain_se": error}
        coefficient, *lag = coefficients[own]
        yield Candidate.model_validate(
            {"name": names[at], "coefficient": coefficient, "lag_coefficient": sum(lag), "share": share[own].sum()}
            | {"to_own_units": to_own_units[names[at]]}
            | found
        )
