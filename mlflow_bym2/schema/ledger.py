"""What people ask of the registry, the events that record it, and the checkpoints that vouch for them."""

from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, AwareDatetime, Field, JsonValue, model_validator
from pydantic_core import to_json

from mlflow_bym2.schema.base import ONE_OR_MANY, Names, Result, Settings, Stored
from mlflow_bym2.schema.gates import GateName
from mlflow_bym2.schema.moments import End, Start
from mlflow_bym2.schema.verdict import GateResult

LEDGER_FORMAT = 1
REGISTRY = ":registry"
"""The chain of the registry itself, which holds the default policy. MLflow allows no model this name."""

MAX_TEXT = 10_000
MAX_NAME = 256
MAX_DETAILS_BYTES = 200_000
MAX_REQUEST_BYTES = 1_000_000

Verb = Literal["submit", "approve", "reject", "revoke", "waive", "promote", "rollback", "comment"]
Observation = Literal["reproduced", "deployed", "monitored", "compared"]
Action = Literal[
    "registered", "submitted", "approved", "rejected", "revoked", "waived", "promoted", "rolled_back", "ratified",
    "commented", "reproduced", "deployed", "monitored", "compared", "policy_proposed", "policy_withdrawn", "policy_set",
    "refused", "authentication_required", "triggers_restored", "repaired",
]  # fmt: skip


def _written(text: str) -> str:
    # PostgreSQL cannot store NUL.
    if not text.strip() or "\0" in text:
        raise ValueError("must be text that is not blank")
    return text.strip()


Text = Annotated[str, Field(max_length=MAX_TEXT), AfterValidator(_written)]
Name = Annotated[str, Field(max_length=MAX_NAME), AfterValidator(_written)]
Number = Annotated[int, Field(ge=1, lt=2**31)]


class Actor(Stored):
    name: Name
    authenticated: bool = False
    admin: bool = False


class Reasoned(Settings):
    reason: Text


class Decision(Reasoned):
    verb: Verb
    version: Number | None = Field(None, description="For a rollback, the version to take down, if it matters.")
    acknowledge: Names = Field((), max_length=100, description="approve: the gates whose warnings were read.")
    not_before: Start | None = Field(None, description="approve: the earliest moment of promotion.")
    gate: Name | None = Field(None, description="waive: the gate.")
    until: End | None = Field(None, description="waive: the expiry. Default: the life of an approval.")
    seen: Name | None = Field(None, description="The `binding.token` that was shown. A stale one is refused.")


class Report(Reasoned):
    """Something observed about a version. `reproduced` and `deployed` need a boolean `agrees` in their details."""

    action: Observation
    version: Number
    details: dict[str, JsonValue] = {}

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.action in ("reproduced", "deployed") and not isinstance(self.details.get("agrees"), bool):
            raise ValueError(f"the details of {self.action!r} need `agrees`, true or false")
        if "gates" in self.details or len(to_json(self.details)) > MAX_DETAILS_BYTES:
            raise ValueError(
                f"details may hold {MAX_DETAILS_BYTES:,} bytes at most, and only the registry states `gates`"
            )
        return self


class Event(Stored):
    """One link of a model's chain. `details` stays plain JSON, so that its hash holds in every later release."""

    name: str
    seq: int = Field(description="Its place in the chain, from 1.")
    at: AwareDatetime
    actor: str
    authenticated: bool
    action: Action
    version: int | None
    reason: str
    details: dict[str, JsonValue]
    previous: str
    hash: str

    @property
    def gates(self) -> dict[str, GateResult]:
        """The verdict that the actor had before them; empty for events that need none."""
        gates = self.details.get("gates")
        if not isinstance(gates, dict):
            return {}
        # Canonical JSON sorts its keys; people read the gates in their usual order.
        ordered = dict.fromkeys([*(gate for gate in get_args(GateName) if gate in gates), *gates])
        return {gate: GateResult.model_validate(gates[gate]) for gate in ordered}


class EventFilter(Settings):
    version: Number | None = None
    action: Annotated[tuple[Action, ...], ONE_OR_MANY, Field(max_length=100)] = ()
    actor: Name | None = None
    since: Start | None = None
    until: End | None = None
    last: Number | None = None


class Log(Result):
    events: tuple[Event, ...]


class Head(Stored):
    seq: int
    hash: str


class Checkpoint(Result):
    """The head of each chain at one moment, signed with a key that the registry's host does not hold."""

    format_version: int = LEDGER_FORMAT
    at: AwareDatetime
    heads: dict[str, Head]
    signature: str = Field(description="Ed25519, in hex, over the canonical JSON of the other fields.")


class KeyPair(Result):
    private: str
    public: str


class Finding(Stored):
    place: str
    problem: str


class Verification(Result):
    name: str
    events: int
    versions: int
    head: Head | None
    checkpoints: int = 0
    unauthenticated: int = Field(0, description="Events whose actor was not authenticated.")
    findings: tuple[Finding, ...] = ()

    @property
    def ok(self) -> bool:
        return not self.findings

    @property
    def exit_status(self) -> int:
        return 0 if self.ok else 1
