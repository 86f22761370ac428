"""Area keys: matching ids as people type them, and the hierarchy of UK postcodes.

A postcode (BN1 1AA) lies in a sector (BN1 1), which lies in a district (BN1). Without its space a sector can spell
another district (BN11), or an id that is no postcode at all (A123), so spaces are ignored only where that cannot be.
"""

import polars as pl

_OUTWARD = r"[A-Z]{1,2}[0-9][0-9A-Z]?"
_POSTCODE_AREAS = (
    "AB|AL|B[ABDHLNRST]?|C[ABFHMORTVW]|D[ADEGHLNTY]|E[CHNX]?|F[KY]|G[LUY]?|H[ADGPRSUX]|I[GMPV]|JE|K[ATWY]|L[ADELNSU]?|"
    "M[EKL]?|N[EGNPRW]?|O[LX]|P[AEHLOR]|R[GHM]|S[AEGKLMNOPRSTWY]?|T[ADFNQRSW]|UB|W[ACDFNRSV]?|YO|ZE"
)
POSTCODE = r"^([A-Za-z]{1,2}[0-9][0-9A-Za-z]?)[ -]*([0-9][A-Za-z]{2})$"
_ID = pl.col("id")
_OWN_LEVEL = {"sector": ~pl.col("is_postcode"), "district": pl.col("sector").is_null()}


class Keys:
    """The keys of a map or table, ready to be matched many times."""

    def __init__(self, known: pl.Series) -> None:
        known = known.cast(pl.String).drop_nulls().unique()
        keys = _spellings(known)
        self._postal = _are_postal(keys)
        if not self._postal:
            keys = _spellings(known, postal=False)
        self._keys = keys.with_columns(_as_sectors()) if _closed_up(keys) else keys
        self._by = {}
        for column in ("id", "loose", "number", "sector", "district"):
            candidates = self._keys.filter(_OWN_LEVEL.get(column, True)).drop_nulls(column)
            self._by[column] = candidates.filter(pl.col(column).is_unique())

    @property
    def districts(self) -> pl.DataFrame:
        """`area` and `district` of each key that is a sector or a postcode."""
        return self._keys.filter(pl.col("sector").is_not_null()).select("district", area="id")

    def match(self, ids: pl.Series, *, one_by_one: bool = False, roll_up: bool = True) -> pl.Series:
        """For each id, the key that it means, or null.

        An id is tried as it stands; then ignoring case and spacing; then as a number that lost its zeros or gained
        ".0"; then rolled up to its sector, and to its district. A spelling that could mean two keys matches neither.

        The ids of one column are evidence about each other: beside AB101, BN11 is a sector; beside 001, 1 is another
        area. `one_by_one` ignores that evidence, so that a row's answer does not depend on its batch.
        """
        ids = ids.cast(pl.String)
        given = self._read(ids, one_by_one)
        if not roll_up:
            given = given.with_columns(pl.when(rows).then(column) for column, rows in _OWN_LEVEL.items())
        attempts = (
            _translated(given[column], keys[column], keys["id"])
            for column, keys in self._by.items()
            if given[column].count() and keys.height
        )
        found = pl.select(pl.coalesce(*attempts, pl.repeat(None, given.height, dtype=pl.String))).to_series()
        return _translated(ids, given["id"], found)

    def district_for(self, ids: pl.Series) -> pl.Series:
        """The district of each id, or null where the id could as well be one of these sectors, as BN11 could."""
        given = self._read(ids, one_by_one=True)
        two_ways = pl.col("or_sector").is_in(self._keys["sector"].drop_nulls().implode()).fill_null(False)
        return _translated(ids, given["id"], given.select(pl.when(~two_ways).then("district")).to_series())

    def _read(self, ids: pl.Series, one_by_one: bool) -> pl.DataFrame:
        given = _spellings(ids.drop_nulls().unique(), postal=self._postal)
        if not one_by_one:
            given = given.with_columns(pl.when(pl.col("digits").n_unique().over("number") == 1).then("number"))
            if _closed_up(given):
                return given.with_columns(_as_sectors())
        no_such_district = ~pl.col("district").is_in(self._keys["district"].drop_nulls().implode())
        return given.with_columns(sector=pl.coalesce("sector", pl.when(no_such_district).then("or_sector")))


