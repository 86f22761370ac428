"""The rules that turn an indicated table into the deployed one, and what they did."""

from mlflow_bym2.schema.base import Settings, Stored


class SelectionRules(Settings):
    pass


class SelectionSummary(Stored):
    scale: float = 1.0
