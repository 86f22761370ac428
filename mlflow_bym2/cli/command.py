"""What every command shares: `--json`, options made from a settings schema, progress, errors and exit status."""

import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from types import UnionType
from typing import TYPE_CHECKING, Annotated, Any, Literal, Union, get_args, get_origin

import typer
from pydantic import BeforeValidator
from typer.core import TyperGroup

from mlflow_bym2.errors import Bym2Error
from mlflow_bym2.progress import Advance, watching
from mlflow_bym2.schema.base import Result, Settings

if TYPE_CHECKING:
    from rich.console import Console

Model = Annotated[str, typer.Argument(metavar="MODEL", help="The registered model.", show_default=False)]
Version = Annotated[int, typer.Argument(metavar="VERSION", min=1, help="The version's number.", show_default=False)]
OptionalVersion = Annotated[int | None, typer.Argument(metavar="[VERSION]", min=1, help="The version's number.")]

Render = Callable[[Any, "Console"], None]
Verb = Callable[..., Result]


class Failure(Result):
    error: str
    kind: str


class Commands(TyperGroup):
    """Under `--json`, a command line that cannot be parsed is answered in JSON too."""

    def invoke(self, ctx: Any) -> Any:
        as_json = "--json" in ctx.args
        try:
            return super().invoke(ctx)
        except typer.TyperException as error:
            if as_json:
                print(Failure(error=error.format_message(), kind="InputError").model_dump_json(indent=2))
            raise


def command(
    app: typer.Typer, render: Render, *, name: str | None = None, settings: type[Settings] | None = None
) -> Callable[[Verb], Verb]:
    """Register a function that returns a `Result`, which is printed by `render` or, under `--json`, as JSON.

    With `settings`, the function's `**options` receives `config`, and each field that it does not declare itself.
    """

    def register(verb: Verb) -> Verb:
        @functools.wraps(verb)
        def run(*, as_json: bool, **arguments: Any) -> None:
            try:
                # Libraries print to standard output, which belongs to the result.
                with redirect_stdout(sys.stderr), _progress_bars():
                    result = verb(**arguments)
            except (Bym2Error, OSError) as error:
                terminal(stderr=True).print(f"Error: {error}", soft_wrap=True)
                if as_json:
                    print(Failure(error=str(error), kind=type(error).__name__).model_dump_json(indent=2))
                raise typer.Exit(getattr(error, "exit_status", 2)) from None
            if as_json:
                print(result.model_dump_json(indent=2))
            else:
                render(result, terminal())
            raise typer.Exit(result.exit_status)

        own = [p for p in inspect.signature(verb).parameters.values() if p.kind is not p.VAR_KEYWORD]
        parameters = [*own, *(_options(settings, {p.name for p in own}) if settings else [])]
        parameters.append(_option("as_json", bool, typer.Option("--json", help="Print one JSON document."), False))
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {p.name: p.annotation for p in parameters}
        app.command(name)(run)
        return verb

    return register


def terminal(*, stderr: bool = False) -> "Console":
    """A console on which users' text stays text: no markup, emoji codes or highlighting."""
    from rich.console import Console

    stream = sys.stderr if stderr else sys.stdout
    return Console(file=stream, markup=False, emoji=False, highlight=False, width=None if stream.isatty() else 140)


def _option(name: str, kind: Any, option: Any, default: Any = None) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option])


def _options(settings: type[Settings], declared: set[str]) -> Iterator[inspect.Parameter]:
    """Every option defaults to None, so that the config file and then the schema supply what was not typed."""
    for key, field in settings.model_fields.items():
        if key in declared:
            continue
        default = ", ".join(map(str, field.default)) if isinstance(field.default, tuple) else field.default
        shown = "" if field.is_required() or default in (None, "") or default is False else f" Default: {default}."
        kind = _typer_type(field.rebuild_annotation())
        yield _option(key, kind | None, typer.Option(help=f"{field.description}{shown}", show_default=False))
    yield _option("config", Path | None, typer.Option(help="TOML file that holds any of these options."))


def _typer_type(annotation: Any) -> Any:
    origin, inner = get_origin(annotation), get_args(annotation)
    if origin is Annotated and inner[0] is float and any(isinstance(each, BeforeValidator) for each in inner):
        return str  # The schema reads it, as it does 10%.
    if origin in (Union, UnionType, Annotated):
        return _typer_type(inner[0])
    if origin is tuple:
        return list[_typer_type(inner[0])]  # type: ignore[misc]
    if origin is Literal:
        return annotation
    return Path if annotation is Any else annotation if annotation in (bool, int, float, Path) else str


@contextmanager
def _progress_bars() -> Iterator[None]:
    @contextmanager
    def bar(_name: str, description: str) -> Iterator[Advance | None]:
        console = terminal(stderr=True)
        if not console.is_terminal:
            console.print(f"{description}...")
            yield None
            return
        from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

        columns = TextColumn("{task.description:<44}", markup=False), BarColumn(), TimeElapsedColumn()
        with Progress(*columns, console=console) as progress:
            task = progress.add_task(description, total=None)
            yield lambda share: progress.update(task, total=1, completed=share)
            progress.update(task, total=1, completed=1)

    with watching(bar):
        yield
