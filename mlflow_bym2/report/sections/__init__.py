"""The sections of a version's report, in order. One that has nothing to show returns None."""

from mlflow_bym2.report.blocks import Section
from mlflow_bym2.report.sections import data, factors, fit, gates, movement, outcomes, testing
from mlflow_bym2.report.subject import Subject

_SECTIONS = (
    gates.gates,
    factors.atlas,
    factors.factors,
    movement.dislocation,
    factors.selection,
    testing.backtest,
    testing.league,
    outcomes.outcomes,
    fit.model,
    fit.convergence,
    data.data,
    gates.sign_offs,
    data.provenance,
)


def sections_of(subject: Subject) -> list[Section]:
    return [section for build in _SECTIONS if (section := build(subject))]
