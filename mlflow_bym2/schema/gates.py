"""The part of a model's policy that the gates read. docs/gates.md gives the reason for each default."""

from typing import Literal, Self, get_args

from pydantic import Field, model_validator

from mlflow_bym2.schema.base import Settings, defaults

GateName = Literal[
    "integrity",
    "data_quality",
    "unmapped_exposure",
    "area_coverage",
    "data_volume",
    "spatial_signal",
    "convergence",
    "drift",
    "method_change",
    "experience",
    "residual_autocorrelation",
    "prior_sensitivity",
    "backtest",
    "off_balance",
    "dislocation",
    "fairness",
]
Input = Literal["exposure", "expected", "amount", "premium", "period", "control_totals"]


def _all_but(*names: str) -> tuple[GateName, ...]:
    return tuple(name for name in get_args(GateName) if name not in names)


class Listed(Settings):
    """The gates of each kind of version. A selection takes its parent's, and `integrity` applies whatever is listed."""

    bym2: tuple[GateName, ...] = _all_but("fairness")
    challenger: tuple[GateName, ...] = _all_but("fairness", "spatial_signal", "convergence", "prior_sensitivity")
    imported: tuple[GateName, ...] = ("integrity",)


class _Ceilings(Settings):
    warn: float
    fail: float

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.warn > self.fail:
            raise ValueError(f"warn ({self.warn}) must not be above fail ({self.fail})")
        return self


class UnmappedLimits(_Ceilings):
    warn: float = Field(0.005, ge=0, le=1, description="Share of exposure that is not on the map.")
    fail: float = Field(0.02, ge=0, le=1, description="The same, to fail.")


class VolumeLimits(Settings):
    warn_claims: float = Field(500, ge=0, description="Warn under this many claims of any peril.")
    warn_areas: int = Field(200, ge=0, description="Warn under this many areas with exposure.")
    fail_areas: int = Field(50, ge=0, description="Fail under this many areas with exposure.")


class SignalLimits(Settings):
    p: float = Field(0.05, gt=0, le=1, description="Warn unless Moran's I is positive with a p-value under this.")


class ConvergenceLimits(Settings):
    chains: int = Field(4, ge=2, description="Fewest chains.")
    divergences: int = Field(0, ge=0, description="Most divergent draws.")
    bfmi: float = Field(0.3, ge=0, description="Least BFMI of the worst chain.")
    r_hat: float = Field(1.01, ge=1, description="Highest R-hat of each scalar, and of `area_share` of the areas.")
    ess: float = Field(400, ge=0, description="Least bulk and tail effective sample size of each scalar.")
    area_share: float = Field(0.99, ge=0, le=1, description="Share of areas that must meet `r_hat`.")
    area_r_hat: float = Field(1.05, ge=1, description="Highest R-hat of any area.")
    mcse: float = Field(0.01, ge=0, description="Highest Monte Carlo error of a log factor, unless it is under...")
    mcse_share: float = Field(0.05, ge=0, description="...this share of its posterior standard deviation.")


class DriftLimits(_Ceilings):
    warn: float = Field(0.07, ge=0, description="Exposure-weighted mean absolute change in log factor.")
    fail: float = Field(0.12, ge=0, description="The same, to fail.")
    warn_noise: float = Field(1.3, ge=0, description="Raise `warn` to this many times the drift of noise; 0 never.")
    fail_noise: float = Field(1.8, ge=0, description="Raise `fail` to this many times the drift of noise; 0 never.")
    region: float = Field(0.2, ge=0, description="Mean change in log factor of a region that is far out of line.")
    region_z: float = Field(5, ge=0, description="How far out of line, in robust standard deviations over regions.")


class ExperienceLimits(Settings):
    frequency: float = Field(1.2, ge=1, description="Ratio, either way, of a period's frequency to every other's.")
    dispersion: float = Field(1.3, ge=1, description="Ratio of a period's dispersion to the others' median.")
    zeros: float = Field(1.5, ge=1, description="Ratio of a period's areas without a claim to the number foreseen.")
    region_exposure: float = Field(1.33, ge=1, description="Ratio, either way, of a region's growth to the median's.")
    region_frequency: float = Field(2, ge=1, description="The same for the change in a region's frequency.")
    z: float = Field(4, ge=0, description="Standard errors that each departure must also exceed.")


class ResidualLimits(Settings):
    i: float = Field(0.05, ge=0, description="Warn on a Moran's I of held-out residuals above this...")
    p: float = Field(0.01, gt=0, le=1, description="...with a p-value under this.")


class SensitivityLimits(Settings):
    rho: float = Field(0.10, ge=0, description="Change in the mean of rho.")
    sigma: float = Field(0.10, ge=0, description="Relative change in the mean of sigma.")
    table: float = Field(0.01, ge=0, description="Exposure-weighted mean absolute change in log factor.")


class BacktestLimits(Settings):
    fail: float = Field(2.5, ge=0, description="Standard errors by which the live or a flat table may do better.")


class OffBalanceLimits(Settings):
    fail: float = Field(0.001, ge=0, description="Change in the book's total, up or down.")


class DislocationLimits(Settings):
    change: float = Field(0.15, ge=0, description="A move in the deployed factor, up or down, that counts as large.")
    warn: float = Field(0.10, ge=0, le=1, description="Share of exposure with a large move.")


class GatePolicy(Settings):
    listed: Listed = defaults(Listed)
    suites: dict[str, str] = Field(
        {"book": "*", "graph": "*", "table": "*"},
        description="Suites that must have run, each with the SHA-256 of its definition, or '*' for any.",
    )
    required_inputs: tuple[Input, ...] = Field((), description="Inputs that a refresh must have been given.")
    allowed_covariates: tuple[str, ...] | Literal["*"] = Field(
        "*", description="The only area covariates that may be used, or '*' for any."
    )
    unmapped_exposure: UnmappedLimits = defaults(UnmappedLimits)
    data_volume: VolumeLimits = defaults(VolumeLimits)
    spatial_signal: SignalLimits = defaults(SignalLimits)
    convergence: ConvergenceLimits = defaults(ConvergenceLimits)
    drift: DriftLimits = defaults(DriftLimits)
    experience: ExperienceLimits = defaults(ExperienceLimits)
    residual_autocorrelation: ResidualLimits = defaults(ResidualLimits)
    prior_sensitivity: SensitivityLimits = defaults(SensitivityLimits)
    backtest: BacktestLimits = defaults(BacktestLimits)
    off_balance: OffBalanceLimits = defaults(OffBalanceLimits)
    dislocation: DislocationLimits = defaults(DislocationLimits)
