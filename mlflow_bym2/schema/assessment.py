"""Whether the table predicts, how much it rests on its priors, and whom it falls on."""

from mlflow_bym2.schema.base import Settings, Source, Stored, source


class AssessmentSettings(Settings):
    profile: Source = source("Area profile (deprivation, ethnicity shares, age) for outcomes by group.")


class Assessment(Stored):
    pass
