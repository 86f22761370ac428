"""Two refreshes of a simulated book: one is released, and one is rejected after an attempt to skip its review."""

import itertools
import os
from contextlib import AbstractContextManager
from pathlib import Path
from unittest.mock import patch

import mlflow
from mlflow.tracking._tracking_service.utils import _use_tracking_uri

from mlflow_bym2.errors import IntegrityError, RefusedError
from mlflow_bym2.jobs.decide import approve, promote, reject, submit
from mlflow_bym2.jobs.demo_book import write_demo_book
from mlflow_bym2.jobs.export import export
from mlflow_bym2.jobs.refresh import refresh
from mlflow_bym2.progress import stage
from mlflow_bym2.registry.client import connect, registry_uri
from mlflow_bym2.registry.interface import mlflow_errors
from mlflow_bym2.schema.demo import Demo

_REGISTRY_URI = "mlflow.tracking._model_registry.utils._registry_uri"


def demo(folder: str | Path = "bym2-demo") -> Demo:
    """It plays three people, so it never writes to a server or to PostgreSQL: it then uses SQLite in `folder`."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    uri = registry_uri() if registry_uri().startswith("sqlite:") else f"sqlite:///{folder.resolve() / 'mlflow.db'}"
    with stage("demo", "Simulating a book"):
        book = write_demo_book(folder)
    with _use_tracking_uri(uri), patch(_REGISTRY_URI, uri), _acting_as("actuary"):
        taken = {model.name for model in mlflow.search_registered_models(filter_string="name LIKE 'demo%'")}
        name = next(name for n in itertools.count(1) if (name := "demo" if n == 1 else f"demo-{n}") not in taken)

        first = refresh(**book, name=name, window="2022:2024")
        submit(name, first.version, reason="First table, on 2022 to 2024.")
        with _acting_as("validator"):
            approve(name, first.version, reason="Gates and map reviewed.", acknowledge=first.warnings)
        with _acting_as("owner"):
            promote(name, first.version, reason="Released for new business.")
        export(name, to=folder / f"{name}.csv")

        second = refresh(**book, name=name, window="2023:2025")
        submit(name, second.version, reason="Yearly refresh, on 2023 to 2025.")
        refusal = _bypass(name, second.version)
        with _acting_as("validator"):
            rejected = reject(name, second.version, reason="Refresh again once the claims of 2025 have developed.")
        live = connect().status(name, first.version)
    return Demo(name=name, tracking_uri=uri, folder=str(folder), live=live, rejected=rejected, refusal=refusal)


def _bypass(name: str, version: int) -> str:
    try:
        with mlflow_errors():
            mlflow.MlflowClient().set_registered_model_alias(name, "production", str(version))
    except RefusedError as refusal:
        return str(refusal)
    raise IntegrityError("An unapproved version went live, so the guard is not installed. Run `mlflow-bym2 doctor`.")


def _acting_as(person: str) -> AbstractContextManager[object]:
    return patch.dict(os.environ, MLFLOW_TRACKING_USERNAME=person)
