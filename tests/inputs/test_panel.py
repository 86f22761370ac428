import numpy as np
import polars as pl
import pytest

from mlflow_bym2.errors import InputError
from mlflow_bym2.inputs.panel import read_panels
from mlflow_bym2.schema.screening import ScreenSettings

EDGES = pl.DataFrame({"a": ["P", "Q"], "b": ["Q", "R"]})
TABLE = "area;year;y;x\nq;2021;1,5;7\nP;2020;2;8\nP;2021;3;9\nQ;2020;;\nP;2019;4;1\n"


def read(saved, text=TABLE, **options):
    given = {"map": EDGES, "response": "y", "period": "year", "covariate": "x"} | options
    return read_panels(ScreenSettings.gather(book=saved("panel.csv", text), **given))


def test_a_response_is_placed_by_key_and_period_with_its_gaps(saved):
    incomes = pl.DataFrame({"area": list("RQP"), "income": [30, 20, 10]})
    (panel,), notes = read(saved, window="2020:", covariate=["income", "x"], covariate_file=incomes, factor="age")
    np.testing.assert_array_equal(panel.response, [[2, np.nan, np.nan], [3, 1.5, np.nan]])
    np.testing.assert_array_equal(panel.covariates["x"], [[8, np.nan, np.nan], [9, 7, np.nan]])
    assert (panel.weight.tolist(), panel.covariates["income"].tolist()) == ([[1, 0, 0], [1, 1, 0]], [[10, 20, 30]])
    assert notes[0] == "Rows with a blank 'y' were left out: 'Q'."
    assert notes[-1] == "These options play no part in this screen: '--factor'."


def test_a_book_gives_each_perils_claims_over_expected(saved):
    text = "area,exposure,theft,fire,x\nP,1,3,0,5\nQ,3,1,2,6\nR,0,0,0,7\n"
    (theft, fire), _ = read(saved, text, response=None, period=None, claims=["theft", "fire"])
    np.testing.assert_allclose([theft.response, fire.response], [[[3, 1 / 3, np.nan]], [[0, 4 / 3, np.nan]]])
    tau2 = (4 + 4 / 3 - 2) / 4
    np.testing.assert_allclose(theft.weight, [[1 / (tau2 + 1), 1 / (tau2 + 1 / 3), 0]])


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (TABLE, {"covariate": None}, "Name the candidates"),
        (TABLE, {"covariate": "Y"}, "its own column"),
        (TABLE, {"covariate": "z"}, "'z' are not in"),
        (TABLE, {"period": None}, "several rows in one period for 'P'. Name the column of periods"),
        (TABLE + "R;2020;1;\n", {}, "'x' has no value for 'R'"),
        (TABLE, {"window": "2019"}, "'y' does not vary"),
        (TABLE, {"response": None, "effects": "fixed"}, "fixed effects absorb"),
    ],
)
def test_a_faulty_panel_is_refused_with_its_cause(saved, text, options, message):
    with pytest.raises(InputError, match=message):
        read(saved, text, **options)
