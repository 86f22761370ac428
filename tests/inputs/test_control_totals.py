import polars as pl
import pytest

from mlflow_bym2.errors import InputError

BOOK = {"area": ["A", "B", "X"], "year": [2023, 2024, 2024], "exposure": [1000, 500, 500], "claims": [10, 20, 5]}


def outcomes(book):
    (suite,) = book.validation
    assert suite.name == "control_totals"
    return {check.name: check.success for check in suite.checks}


@pytest.mark.parametrize(("total", "met"), [("2,001.9", True), ("2002.1", False)])
def test_a_total_must_be_met_within_a_tenth_of_a_percent_with_unmapped_rows_in_it(book_of, points, total, met):
    book = book_of(BOOK, map=points(*"ABCD"), control_total=[f"Exposure={total}", "claims=35"])
    assert outcomes(book) == {"Total of exposure": met, "Total of claims": True}


def test_totals_by_period_find_a_period_that_the_extract_lost(book_of):
    ledger = pl.DataFrame({"Year": ["FY2023", "FY2024", "FY2025"], "Claims": [10, 24, 30]})
    found = outcomes(book_of(BOOK, period="year", control_file=ledger))
    assert list(found.values()) == [True, False, False]
    assert outcomes(book_of(BOOK, period="year", window="2023", control_file=ledger)) == {
        "Total of claims in 2023": True
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"control_total": "premium=5"}, "not COLUMN=TOTAL for one of 'exposure', 'claims'"),
        ({"control_total": "claims=many"}, "not numbers: 'many'"),
        ({"control_file": pl.DataFrame({"year": [2023], "claims": [10]})}, "no row for the book's periods '2024'"),
        ({"control_file": pl.DataFrame({"claims": [10, 25]})}, "has 2 rows"),
        ({"control_file": pl.DataFrame({"paid": [10]})}, "none of the columns"),
    ],
)
def test_a_control_total_that_would_check_nothing_is_refused(book_of, options, message):
    with pytest.raises(InputError, match=message):
        book_of(BOOK, period="year", **options)
