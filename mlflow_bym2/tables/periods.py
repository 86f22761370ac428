"""Periods and dates as people write them, turned into labels that sort oldest first as text."""

import calendar
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, timedelta

from mlflow_bym2.errors import InputError, examples

MONTHS_IN = {"year": 12, "half": 6, "quarter": 3, "month": 1}
TIME_OF_DAY = r"(?i)[T ]+\d{1,2}:\d\d.*$"

_NAMES = ["january", "february", "march", "april", "may", "june", "july", "august", "september", "october", "november",
          "december"]  # fmt: skip
_PREFIX = re.compile(r"^(?:fy|ay|uwy?|uy|py|cy|yoa|year|yr|y|period|p)[ _.-]*(?=\d)")
_YEAR = r"((?:19|20|21)\d\d)"
_ANY_YEAR = r"(?:[a-z]y)?'?((?:19|20|21)?\d\d)"
_GAP = r"[-/._ ]?"
_EXCEL_EPOCH = date(1899, 12, 30)
_EXCEL_DAYS = range(25_569, 73_051)  # 1970 to 2099


@dataclass(frozen=True, order=True)
class Period:
    """`start` counts months from year 0. Periods that are only numbered count as years."""

    start: int
    months: int
    label: str


class Months:
    """Stands one date in for all the others of its month, so that a book with daily dates adds up to few cells."""

    def __init__(self, date_order: str | None) -> None:
        self.stand_ins: dict[str, str] = {}
        """For every spelling met so far."""
        self._orders = [date_order] if date_order else ["dmy", "mdy"]
        self._first: dict[object, str] = {}

    def meet(self, spellings: Iterable[str]) -> None:
        new = {each: _tidied(each) for each in spellings if each not in self.stand_ins}
        days = {each: {order: _date(text, order) for order in self._orders} for each, text in new.items()}
        dates = [readings for readings in days.values() if any(readings.values())]
        self._orders = [order for order in self._orders if all(readings[order] for readings in dates)]
        for spelling, readings in days.items():
            months = tuple((order, day.year, day.month) for order in self._orders if (day := readings[order]))
            self.stand_ins[spelling] = self._first.setdefault(months or spelling, spelling)


def read_periods(
    spellings: Iterable[str], where: str, date_order: str | None = None, length: str | None = None
) -> dict[str, Period]:
    """The period of each spelling in a column, pooled to `length` if one is given.

    Dates that mark periods, such as the first day of each quarter, become those periods. Other dates fall into
    calendar years.
    """
    texts = {spelling: _tidied(spelling) for spelling in sorted(spellings)}
    periods = _numbered(texts) or _fiscal(texts)
    if not periods:
        named = {spelling: _named(text) for spelling, text in texts.items()}
        periods = {spelling: period for spelling, period in named.items() if period}
        if rest := {spelling: text for spelling, text in texts.items() if spelling not in periods}:
            periods |= _dated(rest, where, date_order, length)
    if length:
        if too_long := [spelling for spelling, period in periods.items() if period.months > MONTHS_IN[length]]:
            raise InputError(f"{where} has periods longer than a {length}: {examples(too_long)}. Drop --period-length.")
        periods = {spelling: _pooled(period, MONTHS_IN[length]) for spelling, period in periods.items()}
    if len(lengths := {period.months: spelling for spelling, period in periods.items()}) > 1:
        raise InputError(
            f"{where} mixes periods of different lengths: {examples(lengths.values())}. If they do not overlap, pool "
            "them with --period-length."
        )
    return periods


