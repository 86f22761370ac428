"""Commands and terminal output. Each command imports its job when it runs, so that `--help` is quick."""

import atexit
import gc
import os
import signal
import sys
import threading
from importlib import import_module

import typer

from mlflow_bym2.cli.command import Commands
from mlflow_bym2.registry.names import DEFAULT_URI

_GROUPS = ["demo", "fitting", "checking", "selecting", "comparing", "screening", "deciding", "delivering", "explaining",
           "monitoring", "auditing", "serving"]  # fmt: skip

app = typer.Typer(
    cls=Commands,
    help="Fit, review and release territory rating tables. Commands follow MLFLOW_TRACKING_URI.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _group in _GROUPS:
    app.add_typer(import_module(f"{__name__}.{_group}").app)


def _keep_interrupt(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops an interrupt that lands in a finaliser, and every import runs one. It is sent again."""
    if lost.exc_type is KeyboardInterrupt:
        threading.Timer(0.01, signal.raise_signal, [signal.SIGTERM]).start()
    else:
        sys.__unraisablehook__(lost)


def main() -> None:
    # A scheduler stops a job with SIGTERM. Like Ctrl-C, it should close the run.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.unraisablehook = _keep_interrupt
    # MLflow's own default would retry a dead server for four minutes, and its logs would bury the progress.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")
    os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "WARNING")
    # With no address, MLflow would take an old ./mlruns, which has no guard.
    os.environ.setdefault("MLFLOW_TRACKING_URI", DEFAULT_URI)
    # Importing the libraries makes millions of objects that never die, and the collector would scan them many times.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    app(prog_name="mlflow-bym2")
