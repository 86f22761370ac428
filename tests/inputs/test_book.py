from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from mlflow_bym2.areas import match_keys
from mlflow_bym2.errors import InputError
from mlflow_bym2.inputs import tally
from mlflow_bym2.schema.columns import INPUTS
from mlflow_bym2.tables import columnar

PANEL = {
    "area": ["A", "A", "B", "A", "B", "C"],
    "year": [2023, 2023, 2023, 2024, 2024, 2024],
    "exposure": [1.0, 2.0, 1.0, 4.0, 6.0, 0.0],
    "glm": [0.1, 0.2, 0.3, 0.5, 0.5, 0.0],
    "claims": [1, 0, 1, 3, 2, 0],
    "thefts": [0, 0, 4, 1, 0, 0],
}


def policies(n=4000):
    rng = np.random.default_rng(0)
    claims = rng.poisson(0.4, n)
    return pl.DataFrame(
        {
            "policy": [f"POL{at:06}" for at in range(n)],
            "area": rng.choice(list("ABCD"), n),
            "start": [date(2022, 1, 1) + timedelta(int(days)) for days in rng.integers(0, 730, n)],
            "age": rng.integers(18, 90, n),
            "exposure": rng.integers(1, 366, n) / 365,
            "claims": claims,
            "cost": claims * rng.lognormal(7, 1, n),
        }
    ).with_columns(income=pl.col("area").rank("dense") / 3)


def test_rows_add_up_by_area_and_period_and_stage_one_is_scaled_to_each_period(book_of):
    book = book_of(PANEL, period="year", expected="glm")
    assert book.inputs.columns == list(INPUTS)
    assert book.inputs.select("area", "period", "exposure", "expected", "claims").rows() == [
        ("A", "2023", 3, 1, 1),
        ("A", "2024", 4, 2.5, 3),
        ("B", "2023", 1, 1, 1),
        ("B", "2024", 6, 2.5, 2),
    ]
    assert book.given_expected == {("2023", "claims"): 0.6, ("2024", "claims"): 1.0}
    assert book.graph.ids.to_list() == ["A", "B", "C", "D"]
    summary = book.summary
    assert (summary.rows, summary.claims, summary.exposure, summary.areas_with_exposure) == (6, 7, 14, 2)


def test_each_peril_has_its_own_rows_and_level(book_of):
    inputs = book_of(PANEL, period="year", window="2024", claims=["claims", "thefts"]).inputs
    assert inputs.select("area", "peril", "claims").rows() == [
        ("A", "claims", 3), ("A", "thefts", 1), ("B", "claims", 2), ("B", "thefts", 0),
    ]  # fmt: skip
    assert inputs["expected"].to_list() == pytest.approx([2, 0.4, 3, 0.6])


def test_expected_claims_serve_as_exposure_where_there_is_none(book_of):
    book = book_of(pl.DataFrame(PANEL).drop("exposure"), expected="glm")
    assert book.summary.periods == ("all",)
    assert book.inputs["exposure"].to_list() == [0.8, 0.8]


def test_a_book_with_one_claim_keeps_a_weight_in_its_claim_free_period(book_of):
    inputs = book_of(PANEL | {"claims": [1, 0, 0, 0, 0, 0]}, period="year").inputs
    assert inputs.filter(period="2024")["expected"].to_list() == pytest.approx([4 / 14, 6 / 14])


def test_counts_in_the_billions_stay_exact(book_of):
    counts = pl.Series([2**31 - 1, 2**31 - 1, 1], dtype=pl.Int32)
    book = book_of({"area": ["A", "A", "B"], "exposure": [1e12, 0.25, 1e-6], "claims": counts})
    assert book.inputs.select("exposure", "claims").rows() == [(1e12 + 0.25, 2**32 - 2), (1e-6, 1)]


def test_neither_row_order_nor_batch_size_changes_a_single_bit(book_of, monkeypatch):
    options = {"period": "start", "factor": "age", "amount": "cost", "large_loss": 5000, "covariate": "income"}
    first = book_of(policies(), **options)
    monkeypatch.setattr(columnar, "BATCH_ROWS", 500)
    monkeypatch.setattr(tally, "_LEAST_TO_MERGE", 10)
    second = book_of(policies().sample(fraction=1, shuffle=True, seed=1), **options)
    assert_frame_equal(first.inputs, second.inputs, check_exact=True)
    assert_frame_equal(first.covariates, second.covariates, check_exact=True)


