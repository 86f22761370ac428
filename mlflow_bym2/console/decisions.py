"""The decisions that a version's page offers, and the reading of its forms. The registry alone judges them."""

from dataclasses import dataclass

from werkzeug.datastructures import MultiDict

from mlflow_bym2.errors import InputError
from mlflow_bym2.governance.gates import GATES
from mlflow_bym2.schema.ledger import Decision, Verb
from mlflow_bym2.schema.status import State, VersionStatus

_WORDING: dict[Verb, tuple[str, str]] = {
    "submit": ("Submit", "It goes to the validators, and you become one of its authors."),
    "approve": ("Approve", "Your approval covers this table, under this policy, against the table that is live now."),
    "promote": ("Promote", "This table goes live at once, in place of any that is live now."),
    "reject": ("Reject", "Rejection is final: this version can never go live."),
    "waive": ("Waive a gate", "The gate will show as waived, never as passed, for this version only."),
    "revoke": ("Revoke approval", "The version will wait for approval again."),
    "rollback": ("Roll back", "An owner may restore the version that the last promotion replaced."),
    "comment": ("Comment", "Your comment joins the record, and cannot be changed."),
}
_APPROVAL_OF_LIVE = {
    "ratify": ("Ratify the rollback", "You confirm that it was right to restore this table."),
    "review": ("Confirm review", "You confirm that this table should stay live."),
}
_EXPECTED: dict[State, set[Verb]] = {"submitted": {"approve", "reject"}, "approved": {"promote"}, "live": {"rollback"}}
"""Shown to everyone, so that someone who looks for a button learns why it is not for them."""


@dataclass(frozen=True)
class Offer:
    verb: Verb
    label: str
    effect: str
    open: bool

    @property
    def leads(self) -> bool:
        return self.verb in ("submit", "approve", "promote")


def waivable(status: VersionStatus) -> list[str]:
    failed = (gate for gate, result in status.gates.items() if result.status in ("fail", "waived"))
    return [gate for gate in failed if gate in GATES and GATES[gate].waivable]


def offers(status: VersionStatus) -> list[Offer]:
    shown = {*status.verbs, *_EXPECTED.get(status.state, ()), "comment"} - {"waive"}
    if waivable(status) and status.state in ("draft", "submitted", "approved"):
        shown.add("waive")
    wording = dict(_WORDING)
    if status.state == "live":
        ratifying = any(need.action == "ratify" for need in status.needs)
        wording["approve"] = _APPROVAL_OF_LIVE["ratify" if ratifying else "review"]
    if "rollback" in status.verbs:
        restored = f"Version {status.compared_with} goes live again at once. A second person must then ratify that."
        wording["rollback"] = ("Roll back", restored)
    return [Offer(verb, *words, open=verb in status.verbs) for verb, words in wording.items() if verb in shown]


def decision_from(form: MultiDict[str, str], version: int) -> Decision:
    if not form.get("seen"):
        raise InputError("The form does not say which table it showed. Reload the page and try again.")
    if not form.get("reason", "").strip():
        raise InputError("Give a reason.")
    days = {key: form[key] for key in ("not_before", "until") if form.get(key)}
    return Decision.gather(
        verb=form.get("verb"),
        version=version,
        reason=form["reason"].replace("\r\n", "\n"),
        acknowledge=form.getlist("acknowledge"),
        gate=form.get("gate"),
        seen=form["seen"],
        **days,
    )
