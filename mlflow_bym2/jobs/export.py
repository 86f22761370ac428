"""Write a version's table for a rating engine, or check what the engine holds against it."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import polars as pl

from mlflow_bym2.errors import InputError
from mlflow_bym2.files import replacing, sha256_of
from mlflow_bym2.rating.layouts import MARK, laid_out
from mlflow_bym2.rating.readback import read_back, read_engine
from mlflow_bym2.rating.writing import writer_for
from mlflow_bym2.registry.client import connect
from mlflow_bym2.registry.interface import Registry
from mlflow_bym2.schema.delivery import Exported, ExportSettings, Layout, Verified
from mlflow_bym2.schema.status import VersionStatus

_IN_LEDGER = 20


def export(
    name: str,
    version: int | None = None,
    *,
    to: str | Path | None = None,
    verify: str | Path | None = None,
    config: str | Path | None = None,
    **options: Any,
) -> Exported | Verified:
    """Write the table `to` a file with a sidecar, or `verify` a file that was read out of the engine."""
    settings = ExportSettings.gather(config, **options)
    if (path := to or verify) is None or (to and verify):
        raise InputError("Give either --to FILE, to write the table, or --verify FILE, to check the engine's copy.")
    registry = connect()
    status = registry.status(name, registry.live_version(name) if version is None else version)
    return (_write if to else _verify)(registry, status, Path(path), settings)


def _write(registry: Registry, status: VersionStatus, path: Path, settings: ExportSettings) -> Exported:
    rows, columns = laid_out(registry.evidence(status.name, status.version), settings)
    if status.state != "live":
        rows = rows.with_columns(pl.lit(f"not live ({status.state})").alias(MARK))
    write, sidecar = writer_for(path), path.with_name(f"{path.name}.meta.json")
    # The table takes its place only once its sidecar is written too, and never stands beside an older one.
    with replacing(sidecar) as described, replacing(path) as scratch:
        write([rows], scratch, settings.precision)
        exported = Exported(
            **_identity(status, path, scratch),
            sidecar=sidecar,
            rows=rows.height,
            columns=columns,
            layout=Layout(**settings.model_dump(include=set(Layout.model_fields))),
            exported_at=datetime.now(UTC),
            exported_by=registry.actor.name,
        )
        described.write_text(exported.model_dump_json(indent=2) + "\n", encoding="utf-8")
        sidecar.unlink(missing_ok=True)
    return exported


def _verify(registry: Registry, status: VersionStatus, path: Path, settings: ExportSettings) -> Verified:
    found = read_back(registry.evidence(status.name, status.version), read_engine(path, settings), settings)
    identity = _identity(status, path, path)
    counts = ", ".join(f"{count:,} {kind}" for kind, count in found.counts.items())
    details = found.model_copy(update={"differences": found.differences[:_IN_LEDGER]}).model_dump(mode="json")
    details |= {"file": path.name, "sha256": identity["sha256"], "default_factor": settings.default_factor}
    reason = "The engine's copy agrees." if found.agrees else f"The engine's copy does not agree: {counts}."
    event = registry.record(status.name, status.version, "deployed", reason, details)
    return Verified(**identity, **dict(found), event=event.seq)


def _identity(status: VersionStatus, path: Path, content: Path) -> dict[str, Any]:
    facts = status.model_dump(include={"name", "version", "state", "evidence_digest"})
    digests = {"model_digest": status.binding.model, "sha256": sha256_of(content)}
    return facts | digests | {"live": status.state == "live", "file": path}
