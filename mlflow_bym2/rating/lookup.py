"""The factor that a table charges for an id: its area's, its successors', or its district's."""

from typing import Literal, get_args

import polars as pl

from mlflow_bym2.areas import district_of, match_keys, other_sector_of, sector_of
from mlflow_bym2.errors import InputError, examples
from mlflow_bym2.schema.columns import PUBLIC
from mlflow_bym2.schema.evidence import Evidence

Unknown = Literal["error", "null"]
MATCH = pl.Enum(["area", "successor", "district", "unknown"])
SCORED = (*PUBLIC, "rated_as", "match")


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
        stand_ins = []
        if evidence.successors is not None:
            retired = evidence.successors.join(table, left_on="old", right_on="area", how="anti")
            heirs = retired.with_columns(area=match_keys(retired["new"], table["area"]), weight=pl.col("share"))
            heirs = heirs.join(table.select("area", "relativity", "indicated"), on="area", maintain_order="left")
            stand_ins.append(_blended(heirs, "old", "successor"))
        sectors = table.with_columns(district=district_of(table["area"])).filter(sector_of(table["area"]).is_not_null())
        stand_ins.append(
            _blended(sectors.filter(~pl.col("district").is_in(table["area"].implode())), "district", "district")
        )
        fallback = pl.concat(stand_ins)
        if selection and selection.rules.decimals is not None:
            fallback = fallback.with_columns(pl.col("relativity").round(selection.rules.decimals))
        own = table.select(*PUBLIC, "indicated", "ln_sd", "band", match=pl.lit("area", MATCH))
        rows = pl.concat([own, fallback.with_columns(ln_offset=pl.col("relativity").log())], how="diagonal")
        self.rows = rows.rename({"area": "rated_as"}).unique("rated_as", keep="first", maintain_order=True).rechunk()
        self._keys = self.rows.filter(pl.col("match") != "district")["rated_as"]
        self._districts = self.rows.filter(match="district")["rated_as"]

    def find(self, ids: pl.Series) -> pl.DataFrame:
        """The row of `rows` for each id, in order, with the id as `area`. An id that has none is `unknown`."""
        ids = ids.cast(pl.String).alias("area")
        found = self.rows.select(pl.all().gather(self._positions(ids)))
        return found.with_columns(ids, pl.col("match").fill_null("unknown"))

    def score(self, ids: pl.Series, unknown: Unknown = "error") -> pl.DataFrame:
        if unknown not in get_args(Unknown):
            raise InputError(f"unknown={unknown!r} is not one of {examples(get_args(Unknown))}.")
        scored = self.find(ids).select(SCORED)
        if unknown == "error" and (missing := scored["rated_as"].null_count()):
            culprits = scored.filter(match="unknown")["area"].unique(maintain_order=True)
            raise InputError(
                f"{missing:,} of {len(ids):,} rows have an id with no factor: {examples(culprits)}. Correct them "
                "(a sector needs its space where it could be a district), or set unknown to 'null' to leave them empty."
            )
        return scored

    def _positions(self, ids: pl.Series) -> pl.Series:
        distinct = ids.drop_nulls().unique()
        keys = match_keys(distinct, self._keys, one_by_one=True)
        # BN11 is no fallback for district BN11 where it may be sector BN1 1.
        two_ways = match_keys(other_sector_of(distinct), self._keys, one_by_one=True).is_not_null()
        district = district_of(distinct)
        fallback = pl.when(district.is_in(self._districts.implode()) & ~two_ways).then(district)
        keys = pl.select(pl.coalesce(keys, fallback)).to_series()
        places = keys.replace_strict(self.rows["rated_as"], pl.int_range(self.rows.height, eager=True), default=None)
        return ids.replace_strict(distinct, places, default=None, return_dtype=pl.UInt32)


def _blended(members: pl.DataFrame, key: str, match: str) -> pl.DataFrame:
    groups = members.group_by(area=key).agg(blend("relativity"), blend("indicated"))
    return groups.with_columns(match=pl.lit(match, MATCH)).sort("area")
