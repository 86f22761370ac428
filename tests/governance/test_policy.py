import pytest

from mlflow_bym2.errors import RefusedError
from mlflow_bym2.schema.ledger import REGISTRY
from mlflow_bym2.schema.policy import Policy
from tests.ledger_factory import Desk

LOOSE = Policy(gates={"drift": {"warn": 1, "fail": 2}})


def test_a_change_waits_for_a_second_person_and_then_voids_pending_approvals():
    desk = Desk()
    desk.approved()
    proposal = desk.change_policy("owner", "propose", policy=LOOSE)
    assert proposal.changes == ("gates.drift.warn: 0.07 -> 1.0", "gates.drift.fail: 0.12 -> 2.0")
    assert (desk.model.policy, desk.status(1).state) == (Policy(), "approved")
    with pytest.raises(RefusedError, match="second person"):
        desk.change_policy("owner", "confirm", digest=proposal.digest)
    desk.change_policy("validator", "confirm", digest=proposal.digest[:8])
    assert (desk.model.policy, desk.status(1).state) == (LOOSE, "submitted")


def test_an_author_cannot_loosen_the_policy_for_their_own_refresh():
    desk = Desk()
    desk.register(drift="fail")
    for proposer in ("actuary", "colleague"):
        digest = desk.change_policy(proposer, "propose", policy=LOOSE).digest
        with pytest.raises(RefusedError, match="author of no open version"):
            desk.change_policy("actuary", "confirm", digest=digest)


def test_a_proposal_that_was_swapped_after_it_was_read_is_not_confirmed():
    desk = Desk()
    read = desk.change_policy("actuary", "propose", policy=Policy(approvals=2)).digest
    desk.change_policy("actuary", "propose", policy=LOOSE)
    with pytest.raises(RefusedError, match="No proposal with the digest"):
        desk.change_policy("owner", "confirm", digest=read)


def test_proposing_the_policy_in_force_withdraws_a_proposal():
    desk = Desk()
    desk.change_policy("actuary", "propose", policy=LOOSE)
    assert desk.change_policy("owner", "propose", policy=Policy()) is None


def test_an_administrator_names_the_first_owner_who_then_confirms_changes():
    desk = Desk()
    with pytest.raises(RefusedError, match="administrator"):
        desk.change_policy("actuary", "name_owner", owner="actuary")
    desk.change_policy("admin", "name_owner", owner="owner")
    with pytest.raises(RefusedError, match="has an owner"):
        desk.change_policy("admin", "name_owner", owner="admin")
    digest = desk.change_policy("actuary", "propose", policy=Policy(owners="owner", approvals=2)).digest
    with pytest.raises(RefusedError, match="an owner"):
        desk.change_policy("admin", "confirm", digest=digest)
    desk.change_policy("owner", "confirm", digest=digest)
    assert desk.model.policy.approvals == 2


@pytest.mark.parametrize(("name", "policy"), [(REGISTRY, LOOSE), ("motor", Policy(owners="actuary"))])
def test_the_default_policy_and_a_change_of_owners_need_an_administrator(name, policy):
    desk = Desk(name)
    digest = desk.change_policy("actuary", "propose", policy=policy).digest
    with pytest.raises(RefusedError, match="an administrator other than actuary"):
        desk.change_policy("validator", "confirm", digest=digest)
    desk.change_policy("admin", "confirm", digest=digest)
    assert desk.model.policy == policy
