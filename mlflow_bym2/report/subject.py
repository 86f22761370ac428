"""The version that a report is about, with what several of its sections need."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from mlflow_bym2.rating.dislocation import changes, dislocation
from mlflow_bym2.rating.drift import measure_drift
from mlflow_bym2.report.layers import Layer, layers_of
from mlflow_bym2.report.shapes import Shapes, shapes_of
from mlflow_bym2.schema.assessment import Assessment
from mlflow_bym2.schema.drift import Drift
from mlflow_bym2.schema.evidence import Baseline, Evidence
from mlflow_bym2.schema.ledger import Event
from mlflow_bym2.schema.record import Record
from mlflow_bym2.schema.selection import Dislocation
from mlflow_bym2.schema.status import VersionStatus


@dataclass(frozen=True)
class Subject:
    evidence: Evidence
    status: VersionStatus | None = None
    baseline: Baseline | None = None
    """The version from which change is measured."""
    events: Sequence[Event] = ()
    """The ledger's, of this version."""

    @classmethod
    def registered(
        cls, status: VersionStatus, evidence_of: Callable[[int], Evidence], events: Sequence[Event] = ()
    ) -> "Subject":
        """A version against the one that was live for its verdict."""
        against = status.compared_with
        baseline = Baseline(against, evidence_of(against)) if against and against != status.version else None
        return cls(
            evidence_of(status.version),
            status,
            baseline,
            [event for event in events if event.version == status.version],
        )

    @property
    def record(self) -> Record:
        return self.evidence.record

    @property
    def assessment(self) -> Assessment:
        return self.record.assessment or Assessment()

    @property
    def name(self) -> str:
        named = self.status or self.record.settings
        return named.name if named else "Territory table"

    @property
    def title(self) -> str:
        return f"{self.name}, version {self.status.version}" if self.status else self.name

    @property
    def rebases_live(self) -> bool:
        """Whether change is measured from the live factors over their mean, which the base rate then takes up."""
        return bool(self.record.selection and self.record.selection.rules.rebase_live)

    @property
    def against(self) -> str:
        named = f"version {self.baseline.version}" if self.baseline else "the live table"
        return f"{named} (rebased to 1)" if self.rebases_live else named

    @cached_property
    def areas(self) -> pl.DataFrame:
        """The table, with the baseline's factor as `live`, and the `change` from it."""
        table = self.evidence.table
        if not self.baseline:
            return table.with_columns(change=pl.col("relativity") / pl.col("live") - 1)
        before = changes(self.evidence, self.baseline, apart=False).select("area", "live", "change")
        return table.drop("live").join(before, on="area", how="left", maintain_order="left")

    @cached_property
    def dislocation(self) -> Dislocation | None:
        found = dislocation(self.evidence, self.baseline, movers=10) if self.baseline else None
        return found if found and found.areas else None

    @cached_property
    def drift(self) -> Drift | None:
        return measure_drift(self.evidence, self.baseline, "live") if self.baseline else self.record.drift

    @cached_property
    def shapes(self) -> Shapes:
        return shapes_of(self.evidence, self.areas["area"])

    @cached_property
    def layers(self) -> list[Layer]:
        return layers_of(self.areas, self.evidence.effects, self.against)
