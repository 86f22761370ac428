"""Whether the table predicts, how much it rests on its priors, and whom it falls on."""

from typing import Literal

from pydantic import Field

from mlflow_bym2.schema.base import Names, Settings, Source, Stored, source
from mlflow_bym2.schema.geography import Moran

SplitName = Literal["thinning", "out_of_time", "spatial_blocks", "random_folds"]

SPLITS: dict[SplitName, str] = {
    "thinning": "A fifth of the claims, held out at random",
    "out_of_time": "The last period, predicted from the earlier ones",
    "spatial_blocks": "Whole regions, predicted from the rest of the map",
    "random_folds": "Scattered areas, predicted from their neighbours",
}

ABOUT_AREAS = "These figures describe areas, not the people who live or buy cover in them."


class AssessmentSettings(Settings):
    decay: float | None = Field(
        None,
        gt=0,
        le=1,
        description="Weight of each period relative to the next; 1 pools them plainly. Default: chosen by back-test.",
    )
    folds: int = Field(5, ge=0, le=20, description="Spatial and random folds of the back-test; under 2 for none.")
    imported_through: str | None = Field(
        None, description="Last period that an imported live table was fitted to, so that it is tested on later ones."
    )
    profile: Source = source("Area profile (deprivation, ethnicity shares, age) for outcomes by group.")
    profile_column: Names = Field((), description="Column of the profile; repeatable. Default: every numeric one.")
    fairness_review: str | None = Field(
        None, max_length=20_000, description="Written review of the outcomes by group, for the fairness gate."
    )


class Interval(Stored):
    """An estimate with its 95% bounds."""

    value: float
    lower: float | None = None
    upper: float | None = None


class Experienced(Stored):
    """Actual against expected claims in a group of areas."""

    label: str
    claims: float
    expected: float
    ratio: Interval = Field(description="A/E.")


class Score(Stored):
    """One table on held-out claims, scaled to their total."""

    deviance: float = Field(description="Mean Poisson deviance of an area. Lower is better.")
    excess: float = Field(description="This deviance less the reference table's: above 0, the reference is better.")
    excess_se: float | None = Field(description="Standard error of `excess`, paired within spatial blocks.")
    gini: float = Field(description="Of claims, with areas ordered by factor and weighted by stage 1.")
    lift: float | None = Field(description="Frequency in the top decile of factors over that in the bottom one.")
    coverage: float = Field(description="Share of areas whose claims are inside the 95% predictive interval.")
    deciles: tuple[Experienced, ...] = Field(description="By factor, lowest first. A flat table has one.")


class Backtest(Stored):
    """One peril's frequency on one split. 'model' is this version's method, refitted without the held-out claims."""

    peril: str
    split: SplitName
    periods: tuple[str, ...] = Field(description="Those from which claims were held out.")
    claims: float = Field(description="Claims held out.")
    scores: dict[str, Score] = Field(description="'model' (the reference), 'flat' and, where it can be scored, 'live'.")
    live_digest: str | None = Field(None, description="Identifies the table that was scored as 'live'.")
    handicap: float = Field(0.0, description="Deviance that the refit should lose by lacking the held-out claims.")
    residual_moran: Moran | None = Field(None, description="Of the held-out residuals, on the thinning split.")


class Sensitivity(Stored):
    """How one part's posterior moves under another prior."""

    part: str
    prior: str
    method: Literal["reweighted", "refitted"]
    pareto_k: float | None
    sigma_change: float | None = Field(description="Relative change in the mean of sigma.")
    rho_change: float | None = Field(description="Change in the mean of rho.")
    table_change: float | None = Field(description="Exposure-weighted mean absolute change in log factor.")


class NoiseDrift(Stored):
    """The drift against an earlier version that the randomness of claims would give if no risk had changed."""

    against: int
    digest: str = Field(description="Identifies that version's table.")
    weighted: float
    sd: float = Field(description="Standard deviation of that drift from one simulated history to another.")


class ChangedArea(Stored):
    area: str
    ratio: float = Field(description="A/E in the later periods over A/E in the earlier ones.")
    q: float = Field(description="The lowest false-discovery rate at which the area is listed.")


class RealChange(Stored):
    """Areas whose own frequency changed by more than chance allows."""

    peril: str
    earlier: tuple[str, ...]
    later: tuple[str, ...]
    false_discovery_rate: float
    tested: int
    found: int
    areas: tuple[ChangedArea, ...] = Field(description="The clearest first; at most 500.")


class Quintile(Stored):
    """About a fifth of the exposure, by the profile column's value."""

    lowest: float
    highest: float
    areas: int
    exposure: float
    factor: Interval = Field(description="Mean indicated factor.")
    deployed: float = Field(description="Mean deployed factor.")
    change: Interval | None = Field(description="Mean indicated factor over the mean live factor, less 1.")
    experience: Experienced = Field(
        description="Claims, weighted by period as in the fit, against those that it expects."
    )


class Outcomes(Stored):
    column: str
    covered: float = Field(description="Share of exposure in areas that have a value.")
    quintiles: tuple[Quintile, ...]


class Assessment(Stored):
    backtests: tuple[Backtest, ...] = ()
    sensitivity: tuple[Sensitivity, ...] = ()
    noise: tuple[NoiseDrift, ...] = ()
    changes: tuple[RealChange, ...] = ()
    outcomes: tuple[Outcomes, ...] = ()
    notes: tuple[str, ...] = Field((), description="What was not tested, and why.")
