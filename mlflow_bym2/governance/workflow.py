"""The rules of the workflow: draft -> submitted -> approved | rejected, and approved -> live -> retired.

These hold after any sequence of decisions:

- A version goes live only with no failing gate unwaived, and with the policy's number of unexpired approvals, from
  different people who are not its authors, all given under the present policy and against the present live table.
- The one exception is a rollback, which restores the version that the last promotion replaced.
- A rejected version stays rejected.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any, NoReturn

from pydantic_core import to_jsonable_python

from mlflow_bym2.errors import RefusedError, examples
from mlflow_bym2.governance.case import Case, Role, owners, reviewers
from mlflow_bym2.governance.chain import Entry, link
from mlflow_bym2.governance.state import ModelState, VersionState, apply, same_person
from mlflow_bym2.schema.ledger import Action, Actor, Decision, Event, Verb

ACTIONS: dict[Verb, Action] = {
    "submit": "submitted",
    "approve": "approved",
    "reject": "rejected",
    "revoke": "revoked",
    "waive": "waived",
    "promote": "promoted",
    "rollback": "rolled_back",
    "comment": "commented",
}
RETRY_WINDOW = timedelta(hours=1)


def subject(model: ModelState, decision: Decision) -> int | None:
    """The version that a decision is about. For a rollback it is the one to restore."""
    return model.restorable if decision.verb == "rollback" else decision.version


def refuse_rollback(model: ModelState) -> NoReturn:
    raise RefusedError(
        f"{model.name} has no previous live version to restore. Any other version needs `submit` and a new approval."
    )


def needs_verdict(version: VersionState, verb: Verb) -> bool:
    """Whether a decision rests on the gates as they are now. A rollback or a comment never waits for them."""
    return verb in ("submit", "waive") if version.phase == "retired" else version.is_open and verb != "comment"


def decide(case: Case, decision: Decision) -> Entry:
    """The entry that records a decision on its `subject`. Raises RefusedError with the reasons against it."""
    if reasons := _stale(case, decision) or objections(case, decision.verb) or list(_faults(case, decision)):
        goal = f"roll back to {case}" if decision.verb == "rollback" else f"{decision.verb} {case}"
        raise RefusedError(f"{case.actor.name} cannot {goal}. {' '.join(reasons)}")
    if decision.verb == "approve" and case.state == "live":
        return Entry("ratified", case.number, decision.reason, {"rollback": True} if case.model.restored_by else {})
    entry = Entry(ACTIONS[decision.verb], case.number, decision.reason, _details(case, decision))
    if decision.verb in ("comment", "rollback"):
        return entry
    if decision.verb == "waive":
        case = replace(
            case, model=apply(case.model, link(case.model.name, case.model.head, entry, case.actor, case.now))
        )
    return replace(entry, details={**entry.details, "gates": case.gates, "binding": case.model.binding(case.number)})


def objections(case: Case, verb: Verb) -> list[str]:
    """Why this person cannot do this now, whatever options they give."""
    return list(_RULES[verb](case))


def repeats(last: Event, actor: Actor, decision: Decision, now: datetime) -> bool:
    """Whether the model's last decision was this same request, sent again because its answer was lost."""
    version = last.details.get("replaces") if last.action == "rolled_back" else last.version
    options = to_jsonable_python({"gate": decision.gate, "until": decision.until, "not_before": decision.not_before})
    return (
        is_recent(last, actor, decision.reason, now)
        and ("approved" if last.action == "ratified" else last.action) == ACTIONS[decision.verb]
        and decision.version in (version, None)
        and all(value in (last.details.get(key), None) for key, value in options.items())
    )


def is_recent(last: Event, actor: Actor, reason: str, now: datetime) -> bool:
    return (last.actor, last.reason) == (actor.name, reason) and now - last.at < RETRY_WINDOW


def _needs_role(case: Case, role: Role) -> Iterator[str]:
    if not role.held_by(case.actor.name):
        yield f"That needs {role}."


def _needs_independence(case: Case, role: Role) -> Iterator[str]:
    if case.version.made_by(case.actor.name):
        yield "Nobody who made, registered or submitted a version may approve or waive it."
    yield from _needs_role(case, role)


def _wrong_state(case: Case, wanted: str) -> str:
    if case.state == "rejected":
        return "It was rejected, and rejection is final. Register a new version."
    return f"It is {'a draft' if case.state == 'draft' else case.state}, not {wanted}."


def _blocks(case: Case) -> Iterator[str]:
    yield from case.bars
    for gate in case.waivable_failures:
        yield f"{gate} fails: {case.gates[gate].message}"
    if case.waivable_failures and not case.bars:
        yield f"It needs a waiver from {case.waiver_givers}, or a new refresh."


def _submit(case: Case) -> Iterator[str]:
    if case.state not in ("draft", "retired"):
        yield _wrong_state(case, "a draft")
        return
    yield from _blocks(case)
    if any(same_person(waiver.by, case.actor.name) for waiver in case.waivers.values()):
        yield "Whoever waived one of its gates cannot also submit it."


