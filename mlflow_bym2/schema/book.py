"""Options for the book, and what is recorded about it."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from mlflow_bym2.schema.base import ONE_OR_MANY, Names, Result, Source, Stored, source
from mlflow_bym2.schema.geography import MapSettings, MapSummary
from mlflow_bym2.schema.reading import FileFormat


class BookSettings(FileFormat, MapSettings):
    book: Source = source("Claims and exposure, by policy or by area: CSV, Parquet or XLSX.")
    area: str = Field("area", description="Column of area ids or postcodes.")
    claims: Names = Field(("claims",), description="Column of claim counts; repeat it for each peril.")
    exposure: str | None = Field(
        None, description="Column of exposure. Default: the column named exposure, else the expected claims."
    )
    expected: Names = Field((), description="Column of claims expected by a GLM without geography, for each peril.")
    amount: Names = Field((), description="Column of claim cost, for each peril. Adds severity to the factor.")
    expected_severity: Names = Field(
        (), description="Column of the cost of one claim that a GLM without geography expects, for each peril."
    )
    large_loss: Annotated[tuple[PositiveFloat, ...], ONE_OR_MANY] = Field(
        (), description="Cap on the cost of a claim, once or for each peril. The excess is spread over the book."
    )
    premium: str | None = Field(
        None, description="Column of premium before the territory factor; weights the rebasing."
    )
    period: str | None = Field(None, description="Column of years, quarters, months or dates.")
    period_length: Literal["year", "half", "quarter", "month"] | None = Field(
        None, description="Pool dates or shorter periods into calendar periods of this length."
    )
    window: str | None = Field(
        None, description="Periods to use: FIRST:LAST, one period, or last:N for the latest N. Default: all."
    )
    covariate: Names = Field((), description="Column that describes the area; repeatable.")
    covariate_file: Source = source("Table of covariates by area. Others are sought in the book, then on the map.")
    factor: Names = Field((), description="Rating factor of the policy, for the stage 1 GLM; repeatable.")
    categorical: Names = Field((), description="A --factor whose numbers are codes with no order; repeatable.")
    level: Literal["sector", "district"] | None = Field(
        None, description="Merge the map's and the book's UK postcodes to this level. Default: the map's own."
    )
    successors: Source = source("Old and new ids of areas that were split, merged or retired.")
    suite: Annotated[tuple[Source, ...], ONE_OR_MANY] = source(
        "Your own Great Expectations suite, as JSON; repeatable.", ()
    )
    control_total: Names = Field((), description="COLUMN=TOTAL that the window must meet within 0.1%; repeatable.")
    control_file: Source = source("Control totals under the book's column names, in one row or by period.")

    @model_validator(mode="after")
    def _agree(self) -> Self:
        perils = len(self.claims)
        if not perils:
            raise ValueError("--claims is required")
        paired = {"--expected": self.expected, "--amount": self.amount, "--expected-severity": self.expected_severity}
        for option, given in paired.items():
            if len(given) not in (0, perils):
                raise ValueError(f"give {option} once for each --claims, in the same order: {perils}, not {len(given)}")
        if self.large_loss and (not self.amount or len(self.large_loss) not in (1, perils)):
            raise ValueError("--large-loss needs --amount, and is given once or once for each")
        if self.expected_severity and not self.amount:
            raise ValueError("--expected-severity needs --amount")
        if (self.expected or self.expected_severity) and self.factor:
            raise ValueError("stage 1 is either a column (--expected) or a GLM (--factor), not both")
        if (self.window or self.period_length) and not self.period:
            raise ValueError("--window and --period-length need --period")
        if not set(self.categorical) <= set(self.factor):
            raise ValueError("each --categorical must also be a --factor")
        return self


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
    target: Literal["book", "graph", "table"] = Field("book", description="What the suite was run on.")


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


class PeriodTotals(Stored):
    """One peril in one period, with what could not be placed on the map."""

    period: str
    peril: str
    exposure: float
    claims: float
    amount: float | None = Field(description="Claim cost before any cap.")


class Checked(Result):
    """What `check` read. The exit status is 1 if a critical expectation or a control total is not met."""

    areas: int = Field(description="Areas that would get a factor.")
    claims: int
    exposure: float
    edges: int
    components: int
    totals: tuple[PeriodTotals, ...]
    book: BookSummary
    map: MapSummary
    validation: tuple[SuiteResult, ...]

    @property
    def exit_status(self) -> int:
        return int(any(not c.success and c.severity == "critical" for suite in self.validation for c in suite.checks))