def in_window(periods: Iterable[Period], window: str | None, date_order: str | None = None) -> list[Period]:
    """The periods from FIRST to LAST, oldest first. Either end may be left open; `last:3` is the latest three."""
    ordered = sorted(set(periods))
    if window is None:
        return ordered
    labels = examples([period.label for period in ordered], 24)
    if latest := re.fullmatch(r"(?i)\s*last[ :]*([1-9]\d{0,3})\s*", window):
        if int(latest[1]) > len(ordered):
            raise InputError(f"--window {window!r} asks for more periods than the book has: {labels}.")
        return ordered[-int(latest[1]) :]

    def covered(end: str) -> list[Period]:
        if not end.strip():
            return ordered
        if same := [period for period in ordered if period.label == end.strip()]:
            return same
        (span,) = read_periods([end], "--window", date_order).values()
        if not (inside := [p for p in ordered if span.start <= p.start <= span.start + span.months - p.months]):
            raise InputError(f"--window names {end.strip()!r}, but the book's periods are {labels}.")
        return inside

    ends = re.split(r":|\.\.| to ", window)
    # Where years are written 2021/22, 2021-2022 is one of them.
    if (years := re.fullmatch(rf"\s*{_YEAR} ?[-\u2013] ?{_YEAR}\s*", window)) and "/" not in ordered[0].label:
        ends = list(years.groups())
    if len(ends) > 2 or covered(ends[0])[0] > covered(ends[-1])[-1]:
        raise InputError(f"--window {window!r} is not FIRST:LAST, oldest first. The book's periods are {labels}.")
    return ordered[ordered.index(covered(ends[0])[0]) : ordered.index(covered(ends[-1])[-1]) + 1]


def _tidied(spelling: str) -> str:
    text = _PREFIX.sub("", " ".join(re.sub(TIME_OF_DAY, "", spelling[:60]).lower().replace("\u2013", "-").split()))
    # A spreadsheet's number format turns the year 2021 into 2,021 or 2021.00.
    return re.sub(r"^([12])[,. '\u2019]?(\d{3})(?:[.,]0+)?$|^(\d+)[.,]0+$", r"\1\2\3", text)


def _period(year: int, month: int, months: int) -> Period:
    part = (month - 1) // months
    suffix = {12: "", 6: f"-H{part + 1}", 3: f"-Q{part + 1}", 1: f"-{month:02}"}[months]
    return Period(12 * year + part * months, months, f"{year}{suffix}")


