"""What a map can show, and the colour of each area."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from mlflow_bym2.report import wording

# ColorBrewer's RdBu and Purples (Brewer, Harrower and Penn State), both listed as safe for colour-blind readers.
DIVERGING = ("#2166ac", "#4393c3", "#92c5de", "#d1e5f0", "#f7f7f7", "#fddbc7", "#f4a582", "#d6604d", "#b2182b")
SEQUENTIAL = ("#f2f0f7", "#cbc9e2", "#9e9ac8", "#756bb1", "#54278f")
NO_VALUE = "#b0b6bd"

_ROUND_RATIOS = (
    (0.995, 1.005), (0.99, 1.01), (0.98, 1.02), (0.95, 1.05), (0.9, 1.1), (0.8, 1.25), (0.67, 1.5), (0.5, 2), (0.33, 3),
)  # fmt: skip


@dataclass(frozen=True)
class Layer:
    name: str
    meaning: str
    colours: Sequence[str]
    breaks: Sequence[str]
    """The label between each colour and the next."""
    classes: str
    """A digit for each area, which is its colour, or '-' for an area with no value."""


def layers_of(areas: pl.DataFrame, effects: pl.DataFrame | None, against: str) -> list[Layer]:
    """The layers for which `areas` has values. `against` names the table that its `change` is measured from."""
    factor = _ratio_breaks(areas["relativity"])
    change = _ratio_breaks(areas["change"] + 1) - 1
    changes = [wording.percent(b, int(abs(b) < 0.009), signed=True) for b in change]
    spread = (areas["upper"] - areas["lower"]) / (2 * areas["indicated"])
    layers = [
        _layer("Factor", "What the premium is multiplied by.", areas["relativity"], factor),
        _layer("Change", f"Change in the factor from {against}.", areas["change"], change, changes),
        _uncertainty(spread),
        _layer("Raw O/E", "Observed over expected claims, before any smoothing.", areas["raw_oe"], factor),
        _layer("Old factor", f"The factor in {against}.", areas["live"], factor),
    ]
    parts = {} if effects is None else effects.partition_by("part", as_dict=True)
    for (name,), part in parts.items() if len(parts) > 1 else ():
        values = areas.select("area").join(part, on="area", how="left", maintain_order="left")["relativity"]
        layers.append(_layer(wording.titled(name), f"The factor for {name} alone.", values, factor))
    return [layers[0], *(layer for layer in layers[1:] if layer.classes.strip("-"))]


def _ratio_breaks(ratios: pl.Series) -> np.ndarray:
    """Four round steps each side of 1, of which the outermost leaves a few areas beyond it."""
    reach = ratios.cast(pl.Float64).log().abs().fill_nan(None).quantile(0.98) or 0
    last = max(4, sum(np.log(upper) <= reach for _, upper in _ROUND_RATIOS))
    return np.sort(np.ravel(_ROUND_RATIOS[last - 4 : last]))


def _uncertainty(spread: pl.Series) -> Layer:
    known = spread.filter(spread.is_finite()).to_numpy()
    breaks = np.unique(np.quantile(known, (0.2, 0.4, 0.6, 0.8)).round(2)) if known.size else np.empty(0)
    labels = [f"±{wording.percent(b, 0)}" for b in breaks]
    meaning = "Half the width of the 95% interval, as a share of the factor."
    return _layer("Uncertainty", meaning, spread, breaks, labels, SEQUENTIAL[: len(breaks) + 1])


def _layer(
    name: str,
    meaning: str,
    values: pl.Series,
    breaks: np.ndarray,
    labels: Sequence[str] | None = None,
    colours: Sequence[str] = DIVERGING,
) -> Layer:
    array = values.cast(pl.Float64).to_numpy()
    digits = np.where(np.isfinite(array), ord("0") + np.searchsorted(breaks, array), ord("-"))
    labels = [f"{b:g}" for b in breaks] if labels is None else labels
    return Layer(name, meaning, colours, labels, digits.astype(np.uint8).tobytes().decode())
