"""The committee's paper. Sections reach Typst as JSON, so nothing that a user wrote is ever read as Typst code."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from importlib.resources import files

import typst

from mlflow_bym2 import __version__
from mlflow_bym2.errors import counted
from mlflow_bym2.report.blocks import Cell, Figure, Figures, Section, Table, Text, table
from mlflow_bym2.report.dossier import Dossier
from mlflow_bym2.report.maps import still_map
from mlflow_bym2.report.sections import data, factors, fit, gates, movement, outcomes, paper, record, stability, testing
from mlflow_bym2.report.sections.history import chain_verdict
from mlflow_bym2.report.sections.summary import summary_of
from mlflow_bym2.report.subject import Subject
from mlflow_bym2.report.wording import day, instant, interval, percent, titled

_LEADING = ("submitted", "approved", "rejected", "revoked", "waived", "promoted", "rolled_back", "ratified")
_ON_PAGE_ONE = 5
_NO_OUTCOMES = Section("no-outcomes", "Outcomes by group", "Not assessed: this version was given no area profile.")


def paper_sections(dossier: Dossier) -> list[Section]:
    subject = dossier.subject
    found = [
        paper.purpose(),
        paper.method(subject),
        data.data(subject),
        gates.gates(subject, fold=False),
        record.waivers(dossier),
        replace(factors.atlas(subject), title="Maps", blocks=[_maps(subject)]),
        replace(factors.factors(subject), title="Factors and intervals"),
        factors.selection(subject),
        movement.dislocation(subject),
        stability.stability(dossier),
        testing.backtest(subject),
        testing.league(subject),
        outcomes.outcomes(subject) or _NO_OUTCOMES,
        paper.limits(subject),
        record.sign_offs(dossier),
    ]
    body = [section for section in found if section]
    numbered = {section.key: f"{place}\N{NO-BREAK SPACE}{section.title}" for place, section in enumerate(body, 1)}
    appendix = [record.record(dossier), fit.model(subject), fit.convergence(subject), data.provenance(subject)]
    return [*body, paper.regulation(numbered), *filter(None, appendix)]


def render_pdf(dossier: Dossier, sections: Sequence[Section]) -> bytes:
    subject, contents = dossier.subject, dossier.contents
    summary = summary_of(subject)
    alarms = [] if dossier.verification.ok else [Text(f"{chain_verdict(dossier.verification).headline}.", "bad")]
    document = {
        "name": contents.name,
        "version": contents.version,
        "byline": summary.byline,
        "covers": f"{dossier.dates}. Packed by {contents.made_by} on {instant(contents.made_at)}",
        "decision": [summary.verdict, *alarms, _decisions(dossier)],
        "facts": summary.facts,
        "findings": list(_findings(dossier)),
        "map": still_map(subject.shapes, subject.layers[0]),
        "sections": sections,
        "release": __version__,
    }
    template = (files("mlflow_bym2.report") / "templates" / "paper.typ").read_bytes()
    return typst.compile(template, sys_inputs={"paper": json.dumps(document, default=asdict)})


def _maps(subject: Subject) -> Figures:
    return Figures(
        [Figure(layer.name, still_map(subject.shapes, layer), layer.meaning) for layer in subject.layers[:4]]
    )


def _decisions(dossier: Dossier) -> Table:
    leading = [event for event in dossier.decisions if event.action in _LEADING]
    rows = (
        [
            Cell(titled(event.action)),
            _clipped(event.actor, 24) + ("" if event.authenticated else "*"),
            day(event.at),
            _clipped(event.reason, 140),
        ]
        for event in leading[-_ON_PAGE_ONE:]
    )
    notes = [
        *(["* The name was not authenticated."] if not all(event.authenticated for event in leading) else []),
        *([f"The last {_ON_PAGE_ONE} of {len(leading)}; see Sign-offs."] if len(leading) > _ON_PAGE_ONE else []),
    ]
    return table("", ["Decision", "By", "On", "Reason"], rows, note=" ".join(notes))


def _clipped(text: str, most: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= most else f"{line[:most]}\N{HORIZONTAL ELLIPSIS}"


def _findings(dossier: Dossier) -> Iterator[str]:
    """The summary on page one."""
    subject = dossier.subject
    factor = subject.areas["relativity"]
    reach = interval(factor.quantile(0), factor.quantile(1), 2)
    level = "" if subject.record.kind == "imported" else " The book's average is 1."
    yield f"Factors, shown on the map, run from {reach}.{level}"
    if moved := subject.dislocation:
        yield (
            f"Against {subject.against}, the book's premium changes by {percent(moved.overall, 2, signed=True)}. The "
            f"largest rise is {percent(moved.largest_rise)} and the largest fall {percent(-moved.largest_fall)}."
        )
    tests = [test for test in subject.assessment.backtests if test.split == "thinning"]
    for test in tests[:2]:
        others = {"flat": "a table with no territory", "live": "the live table"}
        against = [f"{testing.standing(test.scores[key])} {name}" for key, name in others.items() if key in test.scores]
        peril = test.peril if len(tests) > 1 else "claims"
        yield f"On held-out {peril}, the method predicted {' and '.join(against)}."
    groups = subject.assessment.outcomes
    yield (
        f"Outcomes are shown for {counted(len(groups), 'area profile')}."
        if groups
        else "Outcomes by group were not assessed."
    )
    if dossier.verification.ok:
        yield f"The record verifies: {counted(dossier.verification.events, 'event')} in one unbroken chain."
