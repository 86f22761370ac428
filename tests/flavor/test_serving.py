"""A saved model under MLflow's own scoring server and Spark."""

import json
import os
import signal
import subprocess
import sys
import zipfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import requests

import mlflow_bym2
from tests.fixtures.servers import free_port, listens, wait_until
from tests.rating_factory import table_of

FACTORS = {"BN1 1": 1.25, "BN1 2": 0.75, "001": 1.5, "1": 0.5}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    mlflow_bym2.save_model(table_of(FACTORS), path := tmp_path_factory.mktemp("served") / "model")
    return path


@contextmanager
def serving(model, manager, **environment):
    port, log = free_port(), model.with_name(f"{manager}.log")
    command = ["models", "serve", "-m", model, "--host", "127.0.0.1", "--port", str(port), "--env-manager", manager]
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    with log.open("wb") as stream:
        server = subprocess.Popen(
            [sys.executable, "-m", "mlflow", *command],
            cwd=model.parent,
            env=inherited | {"PATH": path} | environment,
            stdout=stream,
            stderr=stream,
            start_new_session=True,
        )
    try:
        wait_until(lambda: server.poll() is not None or listens(port), "the scoring server", seconds=900)
        assert server.poll() is None, log.read_text()
        yield lambda **request: requests.post(f"http://127.0.0.1:{port}/invocations", timeout=120, **request)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGTERM)
        server.wait()


def predictions(response):
    assert response.status_code == 200, response.text
    return json.loads(response.text, parse_constant=pytest.fail)["predictions"]


def records(*areas, **params):
    return {"dataframe_records": [{"area": area} for area in areas], "params": params}


def test_the_scoring_server_answers_row_for_row_in_valid_json(model):
    with serving(model, "local") as post:
        rows = predictions(post(json=records("bn1 2zz", "001", "1", "BN1 9AA")))
        from_csv = predictions(post(data="area\n001\n1\n", headers={"Content-Type": "text/csv"}))
        refused = post(json=records("BN1 1", "ZZ9 9ZZ"))
        [empty] = predictions(post(json=records("ZZ9 9ZZ", unknown="null")))
    assert list(rows[0])[:5] == ["area", "relativity", "lower", "upper", "ln_offset"]
    assert [(row["relativity"], row["match"]) for row in rows] == [
        (0.75, "area"),
        (1.5, "area"),
        (0.5, "area"),
        (1, "district"),
    ]
    assert rows[3]["lower"] is None
    assert [row["relativity"] for row in from_csv] == [1.5, 0.5]
    assert refused.status_code == 400 and "ZZ9 9ZZ" in refused.text
    assert (empty["relativity"], empty["match"]) == (None, "unknown")


def test_the_wheel_that_a_model_carries_holds_all_the_code_that_scoring_needs(model, tmp_path):
    with zipfile.ZipFile(model / (model / "requirements.txt").read_text().split()[-1]) as wheel:
        wheel.extractall(tmp_path)
    script = """
import sys, polars, mlflow_bym2
print(mlflow_bym2.load_model(sys.argv[1]).predict(polars.DataFrame({"area": ["bn11aa"]}))["relativity"][0])
print(mlflow_bym2.__file__)
"""
    code = tmp_path / "mlflow_bym2_scoring"
    factor, source = subprocess.check_output([sys.executable, "-c", script, model], text=True, cwd=code).splitlines()
    assert float(factor) == 1.25 and Path(source).is_relative_to(code)


@pytest.mark.slow
def test_a_model_serves_from_an_environment_built_only_from_its_own_requirements(model, tmp_path):
    with serving(model, "uv", MLFLOW_ENV_ROOT=str(tmp_path)) as post:
        assert predictions(post(json=records("bn1 1aa")))[0]["relativity"] == 1.25
    installed = {path.name.partition("-")[0] for path in tmp_path.rglob("*.dist-info")}
    assert "mlflow_bym2_scoring" in installed
    assert not installed & {"mlflow_bym2", "pymc", "nutpie", "numba"}


@pytest.mark.slow
def test_spark_scores_a_partitioned_book_as_polars_does(model, tmp_path, monkeypatch):
    import mlflow.pyfunc
    import polars as pl
    from polars.testing import assert_frame_equal
    from pyspark.sql import SparkSession

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    spellings = ["BN1 1AA", "bn12zz", "001", "1", "BN1 9AA", "nowhere", None]
    book = pl.DataFrame({"area": spellings * 5000}).with_row_index("policy").cast({"policy": pl.Int64})
    book.write_parquet("book.parquet")
    session = SparkSession.builder.master("local[2]").config("spark.ui.enabled", "false")
    with session.config("spark.driver.host", "127.0.0.1").getOrCreate() as spark:
        policies = spark.read.parquet("book.parquet").repartition(3)
        lenient = mlflow.pyfunc.spark_udf(spark, str(model), params={"unknown": "null"})
        scored = policies.select("policy", lenient("area").alias("rated")).select("policy", "rated.*").toArrow()
        with pytest.raises(Exception, match="have an id with no factor"):
            policies.select(mlflow.pyfunc.spark_udf(spark, str(model))("area")).collect()
    expected = mlflow_bym2.load_model(model).predict(book, unknown="null").cast({"match": pl.String})
    scored = pl.from_arrow(scored).with_columns(pl.col("area", "rated_as").replace("<NA>", None))
    assert_frame_equal(scored.sort("policy").drop("policy"), expected, check_exact=True)
    assert expected["relativity"][:7].to_list() == [1.25, 0.75, 1.5, 0.5, 1.0, None, None]
