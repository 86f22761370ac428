"""Where a version stands, what it still needs, and what waits for whom."""

import hashlib
from typing import Literal

from pydantic import AwareDatetime, Field

from mlflow_bym2.schema.base import Result, Stored
from mlflow_bym2.schema.fit import Parameter
from mlflow_bym2.schema.ledger import Verb
from mlflow_bym2.schema.record import Kind
from mlflow_bym2.schema.verdict import GateResult

State = Literal["draft", "submitted", "approved", "rejected", "live", "retired"]


class Binding(Stored):
    """The hashes to which an approval is bound."""

    model: str = Field(description="Of every file in the model's directory.")
    policy: str
    live: str | None = Field(description="Of the live model that it was compared with.")

    @property
    def token(self) -> str:
        return hashlib.sha256(f"{self.model} {self.policy} {self.live}".encode()).hexdigest()


class Signature(Stored):
    by: str
    at: AwareDatetime
    reason: str
    authenticated: bool


class Approval(Signature):
    acknowledged: tuple[str, ...]
    not_before: AwareDatetime | None
    expires: AwareDatetime


class Waiver(Signature):
    gate: str
    until: AwareDatetime
    found: Literal["warn", "fail"] = Field("fail", description="What was waived. A waived warning may not worsen.")


class Reproduction(Signature):
    agrees: bool


class Need(Stored):
    action: Literal["submit", "waive", "refresh", "reproduce", "approve", "promote", "ratify", "review", "confirm"]
    who: str = Field(description="In words, such as 'anyone but actuary'.")
    text: str = Field(description="The whole sentence.")
    mine: bool = Field(description="Whether the person who asked can meet it.")


class VersionSummary(Stored):
    """A version as the ledger last saw it. No gate is evaluated to make one."""

    version: int
    state: State
    kind: Kind
    authors: tuple[str, ...] = Field(description="Who made, registered or submitted it, or the fit that it inherits.")
    registered_at: AwareDatetime
    failing: tuple[str, ...] = Field(description="Gates that fail and are not waived.")


class VersionStatus(VersionSummary, Result):
    """An open version's gates are evaluated now. Any other's are those on which it was promoted or rejected."""

    name: str
    model_uri: str
    run_id: str | None = None
    parameters: dict[str, Parameter] = Field({}, description="Of the first part.")
    gates: dict[str, GateResult]
    seconds: dict[str, float] = {}
    blocked: bool
    needs: tuple[Need, ...] = ()
    verbs: tuple[Verb, ...] = Field((), description="What the person who asked could do now.")
    notices: tuple[str, ...] = Field((), description="What a reviewer should know besides the gates.")
    authenticated: bool = Field(description="Whether everyone who acted on it was authenticated.")
    binding: Binding
    evidence_digest: str = Field(description="SHA-256 of the evidence's manifest.")
    live_version: int | None = None
    compared_with: int | None = Field(None, description="The version that was live for this verdict.")
    approvals: tuple[Approval, ...] = ()
    approvals_needed: int = 1
    waivers: tuple[Waiver, ...] = ()
    reproductions: tuple[Reproduction, ...] = ()
    live_since: AwareDatetime | None = None
    review_due: AwareDatetime | None = None
    deployed_at: AwareDatetime | None = Field(None, description="When the engine's copy was last found to agree.")
    passed_over: tuple[VersionSummary, ...] = Field((), description="Rejected or blocked since the last promotion.")
    unchanged_from: tuple[int, ...] = Field((), description="Rejected or blocked versions with the same table.")
    just_made: bool = Field(False, exclude=True)

    @property
    def warnings(self) -> tuple[str, ...]:
        """The gates that an approver must acknowledge."""
        return tuple(gate for gate, result in self.gates.items() if result.status == "warn")

    @property
    def exit_status(self) -> int:
        return int(self.just_made and self.blocked)


class Waiting(Stored):
    name: str
    version: int | None = Field(description="None for a change of policy.")
    state: State | None
    since: AwareDatetime
    need: Need


class ModelSummary(Stored):
    name: str
    latest: int
    live: int | None
    live_since: AwareDatetime | None
    review_due: AwareDatetime | None
    overdue: bool


class Queue(Result):
    actor: str
    waiting: tuple[Waiting, ...] = Field(description="For anyone, oldest first; see `need.mine`.")
    models: tuple[ModelSummary, ...]