def test_daily_dates_fall_into_the_periods_that_are_asked_for(book_of):
    rows = policies()
    book = book_of(rows.with_columns(pl.col("start").dt.strftime("%d/%m/%Y")), period="start", period_length="quarter")
    label = pl.format("{}-Q{}", pl.col("start").dt.year(), pl.col("start").dt.quarter())
    wanted = rows.group_by(label).agg(pl.sum("claims")).rows()
    assert [(each.period, each.claims) for each in book.totals] == sorted(wanted)


def test_a_doubled_row_in_a_book_by_area_is_pointed_out(book_of, chain):
    ids = [f"Z{at}X" for at in range(30)]
    book = book_of({"area": [*ids, "Z7X"], "exposure": 1, "claims": 1}, map=chain(*ids))
    assert any("were added: 'Z7X'" in note for note in book.summary.notes)


def test_no_policy_number_is_in_anything_that_is_returned(book_of):
    book = book_of(policies(), period="start", factor="age", suites=True)
    frames = "".join(frame.write_csv() for frame in book.frames().values() if frame is not None)
    assert "POL" not in frames + repr((book.summary, book.validation, book.totals))


def test_the_belgian_policies_give_their_published_totals(book_of, data):
    folder = data / "be_mtpl97"
    book = book_of(
        folder / "policies.parquet", map=folder / "edges.csv", area="postcode", claims="nclaims", exposure="expo"
    )
    assert (book.summary.rows, book.summary.claims, book.summary.areas_with_exposure) == (163_212, 20_215, 583)
    assert book.summary.exposure == pytest.approx(145_216.8, abs=0.05)
    assert (len(book.graph.ids), book.graph.summary.components) == (1146, 1)


def test_postcodes_with_hyphens_are_fitted_and_scored_as_their_sector(book_of, chain):
    ids = ["BN1-1AA", "bn1--1ab", "BN1 - 2AA"]
    book = book_of({"area": ids, "exposure": 1, "claims": 1}, map=chain("BN1 1", "BN1 2"))
    assert book.inputs.select("area", "claims").rows() == [("BN1 1", 2), ("BN1 2", 1)]
    assert match_keys(pl.Series(ids), book.graph.ids, one_by_one=True).to_list() == ["BN1 1", "BN1 1", "BN1 2"]


@pytest.mark.parametrize("total", ["Total", "SUM"])
def test_among_codes_of_three_letters_sum_is_an_area_unless_it_adds_up(book_of, chain, tmp_path, total):
    (file := tmp_path / "book.csv").write_text(f"area,exposure,claims\nSTA,1,1\nSUM,2,1\nTRU,4,1\n{total},7,3\n")
    assert book_of(file, map=chain("STA", "SUM", "TRU")).inputs["exposure"].to_list() == [1, 2, 4]


def test_an_infinite_rating_factor_is_named(book_of):
    with pytest.raises(InputError, match=r"'age' is infinite.*rows 21"):
        book_of({"area": [*"ABC" * 7], "exposure": 1, "claims": 1, "age": [*range(20), float("inf")]}, factor="age")


def test_a_rating_factor_that_makes_no_difference_leaves_the_expectation_flat(book_of):
    book = book_of({"area": [*"ABC"], "exposure": 1, "claims": 1, "age": [20, 30, 40]}, factor="age")
    assert book.inputs["expected"].to_list() == [1, 1, 1]


def test_the_limit_on_cells_counts_each_once_however_many_batches_hold_it(book_of, monkeypatch):
    monkeypatch.setattr("mlflow_bym2.tables.columnar.BATCH_ROWS", 2)
    monkeypatch.setattr("mlflow_bym2.tables.limits.BOOK_CELLS", 3)
    assert book_of({"area": [*"AB" * 9], "exposure": 1, "claims": 1}).inputs["claims"].to_list() == [9, 9]
    with pytest.raises(InputError, match="pairs of area and period"):
        book_of({"area": [*"ABCD"], "exposure": 1, "claims": 1})
