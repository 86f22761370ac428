"""A model's folder in the artifact store. MLflow is imported only for one that is not on this machine's disk."""

import os
import posixpath
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

import yaml

from mlflow_bym2.errors import Bym2Error, RefusedError, UnavailableError, examples
from mlflow_bym2.files import sha256_of

MAX_MODEL_BYTES = 500_000_000
MAX_MODEL_FILES = 200

MLMODEL = "MLmodel"
_FLAVOR = "bym2"
_MAX_MLMODEL_BYTES = 1_000_000


def local_path(location: str) -> Path | None:
    parts = urlsplit(location)
    if parts.scheme == "file":
        return Path(url2pathname(parts.path))
    # A scheme of one letter is a Windows drive.
    return Path(location) if len(parts.scheme) < 2 else None


def proxied_path(location: str) -> str | None:
    """Where the folder is within the artifact store that this server proxies, if it is there."""
    if os.environ.get("_MLFLOW_SERVER_SERVE_ARTIFACTS") != "true":
        return None
    parts = urlsplit(location)
    _, route, rest = parts.path.partition("/api/2.0/mlflow-artifacts/artifacts/")
    if parts.scheme == "mlflow-artifacts" or (route and parts.scheme in ("http", "https")):
        return posixpath.normpath(rest or parts.path).strip("/")
    return None


def declares_flavor(location: str) -> bool:
    """Whether the folder's MLmodel file names our flavor. One that cannot be read does not."""
    try:
        with _opened(location) as (folder, repository):
            if repository:
                repository._download_file(MLMODEL, str(folder / MLMODEL))
            if not (folder / MLMODEL).is_file():
                return False
            with (folder / MLMODEL).open("rb") as stream:
                return names_flavor(stream.read(_MAX_MLMODEL_BYTES))
    except UnavailableError:
        return False


def names_flavor(mlmodel: bytes) -> bool:
    try:
        return _FLAVOR.encode() in mlmodel and _FLAVOR in yaml.safe_load(mlmodel)["flavors"]
    except (yaml.YAMLError, KeyError, TypeError):
        return False


def read_folder(location: str) -> dict[str, bytes]:
    with _fetched(location) as folder:
        found = _listed(folder)
        _check_size([path.lstat().st_size for path in found.values()])
        if irregular := [name for name, path in found.items() if path.is_symlink() or not path.is_file()]:
            raise RefusedError(f"A model's folder may hold only plain files, and {examples(irregular)} is not one.")
        return {name: path.read_bytes() for name, path in found.items()}


def hash_folder(location: str) -> dict[str, str]:
    with _fetched(location) as folder:
        return {name: sha256_of(path) if path.is_file() else "" for name, path in _listed(folder).items()}


def damage(location: str, registered: Mapping[str, str]) -> str | None:
    """How the folder differs from the hashes that were registered."""
    try:
        found = hash_folder(location)
    except RefusedError as error:
        return str(error)
    if not found:
        return "The model's files are gone from the artifact store."
    differing = sorted({name for name, _ in found.items() ^ registered.items()})
    return f"These files differ from those that were registered: {examples(differing)}." if differing else None


def write_folder(location: str, files: Mapping[str, bytes]) -> None:
    """Make the folder hold these files and no others."""
    with _opened(location) as (folder, repository), tempfile.TemporaryDirectory() as scratch:
        present = [entry.path for entry in _remote_files(repository)] if repository else list(_listed(folder))
        repository = repository or _repository(folder.absolute().as_uri())
        for name in set(present) - set(files):
            repository.delete_artifacts(name)
        for name, content in files.items():
            (copy := Path(scratch, posixpath.basename(name))).write_bytes(content)
            repository.log_artifact(str(copy), posixpath.dirname(name) or None)


def _listed(folder: Path) -> dict[str, Path]:
    entries = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return {path.relative_to(folder).as_posix(): path for path in entries}


def _check_size(sizes: list[int]) -> None:
    if len(sizes) > MAX_MODEL_FILES or sum(sizes) > MAX_MODEL_BYTES:
        raise RefusedError(f"A model may have {MAX_MODEL_FILES} files and {MAX_MODEL_BYTES // 10**6} MB at most.")


def _remote_files(repository: Any) -> list[Any]:
    return [entry for entry in repository._iter_artifacts_recursive("") if not entry.is_dir]


@contextmanager
def _fetched(location: str) -> Iterator[Path]:
    with _opened(location) as (folder, repository):
        if repository:
            entries = _remote_files(repository)
            _check_size([entry.file_size or 0 for entry in entries])
            targets = [repository._create_download_destination(entry.path, str(folder)) for entry in entries]
            list(repository.thread_pool.map(repository._download_file, [entry.path for entry in entries], targets))
        yield folder


@contextmanager
def _opened(location: str) -> Iterator[tuple[Path, Any]]:
    """The folder itself, or else an empty one and the MLflow repository from which to fill it."""
    try:
        if (proxied := proxied_path(location)) is not None:
            from mlflow.utils.uri import validate_path_is_safe

            location = posixpath.join(os.environ["_MLFLOW_SERVER_ARTIFACT_DESTINATION"], validate_path_is_safe(proxied))
        if folder := local_path(location):
            yield folder, None
        else:
            with tempfile.TemporaryDirectory() as scratch:
                yield Path(scratch), _repository(location)
    except Bym2Error:
        raise
    except Exception as error:  # Each store's client has errors of its own.
        cause = str(error).partition("\n")[0][:300]
        raise UnavailableError(f"The model's files cannot be reached in the artifact store: {cause}") from error


def _repository(location: str) -> Any:
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    return get_artifact_repository(location)
