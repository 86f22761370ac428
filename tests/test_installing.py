"""The project as a newcomer gets it: built, installed outside the checkout, and run."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import mlflow
import pytest

ROOT = Path(__file__).parents[1]
UV = sys.executable, "-m", "uv"


def succeeds(*command, **environment):
    inherited = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "UV_PYTHON")}
    done = subprocess.run(list(map(str, command)), env=inherited | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def git_url(tmp_path_factory):
    """Of the last commit."""
    succeeds("git", "clone", ROOT, clone := tmp_path_factory.mktemp("remote") / "mlflow-bym2")
    return clone.as_uri()


@pytest.mark.slow
@pytest.mark.parametrize("python", ["3.12", "3.13"])
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_fresh_install_with_no_extras_runs_the_demo(source, python, git_url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if source == "wheel":
        succeeds(*UV, "build", "--wheel", "--out-dir", tmp_path, ROOT)
    package = next(tmp_path.glob("*.whl"), f"git+{git_url}")
    succeeds(*UV, "venv", "--python", python, "fresh")
    succeeds(*UV, "pip", "install", "--python", "fresh/bin/python", package)
    demo = json.loads(succeeds("fresh/bin/mlflow-bym2", "demo", "--json"))
    assert (demo["live"]["state"], demo["rejected"]["state"]) == ("live", "rejected")
    assert (
        json.loads(succeeds("fresh/bin/mlflow-bym2", "audit", "pack", "demo", "--to", "a.zip", "--json"))["version"]
        == 1
    )


@pytest.mark.parametrize("manager", ["local", pytest.param("conda", marks=pytest.mark.slow)])
def test_mlflow_run_refreshes_within_its_own_run(registry, git_url, small_book, manager, tmp_path):
    if manager == "conda" and not shutil.which("conda"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("conda is not on PATH")
    options = [text for key, value in small_book.items() for text in ("-P", f"{key.replace('_', '-')}={value}")]
    project = git_url if manager == "conda" else ROOT
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    command = "mlflow", "run", project, "--env-manager", manager, "-P", "name=motor", *options
    succeeds(*command, PATH=path, CONDA_CHANNELS="conda-forge", CONDA_ENVS_PATH=str(tmp_path / "envs"))
    (run,) = mlflow.search_runs(search_all_experiments=True, output_format="list")
    assert (run.info.status, run.data.tags["mlflow.project.entryPoint"]) == ("FINISHED", "main")
    assert registry.status("motor").run_id == run.info.run_id
