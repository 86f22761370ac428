"""What loads through the registry, and what it says of itself."""

import shutil
import subprocess
import sys
import warnings
from dataclasses import replace

import mlflow
import pandas as pd
import polars as pl
import pytest

import mlflow_bym2 as bym2
from mlflow_bym2.registry import artifacts
from mlflow_bym2.registry.loading import NotLiveWarning

LOADERS = bym2.load_model, mlflow.pyfunc.load_model


@pytest.fixture
def folder(add_version, release):
    """Of the live version 1. Version 2 is a draft."""
    release(add_version().version)
    add_version()
    return artifacts.local_path(mlflow.MlflowClient().get_model_version_download_uri("motor", 1))


@pytest.mark.parametrize("load", LOADERS)
def test_only_a_version_that_is_not_live_says_so(folder, load):
    with warnings.catch_warnings(action="error", category=NotLiveWarning):
        for uri in "models:/motor@production", "models:/motor/1":
            assert load(uri).predict(pd.DataFrame({"area": ["ZZ1 1"]}))["relativity"][0] > 0
    for uri in "models:/motor/2", "models:/motor@latest":
        with pytest.warns(NotLiveWarning, match="version 2 is draft"):
            load(uri)
    assert bym2.audit_verify("motor").ok


@pytest.mark.parametrize("load", LOADERS)
def test_a_table_swapped_for_another_with_a_sound_manifest_does_not_load(registry, folder, load):
    evidence = registry.evidence("motor", 1)
    shutil.rmtree(folder)
    bym2.save_model(replace(evidence, table=evidence.table.with_columns(pl.col("relativity") * 1.1)), folder)
    with pytest.raises(bym2.IntegrityError, match="differ from those that were registered"):
        load("models:/motor@production")


def test_a_version_outlives_its_run_and_without_its_files_still_explains_exports_and_is_restored(
    registry, registry_uri, folder
):
    client, status = mlflow.MlflowClient(), registry.status("motor", 1)
    client.delete_logged_model(client.get_model_version("motor", 1).source.removeprefix("models:/"))
    client.delete_run(status.run_id)
    subprocess.run([sys.executable, "-m", "mlflow", "gc", "--backend-store-uri", registry_uri], check=True)
    assert bym2.audit_verify("motor").ok
    shutil.rmtree(folder)
    assert [finding.place for finding in bym2.audit_verify("motor").findings] == ["motor version 1"]
    with pytest.raises(bym2.IntegrityError, match="missing"):
        bym2.load_model("models:/motor@production")
    factor = bym2.explain("motor", "ZZ1 1").relativity
    assert bym2.export("motor", to="table.csv").rows == 225
    assert bym2.audit_repair("motor", "A lost disk").ok
    assert bym2.load_model("models:/motor@production").territory_relativities()["relativity"][0] == factor
