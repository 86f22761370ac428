"""`show` and `list`: where one version stands, and what waits for whom."""

from mlflow_bym2.registry.client import connect
from mlflow_bym2.schema.status import Queue, VersionStatus


def show(name: str, version: int | None = None) -> VersionStatus:
    """The gates of a version, by default the latest, and what it still needs from whom."""
    return connect().status(name, version)


def queue() -> Queue:
    """What waits for a decision, and what is live, in every model that the caller may read."""
    return connect().queue()
