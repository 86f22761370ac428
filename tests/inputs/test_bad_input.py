import pytest

from mlflow_bym2.errors import InputError
from mlflow_bym2.tables import limits

GOOD = {"area": ["A", "B", "C"], "exposure": [1, 2, 3], "claims": [1, 0, 2], "year": [2023, 2023, 2024]}


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({}, {"claims": "count"}, "no column 'count'. Its columns are 'area', 'exposure'"),
        ({"claims": [1, -2, 2]}, {}, r"'claims' is negative: -2.0 \(rows 2; areas 'B'\)"),
        ({"claims": [1.5, 0, 2]}, {}, "'claims' has fractional counts: 1.5"),
        ({"exposure": [1, -1, 3]}, {}, "'exposure' is negative"),
        ({"exposure": [1, 2, 0]}, {}, "claims without exposure.*areas 'C'"),
        ({"exposure": [1.0, float("nan"), 3.0]}, {}, "'exposure' is blank in rows 2"),
        ({"exposure": [1, 2, 1e300]}, {}, "too large"),
        ({"claims": [0, 0, 0]}, {}, "'claims' is 0 in every area"),
        ({"area": ["X", "Y", "Z"]}, {}, "None of the book's ids is on the map. The book has 'X'.*the map has 'A'"),
        ({"e": [0, 1, 1]}, {"expected": "e"}, "claims where none are expected"),
        ({"cost": [5, 5, 5]}, {"amount": "cost"}, "cost without a claim"),
        ({"cost": [5, None, None]}, {"amount": "cost"}, "blank beside a claim.*areas 'C'"),
        (
            {"exposure": [1, 2, 0], "claims": [1, 0, 0]},
            {"period": "year"},
            "no exposure on the map in the periods '2024'",
        ),
        ({"p": [1, 1, 0]}, {"period": "year", "premium": "p"}, "'p' is 0 throughout '2024'"),
        ({}, {"exposure": "Claims"}, "'claims' is named for two purposes"),
        ({}, {"claims": ["claims", "claims"]}, "named for two purposes"),
        ({}, {"window": "2023"}, "need --period"),
        ({}, {"claims": ["claims", "b"], "expected": "e"}, "--expected once for each --claims"),
        ({}, {"expected": "e", "factor": "f"}, "not both"),
        ({}, {"large_loss": 100}, "--large-loss needs --amount"),
        ({}, {"level": "district"}, "needs a map of UK postcodes"),
    ],
)
def test_bad_input_is_refused_with_its_cause(book_of, columns, options, message):
    with pytest.raises(InputError, match=message):
        book_of(GOOD | columns, **options)


def test_a_book_without_exposure_says_which_options_give_it(book_of):
    with pytest.raises(InputError, match="--exposure, or give --expected"):
        book_of({"area": ["A"], "claims": [1]})


def test_a_faulty_row_is_shown_by_its_sector_and_not_its_postcode(book_of, chain):
    with pytest.raises(InputError, match=r"areas 'BN1 1'\)"):
        book_of({"area": ["BN1 1AA"], "exposure": [1], "claims": [-1]}, map=chain("BN1 1", "BN1 2"))


def test_policy_numbers_taken_for_areas_are_neither_stored_nor_shown(book_of, chain):
    with pytest.raises(InputError, match="1,998 ids that are not on the map") as refusal:
        book_of({"area": range(7000, 9000), "exposure": 1, "claims": 1}, map=chain("8000", "8001"))
    assert "7000" not in str(refusal.value)


@pytest.mark.parametrize("limit", ["BOOK_CELLS", "PERIOD_SPELLINGS"])
def test_a_book_past_a_limit_is_refused(book_of, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(InputError, match="over the limit of 1 "):
        book_of(GOOD, period="year")
