"""Sums by key over more rows than memory holds."""

from collections.abc import Sequence

import polars as pl

_LEAST_TO_MERGE = 1_000_000


class Tally:
    """Adds up every column but the keys, except that it keeps the least of `least:*` and the most of `most:*`."""

    def __init__(self, keys: Sequence[str]) -> None:
        self._keys = list(keys)
        self._parts: list[pl.DataFrame] = []

    def __len__(self) -> int:
        """The rows held, which is at least the number of distinct keys."""
        return sum(part.height for part in self._parts)

    def add(self, rows: pl.DataFrame) -> None:
        self._parts.append(self._merged(rows))
        # Merging only when the newer parts outgrow the first keeps the work linear.
        if len(self) > 2 * max(self._parts[0].height, _LEAST_TO_MERGE):
            self.result()

    def keep(self, condition: pl.Expr) -> None:
        self._parts = [self.result().filter(condition)]

    def result(self) -> pl.DataFrame:
        if len(self._parts) > 1:
            self._parts = [self._merged(pl.concat(self._parts))]
        return self._parts[0]

    def _merged(self, rows: pl.DataFrame) -> pl.DataFrame:
        return summed(rows, self._keys)


def summed(rows: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """One row for each key, combined as `Tally` combines them."""
    how = {"least": pl.min, "most": pl.max}
    return rows.group_by(keys).agg(how.get(c.partition(":")[0], pl.sum)(c) for c in rows.columns if c not in keys)
