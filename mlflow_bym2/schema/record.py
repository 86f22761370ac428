"""The record of how a table was made, stored with it as `record.json`."""

from typing import Literal

from pydantic import AwareDatetime, Field

from mlflow_bym2.schema.assessment import Assessment, AssessmentSettings
from mlflow_bym2.schema.base import Stored
from mlflow_bym2.schema.book import BookSettings, BookSummary, SuiteResult
from mlflow_bym2.schema.drift import Drift
from mlflow_bym2.schema.fit import Part, Priors, Sampling
from mlflow_bym2.schema.geography import MapSummary
from mlflow_bym2.schema.league import League
from mlflow_bym2.schema.selection import SelectionRules, SelectionSummary

Kind = Literal["bym2", "selection", "challenger", "imported", "preview"]


class RefreshSettings(AssessmentSettings, SelectionRules, Sampling, Priors, BookSettings):
    name: str = Field(min_length=1, max_length=200, description="The registered model.")
    preview: bool = Field(False, description="Give the approximate (Laplace) table in seconds. It cannot be promoted.")


class Parent(Stored):
    """The version whose fit a selection inherits."""

    version: int
    kind: Kind = Field(description="Of the version that made the indicated table; never 'selection'.")
    digest: str


class Record(Stored):
    kind: Kind
    method: str = Field("bym2", description="'bym2', a challenger's name, or 'imported'.")
    created_at: AwareDatetime
    author: str
    parent: Parent | None = None
    settings: RefreshSettings | None = Field(None, description="None for an imported table.")
    libraries: dict[str, str] = {}
    book: BookSummary | None = None
    map: MapSummary | None = None
    validation: tuple[SuiteResult, ...] = ()
    parts: tuple[Part, ...] = ()
    selection: SelectionSummary | None = None
    drift: Drift | None = Field(None, description="As the author saw it. The registry measures it afresh.")
    assessment: Assessment | None = None
    league: League | None = None
    posteriors: dict[str, str] = Field({}, description="SHA-256 of each posterior file, which stays with the run.")
    seconds: dict[str, float] = {}

    @property
    def fitted_kind(self) -> Kind:
        """The kind of the version that made the indicated table."""
        return self.parent.kind if self.kind == "selection" and self.parent else self.kind
