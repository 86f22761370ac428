"""Where a version stands: what it needs and from whom, and what a reviewer should know."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from mlflow_bym2.governance.case import Case, Role, owners
from mlflow_bym2.governance.policy import may_confirm, who_confirms
from mlflow_bym2.governance.state import ModelState
from mlflow_bym2.governance.workflow import ACTIONS, objections
from mlflow_bym2.schema.ledger import Actor, Verb
from mlflow_bym2.schema.record import Record
from mlflow_bym2.schema.status import ModelSummary, Need, VersionStatus, Waiting
from mlflow_bym2.schema.verdict import GateResult

_AS_RECORDED = {status: GateResult.model_construct(status=status, message="See `show`.") for status in ("fail", "warn")}


def describe(case: Case, record: Record, run_id: str | None) -> VersionStatus:
    model, version, live = case.model, case.version, case.state == "live"
    turned_down = [n for n in model.versions if n != case.number and _turned_down(model, n)]
    unchanged = tuple(n for n in turned_down if n < case.number and model.versions[n].table == version.table)
    promoted_at = model.spells[-1].since if model.spells else None
    passed_over = [
        n for n in turned_down if version.is_open and (not promoted_at or model.versions[n].moved_at > promoted_at)
    ]
    return VersionStatus(
        name=model.name,
        version=case.number,
        state=case.state,
        kind=version.kind,
        model_uri=f"models:/{model.name}/{case.number}",
        run_id=run_id,
        authors=version.authors,
        registered_at=version.registered_at,
        parameters=record.parts[0].parameters if record.parts else {},
        gates=case.gates,
        seconds=record.seconds,
        failing=case.with_status("fail"),
        blocked=case.blocked if version.is_open else bool(case.with_status("fail")),
        needs=tuple(needs(case)),
        verbs=tuple(verb for verb in ACTIONS if _is_open_to(case, verb)),
        notices=tuple(_notices(case, unchanged, passed_over)),
        authenticated=version.authenticated,
        binding=model.binding(case.number),
        evidence_digest=version.evidence,
        live_version=model.live,
        compared_with=model.live if version.is_open else version.compared_with,
        approvals=case.approvals,
        approvals_needed=model.policy.approvals,
        waivers=version.waivers,
        reproductions=version.reproductions,
        live_since=promoted_at if live else None,
        review_due=model.review_due if live else None,
        deployed_at=version.deployed_at,
        passed_over=tuple(model.summary(n, case.now) for n in passed_over),
        unchanged_from=unchanged,
    )


def needs(case: Case) -> Iterator[Need]:
    def need(action: Any, role: Role, text: str) -> Need:
        return Need(
            action=action, who=str(role), text=text.replace("{}", str(role), 1), mine=role.held_by(case.actor.name)
        )

    model, authors = case.model, Role("its author", case.version.authors)
    if case.state == "live" and model.restored_by:
        yield need("ratify", case.approvers, "The rollback must be ratified by {}, with `approve`.")
    elif case.review_is_due:
        yield need("review", case.approvers, "Review is overdue: refresh it, or have {} confirm it with `approve`.")
    elif not case.version.is_open:
        return
    elif case.bars:
        yield need("refresh", authors, f"A new version from {{}}: this one cannot go live. {' '.join(case.bars)}")
    elif case.waivable_failures:
        yield need(
            "waive", case.waiver_givers, f"A waiver of {', '.join(case.waivable_failures)} from {{}}, or a new refresh."
        )
    elif case.state == "draft":
        yield need("submit", authors, "Submission for review by {}.")
    elif case.awaits_reproduction:
        yield need("reproduce", Role("anyone").but(case.version.authors), "A `reproduce` that agrees, by {}.")
    elif case.state == "submitted":
        missing, warnings = model.policy.approvals - len(case.approvals), ", ".join(case.with_status("warn"))
        count = "Approval" if model.policy.approvals == 1 else f"{missing} more of {model.policy.approvals} approvals"
        yield need("approve", case.approvers, f"{count} from {{}}{f', acknowledging {warnings}' if warnings else ''}.")
    else:
        wait = f", no earlier than {case.not_before:%Y-%m-%d %H:%M %Z}" if case.not_before else ""
        yield need("promote", Role("anyone"), f"Promotion by {{}}{wait}.")


def waiting(model: ModelState, actor: Actor, now: datetime, unwaivable: frozenset[str]) -> Iterator[Waiting]:
    """Judged on the last recorded verdicts. Of the drafts, only the latest version waits for anyone."""
    latest = model.latest
    for number, version in model.versions.items():
        if version.phase in ("submitted", "live") or (version.phase == "draft" and number == latest):
            waived = {waiver.gate: waiver.found for waiver in version.waivers}
            raised = {gate: waived[gate] if status == "waived" else status for gate, status in version.gates.items()}
            found = {gate: _AS_RECORDED[status] for gate, status in raised.items() if status in _AS_RECORDED}
            case = Case(model, number, actor, now, found, unwaivable)
            for need in needs(case):
                yield Waiting(name=model.name, version=number, state=case.state, since=version.moved_at, need=need)
    if proposal := model.proposal:
        who = who_confirms(model, proposal)
        text = f"The policy proposed by {proposal.by} must be confirmed by {who}."
        need = Need(action="confirm", who=who, text=text, mine=may_confirm(model, proposal, actor))
        yield Waiting(name=model.name, version=None, state=None, since=proposal.at, need=need)


def summarise(model: ModelState, now: datetime) -> ModelSummary:
    since, due = model.spells[-1].since if model.spells else None, model.review_due
    overdue = due is not None and due <= now
    return ModelSummary(
        name=model.name, latest=model.latest, live=model.live, live_since=since, review_due=due, overdue=overdue
    )


def _turned_down(model: ModelState, number: int) -> bool:
    version = model.versions[number]
    if not version.is_open:
        return version.phase == "rejected"
    return "fail" in version.gates.values() or bool(model.disputes(number))


def _is_open_to(case: Case, verb: Verb) -> bool:
    if verb == "rollback":
        model = case.model
        can_be = model.restorable is not None and model.versions[model.restorable].phase != "rejected"
        return case.state == "live" and can_be and owners(model).held_by(case.actor.name)
    if verb == "waive" and not case.waivable_failures and not case.with_status("warn"):
        return False
    return not objections(case, verb)


def _notices(case: Case, unchanged: tuple[int, ...], passed_over: list[int]) -> Iterator[str]:
    def listed(numbers: tuple[int, ...] | list[int]) -> str:
        versions = case.model.versions
        return ", ".join(f"{n} ({'rejected' if versions[n].phase == 'rejected' else 'blocked'})" for n in numbers)

    if unchanged:
        yield f"This table comes back unchanged from version {listed(unchanged)}."
    if passed_over:
        yield f"Turned down since the last promotion: version {listed(passed_over)}."
    if case.state == "live" and case.disputed_by:
        yield f"The reproduction by {' and '.join(case.disputed_by)} disagrees with this version's evidence."
    if not case.version.authenticated:
        yield "Names were not authenticated: they are those that people gave to a registry with no server."
