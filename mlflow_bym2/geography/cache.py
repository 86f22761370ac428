"""Graphs kept on disk by the content of what they were made from. The cache can fail in any way without harm."""

import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import polars as pl

from mlflow_bym2 import __version__
from mlflow_bym2.files import cache_directory, replacing, sha256_of
from mlflow_bym2.geography.graph import AreaGraph
from mlflow_bym2.schema.geography import MapSummary

_SUMMARY = "summary.json"
_FRAMES = ("areas", "edges", "outlines")
_DAMAGE = OSError, EOFError, KeyError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error


def cached(files: Iterable[Path], options: object, build: Callable[[], AreaGraph]) -> AreaGraph:
    """The graph that `build` makes from these files under these options."""
    contents = [(file.suffix.lower(), sha256_of(file)) for file in files]
    libraries = [__version__, version("libpysal"), version("shapely")]
    key = hashlib.sha256(json.dumps([contents, options, libraries]).encode()).hexdigest()
    path = cache_directory() / "maps" / f"{key}.zip"
    with suppress(*_DAMAGE):
        return _load(path, key)
    graph = build()
    with suppress(OSError):
        _save(graph, path, key)
    return graph


def _load(path: Path, key: str) -> AreaGraph:
    """A ZIP file checks each member's CRC as it is read. Members are named by the key, so no other entry will do."""
    with zipfile.ZipFile(path) as archive:
        summary = MapSummary.model_validate_json(archive.read(f"{key}/{_SUMMARY}"))
        areas, edges, outlines = (archive.read(f"{key}/{name}.parquet") for name in _FRAMES)
    frames = pl.read_parquet(areas), pl.read_parquet(edges), pl.read_parquet(outlines) if outlines else None
    return AreaGraph.from_frames(*frames, summary)


def _save(graph: AreaGraph, path: Path, key: str) -> None:
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr(f"{key}/{_SUMMARY}", graph.summary.model_dump_json())
        for name, frame in zip(_FRAMES, (*graph.frames(), graph.outlines), strict=True):
            buffer = io.BytesIO()
            if frame is not None:
                frame.write_parquet(buffer)
            archive.writestr(f"{key}/{name}.parquet", buffer.getvalue())
