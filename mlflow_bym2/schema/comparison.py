"""Options and result of `compare`."""

from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from mlflow_bym2.schema.assessment import AssessmentSettings
from mlflow_bym2.schema.base import ONE_OR_MANY, Result
from mlflow_bym2.schema.book import BookSettings
from mlflow_bym2.schema.fit import Priors
from mlflow_bym2.schema.league import METHODS, Challenger, League
from mlflow_bym2.schema.selection import SelectionRules
from mlflow_bym2.schema.status import VersionStatus


class CompareSettings(AssessmentSettings, SelectionRules, Priors, BookSettings):
    name: str = Field("", max_length=200, description="The registered model, in whose experiment the runs are logged.")
    seed: int = Field(0, ge=0, lt=2**63, description="The same seed gives the same league table.")
    challenger: Annotated[tuple[str, ...], ONE_OR_MANY] = Field(
        (),
        description="Run district_glm, gam, gbm or kernel beside flat and credibility; repeatable. Default: all.",
    )
    adopt: Challenger | None = Field(None, description="Register this challenger's table as a draft of --name.")
    attach: int | None = Field(
        None, ge=1, description="Put the league table in the ledger of this version of --name, for its reviewers."
    )

    @field_validator("challenger")
    @classmethod
    def _known(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if not set(names) <= set(METHODS):
            raise ValueError(f"choose from {', '.join(name for name in METHODS if name != 'bym2')}")
        return names

    @model_validator(mode="after")
    def _adoptable(self) -> Self:
        if (self.adopt or self.attach) and not self.name:
            raise ValueError("--adopt and --attach need --name")
        if self.adopt and self.amount:
            raise ValueError("challengers model claim frequency alone, so --adopt cannot take --amount")
        return self


class Comparison(League, Result):
    """The exit status is 1 only if an adopted table is blocked by a gate."""

    run_id: str
    adopted: VersionStatus | None = None

    @property
    def exit_status(self) -> int:
        return self.adopted.exit_status if self.adopted else 0
