"""A model over time: its versions, its events and the state of their chain."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from mlflow_bym2.errors import counted
from mlflow_bym2.governance.workflow import ACTIONS
from mlflow_bym2.report.blocks import Block, Cell, Table, Text, Tone, Verdict, pairs, table
from mlflow_bym2.report.sections.gates import signer
from mlflow_bym2.report.sections.summary import failing, gate_names, state_cell
from mlflow_bym2.report.wording import day, instant, listed, titled
from mlflow_bym2.schema.ledger import Event, Verification
from mlflow_bym2.schema.policy import PolicyStatus
from mlflow_bym2.schema.status import VersionSummary

Link = Callable[[int], str]
"""The address of a version's page."""

_TONES: dict[str, Tone] = {
    "approved": "good", "promoted": "good", "ratified": "good", "rejected": "bad", "refused": "bad",
    "revoked": "caution", "waived": "caution", "rolled_back": "caution", "repaired": "caution",
}  # fmt: skip
_KINDS = {"bym2": "BYM2"}
_FINDINGS = 20


@dataclass(frozen=True)
class Spell:
    """A stretch of time for which one version was live."""

    version: int
    start: datetime
    end: datetime | None


def spells(events: Iterable[Event]) -> list[Spell]:
    starts = [(e.version, e.at) for e in events if e.version and e.action in ("promoted", "rolled_back")]
    ends = [*(at for _, at in starts[1:]), None]
    return [Spell(version, at, end) for (version, at), end in zip(starts, ends, strict=False)]


def version_cell(version: int, link: Link | None) -> Cell:
    return Cell(f"Version {version}", link=link(version) if link else "")


def versions_table(versions: Iterable[VersionSummary], link: Link | None = None, title: str = "") -> Table:
    rows = (
        [
            version_cell(v.version, link),
            state_cell(v.state),
            _KINDS.get(v.kind, titled(v.kind)),
            day(v.registered_at),
            ", ".join(v.authors),
            failing(v) or "None failed",
        ]
        for v in versions
    )
    return table(title, ["Version", "State", "Kind", "Registered", "By", "Gates"], rows)


def events_table(
    events: Iterable[Event], link: Link | None = None, title: str = "", *, of_one_version: bool = False
) -> Table:
    rows: Iterable[list[Cell | str]] = (
        [
            Cell(day(event.at), f"{event.at:%H:%M} UTC, no. {event.seq}"),
            Cell(titled(event.action), _particulars(event), _TONES.get(event.action, "quiet")),
            version_cell(event.version, link) if event.version else "",
            signer(event.actor, event.authenticated),
            event.reason,
        ]
        for event in events
    )
    headers = ["When", "Event", "Of", "By", "Reason"]
    if of_one_version:
        return table(title, headers[:2] + headers[3:], (row[:2] + row[3:] for row in rows))
    return table(title, headers, rows)


def _particulars(event: Event) -> str:
    match event.details:
        case {"gate": str(gate), "until": str(until)}:
            return f"{gate_names([gate])}, until {day(datetime.fromisoformat(until))}"
        case {"acknowledged": [_, *_] as gates}:
            return f"acknowledged {gate_names([str(gate) for gate in gates])}"
        case {"replaces": int(version)}:
            return f"in place of version {version}"
        case {"agrees": bool(agrees)}:
            return "agrees" if agrees else "does not agree"
        case {"attempt": str(attempt)}:
            return f"tried to {attempt}" if attempt in ACTIONS else attempt
    return ""


def spells_table(live: Sequence[Spell], link: Link | None = None) -> Table:
    rows = ([version_cell(s.version, link), instant(s.start), instant(s.end) if s.end else "Still live"] for s in live)
    return table("What was live", ["Version", "From", "Until"], rows)


def chain_verdict(verification: Verification) -> Verdict:
    if not verification.ok:
        points = [f"{finding.place}: {finding.problem}" for finding in verification.findings[:_FINDINGS]]
        found = f"Verification found {counted(len(verification.findings), 'fault')}."
        return Verdict("bad", "The record does not verify", found, points)
    detail = f"All {counted(verification.events, 'event')} join in one chain, which agrees with the registry's rows."
    if verification.unauthenticated:
        detail += f" In {verification.unauthenticated:,} of them, the person's name was not authenticated."
    return Verdict("good", "The record verifies", detail)


def policy_blocks(status: PolicyStatus) -> Iterator[Block]:
    policy = status.policy
    if proposal := status.proposal:
        yield Text(
            f"On {day(proposal.at)}, {proposal.by} proposed a change that waits for a second person "
            f"({'; '.join(proposal.changes)}). Reason: {proposal.reason}",
            "caution",
        )
    rows = {
        "Validators": listed(policy.validators) or "Anyone but a version's authors",
        "Owners": listed(policy.owners) or "None is named",
        "Approvals needed": f"{policy.approvals}, each good for {counted(policy.approval_days, 'day')}",
        "Refit by a second person": "Required" if policy.require_reproduction else "Not required",
        "Review of a live table": f"After {counted(policy.review_months, 'month')}",
    }
    yield pairs("", rows.items())
