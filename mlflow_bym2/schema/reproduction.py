"""What `reproduce` finds."""

from pydantic import Field

from mlflow_bym2.schema.base import Result


class Reproduced(Result):
    name: str
    version: int
    agrees: bool
    largest_gap: float = Field(description="The largest absolute difference in an area's indicated log factor.")
    differences: tuple[str, ...]

    @property
    def exit_status(self) -> int:
        return int(not self.agrees)
