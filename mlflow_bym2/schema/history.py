"""What was charged when, and how two versions differ."""

from pydantic import AwareDatetime, Field, JsonValue

from mlflow_bym2.schema.base import Result, Stored
from mlflow_bym2.schema.drift import Drift
from mlflow_bym2.schema.ledger import Action
from mlflow_bym2.schema.record import Kind
from mlflow_bym2.schema.selection import Dislocation
from mlflow_bym2.schema.status import Signature


class Signed(Signature):
    action: Action
    seq: int = Field(description="Its place in the ledger.")
    gates: tuple[str, ...] = Field((), description="The warnings acknowledged, or the gate waived.")


class EngineCheck(Signature):
    version: int
    agrees: bool


class Derivation(Stored):
    """An area's row of the table, from its claims to the factor that is charged."""

    area: str
    exposure: float | None
    claims: float | None
    expected: float | None
    own_share: float | None
    indicated: float
    lower: float | None
    upper: float | None
    live: float | None
    selected: float
    relativity: float
    band: int | None
    reason: str | None


class Charge(Stored):
    """An area's factor for one stretch of time in which a version was live."""

    version: int
    relativity: float | None = Field(description="None where that version had no factor for the area.")
    live_from: AwareDatetime
    live_until: AwareDatetime | None
    kind: Kind
    parent: int | None = Field(description="The version whose fit a selection inherits.")
    evidence_digest: str
    rated_as: str | None
    match: str
    derivation: Derivation | None = Field(description="None where the factor is a mean over other areas.")
    parts: dict[str, float] = Field(description="The indicated factor of each peril's frequency and severity.")
    scale: float
    signatures: tuple[Signed, ...]
    confirmed_at: AwareDatetime | None = Field(description="When the engine was first found to hold it.")
    engine_checks: tuple[EngineCheck, ...]


class Explanation(Charge, Result):
    """The factor at the end of the day or at the instant that was asked for."""

    name: str
    area: str
    on: AwareDatetime | None = Field(description="None for now.")
    earlier_that_day: tuple[Charge, ...] = ()


class Changed(Stored):
    before: JsonValue
    after: JsonValue


class Diff(Result):
    name: str
    before: int
    after: int
    changed: int = Field(description="Areas whose deployed factor differs.")
    added: tuple[str, ...]
    removed: tuple[str, ...]
    settings: dict[str, Changed]
    parameters: dict[str, Changed] = Field(description="Posterior means.")
    drift: Drift
    dislocation: Dislocation | None = Field(description="None where the versions share no area.")
