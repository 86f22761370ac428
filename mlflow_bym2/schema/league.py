"""BYM2 beside its challengers."""

from typing import Literal

from pydantic import Field

from mlflow_bym2.schema.assessment import SplitName
from mlflow_bym2.schema.base import Stored

Challenger = Literal["flat", "credibility", "district_glm", "gam", "gbm", "kernel"]

METHODS = {
    "bym2": "BYM2",
    "flat": "Flat table",
    "credibility": "Bühlmann-Straub credibility",
    "district_glm": "District GLM",
    "gam": "GAM",
    "gbm": "GBM",
    "kernel": "Kernel smoothing",
}


class Entry(Stored):
    """One method on claims that it was not fitted to."""

    method: str = Field(description="A key of METHODS.")
    deviance: float = Field(description="Mean Poisson deviance of an area. Lower is better.")
    excess: float = Field(description="This deviance less BYM2's: above 0, BYM2 is better.")
    excess_se: float | None = Field(description="Standard error of `excess`, paired within spatial blocks.")
    gini: float
    lift: float | None
    drift: float | None = Field(
        description="Exposure-weighted mean absolute change in log factor between the windows; None with one period."
    )
    seconds: float = Field(description="CPU time of one fit, with its tuning.")


class Ranking(Stored):
    """The league table of one peril's frequency."""

    peril: str
    split: SplitName
    held_out: tuple[str, ...] = Field(description="The periods from which claims were held out.")
    claims: float = Field(description="Claims held out.")
    windows: tuple[tuple[str, ...], ...] = Field(description="The earlier and the later window of `drift`, or none.")
    decay: float = Field(1.0, description="Weight of each period relative to the next, the same for every method.")
    entries: tuple[Entry, ...] = Field(description="Lowest deviance first.")
    justified: bool = Field(description="Whether BYM2 clearly beats the simple methods, and nothing clearly beats it.")
    advice: str


class League(Stored):
    rankings: tuple[Ranking, ...]
    notes: tuple[str, ...] = ()
