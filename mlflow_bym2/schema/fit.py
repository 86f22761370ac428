"""Options for the model and its sampler, and what is recorded about a fit."""

from typing import Literal

from pydantic import Field

from mlflow_bym2.schema.base import Settings, Stored
from mlflow_bym2.schema.geography import Moran


class Priors(Settings):
    sigma_scale: float = Field(1.0, gt=0, description="Prior: sigma ~ HalfNormal(this).")
    rho_a: float = Field(0.5, ge=0.5, description="Prior: rho ~ Beta(this, rho-b).")
    rho_b: float = Field(0.5, ge=0.5, description="Prior: rho ~ Beta(rho-a, this).")
    coefficient_scale: float = Field(
        1.0, gt=0, description="Prior: the level and each standardised coefficient ~ Normal(0, this)."
    )
    own_level: int | None = Field(
        None, ge=1, description="Give each separate component of at least this many areas its own level."
    )


class Sampling(Settings):
    seed: int = Field(0, ge=0, lt=2**63, description="The same seed gives the same table.")
    chains: int = Field(4, ge=1, le=16, description="NUTS chains.")
    draws: int = Field(1000, ge=10, le=20_000, description="Draws kept from each chain.")
    tune: int = Field(100, ge=10, le=20_000, description="Tuning steps of each chain.")
    target_accept: float | None = Field(
        None, gt=0, lt=1, description="Acceptance rate that sets the step size. Default: by the size of the map."
    )
    escalate: bool = Field(True, description="Sample again, harder, when convergence is poor.")


class Parameter(Stored):
    """A scalar's posterior. An approximate fit has no diagnostics."""

    mean: float | None
    sd: float | None
    lower: float | None
    upper: float | None
    r_hat: float | None = None
    ess_bulk: float | None = None
    ess_tail: float | None = None
    mcse: float | None = None


class Rung(Stored):
    """One run of the sampler. The last rung of a part gave its draws."""

    chains: int
    draws: int
    tune: int
    target_accept: float
    divergences: int
    bfmi: float | None = Field(description="Of the worst chain.")
    gradients_per_draw: float
    faults: tuple[str, ...] = Field((), description="Why this rung did not converge.")


class PredictiveCheck(Stored):
    """A statistic of the data beside its posterior predictive distribution."""

    statistic: str
    observed: float
    lower: float
    upper: float
    p: float = Field(description="Share of replicates at or above the observed value.")


class Part(Stored):
    """The fit of one peril's frequency or severity. Its per-area results are in the `effects` table."""

    name: str
    peril: str
    measure: Literal["frequency", "severity"]
    parameters: dict[str, Parameter] = Field(description="sigma, rho, alpha, and beta[COVARIATE] in its own units.")
    rungs: tuple[Rung, ...]
    moran: Moran | None = Field(None, description="Of the residuals before the fit.")
    residual_moran: Moran | None = Field(None, description="Of the residuals after the fit.")
    predictive_checks: tuple[PredictiveCheck, ...] = ()
    shape: float | None = Field(None, description="Of severity: the Gamma shape of one claim's cost.")
    decay: float = Field(1.0, description="Weight of each period relative to the one after it.")
