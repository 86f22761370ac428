"""What the ledger says of an audit pack's period: waivers, sign-offs, versions and the state of the chain."""

from collections import Counter

from mlflow_bym2.report.blocks import Block, Heading, Section, Text, pairs
from mlflow_bym2.report.dossier import Dossier
from mlflow_bym2.report.sections.history import chain_verdict, events_table, policy_blocks, versions_table
from mlflow_bym2.report.wording import day, listed, titled

_REFUSALS = 20


def waivers(dossier: Dossier) -> Section:
    given = {event.seq: event for event in (*dossier.period.events, *dossier.decisions) if event.action == "waived"}
    if not given:
        return Section("waivers", "Waivers", "No gate was waived for this version, or for any other in the period.")
    lead = "A waiver lets one gate of one version fail, for a stated reason and time."
    return Section("waivers", "Waivers", lead, [events_table(given[seq] for seq in sorted(given))])


def sign_offs(dossier: Dossier) -> Section:
    status = dossier.subject.status
    blocks: list[Block] = [events_table(dossier.decisions)]
    if status and status.review_due:
        blocks.append(Text(f"Review of this table falls due on {day(status.review_due)}."))
    blocks += [Heading("Who may decide, under today's policy"), *policy_blocks(dossier.policy)]
    return Section("sign-offs", "Sign-offs", "Each decision on this version, as the ledger holds it.", blocks)


def record(dossier: Dossier) -> Section:
    events, head = dossier.period.events, dossier.contents.head
    refused = [event for event in events if event.action == "refused"]
    counts = Counter(titled(event.action).lower() for event in events)
    title = "Refused attempts" + (f": the last {_REFUSALS} of {len(refused):,}" if len(refused) > _REFUSALS else "")
    rows = {
        "Events in the period": listed((f"{count:,} {action}" for action, count in counts.items()), 30) or "None",
        f"Hash of event {head.seq}, the last": head.hash,
        "To check this pack": "mlflow-bym2 audit verify PACK --key PUBLIC_KEY, with a key received apart from the "
        "pack. It needs no server and no database.",
    }
    blocks: list[Block] = [
        chain_verdict(dossier.verification),
        pairs("", rows.items()),
        versions_table(dossier.versions, title="Versions in this pack"),
        events_table(refused[-_REFUSALS:], title=title),
    ]
    return Section("record", "The record", "", blocks)
