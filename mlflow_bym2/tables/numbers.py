"""Numbers as people write them: decimal commas, thousands marks, currency signs, brackets and percentages."""

import polars as pl

PLAINLY_A_POINT = r"^0\.|\.(?:\d{1,2}|\d{4,})$"
"""A point that cannot mark thousands."""

_MISSING = r"(?i)^(|na|n/a|#n/a|null|none|nan|\\n|[-\u2013\u2014.])$"
_CURRENCY = r"(?i)(?:US|[ACR])?\p{Sc}|GBP|EUR|USD|CHF|CAD|AUD|SEK|NOK|DKK|PLN|kr\.?"
_MARKS = {"point": (r"\.", ","), "comma": (",", r"\.")}


def tidied(cells: pl.Series) -> pl.Series:
    """Text without padding and currency, and with any minus sign in front. Null where it marks a missing value."""
    text = pl.col(cells.name).str.replace_all(r"[\s\u200b\ufeff]+", " ").str.strip_chars(' "').str.strip_prefix("'")
    bare = (
        text.str.replace_all(rf" ?(?:{_CURRENCY}) ?", "\0")
        .str.replace("\u2212", "-")
        .str.replace(r"^([-+(]?)\x00|\x00(\)?)$", "${1}${2}")
        .str.replace(r"^\( ?(.*?) ?\)$|^(.*\d)-$", "-${1}${2}")
    )
    return cells.to_frame().select(pl.when(~text.str.contains(_MISSING)).then(bare)).to_series()


def parsed(tidy: pl.Series, decimal: str) -> pl.Series:
    """Null where a cell is not a well-formed number with this decimal mark."""
    mark, other = _MARKS[decimal]
    whole = rf"\d+|[1-9]\d{{0,2}}(?:(?:{other}\d{{3}})+|(?:[ '\u2019]\d{{3}})+)|[1-9]\d?(?:{other}\d\d)+{other}\d{{3}}"
    text = pl.col(tidy.name)
    digits = text.str.replace_all(rf"{other}|[ '\u2019%]", "").str.replace(mark, ".").cast(pl.Float64, strict=False)
    value = pl.when(text.str.ends_with("%")).then(digits / 100).otherwise(digits)
    well_formed = text.str.contains(rf"^[-+]?(?:(?:{whole})(?:{mark}\d*)?|{mark}\d+)(?:[eE][-+]?\d+)? ?%?$")
    return tidy.to_frame().select(pl.when(well_formed).then(value).alias(tidy.name)).to_series()


def is_numeric(cells: pl.Series) -> pl.Series:
    """Whether each cell is a number with one decimal mark or the other."""
    tidy = tidied(cells)
    return parsed(tidy, "point").is_not_null() | parsed(tidy, "comma").is_not_null()


def telling(tidy: pl.Series) -> dict[str, int]:
    """For each decimal mark, how many cells can be read with it alone. A mark with none is left out."""
    point, comma = (parsed(tidy, decimal).is_not_null() for decimal in _MARKS)
    counts = {"point": int((point & ~comma).sum()), "comma": int((comma & ~point).sum())}
    return {decimal: count for decimal, count in counts.items() if count}


def ambiguous(tidy: pl.Series) -> pl.Series:
    """Whether each cell is one number with a decimal point and another with a decimal comma."""
    return (parsed(tidy, "point") != parsed(tidy, "comma")).fill_null(False)
