import json

import mlflow
import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import mlflow_bym2
from mlflow_bym2.cli import app


def test_the_command_screens_italy_and_logs_the_result(data, registry):
    folder = data / "italy_insurance"
    names = pl.read_csv(folder / "panel.csv").drop("code", "year", "ppcd").columns
    arguments = ["screen", str(folder / "panel.csv"), "--map", str(folder / "edges.csv"), "--area", "code"]
    arguments += ["--period", "year", "--response", "ppcd", "--steps", "100", *(f"--covariate={n}" for n in names)]
    assert "Give to refresh: --covariate rgdp" in CliRunner().invoke(app, arguments).stdout
    result = json.loads(CliRunner().invoke(app, [*arguments, "--json"]).stdout)
    run = mlflow.get_run(result["run_id"])
    assert (run.info.status, run.data.params["steps"]) == ("FINISHED", "100")
    assert (run.data.metrics["rho1"], run.data.metrics["rho2"]) == pytest.approx((0.2856, 0.1830), abs=5e-5)
    assert mlflow.artifacts.load_dict(f"{run.info.artifact_uri}/screening.json") == result
    assert len(mlflow.MlflowClient().get_metric_history(result["run_id"], "held_out_error")) == 101


def test_each_perils_covariate_is_advised_under_a_refreshs_config(registry, grid_of, saved):
    graph, rng = grid_of(20), np.random.default_rng(0)
    x = {name: rng.standard_normal(400) for name in ("noise", "lighting", "timber (%)")}
    claims = {
        "theft": rng.poisson(20 * np.exp(-0.2 * x["lighting"])),
        "fire": rng.poisson(20 * np.exp(0.2 * x["timber (%)"])),
    }
    book = pl.DataFrame({"area": graph.ids, "exposure": 100.0, **claims, **x}).reverse()
    config = saved("home.toml", 'name = "home"\nclaims = ["theft", "fire"]\ndraws = 2000\n')
    result = mlflow_bym2.screen(book, map=graph.frames()[1], covariate=list(x), config=config)
    assert result.covariates == ("lighting", "timber (%)")
    assert [each.candidates[0].name for each in result.screens] == ["lighting", "timber (%)"]
    run = mlflow.get_run(result.run_id)
    assert mlflow.get_experiment(run.info.experiment_id).name == "home"
    assert {"theft/rho2", "fire/rho2"} <= set(run.data.metrics)
