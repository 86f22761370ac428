"""`audit pack`, which the audit group mounts."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mlflow_bym2.cli.command import Model, command
from mlflow_bym2.schema.pack import Pack, PackSettings

if TYPE_CHECKING:
    from rich.console import Console

app = typer.Typer()


def _render(pack: Pack, console: "Console") -> None:
    lines = [
        f"Wrote {pack.path}, a signed ZIP file. Its report.pdf describes {pack.name} version {pack.version}.",
        f"Evidence of version {', '.join(map(str, pack.versions))}; {pack.head.seq:,} events of the ledger.",
    ]
    if pack.public_key:
        lines.append(f"Its key was made for this pack alone. Send {pack.public_key} apart from the pack.")
    lines.append(f"To check it: mlflow-bym2 audit verify {pack.path} --key {pack.public_key or 'PUBLIC_KEY'}")
    console.print("\n".join(lines), soft_wrap=True)
    for finding in pack.findings:
        console.print(f"The record does not verify. {finding.place}: {finding.problem}", style="red", soft_wrap=True)


@command(app, _render, settings=PackSettings)
def pack(
    model: Model,
    to: Annotated[Path, typer.Option(metavar="FILE", help="The ZIP file to write.", show_default=False)],
    **options: Any,
) -> Pack:
    """Write a signed archive for an auditor: a PDF, the tables, the evidence and the ledger."""
    from mlflow_bym2.jobs.pack import audit_pack

    return audit_pack(model, to, **options)
