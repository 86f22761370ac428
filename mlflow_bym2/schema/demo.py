"""What `demo` did."""

from pydantic import Field

from mlflow_bym2.schema.base import Result
from mlflow_bym2.schema.status import VersionStatus


class Demo(Result):
    name: str
    tracking_uri: str
    folder: str = Field(description="Holds the simulated book, its map and the exported table.")
    live: VersionStatus
    rejected: VersionStatus
    refusal: str = Field(description="What MLflow's own client was told when it tried to skip the review.")
