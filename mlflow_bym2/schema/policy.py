"""Who may decide on a model, and what its versions must pass."""

from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, Field, model_validator

from mlflow_bym2.schema.base import ONE_OR_MANY, Result, Settings, Stored, defaults
from mlflow_bym2.schema.gates import GatePolicy
from mlflow_bym2.schema.ledger import Name, Text

People = Annotated[tuple[Name, ...], ONE_OR_MANY, Field(max_length=1000)]


class Policy(Settings):
    owners: People = Field((), description="May waive, roll back and confirm a change of policy. Empty: anyone.")
    validators: People = Field((), description="May approve. Empty: anyone but the version's authors.")
    approvals: int = Field(1, ge=1, le=20, description="Different people who must approve.")
    approval_days: int = Field(90, ge=1, le=3650, description="Life of an approval, and of a waiver with no expiry.")
    review_months: int = Field(12, ge=1, le=120, description="When review of a live table falls due.")
    require_reproduction: bool = Field(False, description="Approval waits for someone else's `reproduce` to agree.")
    gates: GatePolicy = defaults(GatePolicy)

    @model_validator(mode="after")
    def _quorum_is_possible(self) -> Self:
        if self.validators and self.approvals > len(set(self.validators)):
            raise ValueError(f"{self.approvals} approvals are needed, but fewer validators are named")
        return self


class PolicyChange(Settings):
    verb: Literal["propose", "confirm", "name_owner"]
    reason: Text
    policy: Policy | None = Field(None, description="propose: the whole new policy.")
    digest: Name | None = Field(None, description="confirm: the start of the digest of the proposal that was read.")
    owner: Name | None = Field(None, description="name_owner: the model's first owner.")


class Proposal(Stored):
    policy: Policy
    digest: str
    by: str
    at: AwareDatetime
    reason: str
    changes: tuple[str, ...]


class PolicyStatus(Result):
    name: str
    policy: Policy
    digest: str
    proposal: Proposal | None = Field(None, description="A change that waits for a second person.")