def match_keys(ids: pl.Series, known: pl.Series, *, one_by_one: bool = False, roll_up: bool = True) -> pl.Series:
    """`Keys.match`, for one use."""
    ids, known = ids.cast(pl.String), known.cast(pl.String)
    if ids.is_in(known.implode()).all():
        return ids
    return Keys(known).match(ids, one_by_one=one_by_one, roll_up=roll_up)


def spelt_alike(ids: pl.Series) -> pl.Series:
    """One spelling for the ids that differ only in case and spacing. UK sectors take their usual form, BN1 1."""
    given = _spellings(ids.drop_nulls().unique(maintain_order=True), postal=False)
    usual = pl.when(pl.col("sector").is_not_null() & ~pl.col("is_postcode")).then("sector")
    return _translated(ids, given["id"], given.select(pl.coalesce(usual, _ID.first().over("loose"))).to_series())


def sector_of(ids: pl.Series) -> pl.Series:
    """The sector of each UK postcode or sector, as in BN1 1; null for anything else."""
    return _level_of(ids, "sector")


def district_of(ids: pl.Series) -> pl.Series:
    """The district of each UK postcode, sector or district, as in BN1; null for anything else."""
    return _level_of(ids, "district")


def are_postal(ids: pl.Series) -> bool:
    """Whether these are UK postcodes of some level, and not labels such as A123 or S1 to S500."""
    return _are_postal(_spellings(ids))


def _level_of(ids: pl.Series, level: str) -> pl.Series:
    ids = ids.cast(pl.String)
    given = _spellings(ids.drop_nulls().unique())
    return _translated(ids, given["id"], given[level])


def _translated(ids: pl.Series, old: pl.Series, new: pl.Series) -> pl.Series:
    return ids.replace_strict(old, new, default=None, return_dtype=pl.String)


def _spellings(ids: pl.Series, *, postal: bool = True) -> pl.DataFrame:
    """Unless `postal`, an id is a sector only if it has its space."""
    bare, outward = pl.col("bare"), pl.col("outward")
    is_postcode = bare.str.contains(POSTCODE)
    is_district = bare.str.contains(f"^{_OUTWARD}$")
    stem = pl.when(is_postcode).then(bare.str.head(-2)).otherwise(bare)
    certain = pl.col("plain") | (~is_district & postal)
    sector = outward + " " + pl.col("stem").str.tail(1)
    return (
        ids.to_frame("id")
        .lazy()
        .with_columns(bare=_ID.str.normalize("NFC").str.replace_all(r"[\s\u200b\ufeff]", "").str.to_uppercase())
        .with_columns(bare.str.replace(POSTCODE, "${1}${2}") if ids.str.contains("-", literal=True).any() else bare)
        .with_columns(stem=stem, is_postcode=is_postcode, digits=bare.str.extract(r"^([0-9]+)(?:[.,]0{1,2})?$"))
        .with_columns(
            outward=pl.col("stem").str.extract(f"^({_OUTWARD})[0-9]$"),
            plain=pl.col("is_postcode") | _ID.str.contains(r"\s[0-9]\s*$"),
        )
        .with_columns(sector=pl.when(certain).then(sector), or_sector=pl.when(~certain & postal).then(sector))
        .with_columns(
            district=pl.when(pl.col("sector").is_not_null()).then(outward).when(is_district).then(bare),
            loose=pl.coalesce(pl.when(~pl.col("is_postcode")).then("sector"), bare),
            number=pl.col("digits").str.strip_chars_start("0"),
        )
        .collect()
    )


def _are_postal(keys: pl.DataFrame) -> bool:
    plain = (pl.col("plain") & pl.col("sector").is_not_null()).any()
    letters = pl.col("district").str.extract(f"^({_POSTCODE_AREAS})(?:[1-9][0-9A-Z]?|0)$")
    real = (letters.is_not_null().mean() > 0.9) & ((letters.str.len_chars() == 2).any() | (letters.n_unique() > 2))
    return bool(keys.select(plain | real).item())


def _closed_up(spellings: pl.DataFrame) -> bool:
    """Whether these are sectors written without their space: some can be nothing else, and none must be a district."""
    sure, maybe = pl.col("sector").is_not_null(), pl.col("or_sector").is_not_null()
    closed = sure & ~pl.col("plain")
    return bool(spellings.select(closed.any() & ~(pl.col("district").is_not_null() & ~sure & ~maybe).any()).item())


def _as_sectors() -> list[pl.Expr]:
    return [pl.coalesce("sector", "or_sector"), pl.coalesce("outward", "district").alias("district")]
