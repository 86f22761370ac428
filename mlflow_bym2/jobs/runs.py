"""An MLflow run that always ends with a status and a reason, and the folder on this machine that it works in.

A process holds a lock for as long as its run is open, and removes a marker once the run has ended. A marker whose
lock is free therefore marks a run that was left open, and the next job on this machine closes it.
"""

import re
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import mlflow
from filelock import FileLock, Timeout
from mlflow.exceptions import MlflowException
from mlflow.tracking.fluent import _get_experiment_id

from mlflow_bym2.errors import Bym2Error, UnavailableError
from mlflow_bym2.files import cache_directory
from mlflow_bym2.registry.interface import mlflow_errors

UNSENT = "evidence"
"""The subfolder that holds a finished fit until it is registered."""

OUTCOME = "bym2.outcome"
_RUNNING = "In progress. If its process is killed, the next job on the same machine closes this run."
_QUOTED = re.compile(r"""(?<!\w)('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")""")


def workspace(run_id: str | None = None) -> Path:
    return cache_directory() / "runs" / (run_id or mlflow.active_run().info.run_id)


@contextmanager
def tracked_run(name: str, *, nested: bool = False, parameters: Mapping[str, str] | None = None) -> Iterator[str]:
    """Yield the id of a run in the experiment that the user chose or else in the one called `name`."""
    with mlflow_errors():
        if not nested:
            _close_abandoned_runs()
        parent = mlflow.active_run()
        experiment = parent.info.experiment_id if parent else _experiment(name)
        run_id = mlflow.start_run(experiment_id=experiment, nested=bool(parent), tags={OUTCOME: _RUNNING}).info.run_id
    folder = workspace(run_id)
    with FileLock(folder.with_suffix(".lock")):
        try:
            with mlflow_errors():
                folder.with_suffix(".open").touch()
                folder.mkdir(exist_ok=True)
                # `mlflow run` has logged its own parameters already, and none can be logged twice.
                logged = mlflow.active_run().data.params
                mlflow.log_params({key: value for key, value in (parameters or {}).items() if key not in logged})
                yield run_id
                _end(run_id, "FINISHED", "Finished.")
        except Exception as error:
            # The store may be the very thing that failed, and the first error is the one to report.
            with suppress(Exception), mlflow_errors():
                _end(run_id, "FAILED", _reason(error, ", ".join((parameters or {}).values()).split(", ")))
            if (folder / UNSENT).exists():
                kind = type(error) if isinstance(error, Bym2Error) else UnavailableError
                raise kind(f"{error}{_kept(folder)}") from error
            raise
        except BaseException:
            with suppress(Exception), mlflow_errors():
                _end(run_id, "KILLED", "Interrupted.")
            raise


def _experiment(name: str) -> str:
    if (chosen := _get_experiment_id()) != "0":
        return chosen
    if not mlflow.get_experiment_by_name(name):
        try:
            return mlflow.create_experiment(name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":  # Another refresh of the model made it just now.
                raise
    found = mlflow.get_experiment_by_name(name)
    return found.experiment_id if found.lifecycle_stage == "active" else chosen


def _reason(error: Exception, settings: Collection[str]) -> str:
    """The message without the values that it quotes, which may come from a policy's row. Settings are no secret."""
    text = str(error) if isinstance(error, Bym2Error | OSError) else type(error).__name__
    return _QUOTED.sub(lambda quoted: quoted[0] if quoted[0][1:-1] in settings else "'...'", text)[:4000]


def _kept(folder: Path) -> str:
    return f"\nThe finished fit is kept. To register it without sampling again: mlflow-bym2 resume {folder}"


def _end(run_id: str, status: str, outcome: str) -> None:
    folder, client = workspace(run_id), mlflow.MlflowClient()
    if (folder / UNSENT).exists():
        outcome += _kept(folder)
    else:
        shutil.rmtree(folder, ignore_errors=True)
    active = mlflow.active_run()
    if active and active.info.run_id == run_id:
        mlflow.end_run(status)
    else:
        client.set_terminated(run_id, status)
    client.set_tag(run_id, OUTCOME, outcome)
    folder.with_suffix(".open").unlink(missing_ok=True)


def _close_abandoned_runs() -> None:
    for marker in (cache_directory() / "runs").glob("*.open"):
        # A run of another tracking store is not found here, and waits for a job that uses that store.
        with suppress(Timeout, MlflowException), FileLock(marker.with_suffix(".lock"), timeout=0):
            if marker.exists():
                _end(marker.stem, "KILLED", "Its process was killed, or lost the tracking store.")
