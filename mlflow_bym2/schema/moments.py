"""Dates and times as people type them. One without a zone is in UTC, as the ledger is."""

from datetime import UTC, date, datetime, time
from functools import partial
from typing import Annotated

from pydantic import BeforeValidator

_LONGEST = 64


def read_moment(value: object, time_of_day: time) -> datetime:
    """`time_of_day` is the moment that a bare date stands for."""
    if isinstance(value, str):
        value = _parse(value.strip(), time_of_day) if len(value) <= _LONGEST else None
    if not isinstance(value, date) or not 1900 < value.year < 9000:
        raise ValueError("is not a date. Write it as YYYY-MM-DD")
    moment = value if isinstance(value, datetime) else datetime.combine(value, time_of_day)
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def _parse(text: str, time_of_day: time) -> date | None:
    for kind in (date, datetime):
        try:
            return kind.fromisoformat(text)
        except ValueError:
            continue
    from dateutil import parser

    # Two readings, with other defaults and another order, agree only on a date that is whole and unambiguous.
    defaults = (datetime.combine(day, time.min) for day in (date(2000, 1, 1), date(2004, 3, 3)))
    orders = False, not text[:4].isdigit()
    try:
        one, other = (parser.parse(text, default=d, dayfirst=o) for d, o in zip(defaults, orders, strict=True))
    except (ValueError, OverflowError):
        return None
    if one != other:
        raise ValueError("could mean more than one day. Write it as YYYY-MM-DD")
    return one if ":" in text or one.time() != time.min else datetime.combine(one.date(), time_of_day)


Start = Annotated[datetime, BeforeValidator(partial(read_moment, time_of_day=time.min))]
"""A bare date stands for the start of that day."""
End = Annotated[datetime, BeforeValidator(partial(read_moment, time_of_day=time.max))]
"""A bare date includes the whole of that day."""
