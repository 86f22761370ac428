"""Small SVG charts that a browser and Typst draw alike. They use attributes only, never CSS."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from xml.etree import ElementTree

import numpy as np
from numpy.typing import ArrayLike

from mlflow_bym2.errors import printable
from mlflow_bym2.report import wording

INK, MUTED, RULE = "#1c2530", "#566270", "#dfe3e8"
BLUE, ORANGE, GREY = "#2b6cab", "#c9571a", "#a3adb8"
SERIES = (BLUE, ORANGE, "#009e73", "#cc79a7")
"""Close to Okabe and Ito's colours, which colour-blind readers can tell apart."""

WIDE, HALF, THIRD = (900, 240), (440, 230), (290, 170)
_LETTER = 6.6
"""The width of an average letter."""

Label = Callable[[float], str]


class Drawing:
    """An SVG image whose text is escaped."""

    def __init__(self, description: str, size: tuple[float, float]) -> None:
        self.width, self.height = size
        self._root = ElementTree.Element("svg", xmlns="http://www.w3.org/2000/svg", role="img")
        self._root.attrib |= {"viewBox": f"0 0 {size[0]:g} {size[1]:g}", "aria-label": printable(description)}
        # The font is the PDF's. A page's style sheet sets its own.
        self._root.attrib |= {"font-size": "14", "font-family": "Libertinus Serif", "stroke-linejoin": "round"}

    def add(self, tag: str, **attributes: float | str) -> ElementTree.Element:
        named = {k.replace("_", "-"): v if isinstance(v, str) else f"{v:.1f}" for k, v in attributes.items()}
        return ElementTree.SubElement(self._root, tag, named)

    def text(self, x: float, y: float, text: str, anchor: str = "middle", colour: str = MUTED) -> None:
        self.add("text", x=x, y=y, text_anchor=anchor, fill=colour).text = printable(text)

    def svg(self) -> str:
        return ElementTree.tostring(self._root, encoding="unicode")


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]
    title: str = ""

    @classmethod
    def over(cls, values: ArrayLike, title: str = "", label: Label | None = None, *, tight: bool = False) -> "Axis":
        """Round ticks that span the finite values. A tight axis stops at the values, not at the next tick."""
        finite = _finite(values)
        low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)
        if math.isclose(low, high, rel_tol=1e-6, abs_tol=1e-12):
            low, high = low - (abs(low) or 1) / 20, high + (abs(high) or 1) / 20
        power = math.floor(math.log10((high - low) / 5))
        step = next(m * 10.0**power for m in (1, 2, 5, 10) if m * 10.0**power >= (high - low) / 5)
        at = np.arange(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9) + 1) * step
        digits = max(0, -math.floor(math.log10(step) + 1e-9))
        ticks = [(t, label(t) if label else wording.number(t, digits)) for t in at]
        if tight:
            return cls(low, high, [tick for tick in ticks if low <= tick[0] <= high], title)
        return cls(at[0], at[-1], ticks, title)

    @classmethod
    def of(cls, names: Sequence[str], title: str = "") -> "Axis":
        """Categories, at 0, 1, 2 and so on."""
        return cls(-0.5, len(names) - 0.5, list(enumerate(names)), title)


class Chart(Drawing):
    """A pair of axes. Each mark returns the chart, and skips values that are missing."""

    def __init__(self, description: str, x: Axis, y: Axis, size: tuple[int, int] = HALF) -> None:
        super().__init__(description, size)
        left = 12 + _LETTER * max((len(label) for _, label in y.ticks), default=0)
        self._x, self._y = x, y
        self._across, self._up = (left, self.width - 20), (self.height - (40 if x.title else 24), 26)
        self.text(0, 12, y.title, "start")
        self.text(sum(self._across) / 2, self.height - 5, x.title)
        for value, label in y.ticks:
            level = float(self._py(value))
            self.add("line", x1=left, x2=self._across[1], y1=level, y2=level, stroke=RULE)
            self.text(left - 6, level + 4, label, "end")
        needed = sum(4 + _LETTER * len(label) for _, label in x.ticks)
        for value, label in x.ticks[:: max(1, math.ceil(needed / (self.width - left)))]:
            self.text(float(self._px(value)), self._up[0] + 16, label)

    def line(self, xs: ArrayLike, ys: ArrayLike, colour: str = BLUE, width: float = 2, opacity: float = 1) -> "Chart":
        points = " ".join(f"{x:.1f},{y:.1f}" for x, y in self._points(xs, ys))
        self.add("polyline", points=points, fill="none", stroke=colour, stroke_width=width, stroke_opacity=opacity)
        return self

    def dots(self, xs: ArrayLike, ys: ArrayLike, colour: str = BLUE) -> "Chart":
        for x, y in self._points(xs, ys):
            self.add("circle", cx=x, cy=y, r=4, fill=colour)
        return self

    def whiskers(self, xs: ArrayLike, lows: ArrayLike, highs: ArrayLike, colour: str = BLUE) -> "Chart":
        for x, low, high in _rows(self._px(xs), self._py(lows), self._py(highs)):
            self.add("line", x1=x, x2=x, y1=low, y2=high, stroke=colour, stroke_width=1.5)
        return self

    def bars(self, xs: ArrayLike, ys: ArrayLike, width: float = 0.7, colour: str = BLUE) -> "Chart":
        half = width / 2 * (self._across[1] - self._across[0]) / (self._x.high - self._x.low)
        base = float(self._py(0))
        for x, y in self._points(xs, ys):
            self.add("rect", x=x - half, y=min(y, base), width=2 * half, height=abs(base - y), fill=colour)
        return self

    def tag(self, x: float, y: float, text: str) -> "Chart":
        """A label just above a point."""
        self.text(float(self._px(x)), float(self._py(y)) - 5, text, colour=INK)
        return self

    def level(self, y: float) -> "Chart":
        """A dashed reference line."""
        at, (x1, x2) = float(self._py(y)), self._across
        self.add("line", x1=x1, x2=x2, y1=at, y2=at, stroke=INK, stroke_dasharray="4 3")
        return self

    def _px(self, values: ArrayLike) -> np.ndarray:
        return np.interp(np.asarray(values, float), (self._x.low, self._x.high), self._across)

    def _py(self, values: ArrayLike) -> np.ndarray:
        return np.interp(np.asarray(values, float), (self._y.low, self._y.high), self._up)

    def _points(self, xs: ArrayLike, ys: ArrayLike) -> Iterable[list[float]]:
        return _rows(self._px(xs), self._py(ys))


def histogram(description: str, values: ArrayLike, title: str, counted: str, size: tuple[int, int] = THIRD) -> str:
    x = Axis.over(values, title)
    counts, edges = np.histogram(_finite(values), bins=8 * (len(x.ticks) - 1), range=(x.low, x.high))
    chart = Chart(description, x, Axis.over(np.array([0, max(counts.max(), 5)]), counted), size)
    return chart.bars((edges[1:] + edges[:-1]) / 2, counts, 0.85 * (edges[1] - edges[0])).svg()


def _finite(values: ArrayLike) -> np.ndarray:
    array = np.asarray(values, float).ravel()
    return array[np.isfinite(array)]


def _rows(*columns: np.ndarray) -> Iterable[list[float]]:
    rows = np.column_stack(columns)
    return rows[np.isfinite(rows).all(axis=1)].tolist()
