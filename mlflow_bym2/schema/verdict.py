"""What the gates say of a version."""

from typing import Literal

from pydantic import Field

from mlflow_bym2.schema.base import Stored


class GateResult(Stored):
    status: Literal["pass", "warn", "fail", "not_applicable", "waived"]
    value: float | None = None
    threshold: float | None = None
    message: str = Field(description="What was found and, unless it passed, what to do.")
    basis: Literal["recomputed", "attested", "reproduced"] = "recomputed"
