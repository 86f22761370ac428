"""A table with everything that supports it, and the files in which that is stored.

Evidence is a flat set of files: `record.json`, one Parquet file for each frame, and `manifest.json`, which holds the
format version and the SHA-256 of the others. The hash of the manifest therefore identifies the whole.
"""

import hashlib
import io
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

import polars as pl
from pydantic import ValidationError

from mlflow_bym2.errors import IntegrityError, examples
from mlflow_bym2.schema.base import Stored
from mlflow_bym2.schema.record import Record

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
RECORD = "record.json"


class Manifest(Stored):
    format_version: int
    files: dict[str, str]


@dataclass(frozen=True)
class Evidence:
    """Frames are keyed by `area` and sorted by it. `schema.columns` lists their columns."""

    record: Record
    table: pl.DataFrame
    inputs: pl.DataFrame | None = None
    covariates: pl.DataFrame | None = None
    areas: pl.DataFrame | None = None
    edges: pl.DataFrame | None = None
    outlines: pl.DataFrame | None = None
    effects: pl.DataFrame | None = None
    traces: pl.DataFrame | None = None
    successors: pl.DataFrame | None = None
    overrides: pl.DataFrame | None = None
    profile: pl.DataFrame | None = None

    def noting(self, **changes: Any) -> Self:
        """A copy with these fields of the record changed."""
        return replace(self, record=self.record.model_copy(update=changes))

    def to_files(self) -> dict[str, bytes]:
        files = {RECORD: self.record.model_dump_json(indent=1).encode()}
        for name, file in _FRAME_FILES.items():
            if (frame := getattr(self, name)) is not None:
                frame.write_parquet(buffer := io.BytesIO())
                files[file] = buffer.getvalue()
        manifest = Manifest(format_version=FORMAT_VERSION, files={name: sha256(files[name]) for name in sorted(files)})
        return files | {MANIFEST: manifest.model_dump_json(indent=1).encode()}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self:
        """Parse evidence, having checked each file against the manifest."""
        manifest = check_manifest(files)
        try:
            frames = {name: pl.read_parquet(files[file]) for name, file in _FRAME_FILES.items() if file in files}
            if manifest.format_version < 2 and "inputs" in frames:
                frames["inputs"] = frames["inputs"].with_columns(severity=pl.lit(None, pl.Float64))
            return cls(Record.model_validate_json(files[RECORD]), **frames)
        except (KeyError, TypeError, ValidationError, pl.exceptions.PolarsError) as error:
            raise IntegrityError(f"The evidence is not in format {manifest.format_version}: {error}") from None

    def write(self, directory: Path) -> None:
        directory.mkdir(parents=True)
        for name, content in self.to_files().items():
            (directory / name).write_bytes(content)

    @classmethod
    def read(cls, directory: Path) -> Self:
        return cls.from_files(read_files(directory))


@dataclass(frozen=True)
class Baseline:
    """An earlier version that a table is compared with."""

    version: int
    evidence: Evidence


@dataclass(frozen=True)
class Baselines:
    live: Baseline | None = None
    year_ago: Baseline | None = None
    previous: Baseline | None = None


_FRAME_FILES = {field.name: f"{field.name}.parquet" for field in fields(Evidence) if field.name != "record"}


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def read_files(directory: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in directory.glob("*") if path.is_file()}


def check_manifest(files: Mapping[str, bytes]) -> Manifest:
    try:
        manifest = Manifest.model_validate_json(files[MANIFEST])
    except (KeyError, ValidationError):
        raise IntegrityError(f"The evidence has no readable {MANIFEST}.") from None
    if manifest.format_version > FORMAT_VERSION:
        raise IntegrityError(f"The evidence is in format {manifest.format_version}. Upgrade mlflow-bym2 to open it.")
    found = {name: sha256(content) for name, content in files.items() if name != MANIFEST}
    if differing := sorted({name for name, _ in found.items() ^ manifest.files.items()}):
        raise IntegrityError(
            f"These files differ from the manifest: {examples(differing)}. Restore them from a backup."
        )
    return manifest
