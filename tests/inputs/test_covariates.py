import polars as pl
import pytest

from mlflow_bym2.errors import InputError

BOOK = {"area": ["A", "A", "C"], "year": [2023, 2024, 2024], "exposure": [1, 3, 1], "claims": 1, "income": [10, 30, 5]}


def incomes(book):
    return dict(book.covariates.rows())


def test_the_book_gives_a_weighted_mean_and_empty_areas_take_their_neighbours(book_of):
    book = book_of(BOOK, period="year", covariate="income")
    assert incomes(book) == {"A": 25, "B": 15, "C": 5, "D": 5}
    assert any("neighbours' mean of it: 'B', 'D'" in note for note in book.summary.notes)


def test_a_row_without_exposure_gives_its_area_a_value(book_of):
    book = {"area": ["A", "b", "C"], "exposure": [1, 0, 1], "claims": [1, 0, 1], "income": [1, 70, 80]}
    assert incomes(book_of(book, covariate="income"))["B"] == 70


def test_a_file_is_joined_by_key_and_comes_before_the_book(book_of):
    file = pl.DataFrame({"Area": ["d", "C", "B", "A", "X"], "Income": [3, 4, 2, 1, 9]})
    assert incomes(book_of(BOOK, covariate="income", covariate_file=file)) == {"A": 1, "B": 2, "C": 4, "D": 3}


def test_the_map_supplies_what_the_book_lacks_and_districts_take_the_mean(book_of, points):
    sectors = points("BN1 1", "BN1 2", "BN2 1", "BN3 1", density=[1, 3, 7, 5])
    book = {"area": ["BN1 1", "BN2 1"], "exposure": 1, "claims": 1}
    assert incomes(book_of(book, map=sectors, covariate="density", level="district")) == {"BN1": 2, "BN2": 7, "BN3": 5}


def test_postcodes_of_one_sector_may_differ(book_of, chain):
    book = {"area": ["BN1 1AA", "BN1 1AB", "BN1 2AA"], "exposure": [1, 3, 1], "claims": 1, "income": [10, 30, 5]}
    assert incomes(book_of(book, map=chain("BN1 1", "BN1 2"), covariate="income")) == {"BN1 1": 25, "BN1 2": 5}


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"income": [7, 7, 7]}, {}, "'income' is constant: 7"),
        ({"income": [1, 1, None]}, {}, "no value for areas with exposure: 'C'"),
        ({"income": ["low", "low", "high"]}, {}, "not numbers: 'low', 'high'"),
        ({"year": 2024}, {}, "differs between rows of one area and period, in 'A'.*--factor"),
        ({}, {"covariate": "crime"}, "'crime' are not in the book, on the map or in a --covariate-file"),
        ({}, {"covariate_file": pl.DataFrame({"area": ["A", "A"], "income": [1, 2]})}, "different values for one area"),
    ],
)
def test_a_covariate_that_cannot_be_fitted_is_refused(book_of, columns, options, message):
    with pytest.raises(InputError, match=message):
        book_of(BOOK | columns, **{"period": "year", "covariate": "income"} | options)


@pytest.mark.parametrize("exposure", [0, 0.5])
def test_a_covariate_is_not_extrapolated_to_an_area_with_almost_no_exposure(book_of, exposure):
    columns = {"area": list("ABCD"), "exposure": [1e3, 1e3, 1e3, exposure], "claims": [90, 100, 110, 0]}
    book = book_of(columns | {"density": [1, 2, 3, 60]}, covariate="density")
    assert book.covariates["density"].to_list() == [1, 2, 3, 3]
    assert any("held between 1 and 3" in note and "'D'" in note for note in book.summary.notes)
