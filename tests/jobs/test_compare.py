import json

import mlflow
import numpy as np
import pytest
from typer.testing import CliRunner

import mlflow_bym2 as bym2
from mlflow_bym2.cli import app

QUICK = {"challenger": "kernel", "decay": 1, "folds": 0}


def test_each_method_is_a_child_run_and_nothing_is_registered(registry, small_book):
    options = {key: value for key, value in small_book.items() if key != "book"} | {"decay": 1}
    flags = [text for key, value in options.items() for text in (f"--{key.replace('_', '-')}", str(value))]
    result = CliRunner().invoke(app, ["compare", str(small_book["book"]), *flags, "--json"])
    shown = json.loads(result.stdout)
    assert result.exit_code == 0 and shown["adopted"] is None
    entries = shown["rankings"][0]["entries"]
    parent = f"tags.mlflow.parentRunId = '{shown['run_id']}'"
    children = mlflow.search_runs(search_all_experiments=True, filter_string=parent, order_by=["metrics.rank"])
    assert len(entries) == 7 and entries[-1]["method"] == "flat"
    assert list(zip(children["params.method"], children["metrics.deviance"], strict=True)) == [
        (entry["method"], entry["deviance"]) for entry in entries
    ]
    assert set(children["status"]) == {"FINISHED"} and not mlflow.search_registered_models()


def test_an_adopted_challenger_is_governed_like_any_table(registry, small_book, release):
    status = bym2.compare(**small_book, **QUICK, name="motor", adopt="kernel").adopted
    assert (status.version, status.kind, status.state, status.blocked) == (1, "challenger", "draft", False)
    with pytest.raises(mlflow.MlflowException):
        mlflow.MlflowClient().set_registered_model_alias("motor", "production", "1")
    release(1)
    table = bym2.load_model("models:/motor@production").territory_relativities()
    assert np.average(table["relativity"], weights=table["weight"]) == pytest.approx(1)
    assert table["relativity"].std() > 0.05 and table["lower"].is_null().all()
    record = registry.evidence("motor", 1).record
    assert record.method == "kernel" and len(record.league.rankings[0].entries) == 4


def test_a_league_table_is_attached_only_to_a_version_with_the_same_inputs(registry, small_book):
    bym2.refresh(**small_book, name="motor", preview=True, decay=1)
    with pytest.raises(bym2.InputError, match="differs in its book"):
        bym2.compare(**small_book, **QUICK, name="motor", attach=1, window="last:2")
    comparison = bym2.compare(**small_book, **QUICK, name="motor", attach=1)
    (event,) = [event for event in registry.events("motor") if event.action == "compared"]
    assert event.details["league"]["rankings"][0]["advice"] == comparison.rankings[0].advice


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"adopt": "gam"}, "need --name"),
        ({"adopt": "gam", "name": "motor", "amount": "cost"}, "frequency alone"),
        ({"challenger": "xgboost"}, "choose from flat"),
    ],
)
def test_options_that_cannot_be_met_are_refused_before_any_work(options, message):
    with pytest.raises(bym2.InputError, match=message):
        bym2.compare("book.csv", **options)
