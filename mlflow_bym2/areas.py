"""Area keys: matching ids as people type them, and the hierarchy of UK postcodes.

A postcode (BN1 1AA) lies in a sector (BN1 1), which lies in a district (BN1). Without its space a sector can spell
another district (BN11), so spaces are ignored only where that cannot happen.
"""

import polars as pl

_OUTWARD = r"[A-Z]{1,2}[0-9][0-9A-Z]?"
_ID = pl.col("id")


def match_keys(ids: pl.Series, known: pl.Series, *, one_by_one: bool = False) -> pl.Series:
    """For each id, the known key that it means, or null.

    An id is tried as it stands; then ignoring case and spacing; then as a number that lost its zeros or gained ".0";
    then rolled up to its sector, and to its district. A spelling that could mean two keys matches neither.

    The ids of one column are evidence about each other: beside AB101, BN11 is a sector; beside 001, 1 is another
    area. `one_by_one` ignores that evidence, so that a row's answer does not depend on its batch.
    """
    ids, known = ids.cast(pl.String), known.cast(pl.String).drop_nulls().unique()
    if ids.is_in(known.implode()).all():
        return ids
    given, keys = _spellings(ids.drop_nulls().unique()), _spellings(known)
    keys = keys.with_columns(_as_sectors()) if _closed_up(keys) else keys
    if not one_by_one and _closed_up(given):
        given = given.with_columns(_as_sectors())
    else:
        no_such_district = ~pl.col("district").is_in(keys["district"].drop_nulls().implode())
        given = given.with_columns(sector=pl.coalesce("sector", pl.when(no_such_district).then("or_sector")))
    if not one_by_one:
        given = given.with_columns(pl.when(pl.col("digits").n_unique().over("number") == 1).then("number"))
    attempts = [
        ("id", keys),
        ("loose", keys),
        ("number", keys),
        ("sector", keys.filter(~pl.col("is_postcode"))),
        ("district", keys.filter(pl.col("sector").is_null())),
    ]
    found = given.select(pl.coalesce(_key_by(column, candidates) for column, candidates in attempts)).to_series()
    return ids.replace_strict(given["id"], found, default=None, return_dtype=pl.String)


def sector_of(ids: pl.Series) -> pl.Series:
    """The sector of each UK postcode or sector, as in BN1 1; null for anything else."""
    return _level_of(ids, "sector")


def district_of(ids: pl.Series) -> pl.Series:
    """The district of each UK postcode, sector or district, as in BN1; null for anything else."""
    return _level_of(ids, "district")


def other_sector_of(ids: pl.Series) -> pl.Series:
    """The sector that an id may also mean if it lost its space: BN1 1 for BN11. Null for any other id."""
    return _level_of(ids, "or_sector")


def _level_of(ids: pl.Series, level: str) -> pl.Series:
    ids = ids.cast(pl.String)
    given = _spellings(ids.drop_nulls().unique())
    return ids.replace_strict(given["id"], given[level], default=None, return_dtype=pl.String)


def _spellings(ids: pl.Series) -> pl.DataFrame:
    bare, outward = pl.col("bare"), pl.col("outward")
    is_postcode = bare.str.contains(f"^{_OUTWARD}[0-9][A-Z]{{2}}$")
    is_district = bare.str.contains(f"^{_OUTWARD}$")
    stem = pl.when(is_postcode).then(bare.str.head(-2)).otherwise(bare)
    certain = pl.col("is_postcode") | ~is_district | _ID.str.contains(r"\s[0-9]\s*$")
    sector = outward + " " + pl.col("stem").str.tail(1)
    return (
        ids.to_frame("id")
        .with_columns(bare=_ID.str.replace_all(r"[\s\u200b\ufeff]", "").str.to_uppercase())
        .with_columns(stem=stem, is_postcode=is_postcode, digits=bare.str.extract(r"^([0-9]+)(?:[.,]0{1,2})?$"))
        .with_columns(outward=pl.col("stem").str.extract(f"^({_OUTWARD})[0-9]$"))
        .with_columns(sector=pl.when(certain).then(sector), or_sector=pl.when(~certain).then(sector))
        .with_columns(
            district=pl.when(pl.col("sector").is_not_null()).then(outward).when(is_district).then(bare),
            loose=pl.coalesce(pl.when(~pl.col("is_postcode")).then("sector"), bare),
            number=pl.col("digits").str.strip_chars_start("0"),
        )
    )


def _closed_up(spellings: pl.DataFrame) -> bool:
    """Whether these are sectors written without their space: some can be nothing else, and none must be a district."""
    sure, maybe = pl.col("sector").is_not_null(), pl.col("or_sector").is_not_null()
    closed = sure & ~pl.col("is_postcode") & ~_ID.str.contains(r"\S\s+\S")
    return bool(spellings.select(closed.any() & ~(pl.col("district").is_not_null() & ~sure & ~maybe).any()).item())


def _as_sectors() -> list[pl.Expr]:
    return [pl.coalesce("sector", "or_sector"), pl.coalesce("outward", "district").alias("district")]


def _key_by(column: str, keys: pl.DataFrame) -> pl.Expr:
    single = keys.filter(pl.col(column).is_not_null() & pl.col(column).is_unique())
    return pl.col(column).replace_strict(single[column], single["id"], default=None, return_dtype=pl.String)
