"""Handing a table to a rating engine, reading it back, and scoring a file with it."""

from pathlib import Path
from typing import Literal, Self

from pydantic import AwareDatetime, Field, model_validator

from mlflow_bym2.schema.base import Names, Result, Settings, Stored
from mlflow_bym2.schema.reading import FileFormat
from mlflow_bym2.schema.status import State


class Layout(Settings):
    layout: Literal["full", "emblem", "radar"] = Field(
        "full", description="Every column, or a lookup table in the style of Emblem (log offsets) or Radar (factors)."
    )
    column: Names = Field(
        (), description="A column to write instead of the layout's, as NAME or NAME=HEADING; repeatable."
    )
    precision: int | None = Field(None, ge=1, le=15, description="Decimal places of each factor. Default: all.")
    by_band: bool = Field(False, description="One row for each band, not for each area.")
    fallbacks: bool = Field(False, description="Add the rows that scoring falls back on: retired ids and districts.")
    default_row: str | None = Field(None, min_length=1, description="Id of a last, catch-all row, such as DEFAULT.")
    default_factor: float | None = Field(None, gt=0, description="The factor of that row.")

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        if (self.default_row is None) != (self.default_factor is None):
            raise ValueError("give --default-row and --default-factor together: an unknown area has no natural factor")
        if self.by_band and (self.fallbacks or self.default_row):
            raise ValueError("--by-band writes no areas, so it takes neither --fallbacks nor --default-row")
        return self


class ExportSettings(FileFormat, Layout):
    pass


class Delivered(Result):
    """Which table a file has to do with."""

    name: str
    version: int
    state: State
    live: bool
    model_digest: str = Field(description="SHA-256 of the model's files: what an approval is bound to.")
    evidence_digest: str
    file: Path
    sha256: str = Field(description="Of that file.")


class Exported(Delivered):
    """Also the content of the sidecar."""

    sidecar: Path
    rows: int
    columns: dict[str, str] = Field(description="The heading of each column of the table that was written.")
    layout: Layout
    exported_at: AwareDatetime
    exported_by: str


class Difference(Stored):
    area: str
    kind: Literal["differs", "missing", "extra", "repeated"]
    approved: float | None
    engine: float | None


class ReadBack(Stored):
    agrees: bool
    matched: int = Field(description="Areas of the table that the engine holds at the right factor.")
    counts: dict[str, int] = Field(description="Differences of each kind.")
    largest_gap: float = Field(description="Largest relative gap between a factor and the engine's.")
    differences: tuple[Difference, ...] = Field(description="Largest first.")


class Verified(ReadBack, Delivered):
    event: int = Field(description="Its place in the ledger.")

    @property
    def exit_status(self) -> int:
        return 0 if self.agrees else 1


class ScoreSettings(FileFormat):
    version: int | None = Field(None, ge=1, description="The version to score with. Default: the live one.")
    area: str = Field("area", description="Column of area ids or postcodes.")
    unknown: Literal["error", "null"] = Field(
        "error", description="For an id that has no factor: stop, or leave the factor empty."
    )
    prefix: str = Field("", description="Put before the name of each added column.")


class Scored(Result):
    model: str
    version: int | None = Field(description="None for a model that was given by its URI or folder.")
    live: bool | None
    file: Path
    rows: int
    matches: dict[str, int] = Field(description="Rows rated by their area, its successors or its district, or unknown.")
    notes: tuple[str, ...] = ()
