"""The factor that a table charges for an id: its area's, its successors', or its district's."""

from collections.abc import Callable
from string import ascii_letters
from typing import Literal, get_args

import polars as pl

from mlflow_bym2.areas import Keys, match_keys, sector_of
from mlflow_bym2.errors import InputError, examples
from mlflow_bym2.schema.columns import PUBLIC
from mlflow_bym2.schema.evidence import Evidence

Unknown = Literal["error", "null"]
MATCH = pl.Enum(["area", "successor", "district", "unknown"])
SCORED = (*PUBLIC, "rated_as", "match")

_UNITS = [first + second for first in ascii_letters for second in ascii_letters]
_SAMPLE = 100_000


def blend(column: str, share: pl.Expr | float = 1.0) -> pl.Expr:
    """The mean of a group's factors, by weight where it has any."""
    weight = pl.col("weight").fill_null(0.0) * share
    weight = pl.when(weight.sum() > 0).then(weight).otherwise(pl.col(column).is_not_null() * share)
    # Equal factors must blend to exactly that factor.
    mean = (pl.col(column) * weight).sum() / weight.sum()
    return mean.clip(pl.min(column), pl.max(column)).alias(column)


class Lookup:
    """`rows` holds every key that has a factor: the table's areas, then retired ids, then districts."""

    def __init__(self, evidence: Evidence) -> None:
        table, selection = evidence.table, evidence.record.selection
        self._keys = Keys(table["area"])
        sectors = table.join(self._keys.districts, on="area", maintain_order="left")
        stand_ins = [_blended(sectors, "district", "district")]
        if (links := evidence.successors) is not None:
            retired = links.filter(match_keys(links["old"], table["area"], roll_up=False).is_null())
            heirs = retired.with_columns(area=self._keys.match(retired["new"]), weight=pl.col("share"))
            heirs = heirs.join(table.select("area", "relativity", "indicated"), on="area", maintain_order="left")
            stand_ins.insert(0, _blended(heirs, "old", "successor"))
            self._keys = Keys(pl.concat([table["area"], heirs["old"]]))
        fallback = pl.concat(stand_ins)
        if selection and selection.rules.decimals is not None:
            fallback = fallback.with_columns(pl.col("relativity").round(selection.rules.decimals))
        own = table.select(*PUBLIC, "indicated", "ln_sd", "band", match=pl.lit("area", MATCH))
        rows = pl.concat([own, fallback.with_columns(ln_offset=pl.col("relativity").log())], how="diagonal")
        self.rows = rows.rename({"area": "rated_as"})
        # District BN11 is spelt like sector BN1 1 without its space, so districts are looked up apart.
        places = self.rows.select("rated_as", "match").with_row_index("place")
        self._areas = places.filter(pl.col("match") != "district").drop("match")
        self._sectors = self._areas.filter(pl.col("rated_as") == sector_of(self._areas["rated_as"]))
        self._districts = places.filter(match="district").drop("match")
        self._padded = pl.concat([self.rows, pl.select(match=pl.lit("unknown", MATCH))], how="diagonal").rechunk()
        self._units_matter = self._areas["rated_as"].str.contains(r"\p{L}\s*\p{L}\s*$").any()

    def find(self, ids: pl.Series, columns: tuple[str, ...] | None = None) -> pl.DataFrame:
        """The row of `rows` for each id, in order, with the id as `area`. An id that has none is `unknown`."""
        ids = ids.cast(pl.String).alias("area")
        rows = self._padded.select(columns or pl.all())
        return rows[self._places(ids)].insert_column(0, ids)

    def score(self, ids: pl.Series, unknown: Unknown = "error") -> pl.DataFrame:
        if unknown not in get_args(Unknown):
            raise InputError(f"unknown={unknown!r} is not one of {examples(get_args(Unknown))}.")
        scored = self.find(ids, SCORED[1:])
        if unknown == "error" and (missing := scored["rated_as"].null_count()):
            culprits = scored.filter(match="unknown")["area"].unique(maintain_order=True)
            raise InputError(
                f"{missing:,} of {len(ids):,} rows have an id with no factor: {examples(culprits)}. Correct them "
                "(a sector needs its space where it could be a district), or set unknown to 'null' to leave them empty."
            )
        return scored

    def _places(self, ids: pl.Series) -> pl.Series:
        """A book has a million postcodes but few sectors, so their last two letters are cut off before matching."""
        is_unit = ids.str.tail(2).is_in(_UNITS).fill_null(False)
        if self._units_matter or not is_unit.any():
            return _once_each(ids, self._resolve)
        units = _once_each(ids.filter(is_unit).str.head(-2), self._resolve_stems)
        if is_unit.all():
            return units
        others = _once_each(ids.filter(~is_unit), self._resolve)
        return (
            pl.zeros(len(ids), pl.UInt32, eager=True)
            .scatter(is_unit.arg_true(), units)
            .scatter((~is_unit).arg_true(), others)
        )

    def _resolve_stems(self, stems: pl.Series) -> pl.Series:
        places = _place_in(self._sectors, stems)
        return self._resolve(stems + "AA") if places.has_nulls() else places

    def _resolve(self, ids: pl.Series) -> pl.Series:
        places = _place_in(self._areas, ids)
        if places.has_nulls():
            places = _place_in(self._areas, self._keys.match(ids, one_by_one=True))
        if places.has_nulls():
            places = places.fill_null(_place_in(self._districts, self._keys.district_for(ids)))
        return places.fill_null(self.rows.height)


def _once_each(ids: pl.Series, resolve: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Resolve each distinct id once. A sample holds nearly all of them, which saves hashing the column twice."""
    if len(ids) < _SAMPLE:
        return _each_distinct(ids, resolve) if ids.count() else resolve(ids)
    common = ids.gather_every(len(ids) // _SAMPLE).drop_nulls().unique()
    places = resolve(common).gather(ids.cast(pl.Enum(common), strict=False).to_physical())
    rare = places.is_null().arg_true()
    return places.scatter(rare, _each_distinct(ids.gather(rare), resolve)) if len(rare) else places


def _each_distinct(ids: pl.Series, resolve: Callable[[pl.Series], pl.Series]) -> pl.Series:
    distinct = ids.unique()
    return ids.replace_strict(distinct, resolve(distinct), return_dtype=pl.UInt32)


def _place_in(places: pl.DataFrame, keys: pl.Series) -> pl.Series:
    return keys.to_frame("rated_as").join(places, on="rated_as", how="left", maintain_order="left")["place"]


def _blended(members: pl.DataFrame, key: str, match: str) -> pl.DataFrame:
    groups = members.group_by(area=key).agg(blend("relativity"), blend("indicated"))
    return groups.with_columns(match=pl.lit(match, MATCH)).sort("area")
