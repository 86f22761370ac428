"""Options for screening area covariates by spatial panel boosting, and its result."""

from typing import Literal

from pydantic import Field

from mlflow_bym2.schema.base import Result, Settings, Stored
from mlflow_bym2.schema.book import BookSettings

MOST_STEPS = 500


class Boosting(Settings):
    effects: Literal["random", "fixed"] = Field(
        "random", description="Of the areas. Fixed effects use only what changes within an area over time."
    )
    nearest: int | None = Field(
        None, ge=1, le=30, description="Take this many nearest areas as neighbours. Default: the map's own graph."
    )
    lags: bool = Field(True, description="Also try each covariate's mean over the neighbours.")
    steps: int | None = Field(
        None, ge=1, le=10_000, description=f"Boosting steps. Default: the best of {MOST_STEPS} on held-out blocks."
    )
    blocks: int = Field(10, ge=3, le=50, description="Contiguous blocks of areas, each held out in turn.")
    deselect: float = Field(
        0.01, ge=0, lt=1, description="Drop a column that gives no more than this share of the fall in error."
    )
    seed: int = Field(0, ge=0, lt=2**63, description="The same seed gives the same blocks.")


class ScreenSettings(Boosting, BookSettings):
    name: str = Field("screen", min_length=1, max_length=200, description="The model whose experiment takes the run.")
    response: str | None = Field(
        None, description="Column of a continuous response, one row an area and period, to use instead of claims."
    )


class SpatialErrors(Stored):
    """u = u1 + u2, where the area's u1 = rho1 W u1 + mu and each period's u2 = rho2 W u2 + v."""

    rho1: float | None = Field(None, description="None with fixed effects, one period, or no lasting area effect.")
    rho2: float
    sigma2_mu: float | None = Field(None, description="Variance of mu, for the standardised response.")
    sigma2_v: float


class Candidate(Stored):
    """A covariate. Coefficients are in standard deviations of the response for one of the covariate; 0 if dropped."""

    name: str
    coefficient: float
    lag_coefficient: float = Field(description="Of its mean over the neighbours.")
    to_own_units: float = Field(description="Turns a coefficient into units of the response for one of the covariate.")
    share: float = Field(description="Of the fall in error before deselection, its lag's included.")
    gain: float | None = Field(None, description="Share of held-out error that it removes after those chosen above it.")
    gain_se: float | None = Field(None, description="Standard error of the gain, paired by block.")
    verdict: Literal["use", "unconfirmed", "dropped", "absorbed"]


class Screen(Stored):
    response: str
    areas: int
    periods: int
    errors: SpatialErrors
    steps: int
    constant: float
    candidates: tuple[Candidate, ...] = Field(description="Largest share first.")
    held_out_error: tuple[float, ...] = Field((), exclude=True, description="After each step, relative to step 0.")


class Screening(Result):
    covariates: tuple[str, ...] = Field(description="Those worth giving to `refresh`: used for any response.")
    screens: tuple[Screen, ...] = Field(description="One for each peril, or for the response.")
    notes: tuple[str, ...]
    run_id: str
