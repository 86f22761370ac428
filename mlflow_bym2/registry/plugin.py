"""The entry points. MLflow carries on unguarded if one fails to import, so this module imports nothing."""

from typing import Any


def registry_store(store_uri: str) -> Any:
    from mlflow_bym2.registry.guard import guarded_store

    return guarded_store(store_uri)


def models_repository(artifact_uri: str, tracking_uri: str | None = None, registry_uri: str | None = None) -> Any:
    from mlflow_bym2.registry.loading import CheckedModels

    return CheckedModels(artifact_uri, tracking_uri=tracking_uri, registry_uri=registry_uri)
