"""How far a table, and the inputs behind it, moved from an earlier version's."""

from typing import Literal

from pydantic import Field

from mlflow_bym2.schema.base import Stored

Role = Literal["live", "year_ago", "previous", "chosen"]


class TableDrift(Stored):
    """Absolute change in log factor, with areas paired by key and both tables rebased on today's weights."""

    weighted: float | None = Field(description="Mean, weighted by exposure. None where no area was paired.")
    plain: float | None = Field(description="Mean over areas.")
    areas: int = Field(description="Areas that were paired.")


class InputDrift(Stored):
    """Evidently's comparison of one input's distribution over areas."""

    column: str
    method: str
    score: float | None
    threshold: float
    drifted: bool


class Drift(Stored):
    against: int = Field(description="The version compared with.")
    role: Role
    indicated: TableDrift
    deployed: TableDrift
    inputs: tuple[InputDrift, ...] = ()
