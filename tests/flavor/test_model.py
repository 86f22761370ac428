import subprocess
import sys

import mlflow.pyfunc
import numpy as np
import pandas as pd
import polars as pl
import pytest
from mlflow.exceptions import MlflowException

import mlflow_bym2
from mlflow_bym2.errors import InputError, IntegrityError
from tests.evidence_factory import make_evidence
from tests.rating_factory import table_of

PUBLIC = ["area", "relativity", "lower", "upper", "ln_offset"]


@pytest.fixture
def saved(tmp_path):
    mlflow_bym2.save_model(table_of({"BN1 1": 1.25, "BN1 2": 0.75, "1000": 1.5}), path := tmp_path / "model")
    return path


def test_a_saved_model_gives_back_its_table_with_the_public_columns_first(tmp_path):
    mlflow_bym2.save_model(evidence := make_evidence(), tmp_path / "model")
    table = mlflow_bym2.load_model(tmp_path / "model").territory_relativities()
    assert table.columns[:5] == PUBLIC
    assert table.equals(evidence.table)


def test_the_pyfunc_answers_row_for_row_and_keeps_the_index(saved):
    quotes = pd.DataFrame({"age": [30, 40, 50], "area": ["bn1 2zz", "BN1 1", "bn1 2zz"]}, index=[7, 3, 7])
    scored = mlflow.pyfunc.load_model(str(saved)).predict(quotes)
    assert list(scored.columns[:5]) == PUBLIC
    assert list(scored.index) == [7, 3, 7]
    assert list(scored["area"]) == list(quotes["area"])
    assert list(scored["relativity"]) == [0.75, 1.25, 0.75]
    assert list(scored["ln_offset"]) == list(np.log([0.75, 1.25, 0.75]))


@pytest.mark.parametrize("kind", [pl.DataFrame, pl.LazyFrame, pd.DataFrame])
@pytest.mark.parametrize("ids", [["1000"], [1000], [1000.0]])
def test_polars_and_pandas_frames_score_alike_even_where_ids_became_numbers(saved, kind, ids):
    scored = mlflow_bym2.load_model(saved).predict(kind({"postcode": ids}), area="postcode")
    assert isinstance(scored, pd.DataFrame if kind is pd.DataFrame else pl.DataFrame)
    assert list(scored["relativity"]) == [1.5]


def test_the_pyfunc_refuses_an_unknown_id_unless_told_to_leave_it_empty(saved):
    model, quotes = mlflow.pyfunc.load_model(str(saved)), pd.DataFrame({"area": ["BN1 1", "ZZ9 9ZZ"]})
    with pytest.raises(MlflowException, match="ZZ9 9ZZ"):
        model.predict(quotes)
    assert list(model.predict(quotes, params={"unknown": "null"})["relativity"].isna()) == [False, True]


def test_a_model_whose_table_was_edited_does_not_load(saved):
    table = saved / "evidence" / "table.parquet"
    pl.read_parquet(table.read_bytes()).with_columns(relativity=1.0).write_parquet(table)
    with pytest.raises(IntegrityError, match=r"table\.parquet"):
        mlflow.pyfunc.load_model(str(saved))


def test_saving_never_overwrites_a_model(saved):
    with pytest.raises(InputError, match="is not empty"):
        mlflow_bym2.save_model(make_evidence(), saved)


def test_loading_and_scoring_import_no_sampler(saved):
    script = """
import sys, polars, mlflow_bym2
mlflow_bym2.load_model(sys.argv[1]).predict(polars.DataFrame({"area": ["bn11aa"]}))
assert "mlflow" not in sys.modules
import mlflow.pyfunc, pandas
mlflow.pyfunc.load_model(sys.argv[1]).predict(pandas.DataFrame({"area": ["bn11aa"]}))
print(*sys.modules)
"""
    loaded = set(subprocess.check_output([sys.executable, "-c", script, saved], text=True, cwd=saved.parent).split())
    assert "mlflow_bym2.rating.lookup" in loaded
    assert not loaded & {"pymc", "pytensor", "nutpie", "numba", "arviz", "great_expectations", "evidently", "libpysal"}


@pytest.mark.parametrize("load", [mlflow_bym2.load_model, mlflow.pyfunc.load_model])
def test_only_a_version_that_is_not_live_says_so_when_it_is_loaded(add_version, release, load, recwarn):
    release(add_version().version)
    add_version()
    load("models:/motor@production")
    assert not [warning for warning in recwarn if "not live" in str(warning.message)]
    with pytest.warns(UserWarning, match="version 2 is draft, not live"):
        load("models:/motor/2")
