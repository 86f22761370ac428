"""Commands and terminal output. Each command imports its job when it runs, so that `--help` is quick."""

import os
import signal
from importlib import import_module
from importlib.util import find_spec

import typer

_GROUPS = ["demo", "fitting", "checking", "selecting", "comparing", "screening", "deciding", "delivering", "explaining",
           "monitoring", "auditing", "serving"]  # fmt: skip

app = typer.Typer(
    help="Fit, review and release territory rating tables. Commands follow MLFLOW_TRACKING_URI.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _group in _GROUPS:
    if find_spec(f"{__name__}.{_group}"):
        app.add_typer(import_module(f"{__name__}.{_group}").app)


def main() -> None:
    # A scheduler stops a job with SIGTERM. Like Ctrl-C, it should close the run.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # MLflow's own default would retry a dead server for four minutes, and its logs would bury the progress.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")
    os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "WARNING")
    app(prog_name="mlflow-bym2")
