"""Whether the table predicts claims that it has not seen."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
from pydantic import ValidationError

from mlflow_bym2.report.blocks import Block, Figure, Figures, Heading, Points, Section, Text, table
from mlflow_bym2.report.charts import HALF, THIRD, WIDE, Axis, Chart
from mlflow_bym2.report.sections.summary import span
from mlflow_bym2.report.subject import Subject
from mlflow_bym2.report.wording import capitalised, day, number, percent
from mlflow_bym2.schema.assessment import SPLITS, Backtest, Interval, Score
from mlflow_bym2.schema.league import METHODS, Entry, League, Ranking

_TABLES = {"model": "This method", "live": "Live table", "flat": "No territory"}


def backtest(subject: Subject) -> Section | None:
    assessment = subject.assessment
    perils = dict.fromkeys(test.peril for test in assessment.backtests)
    blocks: list[Block] = []
    for peril in perils:
        blocks += [Heading(capitalised(peril))] if len(perils) > 1 else []
        blocks += _peril([test for test in assessment.backtests if test.peril == peril])
    blocks += [Points(assessment.notes)] if assessment.notes else []
    lead = "The method is refitted without some of the claims, and then scored on them."
    return Section("backtest", "Back-test", lead, blocks) if blocks else None


def _peril(tests: Sequence[Backtest]) -> Iterator[Block]:
    rows = [
        [
            SPLITS[test.split] if name == "model" else "",
            title,
            *_scores(test.scores[name], reference=name == "model"),
            percent(test.scores[name].coverage),
        ]
        for test in tests
        for name, title in _TABLES.items()
        if name in test.scores
    ]
    note = (
        "Lower deviance is better. Excess is a table's deviance less this method's, with its standard error: above 0, "
        "this method predicted better. Coverage is the share of areas inside their 95% predictive interval."
    )
    if any(test.split == "out_of_time" and "live" in test.scores for test in tests):
        note += " Without its last period, this method may have fewer periods to learn from than the live table had."
    yield table("", ["Held out", "Table", ">Deviance", ">Excess", ">Gini", ">Lift", ">Coverage"], rows, note=note)
    across, size = {1: (1, WIDE), 3: (3, THIRD)}.get(len(tests), (2, HALF))
    yield Figures([_deciles(test, size) for test in tests], across)


def _scores(score: Score | Entry, *, reference: bool) -> list[str]:
    excess = "" if reference else f"{number(score.excess, 3, signed=True)} ± {number(score.excess_se, 3)}"
    return [number(score.deviance, 3), excess, number(score.gini, 3), number(score.lift, 2)]


def standing(other: Score) -> str:
    """How this method did beside another table, in words. A difference counts from two standard errors."""
    if other.excess_se is None or abs(other.excess) < 2 * other.excess_se:
        return "about as well as"
    return "better than" if other.excess > 0 else "worse than"


def league(subject: Subject) -> Section | None:
    found, source = subject.record.league, ""
    for event in (event for event in subject.events if event.action == "compared"):
        with suppress(ValidationError):
            found = League.model_validate(event.details.get("league"))
            source = f" Attached by {event.actor} on {day(event.at)}."
    if not found:
        return None
    blocks: list[Block] = []
    for ranking in found.rankings:
        blocks += [Heading(capitalised(ranking.peril))] if len(found.rankings) > 1 else []
        blocks += [Text(ranking.advice, "good" if ranking.justified else "caution"), _ranking(ranking)]
    lead = "BYM2 beside other ways to make the table, each scored on claims that it was not fitted to."
    return Section("league", "League table", lead + source, [*blocks, Points(found.notes)])


def _ranking(ranking: Ranking) -> Block:
    rows = (
        [METHODS.get(e.method, e.method), *_scores(e, reference=e.method == "bym2"), number(e.drift, 3)]
        for e in ranking.entries
    )
    note = "Best first. Excess is a method's deviance less BYM2's, with its standard error."
    if ranking.windows:
        note += f" Drift is how far its table moves between {' and '.join(map(span, ranking.windows))}."
    headers = ["Method", ">Deviance", ">Excess", ">Gini", ">Lift", ">Drift"]
    return table(f"{SPLITS[ranking.split]}: {number(ranking.claims)} claims", headers, rows, note=note)


def _deciles(test: Backtest, size: tuple[int, int]) -> Figure:
    deciles = test.scores["model"].deciles
    x = Axis.of([decile.label for decile in deciles], "Decile of the factor, lowest first")
    ratios = [decile.ratio for decile in deciles]
    chart = intervals(
        "Actual over expected claims by decile", x, ratios, "Actual / expected, with 95% interval", 1, size
    )
    return Figure(f"Held out: {SPLITS[test.split].partition(',')[0].lower()}", chart.svg())


def intervals(
    description: str, x: Axis, values: Sequence[Interval], title: str, reference: float, size: tuple[int, int] = HALF
) -> Chart:
    """Estimates with their bounds, about a reference line."""
    middle, lower, upper = np.array([(v.value, v.lower, v.upper) for v in values], float).reshape(-1, 3).T
    y, places = Axis.over([*middle, *lower, *upper, reference], title), range(len(values))
    return Chart(description, x, y, size).level(reference).whiskers(places, lower, upper).dots(places, middle)
