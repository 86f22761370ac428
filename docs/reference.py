"""Print the reference, from the commands and the schemas: python docs/reference.py > docs/reference.md"""

import inspect
from collections.abc import Iterable, Iterator
from typing import Any

import typer
from pydantic import BaseModel

import mlflow_bym2
from mlflow_bym2.cli import app
from mlflow_bym2.registry.wire import CALLS
from mlflow_bym2.schema import columns
from mlflow_bym2.schema.policy import Policy

OPENING = """# Reference

Made from the code by `python docs/reference.py`.

## Conventions

Every command takes `--json`, which puts one JSON document, and nothing else, on standard output. A command with
`--config` reads any of its options from a TOML file, with paths relative to that file; a typed option wins.

| Exit status | Meaning |
|---|---|
| 0 | Done |
| 1 | Refused or blocked by governance, or a check found a fault. A blocked refresh is still registered |
| 2 | Wrong usage, input on which no fit is possible, or a store that cannot be reached |
| 130 | Interrupted |

| Variable | Meaning |
|---|---|
| `MLFLOW_TRACKING_URI` | The database or server. Default: `sqlite:///mlflow.db` |
| `MLFLOW_TRACKING_USERNAME`, `MLFLOW_TRACKING_PASSWORD` | Who is acting. Without a server, the name is taken on trust |
| `MLFLOW_BYM2_CACHE` | The folder for cached maps, draws and unsent fits. Default: the user's cache directory |
"""
FRAMES = ("table", "inputs", "effects", "traces", "areas", "edges", "outlines", "successors")


def table(headings: list[str], rows: Iterable[Iterable[str]]) -> None:
    print()
    for row in [headings, ["---"] * len(headings), *rows]:
        print("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |")


def commands(group: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, command in group.commands.items():
        yield from commands(command, f"{name} ") if hasattr(command, "commands") else [(prefix + name, command)]


def print_commands() -> None:
    print("## Commands")
    described: dict[tuple[str, str], str] = {}
    for name, command in commands(typer.main.get_command(app)):
        arguments = [p.metavar or p.name.upper() for p in command.params if p.param_type_name == "argument"]
        print(f"\n### `{' '.join([name, *arguments])}`\n\n{command.help}")
        options = [
            ("`, `".join(p.opts + p.secondary_opts), p.help or "") for p in command.params if p.opts[0][0] == "-"
        ]
        options = [option for option in options if option[0] != "--json"]
        shared = [option for option in options if described.setdefault(option, name) == "refresh" != name]
        if own := [option for option in options if option not in shared]:
            table(["Option", "Meaning"], ((f"`{flags}`", meaning) for flags, meaning in own))
        if shared:
            print("\nAs for `refresh`: " + ", ".join(f"`{flags}`" for flags, _ in shared) + ".")


def settings(model: BaseModel, prefix: str = "") -> Iterator[tuple[str, str, str]]:
    for name, field in type(model).model_fields.items():
        if isinstance(value := getattr(model, name), BaseModel):
            yield from settings(value, f"{prefix}{name}.")
        else:
            shown = ", ".join(value) if isinstance(value, tuple | dict) else str(value).lower()
            yield f"`{prefix}{name}`", shown, field.description or ""


def print_python() -> None:
    print(
        "\n## Python\n\n`**options` are the command's, with underscores. A file may also be a Polars or pandas frame."
    )
    rows = []
    for name in mlflow_bym2.__all__:
        member = getattr(mlflow_bym2, name)
        if inspect.isfunction(member):
            whole = inspect.signature(member)
            bare = [p.replace(annotation=p.empty) for p in whole.parameters.values()]
            name += str(whole.replace(parameters=bare, return_annotation=whole.empty))
        rows.append((f"`{name}`", (member.__doc__ or "").partition("\n")[0]))
    table(["`mlflow_bym2.`", "Does"], rows)


if __name__ == "__main__":
    print(OPENING)
    print_commands()
    print_python()
    print("\n## HTTP\n\n`POST /api/2.0/bym2/CALL` takes the arguments of that method of `Registry`, as a JSON object.")
    print("The calls are " + ", ".join(f"`{call}`" for call in sorted(CALLS)) + ".\n\n## Policy")
    table(["Key", "Default", "Meaning"], settings(Policy()))
    print("\n## Evidence")
    for frame in FRAMES:
        print(f"\n### `{frame}.parquet`")
        table(["Column", "Meaning"], ((f"`{key}`", text) for key, text in getattr(columns, frame.upper()).items()))
