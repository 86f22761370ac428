"""Options for the book, and what is recorded about it."""

from typing import Literal

from pydantic import Field

from mlflow_bym2.schema.base import Names, Source, Stored, source
from mlflow_bym2.schema.geography import MapSettings
from mlflow_bym2.schema.reading import FileFormat


class BookSettings(FileFormat, MapSettings):
    book: Source = source("Claims and exposure, by policy or by area: CSV, Parquet or XLSX.")
    area: str = Field("area", description="Column of area ids or postcodes.")
    claims: Names = Field(("claims",), description="Column of claim counts; repeat it for each peril.")
    exposure: str | None = Field(None, description="Column of exposure.")
    expected: Names = Field((), description="Column of claims expected by a GLM without geography, for each peril.")
    amount: Names = Field((), description="Column of claim cost, for each peril. Adds severity to the factor.")
    premium: str | None = Field(
        None, description="Column of premium before the territory factor; weights the rebasing."
    )
    period: str | None = Field(None, description="Column of years, quarters, months or dates.")
    window: str | None = Field(None, description="Periods to use, as FIRST:LAST or one period. Default: all.")
    covariate: Names = Field((), description="Column that describes the area; repeatable.")
    factor: Names = Field((), description="Rating factor of the policy, for the stage 1 GLM; repeatable.")
    successors: Source = source("Old and new ids of areas that were split, merged or retired.")


class Check(Stored):
    """One expectation or control total."""

    name: str
    success: bool
    severity: Literal["critical", "warning", "info"]
    detail: str


class SuiteResult(Stored):
    name: str
    digest: str = Field(description="SHA-256 of the suite's definition.")
    checks: tuple[Check, ...]


class BookSummary(Stored):
    """Totals are over the window, and include what could not be placed on the map."""

    rows: int
    areas_with_exposure: int
    claims: float
    exposure: float
    periods: tuple[str, ...] = Field(description="Oldest first. A book without periods has the one period 'all'.")
    perils: tuple[str, ...]
    stage_one: Literal["column", "glm", "exposure"]
    unmapped_areas: tuple[str, ...]
    unmapped_exposure: float = Field(description="Share of exposure whose area is not on the map.")
    notes: tuple[str, ...] = ()