def _approve(case: Case) -> Iterator[str]:
    if case.state == "live" and (case.model.restored_by or case.review_is_due):
        yield from _needs_independence(case, case.approvers)
        yield from filter(None, [case.damage])
    elif case.state != "submitted":
        yield _wrong_state(case, "waiting for approval")
    else:
        yield from _needs_independence(case, case.approvers)
        yield from _blocks(case)
        yield from _unreproduced(case)


def _unreproduced(case: Case) -> Iterator[str]:
    if case.awaits_reproduction and not case.disputed_by:
        yield "The policy requires that someone other than its authors first runs `reproduce`."


def _reject(case: Case) -> Iterator[str]:
    """Its makers may withdraw a version, unless it has been live and a rollback may need it."""
    version, name = case.version, case.actor.name
    is_maker = version.made_by(name) and not any(same_person(name, one) for one in version.submitters)
    if not version.is_open:
        yield _wrong_state(case, "under review")
    elif not is_maker or any(spell.version == case.number for spell in case.model.spells):
        yield from _needs_role(case, reviewers(case.model))


def _revoke(case: Case) -> Iterator[str]:
    if not case.version.is_open:
        yield _wrong_state(case, "approved")
    elif not case.version.approvals_at(case.now):
        yield "It has no approval to revoke."
    yield from _needs_role(case, reviewers(case.model))


def _waive(case: Case) -> Iterator[str]:
    if case.state in ("rejected", "live"):
        yield _wrong_state(case, "under review")
    yield from _needs_independence(case, case.waiver_givers)


def _promote(case: Case) -> Iterator[str]:
    if case.state != "approved":
        yield _wrong_state(case, "approved")
    if case.state in ("draft", "retired"):
        yield f"It must be submitted, and then approved by {case.approvers}."
    if case.state == "submitted":
        yield f"It has {len(case.approvals)} of {case.model.policy.approvals} approvals; {case.approvers} may approve."
    if case.version.is_open:
        yield from _blocks(case)
        yield from _unreproduced(case)
    if case.not_before:
        yield f"It was approved to go live no earlier than {case.not_before:%Y-%m-%d %H:%M %Z}."


def _rollback(case: Case) -> Iterator[str]:
    if case.number != case.model.restorable or case.state == "rejected":
        yield "Only the previous live version can be restored, unless it has since been rejected."
    yield from _needs_role(case, owners(case.model))
    yield from filter(None, [case.damage])


_RULES: dict[Verb, Callable[[Case], Iterator[str]]] = {
    "submit": _submit,
    "approve": _approve,
    "reject": _reject,
    "revoke": _revoke,
    "waive": _waive,
    "promote": _promote,
    "rollback": _rollback,
    "comment": lambda _: iter(()),
}


def _stale(case: Case, decision: Decision) -> list[str]:
    shown = case.model.live if decision.verb == "rollback" else case.number
    if decision.version not in (shown, None):
        return [f"Version {decision.version} is not the live one."]
    if shown and decision.seen not in (case.model.binding(shown).token, None):
        return ["The model, its policy or the live table has changed since it was shown. Look at it again."]
    return []


def _expiry(case: Case) -> datetime:
    return case.now + timedelta(days=case.model.policy.approval_days)


def _faults(case: Case, decision: Decision) -> Iterator[str]:
    """What is wrong with the options of a decision that is otherwise allowed."""
    if decision.verb == "approve" and case.state == "submitted":
        if unknown := [gate for gate in decision.acknowledge if gate not in case.gates]:
            yield f"There is no gate {examples(unknown)}."
        for gate in case.with_status("warn"):
            if gate not in decision.acknowledge:
                yield f"{gate} warns: {case.gates[gate].message} Accept that with --acknowledge {gate}."
        if decision.not_before and decision.not_before >= _expiry(case):
            yield f"The approval would expire on {_expiry(case):%Y-%m-%d}, before the version could go live."
    if decision.verb == "waive":
        if decision.gate is None or decision.gate not in case.found:
            yield f"There is no gate {decision.gate!r}. The gates are {', '.join(case.found)}."
        elif decision.gate in case.unwaivable:
            yield f"{decision.gate} cannot be waived."
        elif case.found[decision.gate].status not in ("fail", "warn"):
            yield f"{decision.gate} neither fails nor warns, so there is nothing to waive."
        if decision.until and decision.until <= case.now:
            yield "The waiver's expiry is in the past."


def _details(case: Case, decision: Decision) -> dict[str, Any]:
    match decision.verb:
        case "submit" if not case.version.made_by(case.actor.name):
            return {"joined": [case.actor.name]}
        case "approve":
            warnings = case.with_status("warn")
            return {"acknowledged": warnings, "not_before": decision.not_before, "expires": _expiry(case)}
        case "waive":
            found = case.found[str(decision.gate)].status
            return {"gate": decision.gate, "until": decision.until or _expiry(case), "found": found}
        case "promote":
            return {"replaces": case.model.live, "approvers": [given.by for given in case.approvals]}
        case "rollback":
            return {"replaces": case.model.live}
    return {}
