"""Options of `monitor`, and what it finds."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from mlflow_bym2.schema.assessment import Experienced
from mlflow_bym2.schema.base import Names, Result, Stored
from mlflow_bym2.schema.drift import InputDrift
from mlflow_bym2.schema.geography import Moran
from mlflow_bym2.schema.reading import FileFormat

_AS_FITTED = "Default: as in the version's refresh."


class MonitorSettings(FileFormat):
    area: str | None = Field(None, description=f"Column of area ids or postcodes. {_AS_FITTED}")
    claims: Names = Field((), description=f"Column of claim counts, for each peril. {_AS_FITTED}")
    exposure: str | None = Field(None, description=f"Column of exposure. {_AS_FITTED}")
    expected: Names = Field((), description=f"Column of claims expected without geography. {_AS_FITTED}")
    period: str | None = Field(None, description=f"Column of periods or dates. {_AS_FITTED}")
    window: str | None = Field(
        None, description="Periods to use: FIRST:LAST, one period, or last:N. Default: those after the version's last."
    )
    tolerance: float = Field(
        0.10, ge=0, description="An A/E within this of 1 raises no alert, however many claims it rests on."
    )
    page: Path | None = Field(None, description="Write Evidently's report on the mix to this HTML file.")


class Watched(Experienced):
    alert: bool = Field(description="Whether A/E is beyond both the tolerance and chance.")


class Cluster(Watched):
    """Neighbouring areas that miss in the same direction. They were picked for it, so their A/E overstates the miss."""

    size: int
    areas: tuple[str, ...] = Field(description="The furthest out first; at most 20.")


class PerilExperience(Stored):
    """Bands, regions and clusters are judged at the new claims' own level, so they show the table's shape alone."""

    peril: str
    overall: Watched | None = Field(description="None where nothing says what level to expect.")
    level_from: Literal["expected", "last_period"] | None = Field(
        description="The book's --expected column, or the frequency of the last period that the version was fitted to."
    )
    bands: tuple[Watched, ...] = Field(description="The table's own bands, else deciles of its factor, lowest first.")
    regions: tuple[Watched, ...]
    clusters: tuple[Cluster, ...] = Field(description="The clearest first; at most 20.")
    moran: Moran = Field(description="Of the residuals.")


class Monitored(Result):
    """The exit status is 1 if there is any alert."""

    name: str
    version: int
    periods: tuple[str, ...]
    unrated_exposure: float = Field(description="Share of exposure in areas that are not in the table.")
    perils: tuple[PerilExperience, ...]
    mix: tuple[InputDrift, ...] = Field(description="Of exposure, against the last period of the version's inputs.")
    alerts: tuple[str, ...]
    notes: tuple[str, ...]

    @property
    def exit_status(self) -> int:
        return int(bool(self.alerts))
