"""New claims against a table: overall, by band, by region, and in clusters that follow no region's borders.

An alert needs a departure that is both large and beyond chance. Each family of tests has a 1% chance of a false one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from scipy.special import ndtr
from scipy.stats import false_discovery_control

from mlflow_bym2.errors import examples
from mlflow_bym2.evidence.scores import deviance, experienced, levelled, quantile_groups, robust_spread
from mlflow_bym2.geography.graph import AreaGraph
from mlflow_bym2.schema.monitoring import Cluster, PerilExperience, Watched

FALSE_ALARMS = 0.01
_MOST_LISTED = 20
_MIX_POINTS = 5_000


@dataclass(frozen=True)
class Watch:
    """One peril's new claims, in the order of the graph's ids. `expected` is stage 1's, and 0 for an area to skip."""

    graph: AreaGraph
    claims: np.ndarray
    expected: np.ndarray
    factor: np.ndarray
    fitted_claims: float | None
    """How many claims the table rests on, if that is known."""
    tolerance: float

    @cached_property
    def predicted(self) -> np.ndarray:
        return levelled(self.claims, self.expected, self.factor)

    @cached_property
    def dispersion(self) -> float:
        """The variance of a group's claims over their mean: the areas' own scatter, and at least the table's error."""
        used = self.predicted > 0
        pearson = np.sum((self.claims - self.predicted)[used] ** 2) / self.predicted.sum()
        return max(float(pearson), 1 + (self.claims.sum() / self.fitted_claims if self.fitted_claims else 0))

    def overall(self, level: float) -> Watched:
        """`level` is the number of claims that were to be expected in all."""
        return self._watched("all", self.claims.sum(), level, tests=1)

    def by(self, labels: pl.Series) -> tuple[Watched, ...]:
        cells = pl.DataFrame({"label": labels, "claims": self.claims, "predicted": self.predicted})
        groups = cells.filter(pl.col("predicted") > 0).group_by("label").sum().sort("label")
        return tuple(self._watched(str(label), a, e, tests=groups.height) for label, a, e in groups.iter_rows())

    def deciles(self) -> pl.Series:
        used, decile = self.expected > 0, np.zeros(len(self.factor), int)
        decile[used] = quantile_groups(self.factor[used], self.expected[used], 10)
        return pl.Series(decile + 1)

    def clusters(self) -> tuple[Cluster, ...]:
        """Test each area with its neighbours, keep the Benjamini-Hochberg discoveries, and join those that touch."""
        around = self.graph.adjacency() + sp.eye_array(len(self.claims), format="csr")
        claims, predicted = around @ self.claims, around @ self.predicted
        tested, z = self.predicted > 0, np.zeros(len(claims))
        z[tested] = _signed_root(claims[tested], predicted[tested])
        spread = max(robust_spread(z[predicted >= 3]), np.sqrt(self.dispersion))
        found = np.zeros(len(z), bool)
        found[tested] = false_discovery_control(2 * ndtr(-np.abs(z[tested]) / spread)) <= FALSE_ALARMS
        centres = []
        for side in (np.flatnonzero(found & (z > 0)), np.flatnonzero(found & (z < 0))):
            count, label = connected_components(around[side][:, side], directed=False)
            centres += [side[label == number] for number in range(count)]
        centres.sort(key=lambda each: -np.abs(z[each]).max())
        return tuple(self._cluster(np.unique(around[each].indices)) for each in centres[:_MOST_LISTED])

    def _cluster(self, members: np.ndarray) -> Cluster:
        members = members[self.predicted[members] > 0]
        claims, predicted = self.claims[members], self.predicted[members]
        outward = _signed_root(claims, predicted) * np.sign(claims.sum() - predicted.sum())
        areas = tuple(self.graph.ids.gather(members[np.argsort(-outward, kind="stable")][:_MOST_LISTED]))
        whole = self._watched(f"around {areas[0]}", claims.sum(), predicted.sum(), tests=1)
        return Cluster(**dict(whole), size=len(members), areas=areas)

    def _watched(self, label: str, claims: float, expected: float, tests: int) -> Watched:
        found = experienced(label, claims, expected, self.dispersion)
        p = 2 * ndtr(-abs(_signed_root(np.array(claims), np.array(expected))) / np.sqrt(self.dispersion))
        return Watched(
            **dict(found), alert=bool(abs(found.ratio.value - 1) > self.tolerance and p * tests < FALSE_ALARMS)
        )


def _signed_root(claims: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """The deviance residual, which is close to normal even for a few claims."""
    return np.sign(claims - predicted) * np.sqrt(np.maximum(deviance(claims, predicted), 0))


def mix(areas: pl.DataFrame) -> pl.DataFrame:
    """The other columns at evenly spaced points of `exposure`, since Evidently gives every row the same weight."""
    points = (np.arange(_MIX_POINTS) + 0.5) / _MIX_POINTS * areas["exposure"].sum()

    def sampled(column: pl.Series) -> pl.Series:
        order = column.arg_sort()
        return column.gather(order).gather(np.searchsorted(areas["exposure"].gather(order).cum_sum(), points))

    return pl.DataFrame([sampled(column) for column in areas.drop("exposure")])


def alerts(found: PerilExperience) -> Iterator[str]:
    if found.overall and found.overall.alert:
        yield f"A/E of {found.peril!r} is {found.overall.ratio.value:.2f} overall."
    families: dict[str, Sequence[Watched]] = {
        "bands": found.bands,
        "regions": found.regions,
        "clusters": found.clusters,
    }
    for family, groups in families.items():
        if out := sorted((group for group in groups if group.alert), key=lambda group: -abs(group.ratio.value - 1)):
            labels = examples([group.label for group in out], 3)
            first = f"{out[0].ratio.value:.2f} in the first"
            yield f"A/E of {found.peril!r} is out of line in the {family} {labels} ({first})."
