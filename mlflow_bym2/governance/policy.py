"""Changing a policy: one person proposes it, and a second confirms it."""

from collections.abc import Iterator
from typing import Any

from mlflow_bym2.errors import InputError, RefusedError
from mlflow_bym2.governance.case import Role, owners
from mlflow_bym2.governance.chain import Entry, digest_of
from mlflow_bym2.governance.state import ModelState
from mlflow_bym2.schema.ledger import REGISTRY, Actor
from mlflow_bym2.schema.policy import Policy, PolicyChange, Proposal


def adopt(policy: Policy, reason: str, **details: Any) -> Entry:
    return Entry("policy_set", None, reason, stated(policy) | details)


def change_policy(model: ModelState, actor: Actor, change: PolicyChange) -> Entry | None:
    """The entry that records a change, or None if it has been made already."""
    return {"propose": _propose, "confirm": _confirm, "name_owner": _name_owner}[change.verb](model, actor, change)


def confirmers(model: ModelState, proposal: Proposal) -> Role:
    """Nobody may settle the rules by which their own open version will be judged."""
    interested = [author for version in model.versions.values() if version.is_open for author in version.authors]
    role = Role("anyone") if _is_administrative(model, proposal) else owners(model)
    return role.but([proposal.by, *interested])


def who_confirms(model: ModelState, proposal: Proposal) -> str:
    role = confirmers(model, proposal)
    return (
        f"an administrator other than {' and '.join(role.barred)}" if _is_administrative(model, proposal) else str(role)
    )


def may_confirm(model: ModelState, proposal: Proposal, actor: Actor) -> bool:
    entitled = _administers(actor) or not _is_administrative(model, proposal)
    return entitled and confirmers(model, proposal).held_by(actor.name)


def _is_administrative(model: ModelState, proposal: Proposal) -> bool:
    return model.name == REGISTRY or set(proposal.policy.owners) != set(model.policy.owners)


def _administers(actor: Actor) -> bool:
    """Without a server there are no accounts, and whoever can open the database administers it."""
    return actor.admin or not actor.authenticated


def stated(policy: Policy) -> dict[str, Any]:
    # Every default is written out, so that a release with other defaults changes no model's policy.
    document = policy.model_dump(mode="json")
    return {"policy": document, "digest": digest_of(document)}


def _differences(old: Any, new: Any, path: str = "") -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differences(old.get(key), new.get(key), f"{path}.{key}".lstrip("."))
    elif old != new:
        yield f"{path}: {old} -> {new}"


def _changes(model: ModelState, policy: Policy) -> list[str]:
    return list(_differences(model.policy.model_dump(mode="json"), policy.model_dump(mode="json")))


def _propose(model: ModelState, actor: Actor, change: PolicyChange) -> Entry | None:
    if change.policy is None:
        raise InputError("A proposal needs a policy.")
    pending = model.proposal
    if pending and (pending.policy, pending.by) == (change.policy, actor.name):
        return None
    if changes := _changes(model, change.policy):
        return Entry("policy_proposed", None, change.reason, stated(change.policy) | {"changes": changes})
    # Proposing the policy in force withdraws whatever was proposed before.
    return Entry("policy_withdrawn", None, change.reason) if pending else None


def _confirm(model: ModelState, actor: Actor, change: PolicyChange) -> Entry | None:
    if not change.digest or len(change.digest) < 8:
        raise InputError("Give at least 8 characters of the proposal's digest, which `policy show` prints.")
    proposal = model.proposal
    if model.policy_digest.startswith(change.digest):
        return None
    if proposal is None or not proposal.digest.startswith(change.digest):
        raise RefusedError(f"No proposal with the digest {change.digest} is waiting. See `policy show`.")
    if not may_confirm(model, proposal, actor):
        raise RefusedError(
            f"{actor.name} cannot confirm this policy. It needs a second person who is the author of no open version: "
            f"{who_confirms(model, proposal)}."
        )
    return adopt(proposal.policy, change.reason, changes=proposal.changes, proposed_by=proposal.by)


def _name_owner(model: ModelState, actor: Actor, change: PolicyChange) -> Entry | None:
    """One person is enough, since naming a first owner only narrows who may waive and roll back."""
    if change.owner is None or model.name == REGISTRY:
        raise InputError("Name a model and its owner.")
    if model.policy.owners == (change.owner,):
        return None
    if not _administers(actor):
        raise RefusedError(f"{actor.name} cannot name an owner. That needs an administrator.")
    if model.policy.owners:
        raise RefusedError(f"{model.name} has an owner. Changing owners needs `policy set`, and a second person.")
    if model.proposal:
        raise RefusedError(
            f"Naming an owner would discard the policy that {model.proposal.by} proposed. Confirm it first, or "
            "withdraw it by proposing the policy in force."
        )
    policy = model.policy.model_copy(update={"owners": (change.owner,)})
    return adopt(policy, change.reason, changes=_changes(model, policy))
