"""Sums by key over more rows than memory holds, which do not depend on the order of the rows.

The last digits of a floating-point sum do, and the sampler would magnify them into another table. So the book's own
columns are added as 128-bit whole numbers of trillionths.
"""

from collections.abc import Sequence

import polars as pl
import polars.selectors as cs

from mlflow_bym2.tables import limits

_LEAST_TO_MERGE = 1_000_000
_UNITS = 10**12
_EXACT = cs.float() & cs.matches("^(exposure|premium|expected|expected_cost|amount|adjusted_amount|excess)(:|$)")


class Tally:
    """Adds up every column but the keys, except that it keeps the least of `least:*` and the most of `most:*`."""

    def __init__(self, keys: Sequence[str]) -> None:
        self._keys = list(keys)
        self._parts: list[pl.DataFrame] = []

    def __len__(self) -> int:
        """The rows held, which is at least the number of distinct keys."""
        return sum(part.height for part in self._parts)

    def add(self, rows: pl.DataFrame) -> None:
        self._parts.append(self._merged(rows.with_columns((_EXACT * _UNITS).round().cast(pl.Int128))))
        # Merging only when the newer parts outgrow the first keeps the work linear.
        if len(self) > 2 * max(self._parts[0].height, _LEAST_TO_MERGE):
            self.keep()

    def hold(self, limit: int, where: str, what: str, cure: str) -> None:
        """Refuse more distinct keys than `limit`."""
        if len(self) > limit:
            self.keep()
            limits.hold(len(self), limit, where, what, cure)

    def keep(self, condition: pl.Expr | bool = True) -> None:
        """Merge what is held into one row for each key, and drop those that do not meet the condition."""
        if len(self._parts) > 1:
            self._parts = [pl.concat(self._parts, rechunk=False)]
            self._parts = [self._merged(self._parts.pop())]
        self._parts = [self._parts[0].filter(condition)]

    def result(self) -> pl.DataFrame:
        self.keep()
        return self._parts[0].with_columns((pl.col(pl.Int128) / _UNITS).round_sig_figs(15))

    def _merged(self, rows: pl.DataFrame) -> pl.DataFrame:
        how = {"least": pl.min, "most": pl.max}
        sums = (
            how.get(column.partition(":")[0], pl.sum)(column) for column in rows.columns if column not in self._keys
        )
        return rows.group_by(self._keys).agg(sums)


def summed(rows: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """One row for each key, in their order."""
    (tally := Tally(keys)).add(rows)
    return tally.result().sort(keys)


def steadied(values: pl.Expr) -> pl.Expr:
    """A figure made from floating-point sums, without the digits that the order of the rows could change.

    The first rounding restores a sum of decimals that would otherwise lie on the edge of the second.
    """
    return values.round_sig_figs(12).round_sig_figs(7)
