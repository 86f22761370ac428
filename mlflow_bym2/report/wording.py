"""Numbers, dates and lists as a reader wants them. A missing statistic is a dash."""

import math
import re
from collections.abc import Iterable
from datetime import UTC, date, datetime

MISSING = "\N{EN DASH}"
MINUS = "\N{MINUS SIGN}"


def number(value: float | None, digits: int = 0, *, signed: bool = False) -> str:
    if value is None or not math.isfinite(value):
        return MISSING
    sign = "+" if signed and round(value, digits) else ""
    return f"{value:{sign}z,.{digits}f}".replace("-", MINUS)


def figure(value: float | None) -> str:
    """About three significant digits, for a quantity whose scale is not known beforehand."""
    if value is None or not math.isfinite(value) or abs(value) >= 100 or value == int(value):
        return number(value)
    digits = 4 if 1 < value < 1.1 else min(2 - math.floor(math.log10(abs(value))), 6)
    return number(value, digits).rstrip("0").rstrip(".")


def percent(share: float | None, digits: int = 1, *, signed: bool = False) -> str:
    if share is None or not math.isfinite(share):
        return MISSING
    return number(100 * share, digits, signed=signed) + "%"


def interval(lower: float | None, upper: float | None, digits: int = 3) -> str:
    return MISSING if lower is None or upper is None else f"{number(lower, digits)} to {number(upper, digits)}"


def day(when: date | None) -> str:
    when = when.astimezone(UTC) if isinstance(when, datetime) else when
    return MISSING if when is None else f"{when.day} {when:%b %Y}"


def instant(when: datetime | None) -> str:
    return MISSING if when is None else f"{day(when)}, {when.astimezone(UTC):%H:%M} UTC"


def listed(names: Iterable[str], most: int = 12) -> str:
    items = list(names)
    if len(items) > most:
        items = [*items[:most], f"{len(items) - most:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def spoken(message: str) -> str:
    """A message of the command line's, with its `commands` in quotation marks."""
    return re.sub(r"`([a-z -]+)`", "\u201c\\1\u201d", message)


def titled(key: str) -> str:
    """A name from the code, such as `data_quality`, as words."""
    return capitalised(key.replace("_", " "))
