"""Hashing files, writing them whole or not at all, and where this machine keeps its own."""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mlflow_bym2.errors import UnavailableError


def cache_directory() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("MLFLOW_BYM2_CACHE") or user_cache_path("mlflow-bym2"))


def sha256_of(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


@contextmanager
def writing(what: str, path: Path) -> Iterator[None]:
    """Name the cause if something cannot be written under `cache_directory`."""
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise UnavailableError(f"{what} cannot be written to {path}: {cause}. See MLFLOW_BYM2_CACHE.") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path beside `path`, which takes its place only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
