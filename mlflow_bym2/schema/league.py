"""BYM2 beside its challengers."""

from mlflow_bym2.schema.base import Stored


class League(Stored):
    pass
