"""The map of a version: as data for the page's script, and as a still picture for the PDF."""

from collections import defaultdict
from dataclasses import asdict
from typing import Any

import polars as pl

from mlflow_bym2.report.charts import Drawing
from mlflow_bym2.report.layers import NO_VALUE, Layer
from mlflow_bym2.report.shapes import Shapes
from mlflow_bym2.report.subject import Subject

_DIGITS = {"relativity": 4, "indicated": 4, "lower": 3, "upper": 3, "live": 4, "change": 4, "p_above_one": 2,
           "raw_oe": 2, "own_share": 2, "exposure": 1, "claims": 1, "expected": 1, "band": 0}  # fmt: skip
_STILL = 470, 520
_STILL_COARSENESS = 50


def map_data(subject: Subject) -> dict[str, Any]:
    """What `templates/map.js` and `templates/search.js` read. Columns with no value at all are left out."""
    numbers = (pl.col(name).cast(pl.Float64).round(digits) for name, digits in _DIGITS.items())
    shown = subject.areas.select("area", "reason", *(pl.when(value.is_finite()).then(value) for value in numbers))
    return {
        "size": subject.shapes.size,
        "kind": subject.shapes.kind,
        "rings": subject.shapes.rings(),
        "layers": [asdict(layer) for layer in subject.layers],
        "noValue": NO_VALUE,
        "against": subject.against,
        "columns": {column.name: column.to_list() for column in shown if column.null_count() < len(column)},
        "edges": _edge_positions(subject),
    }


def _edge_positions(subject: Subject) -> list[int]:
    if subject.evidence.edges is None:
        return []
    ids = subject.areas["area"]
    positions = pl.col("a", "b").replace_strict(ids, pl.int_range(len(ids), eager=True), default=None)
    return subject.evidence.edges.select(positions).drop_nulls().to_numpy().ravel().tolist()


def still_map(shapes: Shapes, layer: Layer) -> str:
    paths = defaultdict(list)
    for owner, x, y, *steps in shapes.rings(_STILL_COARSENESS):
        if steps:
            paths[layer.classes[owner]].append(f"M{x} {y}l{' '.join(map(str, steps))}z")
    width, height = (side / _STILL_COARSENESS for side in shapes.size)
    scale = min(_STILL[0] / width, _STILL[1] / height)
    foot = height * scale + 14
    drawing = Drawing(f"Map. {layer.meaning}", (_STILL[0], foot + 34))
    placed = f"translate({(_STILL[0] - width * scale) / 2:.1f}) scale({scale:.5f})"
    outline: dict[str, float | str] = {
        "stroke": "#566270",
        "stroke_opacity": "0.35",
        "stroke_width": 0.15 / scale,
        "fill_rule": "evenodd",
    }
    for digit, rings in paths.items():
        colour = NO_VALUE if digit == "-" else layer.colours[int(digit)]
        drawing.add("path", d="".join(rings), fill=colour, transform=placed, **outline)
    step, start = 42, (_STILL[0] - 42 * len(layer.colours)) / 2
    for place, colour in enumerate(layer.colours):
        drawing.add("rect", x=start + place * step, y=foot, width=step, height=10, fill=colour, stroke="#dfe3e8")
    for place, label in enumerate(layer.breaks, 1):
        drawing.text(start + place * step, foot + 25, label)
    return drawing.svg()
