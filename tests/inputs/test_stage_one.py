import numpy as np
import polars as pl
import pytest

from mlflow_bym2.errors import InputError
from mlflow_bym2.inputs import stage_one


@pytest.fixture(scope="module")
def motor():
    """Simulated: risk is U-shaped in age, the areas differ only in their drivers' ages, and territory has no effect."""
    rng, n = np.random.default_rng(0), 120_000
    area = rng.integers(0, 4, n)
    age = np.clip(rng.normal(np.array([24, 40, 55, 78])[area], 7), 17, 95).round()
    cover = rng.choice(["full", "third party"], n)
    exposure = rng.uniform(0.2, 1, n)
    truth = exposure * 0.5 * np.exp(((age - 52) / 30) ** 2) * np.where(cover == "full", 1, 1.4)
    columns = {"area": np.array(list("ABCD"))[area], "age": age, "cover": cover, "exposure": exposure, "truth": truth}
    return pl.DataFrame(columns | {"claims": rng.poisson(truth)})


def error(book, motor):
    truth = motor.group_by("area").agg(pl.sum("truth")).sort("area")["truth"].to_numpy()
    return np.abs(np.log(book.inputs["expected"].to_numpy() / truth)).max()


def test_a_u_shaped_age_effect_does_not_leak_into_territory(book_of, motor):
    book = book_of(motor, factor=["age", "cover"])
    assert book.summary.stage_one == "glm"
    assert error(book, motor) < 0.02 < 0.4 < error(book_of(motor), motor)


def test_a_book_with_too_many_combinations_is_fitted_on_a_share_of_them(book_of, motor, monkeypatch):
    monkeypatch.setattr(stage_one, "MOST_CELLS", 40_000)
    book = book_of(motor.with_columns(pl.col("age") + pl.int_range(pl.len()) / 1e6), factor=["age", "cover"])
    assert any("one in 4" in note for note in book.summary.notes)
    assert error(book, motor) < 0.04


COVERS = {"area": ["A", "B", "B", "C"], "exposure": [1e4, 1e4, 2e4, 1e4], "claims": [1000, 3000, 6000, 9000]}


@pytest.mark.parametrize(
    "cover",
    [
        ["Full", "FULL ", "fire", "Fire"],
        ["Full", "Full.", "v\u00e9lo", "ve\u0301lo"],
        [1, 1, 2, 2],
        ["1", "1.0", None, "n/a"],
        [True, True, False, False],
    ],
)
def test_one_factor_gives_each_level_its_own_frequency(book_of, cover):
    book = book_of(COVERS | {"cover": cover}, factor="cover")
    assert book.inputs["expected"].to_list() == pytest.approx([2000, 2000 + 10_000, 5000], rel=1e-3)


def test_growth_of_one_level_in_a_bad_year_is_not_read_as_its_risk(book_of):
    book = {"area": list("ABAB"), "cover": list("xyxy"), "year": [2023, 2023, 2024, 2024]}
    book |= {"exposure": [9e4, 1e4, 1e4, 9e4], "claims": [9000, 1000, 2000, 18_000]}
    inputs = book_of(book, period="year", factor="cover").inputs
    assert inputs["expected"].to_list() == pytest.approx(inputs["claims"].to_list(), rel=1e-3)


def test_numbers_are_levels_when_they_are_said_to_be_codes(book_of, motor):
    notes = book_of(motor.head(2000), factor="age", categorical="age").summary.notes
    assert f"age ({motor.head(2000)['age'].n_unique()} levels)" in notes[0]


def test_a_level_without_claims_still_expects_some(book_of):
    book = book_of({"area": ["A", "B"], "exposure": [1000, 5], "claims": [100, 0], "cover": ["x", "y"]}, factor="cover")
    assert 0.2 < book.inputs["expected"][1] < 0.5


def test_a_slip_in_a_numeric_factor_does_not_turn_it_into_levels(book_of, motor):
    slipped = motor.head(500).with_columns(pl.col("age").cast(pl.String).shift(1, fill_value="4O"))
    with pytest.raises(InputError, match=r"'age' has cells that are not numbers: '4O' \(rows 1\)"):
        book_of(slipped, factor="age")


@pytest.mark.parametrize(("column", "message"), [("same", "is constant"), ("policy", "limit of 2,000 levels")])
def test_a_constant_or_a_policy_number_is_no_factor(book_of, motor, column, message):
    rows = motor.head(3000).with_columns(same=1, policy=pl.format("POL{}", pl.int_range(pl.len())))
    with pytest.raises(InputError, match=message) as refusal:
        book_of(rows, factor=column)
    assert "POL" not in str(refusal.value)
