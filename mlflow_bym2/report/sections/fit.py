"""The fit of each part, and whether its sampler converged."""

import math
from collections.abc import Iterator

import polars as pl

from mlflow_bym2.report.blocks import Block, Cell, Figure, Figures, Heading, Section, pairs, table
from mlflow_bym2.report.charts import SERIES, THIRD, Axis, Chart, histogram
from mlflow_bym2.report.subject import Subject
from mlflow_bym2.report.wording import capitalised, figure, interval, number, percent, titled
from mlflow_bym2.schema.fit import Parameter, Part
from mlflow_bym2.schema.geography import Moran

_MEANINGS = {
    "sigma": "How much areas differ",
    "rho": "Share of that which neighbours have in common",
    "alpha": "The book's level",
}
_TRACE_POINTS = 150


def model(subject: Subject) -> Section | None:
    blocks = [block for part in subject.record.parts for block in _estimates(subject, part)]
    lead = "BYM2 gives each area a blend of its own claims and its neighbours', and learns the blend from the data."
    return Section("model", "Model", lead, blocks) if blocks else None


def _heading(subject: Subject, part: Part) -> list[Block]:
    return [Heading(capitalised(part.name))] if len(subject.record.parts) > 1 else []


def _estimates(subject: Subject, part: Part) -> Iterator[Block]:
    yield from _heading(subject, part)
    yield table(
        "Parameters",
        ["Parameter", ">Mean", ">SD", ">95% interval", ">R-hat", ">Bulk ESS", ">Tail ESS"],
        (
            [
                Cell(name, _MEANINGS.get(name, "")),
                *estimate(p),
                number(p.r_hat, 3),
                number(p.ess_bulk),
                number(p.ess_tail),
            ]
            for name, p in part.parameters.items()
        ),
    )
    decay = f"Each period counts {percent(part.decay, 0)} as much as the next" if part.decay < 1 else ""
    about = {
        "Likeness of neighbours": _moran(part.moran),
        "Likeness left after the fit": _moran(part.residual_moran),
        "Older periods": decay,
        "Gamma shape of a claim's cost": number(part.shape, 2) if part.shape else "",
    }
    yield pairs("", about.items())
    yield table(
        "Data beside what the model would simulate",
        ["Statistic", ">Observed", ">Simulated, 95%", ">p"],
        (
            [titled(c.statistic), figure(c.observed), f"{figure(c.lower)} to {figure(c.upper)}", number(c.p, 2)]
            for c in part.predictive_checks
        ),
        folded=True,
    )
    yield table(
        "Under other priors",
        ["Prior", "Method", ">Sigma", ">Rho", ">Table"],
        (
            [
                s.prior,
                s.method,
                percent(s.sigma_change, signed=True),
                number(s.rho_change, 3, signed=True),
                number(s.table_change, 4),
            ]
            for s in subject.assessment.sensitivity
            if s.part == part.name
        ),
        note="The change in each; for the table, the mean absolute change in log factor.",
    )


def estimate(p: Parameter) -> tuple[str, str, str]:
    """The mean, standard deviation and interval, each to the second digit of the standard deviation."""
    digits = min(max(1 - math.floor(math.log10(p.sd)), 0), 9) if p.sd and math.isfinite(p.sd) else 3
    return number(p.mean, digits), number(p.sd, digits), interval(p.lower, p.upper, digits)


def _moran(moran: Moran | None) -> str:
    return f"Moran's I {number(moran.i, 3)}, p {number(moran.p, 3)}" if moran else ""


def convergence(subject: Subject) -> Section | None:
    blocks = [block for part in subject.record.parts if part.rungs for block in _sampling(subject, part)]
    lead = "Independent chains should lie over one another, with no trend. R-hat near 1 says that they agree."
    return Section("convergence", "Convergence", lead, blocks) if blocks else None


def _sampling(subject: Subject, part: Part) -> Iterator[Block]:
    yield from _heading(subject, part)
    traces, effects = subject.evidence.traces, subject.evidence.effects
    figures = []
    if traces is not None:
        of_each = {name: traces.filter(part=part.name, parameter=name) for name in _MEANINGS}
        figures += [_trace(name, draws) for name, draws in of_each.items() if len(draws)]
    if effects is not None:
        own = effects.filter(part=part.name)
        for column, title in {"r_hat": "R-hat", "ess_bulk": "Bulk ESS", "mcse": "Monte Carlo error"}.items():
            if own[column].is_finite().any():
                figures.append(Figure(f"{title} of areas", histogram(f"{title} of areas", own[column], title, "Areas")))
    yield Figures(figures, across=3)
    yield table(
        "Runs of the sampler",
        ["Run", ">Chains", ">Draws", ">Tuning", ">Target", ">Divergent", ">BFMI", "Outcome"],
        (
            [
                str(place),
                *map(number, (rung.chains, rung.draws, rung.tune)),
                number(rung.target_accept, 2),
                number(rung.divergences),
                number(rung.bfmi, 2),
                Cell("Not converged", "; ".join(rung.faults), "bad") if rung.faults else Cell("Converged", tone="good"),
            ]
            for place, rung in enumerate(part.rungs, 1)
        ),
    )


def _trace(name: str, draws: pl.DataFrame) -> Figure:
    x, y = Axis.over(draws["draw"], "Draw", tight=True), Axis.over(draws["value"])
    chart = Chart(f"Draws of {name} in each chain", x, y, THIRD)
    for place, chain in enumerate(draws.sort("chain", "draw").partition_by("chain")):
        thinned = chain.gather_every(max(1, len(chain) // _TRACE_POINTS))
        chart.line(thinned["draw"], thinned["value"], SERIES[place % len(SERIES)], 0.7, 0.8)
    return Figure(f"Chains of {name}", chart.svg())
