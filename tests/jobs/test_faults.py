"""A refresh on a machine that fails under it."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import mlflow
import pytest

import mlflow_bym2 as bym2
from mlflow_bym2.files import cache_directory
from tests.fixtures.commands import refresh_arguments
from tests.fixtures.servers import Server, postgres_programs, running_postgres

QUICK = {"name": "motor", "folds": 0, "decay": 1}
STAGES = ["map", "book", "validate", "prepare", "sample", "diagnose", "assess", "log", "register", "report"]
PAUSING = """
import contextlib, sys
from mlflow_bym2 import cli, progress

pending = [sys.argv.pop(1)]

@contextlib.contextmanager
def pause(stage, _):
    if stage in pending:
        pending.clear()
        print(stage, file=sys.__stdout__, flush=True)
        sys.stdin.readline()
    yield

with progress.watching(pause):
    cli.main()
"""


def paused_at(stage, book, **environment):
    """The command, which has reached this stage and goes on when it is sent a line."""
    command = [sys.executable, "-c", PAUSING, stage, *refresh_arguments(**book, **QUICK)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    process = subprocess.Popen(command, text=True, env=os.environ | environment, **pipes)
    assert process.stdout.readline().strip() == stage, process.stderr.read()
    return process


def stopped_in(stage, book, how):
    process = paused_at(stage, book)
    with pytest.raises(subprocess.TimeoutExpired):
        process.communicate("\n", timeout=0.02)
    process.send_signal(how)
    return process, process.communicate()[1]


def failure_of(process):
    printed, errors = process.communicate("\n")
    assert (process.returncode, "Traceback" in errors) == (2, False), errors
    return json.loads(printed)["error"]


def runs():
    return mlflow.search_runs(search_all_experiments=True, output_format="list", order_by=["start_time"])


def check_recovered(registry, status):
    """The retry is sound, any version from before it is whole, and every run has ended with a reason."""
    assert not status.blocked
    assert bym2.audit_verify().findings == ()
    for summary in registry.versions("motor"):
        assert registry.evidence("motor", summary.version).table.equals(
            registry.evidence("motor", status.version).table
        )
    assert all(run.info.status != "RUNNING" and "In progress" not in run.data.tags["bym2.outcome"] for run in runs())
    assert bym2.submit("motor", status.version, reason="Second attempt").state == "submitted"


def test_a_finished_fit_outlives_a_failed_upload(registry, small_book, run, tmp_path):
    (blocked := tmp_path / "store").write_text("A file, where the artifact store should be.")
    mlflow.create_experiment("motor", artifact_location=str(blocked))
    folder = run(*refresh_arguments(**small_book, **QUICK), status=2)["error"].rpartition("mlflow-bym2 resume ")[2]
    assert [each.info.status for each in runs()] == ["FAILED"]
    blocked.unlink()
    check_recovered(registry, status := bym2.resume(folder))
    assert mlflow.MlflowClient().list_artifacts(status.run_id, "posterior")
    assert "holds no fit" in run("resume", folder, status=2)


def test_a_corrupt_cache_changes_nothing(registry, small_book, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_BYM2_CACHE", str(tmp_path / "cache"))
    bym2.refresh(**small_book, **QUICK)
    cached = [path for path in cache_directory().rglob("*") if path.is_file() and path.stat().st_size]
    assert cached
    for path in cached:
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2] + b"damage")
    check_recovered(registry, bym2.refresh(**small_book, **QUICK))


@pytest.mark.slow
@pytest.mark.parametrize("stage", STAGES)
def test_a_refresh_that_is_killed_leaves_nothing_half_made(registry, small_book, stage):
    stopped_in(stage, small_book, signal.SIGKILL)
    check_recovered(registry, bym2.refresh(**small_book, **QUICK))
    assert runs()[0].info.status == "KILLED"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("stage", "how"), [("sample", signal.SIGINT), ("sample", signal.SIGTERM), ("log", signal.SIGINT)]
)
def test_an_interrupted_refresh_closes_its_own_run(registry, small_book, stage, how):
    process, errors = stopped_in(stage, small_book, how)
    assert (process.returncode, "Traceback" in errors) == (130, False), errors
    assert [run.info.status for run in runs()] == ["KILLED"]
    check_recovered(registry, bym2.refresh(**small_book, **QUICK))


@pytest.mark.slow
def test_two_refreshes_of_one_model_at_once_make_two_versions(registry, small_book, each_database, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", each_database)
    both = [paused_at("register", small_book) for _ in range(2)]
    for process in both:
        print(file=process.stdin, flush=True)
    assert sorted(json.loads(process.communicate()[0])["version"] for process in both) == [1, 2]
    check_recovered(registry, registry.status("motor"))


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=40m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.slow
@pytest.mark.parametrize("stage", ["map", "log", "register", "report"])
def test_a_full_disk_is_named_and_a_retry_succeeds(registry, registry_uri, small_book, small_disk, monkeypatch, stage):
    """The database, the artifacts and the cache are all on it."""
    monkeypatch.chdir(small_disk)
    database = shutil.copy(registry_uri.removeprefix("sqlite:///"), small_disk)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{database}")
    monkeypatch.setenv("MLFLOW_BYM2_CACHE", str(small_disk / "cache"))
    process = paused_at(stage, small_book)
    Path("ballast").write_bytes(bytes(shutil.disk_usage(small_disk).free))
    error = failure_of(process)
    assert "No space left" in error or "disk is full" in error
    Path("ballast").unlink()
    check_recovered(registry, bym2.refresh(**small_book, **QUICK))


@pytest.mark.slow
def test_a_fit_is_kept_when_the_server_dies_before_the_upload(
    registry, registry_uri, small_book, tmp_path, monkeypatch
):
    with Server(registry_uri, tmp_path) as server:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", server.url)
        process = paused_at("log", small_book)
        server.kill()
        folder = failure_of(process).rpartition("mlflow-bym2 resume ")[2]
        server.start()
        check_recovered(registry, bym2.resume(folder))


@pytest.mark.slow
def test_a_fit_is_kept_when_postgresql_stops_before_the_registration(registry, small_book, monkeypatch):
    with running_postgres(postgres_programs()) as cluster:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", cluster.create())
        process = paused_at("register", small_book)
        cluster.crash()
        folder = failure_of(process).rpartition("mlflow-bym2 resume ")[2]
        cluster.start()
        check_recovered(registry, bym2.resume(folder))


def test_an_interrupt_that_lands_in_a_finaliser_still_stops_the_command():
    script = """
import signal, time, weakref
from mlflow_bym2 import cli

@cli.app.command()
def wait():
    weakref.finalize(type("Dying", (), {})(), signal.raise_signal, signal.SIGTERM)
    for _ in range(500):
        time.sleep(0.01)

cli.main()
"""
    ended = subprocess.run([sys.executable, "-c", script, "wait"], capture_output=True, text=True)
    assert (ended.returncode, "Traceback" in ended.stderr) == (130, False)
