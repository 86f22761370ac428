"""The check on every `models:/NAME...` URI: a version loads only with the files that were registered."""

import shutil
import warnings
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.store.artifact.models_artifact_repo import ModelsArtifactRepository
from mlflow.store.artifact.utils.models import _parse_model_uri

from mlflow_bym2.errors import IntegrityError
from mlflow_bym2.registry import artifacts
from mlflow_bym2.registry.names import ALIAS, MODEL_TAG, STATE_TAG


class NotLiveWarning(UserWarning):
    """The table that was loaded is not the one to quote with."""


class CheckedModels(ModelsArtifactRepository):
    """The registry is asked before the files are read, since files that were replaced could claim any flavor."""

    def download_artifacts(
        self, artifact_path: str, dst_path: str | None = None, lineage_header_info: Any = None
    ) -> str:
        if self.model_name is None:
            return str(super().download_artifacts(artifact_path, dst_path, lineage_header_info))
        client = MlflowClient(self.tracking_uri, self.registry_uri)
        hosted = client._registry_uri.startswith(("databricks", "uc:"))
        store = client._get_registry_client().store
        tags = {} if hosted else store.get_model_version(self.model_name, self.model_version).tags
        if MODEL_TAG not in tags:
            path = str(super().download_artifacts(artifact_path, dst_path, lineage_header_info))
            if not artifact_path and artifacts.declares_flavor(path):
                self._ungoverned(client._registry_uri)
            return path
        if tags.get(STATE_TAG) != "live":
            self._announce(store, tags.get(STATE_TAG))
        part = self._checked(tags[MODEL_TAG]) / (artifact_path or "")
        if not dst_path or not part.exists():
            return str(part) if part.exists() else str(super().download_artifacts(artifact_path, dst_path))
        target = Path(dst_path, artifact_path or "").absolute()
        target.parent.mkdir(parents=True, exist_ok=True)
        return str(shutil.copytree(part, target, dirs_exist_ok=True) if part.is_dir() else shutil.copy(part, target))

    @property
    def _title(self) -> str:
        return f"{self.model_name} version {self.model_version}"

    @property
    def _asked_for_live(self) -> bool:
        return bool(_parse_model_uri(self.split_models_uri(self.artifact_uri)[0]).alias == ALIAS)

    def _checked(self, digest: str) -> Path:
        from mlflow_bym2.governance.chain import digest_of

        folder = self.repo.download_artifacts("") if self.repo.list_artifacts("") else None
        if folder is None or digest_of(artifacts.hash_folder(folder)) != digest:
            raise IntegrityError(
                f"The files of {self._title} are missing, or differ from those that were registered, so it does not "
                "load. `mlflow-bym2 audit verify` names them, and `audit repair` restores them."
            )
        return Path(folder)

    def _announce(self, store: Any, state: str | None) -> None:
        # The alias is read again, since a promotion may have moved it a moment ago.
        if self._asked_for_live:
            now = store.get_model_version_by_alias(self.model_name, ALIAS)
            if now.tags.get(STATE_TAG) != "live":
                raise IntegrityError(
                    f"The alias {ALIAS} points to {self.model_name} version {now.version}, which is not live. "
                    "Run `mlflow-bym2 audit verify`."
                )
        warnings.warn(f"{self._title} is {state}, not live: do not quote with it.", NotLiveWarning, stacklevel=2)

    def _ungoverned(self, registry_uri: str) -> None:
        from mlflow_bym2.registry.client import connect
        from mlflow_bym2.registry.interface import NoGuardError

        try:
            connect(registry_uri).policy(self.model_name)
        except NoGuardError:
            message = f"{self._title} is in a registry with no guard: nothing shows that it was approved."
            warnings.warn(message, NotLiveWarning, stacklevel=2)
        else:
            raise IntegrityError(
                f"{self._title} was registered without the guard, so it does not load. Register it again."
            )
