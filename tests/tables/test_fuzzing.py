"""Whatever a file holds, the parsers give its values or an InputError."""

import csv
from contextlib import suppress
from datetime import date

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from mlflow_bym2.errors import InputError
from mlflow_bym2.schema.reading import FileFormat
from mlflow_bym2.tables.periods import Months, in_window, read_periods
from mlflow_bym2.tables.reader import read_table

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=100)
PIECES = [*'",;\n\r\t \0-.%()é٣', "area", "n", "A", "1", "1e999", "Total", "\ufeff", "sep=;", "nan"]
WORDS = [*"-/., :'q٣²", "2021", "21", "Q1", "h2", "mar", "13", "00", "31", "1", "fy", "44197", "last", "T00:00"]


@seeded
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join), st.sampled_from(["", "area,n\n", "area;n\nA;1\n"]))
def test_any_text_is_read_as_finite_numbers_or_refused(tmp_path_factory, text, start):
    (path := tmp_path_factory.getbasetemp() / "any.csv").write_bytes((start + text).encode())
    with suppress(InputError):
        frame = read_table(path, expecting=["area", "n"]).frame(ids=["area"], numbers=["n"])
        assert frame["n"].is_finite().all() and not frame["area"].has_nulls()


@seeded
@given(st.lists(st.text('",;|\t\n a1', max_size=6), min_size=1, max_size=6), st.sampled_from(",;\t|"))
def test_no_text_in_another_column_changes_the_rows(tmp_path_factory, notes, separator):
    with (path := tmp_path_factory.getbasetemp() / "notes.csv").open("w", newline="") as file:
        rows = [(f"A{at}", note, at) for at, note in enumerate(notes)]
        csv.writer(file, delimiter=separator).writerows([("area", "note", "n"), *rows])
    found = read_table(path, expecting=["area", "n"]).frame(ids=["area"], numbers=["n"])
    assert found.rows() == [(area, n) for area, _, n in rows]


@seeded
@given(
    st.lists(st.integers(-(10**10), 10**10), min_size=1, max_size=4),
    st.integers(0, 4),
    st.sampled_from([("", "."), (",", "."), ("", ","), (".", ","), (" ", ","), ("'", ".")]),
    st.booleans(),
)
def test_a_written_number_is_read_back_or_the_mark_is_asked_for(units, places, marks, told):
    values = [unit / 10**places for unit in units]
    cells = [f"{value:,.{places}f}".translate({44: marks[0], 46: marks[1]}) for value in values]
    decimal = "point" if marks[1] == "." else "comma"
    try:
        found = read_table(pl.DataFrame({"n": cells}), FileFormat(decimal=decimal if told else None)).frame(numbers="n")
    except InputError as error:
        assert not told and "--decimal" in str(error)
    else:
        # Alone in a frame, 1.234 has a decimal point, as it has in Python.
        assert found["n"].to_list() == values or (not told and marks[0] == "." and "," not in "".join(cells))


@settings(seeded, max_examples=400)
@given(st.lists(st.lists(st.sampled_from(WORDS), min_size=1, max_size=5).map("".join), min_size=1, max_size=2))
def test_labels_sort_as_their_periods_do_and_anything_else_is_refused(spellings):
    Months(None).meet(spellings)
    with suppress(InputError):
        periods = sorted(read_periods(spellings, "").values())
        assert [period.label for period in periods] == sorted(period.label for period in periods)
        assert set(in_window(periods, spellings[0])) <= set(periods)


@seeded
@given(
    st.lists(st.dates(date(1990, 1, 1), date(2040, 1, 1)), min_size=1, max_size=8),
    st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d-%b-%y", "%B %d, %Y", "%Y%m%d", "%d.%m.%Y 23:59"]),
)
def test_a_date_and_its_stand_in_fall_in_its_own_month(days, form):
    spellings, months = [day.strftime(form) for day in days], Months(None)
    for spelling in spellings:
        months.meet([spelling])
    try:
        periods = read_periods(spellings, "", length="month")
    except InputError as error:
        assert "--date-order" in str(error) and all(day.day <= 12 for day in days)
    else:
        assert [periods[months.stand_ins[each]].label for each in spellings] == [f"{day:%Y-%m}" for day in days]
