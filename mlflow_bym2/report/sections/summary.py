"""What a reader needs first: the verdict, what is still needed, and a few figures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mlflow_bym2.errors import counted
from mlflow_bym2.rating.dislocation import changes, share_moving
from mlflow_bym2.report.blocks import Cell, Fact, Facts, Text, Tone, Verdict
from mlflow_bym2.report.subject import Subject
from mlflow_bym2.report.wording import day, instant, listed, number, percent, spoken
from mlflow_bym2.schema.league import METHODS
from mlflow_bym2.schema.record import Record
from mlflow_bym2.schema.status import State, VersionStatus, VersionSummary

LARGE_MOVE = 0.1

_STATE_TONES: dict[State, Tone] = {
    "draft": "quiet", "submitted": "info", "approved": "good", "rejected": "bad", "live": "good", "retired": "quiet",
}  # fmt: skip


@dataclass(frozen=True)
class Summary:
    state: Cell | None
    byline: str
    verdict: Verdict
    notices: Sequence[Text]
    facts: Facts


def summary_of(subject: Subject) -> Summary:
    record, status = subject.record, subject.status
    notices = [Text(notice, "caution") for notice in (status.notices if status else ())]
    return Summary(
        state_cell(status.state) if status else None,
        f"{origin(record)} by {record.author} on {instant(record.created_at)}",
        verdict_of(status) if status else Verdict("quiet", "Not registered", "No gate has judged this table."),
        notices,
        Facts(list(_facts(subject))),
    )


def state_cell(state: State) -> Cell:
    return Cell(state.capitalize(), tone=_STATE_TONES[state])


def gate_names(gates: Sequence[str]) -> str:
    return listed(gate.replace("_", " ") for gate in gates)


def failing(version: VersionSummary) -> str:
    return f"Fails {gate_names(version.failing)}" if version.failing else ""


def origin(record: Record) -> str:
    return {
        "bym2": "Fitted with BYM2",
        "preview": "Approximated, as a preview,",
        "selection": f"Selected from version {record.parent.version}" if record.parent else "Selected",
        "challenger": f"Fitted with a challenger ({METHODS.get(record.method, record.method)})",
        "imported": "Imported, with no model evidence,",
    }[record.kind]


def verdict_of(status: VersionStatus) -> Verdict:
    tone, headline = _headline(status)
    return Verdict(tone, headline, tally(status), [f"Still needed: {spoken(need.text)}" for need in status.needs])


def _headline(status: VersionStatus) -> tuple[Tone, str]:
    if status.state == "live":
        return "good", f"Live since {instant(status.live_since)}"
    if status.state == "retired":
        return "quiet", "Retired: this table is no longer live"
    if status.state == "rejected":
        return "bad", "Rejected: this table cannot go live"
    if status.blocked:
        return "bad", f"Blocked by {gate_names(status.failing)}" if status.failing else "Blocked: it cannot go live"
    if status.state == "approved":
        start = max((a.not_before for a in status.approvals if a.not_before), default=None)
        return "good", f"Approved, to go live no sooner than {day(start)}" if start else "Approved, and not yet live"
    stage = "Waiting for approval" if status.state == "submitted" else "Ready to submit"
    return (
        ("caution", f"{stage}, with {counted(len(status.warnings), 'warning')}") if status.warnings else ("info", stage)
    )


def tally(status: VersionStatus) -> str:
    """Such as '12 of 14 gates pass. Warning: drift. Waived: convergence.'"""
    named = {
        kind: [gate for gate, result in status.gates.items() if result.status == kind]
        for kind in ("pass", "fail", "warn", "waived")
    }
    passed, applied = len(named["pass"]), sum(map(len, named.values()))
    opening = f"{passed} of {counted(applied, 'gate')} passed."
    others = {"Failed": named["fail"], "Warned": named["warn"], "Waived": named["waived"]}
    return " ".join([opening, *(f"{word}: {gate_names(gates)}." for word, gates in others.items() if gates)])


def _facts(subject: Subject) -> Iterator[Fact]:
    factor, book = subject.areas["relativity"], subject.record.book
    yield Fact("Areas", number(len(factor)), f"{book.areas_with_exposure:,} with exposure" if book else "")
    if book:
        yield Fact("Claims", number(book.claims), span(book.periods))
    low, high = (number(factor.quantile(q), 2) for q in (0.05, 0.95))
    yield Fact("Factors", f"{low} to {high}", "nine areas in ten")
    if subject.baseline and subject.dislocation:
        large = share_moving(changes(subject.evidence, subject.baseline), LARGE_MOVE)
        yield Fact(f"Moves by over {LARGE_MOVE:.0%}", percent(large), "of exposure")
    if drift := subject.drift:
        yield Fact("Drift", number(drift.indicated.weighted, 3), f"against version {drift.against}")


def span(periods: Sequence[str]) -> str:
    if not periods or tuple(periods) == ("all",):
        return "one period"
    return periods[0] if len(periods) == 1 else f"{periods[0]} to {periods[-1]}"
