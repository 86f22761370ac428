"""What `doctor` finds."""

from typing import Literal

from mlflow_bym2.schema.base import Result, Stored


class Diagnosis(Stored):
    check: str
    status: Literal["pass", "warn", "fail"]
    message: str


class Health(Result):
    checks: tuple[Diagnosis, ...]

    @property
    def exit_status(self) -> int:
        return int(any(check.status == "fail" for check in self.checks))
