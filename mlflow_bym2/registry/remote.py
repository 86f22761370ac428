"""The registry behind a server started with `mlflow-bym2 serve`, reached with MLflow's own credentials."""

import json
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from mlflow.exceptions import MlflowException
from mlflow.utils.credentials import get_default_host_creds
from mlflow.utils.rest_utils import http_request
from pydantic_core import to_jsonable_python

from mlflow_bym2.errors import InputError, RefusedError, UnavailableError
from mlflow_bym2.registry.interface import NoGuardError, Registry
from mlflow_bym2.registry.names import API
from mlflow_bym2.registry.wire import ERRORS, answer_of
from mlflow_bym2.schema.health import Health
from mlflow_bym2.schema.ledger import Actor, Decision, Event, EventFilter, Head, Report, Verification
from mlflow_bym2.schema.policy import Policy, PolicyChange, PolicyStatus
from mlflow_bym2.schema.status import Queue, VersionStatus, VersionSummary

_KINDS = {kind.__name__: kind for kind in ERRORS}


class RemoteRegistry(Registry):
    def __init__(self, uri: str) -> None:
        self._uri = uri
        self._host = urlsplit(uri).netloc.rpartition("@")[2]

    @cached_property
    def actor(self) -> Actor:
        return self._call("actor")

    def check_name(self, name: str) -> None:
        self._call("check_name", name=name)

    def status(self, name: str, version: int | None = None) -> VersionStatus:
        return self._call("status", name=name, version=version)

    def versions(self, name: str) -> list[VersionSummary]:
        return self._call("versions", name=name)

    def queue(self) -> Queue:
        return self._call("queue")

    def live(self, name: str, at: datetime | None = None) -> int | None:
        return self._call("live", name=name, at=at)

    def evidence_files(self, name: str, version: int) -> dict[str, bytes]:
        return self._call("evidence_files", name=name, version=version)

    def baseline_versions(self, name: str) -> dict[str, int]:
        return self._call("baseline_versions", name=name)

    def search_events(self, name: str, where: EventFilter) -> list[Event]:
        return self._call("search_events", name=name, where=where)

    def policy_status(self, name: str) -> PolicyStatus:
        return self._call("policy_status", name=name)

    def policy(self, name: str) -> Policy:
        return self._call("policy", name=name)

    def change_policy(self, name: str, change: PolicyChange) -> PolicyStatus:
        return self._call("change_policy", name=name, change=change)

    def decide(self, name: str, decision: Decision) -> VersionStatus:
        return self._call("decide", name=name, decision=decision)

    def report(self, name: str, report: Report) -> Event:
        return self._call("report", name=name, report=report)

    def heads(self) -> dict[str, Head]:
        return self._call("heads")

    def verify(self, name: str, anchors: Sequence[Head] = (), files: bool = True) -> Verification:
        return self._call("verify", name=name, anchors=anchors, files=files)

    def repair(self, name: str, reason: str) -> Verification:
        return self._call("repair", name=name, reason=reason)

    def health(self) -> Health:
        return self._call("health")

    def _call(self, call: str, **arguments: Any) -> Any:
        try:
            # Sending a request again is safe. MLflow's default would wait four minutes for a server that is down.
            response = http_request(
                get_default_host_creds(self._uri),
                f"{API}/{call}",
                "POST",
                json=to_jsonable_python(arguments),
                max_retries=2,
                backoff_factor=0.5,
                backoff_jitter=0.1,
                retry_codes=(502, 504),
                raise_on_status=False,
            )
        except MlflowException as error:
            raise UnavailableError(f"The server at {self._host} did not answer. It is safe to try again.") from error
        if response.status_code == 200 and "json" in response.headers.get("Content-Type", ""):
            return answer_of(call).validate_json(response.content)
        try:
            failure = json.loads(response.content)
            raise _KINDS[failure["kind"]](failure["error"])
        except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError):
            raise self._foreign(response.status_code) from None

    def _foreign(self, status: int) -> Exception:
        """For an answer that did not come from our API."""
        if status == 401:
            return RefusedError(f"Sign in to {self._host}: set MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD.")
        if status == 413:
            return InputError("The request is too large for the server.")
        if status >= 500 or status == 429:
            return UnavailableError(f"The server at {self._host} failed (HTTP {status}). It is safe to try again.")
        return NoGuardError(
            f"The server at {self._host} shows no guard (HTTP {status}), so nothing can be governed through it. "
            "Start it with `mlflow-bym2 serve`, or check the address and the server's --allowed-host."
        )
