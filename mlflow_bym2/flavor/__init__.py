"""The MLflow flavor: a territory table with its evidence, and a pyfunc that looks factors up in it."""

import sys
from pathlib import Path
from typing import Any

from mlflow_bym2 import __version__
from mlflow_bym2.errors import InputError
from mlflow_bym2.flavor.model import PyfuncModel, TerritoryModel
from mlflow_bym2.schema.evidence import FORMAT_VERSION, MANIFEST, Evidence, sha256

FLAVOR_NAME = "bym2"
EVIDENCE_DIR = "evidence"


def save_model(
    evidence: Evidence | TerritoryModel,
    path: str | Path,
    *,
    mlflow_model: Any = None,
    extra_pip_requirements: list[str] | None = None,
    metadata: dict[str, Any] | None = None,
) -> None:
    """Write a model directory that is complete without its run, and can build its own scoring environment."""
    from mlflow import pyfunc
    from mlflow.models import Model
    from mlflow.models.model import MLMODEL_FILE_NAME

    from mlflow_bym2.flavor.environment import CONDA_ENV, PYTHON_ENV, write_environment

    evidence, path = evidence.evidence if isinstance(evidence, TerritoryModel) else evidence, Path(path)
    if path.exists() and (path.is_file() or any(path.iterdir())):
        raise InputError(f"{path} exists and is not empty. Save the model to a new folder.")
    evidence.write(path / EVIDENCE_DIR)
    write_environment(path, extra_pip_requirements or [])
    model = mlflow_model or Model()
    model.signature = PyfuncModel.signature()
    model.metadata = metadata or model.metadata
    pyfunc.add_to_model(model, loader_module=__name__, conda_env=CONDA_ENV, python_env=PYTHON_ENV)
    model.add_flavor(
        FLAVOR_NAME,
        mlflow_bym2_version=__version__,
        format_version=FORMAT_VERSION,
        data=EVIDENCE_DIR,
        kind=evidence.record.kind,
        digest=sha256((path / EVIDENCE_DIR / MANIFEST).read_bytes()),
    )
    model.model_size_bytes = sum(file.stat().st_size for file in path.rglob("*") if file.is_file())
    model.save(str(path / MLMODEL_FILE_NAME))


def log_model(
    evidence: Evidence | TerritoryModel, name: str = "model", registered_model_name: str | None = None, **options: Any
) -> Any:
    """Log the model in the active run and return its `ModelInfo`. `options` go to `Model.log` and `save_model`."""
    from mlflow.models import Model

    return Model.log(
        artifact_path=None,
        name=name,
        flavor=sys.modules[__name__],
        registered_model_name=registered_model_name,
        evidence=evidence,
        **options,
    )


def load_model(model_uri: str | Path, dst_path: str | None = None) -> TerritoryModel:
    """Load a model from a folder or any MLflow URI, having checked its files against their manifest."""
    if Path(model_uri).is_dir():
        return _read(Path(model_uri))
    from mlflow.artifacts import download_artifacts

    return _read(Path(download_artifacts(str(model_uri), dst_path=dst_path)))


def _load_pyfunc(path: str) -> PyfuncModel:
    return PyfuncModel(_read(Path(path)))


def _read(path: Path) -> TerritoryModel:
    if not (path / EVIDENCE_DIR).is_dir():
        raise InputError(f"{path} is not a model of the {FLAVOR_NAME} flavor: it has no {EVIDENCE_DIR} folder.")
    return TerritoryModel(Evidence.read(path / EVIDENCE_DIR))
