"""What a governed registry offers, whether it is a database opened here or a server reached over HTTP."""

import io
import logging
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from typing import Any

from mlflow_bym2.errors import InputError, RefusedError, UnavailableError
from mlflow_bym2.registry.names import GOVERN_TAG
from mlflow_bym2.schema.evidence import Baseline, Baselines, Evidence
from mlflow_bym2.schema.health import Health
from mlflow_bym2.schema.ledger import Actor, Decision, Event, EventFilter, Head, Observation, Report, Text, Verification
from mlflow_bym2.schema.moments import End
from mlflow_bym2.schema.policy import Policy, PolicyChange, PolicyStatus
from mlflow_bym2.schema.status import Queue, VersionStatus, VersionSummary


class NotFoundError(InputError):
    """No such model or version, or none that this person may read."""


class NoGuardError(RefusedError):
    """The registry is not one that mlflow-bym2 governs."""


class Registry(ABC):
    """One person's view of a registry. Each abstract method but `actor` is also a call of the HTTP API."""

    @property
    @abstractmethod
    def actor(self) -> Actor: ...

    @abstractmethod
    def check_name(self, name: str) -> None:
        """Raise now whatever would keep this person from registering a version under this name."""

    @abstractmethod
    def status(self, name: str, version: int | None = None) -> VersionStatus:
        """Of the latest version, unless one is given."""

    @abstractmethod
    def versions(self, name: str) -> list[VersionSummary]:
        """Oldest first."""

    @abstractmethod
    def queue(self) -> Queue: ...

    @abstractmethod
    def live(self, name: str, at: End | None = None) -> int | None:
        """The version that is live, or that was at a moment."""

    @abstractmethod
    def evidence_files(self, name: str, version: int) -> dict[str, bytes]:
        """The registry's own copy, checked against the ledger."""

    @abstractmethod
    def baseline_versions(self, name: str) -> dict[str, int]:
        """For each field of `Baselines`, the version that a new one would be compared with."""

    @abstractmethod
    def search_events(self, name: str, where: EventFilter) -> list[Event]: ...

    @abstractmethod
    def policy_status(self, name: str) -> PolicyStatus:
        """The registry's default has the name `schema.ledger.REGISTRY`."""

    @abstractmethod
    def policy(self, name: str) -> Policy:
        """The model's policy or, for a name that is still free, the default that it would take."""

    @abstractmethod
    def change_policy(self, name: str, change: PolicyChange) -> PolicyStatus: ...

    @abstractmethod
    def decide(self, name: str, decision: Decision) -> VersionStatus:
        """A refusal is recorded, and then raised. A request that is repeated makes one decision."""

    @abstractmethod
    def report(self, name: str, report: Report) -> Event: ...

    @abstractmethod
    def heads(self) -> dict[str, Head]:
        """The last event of each chain that this person may read and, if there is any, of the registry's own."""

    @abstractmethod
    def verify(self, name: str, anchors: Sequence[Head] = (), files: bool = True) -> Verification:
        """`anchors` are heads from genuine checkpoints. Without `files`, no model file is read."""

    @abstractmethod
    def repair(self, name: str, reason: Text) -> Verification:
        """Put back, from an unbroken ledger, whatever was changed around it. Returns what is still wrong."""

    @abstractmethod
    def health(self) -> Health: ...

    def register(self, model_uri: str, name: str) -> VersionStatus:
        """Make a logged model the next version. The guard admits it as it would from any MLflow client."""
        import mlflow

        self.check_name(name)
        # MLflow announces success before the guard has spoken.
        with mlflow_errors(), redirect_stderr(io.StringIO()):
            made = mlflow.register_model(model_uri, name, tags={GOVERN_TAG: "true"})
        return self.status(name, int(made.version)).model_copy(update={"just_made": True})

    def live_version(self, name: str) -> int:
        if (live := self.live(name)) is None:
            raise RefusedError(f"No version of {name} is live. Promote one, or name a version that is not live.")
        return live

    def evidence(self, name: str, version: int) -> Evidence:
        return Evidence.from_files(self.evidence_files(name, version))

    def baselines(self, name: str) -> Baselines:
        """Empty for a name that is still free."""
        roles = self.baseline_versions(name)
        loaded = {version: Baseline(version, self.evidence(name, version)) for version in set(roles.values())}
        return Baselines(**{role: loaded[version] for role, version in roles.items()})

    def events(self, name: str, **where: Any) -> list[Event]:
        """Oldest first. `where` takes the fields of `EventFilter`."""
        return self.search_events(name, EventFilter.gather(**where))

    def record(
        self, name: str, version: int, action: Observation, reason: str, details: dict[str, Any] | None = None
    ) -> Event:
        return self.report(name, Report.gather(action=action, version=version, reason=reason, details=details))


@contextmanager
def mlflow_errors() -> Iterator[None]:
    """Raise MLflow's errors as ours, so that each has its exit status."""
    from mlflow.exceptions import MlflowException

    def without_traceback(record: logging.LogRecord) -> bool:
        return not record.exc_info

    # MLflow logs a database's failure at length, and then raises it.
    (log := logging.getLogger("mlflow.store.db.utils")).addFilter(without_traceback)
    try:
        yield
    except MlflowException as error:
        status = error.get_http_status_code()
        kind = RefusedError if status in (401, 403) else InputError if status < 500 else UnavailableError
        message = str(error.message).removeprefix(f"{error.error_code}: ").partition("\n[SQL:")[0]
        raise kind(message) from error
    finally:
        log.removeFilter(without_traceback)