def _pooled(period: Period, months: int) -> Period:
    return period if period.months == months else _period(period.start // 12, period.start % 12 + 1, months)


def _full(year: str) -> int:
    return int(year) + (0 if len(year) == 4 else 2000 if int(year) < 69 else 1900)


def _numbered(texts: Mapping[str, str]) -> dict[str, Period]:
    if not all(re.fullmatch("[0-9]{1,3}", text) for text in texts.values()):
        return {}
    numbers = {spelling: int(text) for spelling, text in texts.items()}
    # 98, 99, 00 and 01 are years, and 00 is not the oldest.
    if any(n > 90 for n in numbers.values()) and not any(50 <= n < 69 or n > 99 for n in numbers.values()):
        return {spelling: _period(_full(str(n)), 1, 12) for spelling, n in numbers.items()}
    width = max(2, len(str(max(numbers.values(), default=0))))
    return {spelling: Period(12 * n, 12, f"{n:0{width}}") for spelling, n in numbers.items()}


def _fiscal(texts: Mapping[str, str]) -> dict[str, Period]:
    """2021/22, where the whole column is written so: alone, 2011-12 is a month."""
    periods = {}
    for spelling, text in texts.items():
        found = re.fullmatch(rf"{_ANY_YEAR} ?[-/] ?{_ANY_YEAR}", text)
        if not found or (int(found[1]) + 1) % 100 != int(found[2]) % 100:
            return {}
        year = _full(found[1])
        periods[spelling] = Period(12 * year, 12, f"{year}/{(year + 1) % 100:02}")
    return periods


def _named(text: str) -> Period | None:
    if re.fullmatch(_YEAR, text):
        return _period(int(text), 1, 12)
    for part, months in ((r"(?:q|qtr ?|quarter )([1-4])", 3), ("([1-4])q", 3), ("h([12])", 6), ("([12])h", 6)):
        if found := re.fullmatch(f"{part}{_GAP}{_ANY_YEAR}", text):
            return _period(_full(found[2]), int(found[1]) * months, months)
        if found := re.fullmatch(f"{_ANY_YEAR}{_GAP}{part}", text):
            return _period(_full(found[1]), int(found[2]) * months, months)
    # As a number, 2021.10 has become 2021.1, so after a point the month needs both digits.
    if found := re.fullmatch(rf"{_YEAR}(?:[-/_ m]([1-9])|[-/._ ]?m?(0[1-9]|1[0-2]))", text):
        return _period(int(found[1]), int(found[2] or found[3]), 1)
    if found := re.fullmatch(rf"(0?[1-9]|1[0-2])[-/. ]{_YEAR}", text):
        return _period(int(found[2]), int(found[1]), 1)
    if (found := re.fullmatch(rf"([a-z]+)\.?{_GAP}{_ANY_YEAR}", text)) and (month := _month(found[1])):
        return _period(_full(found[2]), month, 1)
    if (found := re.fullmatch(rf"{_YEAR}{_GAP}([a-z]+)", text)) and (month := _month(found[2])):
        return _period(int(found[1]), month, 1)
    return None


def _month(word: str) -> int | None:
    return next((at + 1 for at, name in enumerate(_NAMES) if len(word) >= 3 and name.startswith(word)), None)


def _date(text: str, order: str) -> date | None:
    if re.fullmatch("[0-9]{5}", text):
        return _EXCEL_EPOCH + timedelta(int(text)) if int(text) in _EXCEL_DAYS else None
    text = re.sub(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? |(?<=\d)(?:st|nd|rd|th)\b", "", text)
    text = re.sub(rf"^{_YEAR}([01]\d)(\d\d)$", r"\1-\2-\3", text)
    if len(parts := re.findall(r"[a-z]+|[0-9]+", text)) != 3 or re.search(r"[^a-z0-9 ,./_-]", text):
        return None
    if len(parts[0]) == 4 and parts[0].isdigit():
        year, month, day = parts
    elif parts[0].isalpha() or (order == "mdy" and parts[1].isdigit()):
        month, day, year = parts
    else:
        day, month, year = parts
    try:
        return date(_full(year), _month(month) or int(month), int(day)) if re.fullmatch(_ANY_YEAR, year) else None
    except (ValueError, OverflowError):
        return None


def _dated(texts: Mapping[str, str], where: str, date_order: str | None, length: str | None) -> dict[str, Period]:
    readings, unread = [], []
    for order in [date_order] if date_order else ["dmy", "mdy"]:
        days = {spelling: _date(text, order) for spelling, text in texts.items()}
        unread.append([spelling for spelling, day in days.items() if day is None])
        if not unread[-1]:
            known = {spelling: day for spelling, day in days.items() if day}
            months = MONTHS_IN[length] if length else _step(set(known.values()))
            readings.append({spelling: _period(day.year, day.month, months) for spelling, day in known.items()})
    if not readings:
        fewest = min(unread, key=len)
        raise InputError(
            f"{where} has values that are not periods: {examples(fewest)}. Write them as 2024, 2024/25, "
            "2024-Q1, 2024-03 or dates, with day and month in one order throughout."
        )
    if unclear := [spelling for spelling in texts if readings[0][spelling] != readings[-1][spelling]]:
        raise InputError(
            f"{where} has dates that could be day first or month first: {examples(unclear)}. "
            "Give --date-order dmy or --date-order mdy."
        )
    return readings[0]


def _step(days: set[date]) -> int:
    """The length in months of the periods that these dates mark; a year if they mark none."""
    marks = {"end" if day.day == calendar.monthrange(day.year, day.month)[1] else day.day for day in days}
    if len(marks) > 1:
        return 12
    return next(months for months in MONTHS_IN.values() if len({day.month % months for day in days}) == 1)
