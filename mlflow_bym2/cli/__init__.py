"""Commands and terminal output. Each command imports its job when it runs, so that `--help` is quick."""

from importlib import import_module
from importlib.util import find_spec

import typer

_GROUPS = ["demo", "fitting", "checking", "selecting", "comparing", "screening", "deciding", "delivering", "monitoring",
           "auditing", "serving"]  # fmt: skip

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
    app(prog_name="mlflow-bym2")
