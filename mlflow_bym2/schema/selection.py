"""The rules that turn an indicated table into the deployed one, and what they did."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from mlflow_bym2.schema.base import ONE_OR_MANY, Settings, Source, Stored, defaults, source
from mlflow_bym2.schema.reading import FileFormat


def _fraction(value: object) -> object:
    return float(value.strip()[:-1]) / 100 if isinstance(value, str) and value.strip().endswith("%") else value


Fraction = Annotated[float, BeforeValidator(_fraction)]


class SelectionRules(Settings):
    cap: Fraction | None = Field(None, ge=0, le=1, description="Largest rise from the live factor: 0.1 is 10%.")
    collar: Fraction | None = Field(
        None, ge=0, le=1, description="Largest fall from the live factor: 0.1 is 10%. Default: the cap."
    )
    floor: float | None = Field(None, gt=0, description="Lowest factor.")
    ceiling: float | None = Field(None, gt=0, description="Highest factor.")
    overrides: Source = source("Factors set by judgement, with the columns area, relativity and reason.")
    exempt_overrides: bool = Field(False, description="Let overrides stand outside the cap, collar, floor and ceiling.")
    significant_only: bool = Field(False, description="Move an area only where its interval excludes the live factor.")
    rebase_live: bool = Field(
        False, description="Measure change from the live table rebased to a mean of 1; the base rate takes the rest."
    )
    bands: int | None = Field(None, ge=1, le=200, description="Group the areas into at most this many factors.")
    hysteresis: Fraction = Field(
        0.02,
        ge=0,
        lt=1,
        description="How far past its live band's edge an area must be to leave it; 0 draws new bands.",
    )
    decimals: int | None = Field(None, ge=1, le=10, description="Round each factor to this many decimal places.")

    @model_validator(mode="after")
    def _floor_is_below_ceiling(self) -> Self:
        if self.floor and self.ceiling and self.floor > self.ceiling:
            raise ValueError(f"--floor {self.floor:g} is above --ceiling {self.ceiling:g}")
        return self


class SelectSettings(FileFormat, SelectionRules):
    suite: Annotated[tuple[Source, ...], ONE_OR_MANY] = source(
        "Your own Great Expectations suite for the table, as JSON; repeatable.", ()
    )


class ImportSettings(FileFormat):
    table: Source = source("The table that is charged today: CSV, Parquet or XLSX.")
    name: str = Field(min_length=1, max_length=200, description="The registered model.")
    area: str = Field("area", description="Column of area ids.")
    relativity: str = Field("relativity", description="Column of factors.")
    ln_offset: str | None = Field(None, description="Column of log factors, to read instead of factors.")
    default_row: str | None = Field(None, description="Id of the engine's catch-all row, which is left out.")


class Band(Stored):
    band: int
    relativity: float
    areas: int
    weight: float = Field(description="Share of the book.")


class SelectionSummary(Stored):
    rules: SelectionRules = defaults(SelectionRules)
    against: int | None = Field(None, description="The live version from which changes were limited.")
    scale: float = Field(
        1.0, description="Multiplies each selected factor, but for overrides, before caps and rounding."
    )
    off_balance: float = Field(0.0, description="Share by which the deployed table changes the book's total.")
    steps: dict[str, int] = Field({}, description="Areas that each rule touched.")
    bands: tuple[Band, ...] = ()
    notes: tuple[str, ...] = ()


class ChangeBand(Stored):
    """The areas whose factor changes by more than `lower` and at most `upper`. None is no limit."""

    label: str
    lower: float | None
    upper: float | None
    areas: int
    exposure: float = Field(description="Share of exposure.")
    premium: float = Field(description="Share of premium at the live factors; of expected cost, where none was given.")


class Mover(Stored):
    area: str
    live: float
    relativity: float
    change: float = Field(description="relativity / live - 1.")
    exposure: float | None
    own: float | None = Field(description="The part of the change that the area's own claims ask for.")
    neighbours: float | None = Field(description="The part that comes from its neighbours, covariates and the book.")
    selection: float = Field(description="The part that selection added. The three parts add up to the change.")
    reason: str | None


class Dislocation(Stored):
    """What policyholders would see: the deployed factor against the one that is charged now."""

    areas: int = Field(description="Areas that have a live factor.")
    new_areas: int
    overall: float = Field(description="Change in the book's premium.")
    largest_rise: float
    largest_fall: float
    bands: tuple[ChangeBand, ...]
    movers: tuple[Mover, ...] = Field(description="The largest changes among areas with exposure.")
