import pytest

from mlflow_bym2.errors import InputError
from mlflow_bym2.tables.periods import in_window, read_periods


def labels(spellings, **options):
    periods = read_periods(spellings, "The column", **options)
    return [periods[spelling].label for spelling in spellings]


@pytest.mark.parametrize(
    ("spellings", "expected"),
    [
        (["2021", "2021.0", "2,021", "FY2021", "UW 2021"], ["2021"] * 5),
        (["2021Q3", "Q3 2021", "2021-q3", "3Q21", "Qtr 3 2021"], ["2021-Q3"] * 5),
        (["2021 H2", "H2-21"], ["2021-H2"] * 2),
        (["2021-03", "202103", "Mar-21", "March 2021", "3/2021", "2021M03"], ["2021-03"] * 6),
        (["2011/12", "2012-13", "FY13/14", "2014/2015"], ["2011/12", "2012/13", "2013/14", "2014/15"]),
        (["2011-12", "2012-01"], ["2011-12", "2012-01"]),
        (["9", "10", "P11"], ["09", "10", "11"]),
        (["99", "00", "01"], ["1999", "2000", "2001"]),
        (["2021-01-01", "2022-01-01 00:00:00"], ["2021", "2022"]),
        (["31/03/2021", "30/06/2021"], ["2021-Q1", "2021-Q2"]),
        (["1 Jan 2021", "February 1st, 2021", "44256"], ["2021-01", "2021-02", "2021-03"]),
        (["12/31/2021", "01/02/2022", "20230615"], ["2021", "2022", "2023"]),
        (["03/02/2021", "05/06/2022"], ["2021", "2022"]),
    ],
)
def test_each_spelling_of_a_period_gets_its_label(spellings, expected):
    assert labels(spellings) == expected


def test_dates_whose_order_changes_their_periods_are_not_guessed():
    dates = ["01/01/2021", "01/04/2021"]
    with pytest.raises(InputError, match="--date-order"):
        labels(dates)
    assert labels(dates, date_order="dmy") == ["2021-Q1", "2021-Q2"]
    assert labels(dates, date_order="mdy") == ["2021", "2021"]


def test_short_periods_and_dates_pool_into_longer_ones():
    assert labels(["2021-03", "2021-Q2", "2021-08-17"], length="half") == ["2021-H1", "2021-H1", "2021-H2"]


@pytest.mark.parametrize(
    ("spellings", "message"),
    [
        (["current", "prior"], "not periods: 'current', 'prior'"),
        (["2021.1", "2021.11"], "not periods: '2021.1'"),
        (["13/01/2021", "01/13/2021"], "one order throughout"),
        (["2021-02-30"], "not periods"),
        (["2021", "2021-Q1"], "different lengths"),
    ],
)
def test_what_cannot_be_put_in_order_is_refused(spellings, message):
    with pytest.raises(InputError, match=message):
        labels(spellings)


QUARTERS = [f"{year}-Q{quarter}" for year in (2021, 2022, 2023) for quarter in (1, 2, 3, 4)]


@pytest.mark.parametrize(
    ("window", "chosen"),
    [
        ("2022", slice(4, 8)),
        ("Q2 2021:2022", slice(1, 8)),
        ("2021-2022", slice(8)),
        ("2023q3:", slice(10, None)),
        (":2021-H1", slice(2)),
        ("last:3", slice(-3, None)),
    ],
)
def test_a_window_is_typed_in_any_spelling(window, chosen):
    assert [period.label for period in in_window(read_periods(QUARTERS, "").values(), window)] == QUARTERS[chosen]


@pytest.mark.parametrize("window", ["2020:2022", "2023:2021", "last:13", "2021:2022:2023", "2021-03"])
def test_a_window_that_the_book_does_not_fill_is_refused(window):
    with pytest.raises(InputError, match="'2021-Q1', '2021-Q2'"):
        in_window(read_periods(QUARTERS, "").values(), window)
