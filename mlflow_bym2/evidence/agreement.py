"""Whether a stored version is what a refit of its own inputs gives.

With the same libraries on the same kind of processor, a seed repeats every draw. Elsewhere the two differ by Monte
Carlo error. Each area is therefore judged against how far the other areas differ, and never against less than rounding.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from mlflow_bym2.errors import examples
from mlflow_bym2.governance.gates.finding import MAD_TO_SD
from mlflow_bym2.schema.evidence import Evidence
from mlflow_bym2.schema.fit import Part

_ROUNDING = 1e-5
_SOLVER = 1e-3
_MOST_ERRORS = 8.0  # Of 200,000 areas, with errors that are themselves estimated.
_WIDEST = 3.0  # Two independent runs differ by 1.4 errors.
_QUANTILE_ERROR = 3.5  # Of a 2.5% bound, over that of the mean, allowing for the lower ESS in the tails.


def table_differences(stored: pl.DataFrame, refit: Evidence) -> Iterator[str]:
    if stored["area"].sort().to_list() != refit.table["area"].to_list():
        yield "The table's areas are not those of the map."
        return
    if refit.effects is None:  # A challenger draws nothing, but its solver stops short of exactness.
        close = np.isclose(stored.sort("area")["indicated"], refit.table["indicated"], rtol=_SOLVER, atol=0)
        if len(odd := refit.table["area"].filter(~close)):
            yield f"indicated differs from the refit's in {examples(odd)}."
        return
    fewest = refit.effects.group_by("area").agg(pl.min("ess_bulk")).sort("area")["ess_bulk"].fill_null(1.0)
    error = (refit.table["ln_sd"] / fewest.sqrt()).to_numpy()
    for column, scale in {"indicated": 1.0, "lower": _QUANTILE_ERROR, "upper": _QUANTILE_ERROR}.items():
        gap = np.abs(np.log(stored.sort("area")[column].to_numpy() / refit.table[column].to_numpy()))
        typical = MAD_TO_SD * np.median(gap / (scale * error))
        if not typical <= _WIDEST:
            yield f"{column} differs from the refit's throughout, by {typical:.1f} Monte Carlo errors."
        elif len(odd := refit.table["area"].filter(~(gap <= _MOST_ERRORS * typical * scale * error + _ROUNDING))):
            yield f"{column} differs from the refit's in {examples(odd)}."


def parameter_differences(stored: tuple[Part, ...], refit: tuple[Part, ...]) -> Iterator[str]:
    named = {part.name: part.parameters for part in stored}
    for part in refit:
        for name, found in part.parameters.items():
            given = named.get(part.name, {}).get(name)
            if given is None or given.mean is None or found.mean is None:
                yield f"{part.name}: {name} is missing."
            elif not abs(given.mean - found.mean) <= _MOST_ERRORS * (found.mcse or 0.0) + _ROUNDING:
                yield f"{part.name}: {name} is {given.mean:.4f}, and {found.mean:.4f} in the refit."
            elif given.mean == found.mean and given != found:
                yield f"{part.name}: the draws of {name} are the refit's, but not their diagnostics."
