from datetime import timedelta

import pytest

from mlflow_bym2.errors import RefusedError
from mlflow_bym2.governance.standing import summarise, waiting
from tests.ledger_factory import Desk, actor_of


def refused(desk, why, *arguments, **options):
    with pytest.raises(RefusedError, match=why):
        desk.decide(*arguments, **options)


def test_a_version_goes_from_draft_to_live_and_says_at_each_step_what_it_needs():
    desk = Desk()
    seen = [desk.status(desk.register())]
    seen += [
        desk.decide(user, verb, 1)
        for user, verb in [("actuary", "submit"), ("validator", "approve"), ("actuary", "promote")]
    ]
    assert [status.state for status in seen] == ["draft", "submitted", "approved", "live"]
    assert [[need.action for need in status.needs] for status in seen] == [["submit"], ["approve"], ["promote"], []]
    assert seen[1].needs[0].who == "anyone but actuary"
    desk.released()
    assert desk.status(1).state == "retired"


@pytest.mark.parametrize("user", ["actuary", "ACTUARY", "colleague"])
def test_nobody_who_made_or_submitted_a_version_may_approve_or_waive_it(user):
    desk = Desk()
    desk.decide("colleague", "submit", desk.register(drift="warn"))
    refused(desk, "Nobody who made", user, "approve", 1, acknowledge="drift")
    refused(desk, "Nobody who made", user, "waive", 1, gate="drift")


def test_whoever_waived_a_gate_cannot_submit_the_version():
    desk = Desk()
    desk.decide("owner", "waive", desk.register(drift="fail"), gate="drift")
    refused(desk, "Whoever waived", "owner", "submit", 1)


def test_each_warning_must_be_acknowledged_by_name():
    desk = Desk()
    desk.decide("actuary", "submit", desk.register(drift="warn", unmapped_exposure="warn"))
    refused(desk, "--acknowledge unmapped_exposure", "validator", "approve", 1, acknowledge="drift")
    refused(desk, "no gate 'drfit'", "validator", "approve", 1, acknowledge=["drfit", "unmapped_exposure"])
    assert desk.decide("validator", "approve", 1, acknowledge=["drift", "unmapped_exposure"]).state == "approved"


def test_a_warning_that_appears_after_an_approval_voids_it():
    desk = Desk()
    desk.gates[desk.approved()]["drift"] = "warn"
    refused(desk, "0 of 1 approvals", "owner", "promote", 1)


def test_a_quorum_counts_different_named_validators():
    desk = Desk(validators=["first", "second"], approvals=2)
    desk.decide("actuary", "submit", desk.register())
    refused(desk, r"a validator \(first or second\)", "owner", "approve", 1)
    assert desk.decide("first", "approve", 1).needs[0].who == "a validator (second)"
    refused(desk, "needs a validator", "first", "approve", 1)
    refused(desk, "1 of 2 approvals", "owner", "promote", 1)
    assert desk.decide("second", "approve", 1).state == "approved"


def test_an_approval_lapses_after_ninety_days():
    desk = Desk()
    desk.approved()
    desk.wait(89.9)
    assert desk.status(1).state == "approved"
    desk.wait(0.2)
    refused(desk, "It is submitted, not approved", "owner", "promote", 1)


def test_an_approval_lapses_when_another_table_goes_live():
    desk = Desk()
    desk.approved()
    desk.released()
    refused(desk, "It is submitted, not approved", "owner", "promote", 1)


def test_a_decision_on_a_page_that_has_gone_stale_is_refused():
    desk = Desk()
    shown = desk.decide("actuary", "submit", desk.register()).binding.token
    desk.released()
    refused(desk, "changed since it was shown", "validator", "approve", 1, seen=shown)


def test_promotion_waits_for_the_date_that_the_approval_carries():
    desk = Desk()
    desk.decide("actuary", "submit", desk.register())
    refused(desk, "would expire", "validator", "approve", 1, not_before="2027-06-01")
    desk.decide("validator", "approve", 1, not_before="2027-02-01")
    refused(desk, "no earlier than 2027-02-01", "owner", "promote", 1)
    desk.wait(31)
    assert desk.decide("owner", "promote", 1).state == "live"


def test_a_revoked_approval_no_longer_counts():
    desk = Desk(validators=["validator"])
    refused(desk, "needs a validator or an owner", "stranger", "revoke", desk.approved())
    assert desk.decide("validator", "revoke", 1).state == "submitted"
    refused(desk, "no approval to revoke", "validator", "revoke", 1)


def test_rejection_is_final_and_the_same_table_is_known_again():
    desk = Desk()
    desk.decide("validator", "reject", desk.approved(table="the same"))
    for user, verb in [("actuary", "submit"), ("validator", "approve"), ("owner", "promote")]:
        refused(desk, "rejection is final", user, verb, 1)
    desk.register(drift="fail")
    status = desk.status(desk.register(table="the same"))
    assert status.unchanged_from == (1,)
    assert [(other.version, other.state) for other in status.passed_over] == [(1, "rejected"), (2, "draft")]


def test_a_waiver_covers_one_gate_of_one_version_until_it_expires_and_never_reads_as_a_pass():
    desk = Desk(owners=["owner"])
    desk.register(drift="fail", unmapped_exposure="fail")
    desk.register(drift="fail")
    refused(desk, r"an owner \(owner\)", "validator", "waive", 1, gate="drift")
    refused(desk, "in the past", "owner", "waive", 1, gate="drift", until="2026-12-31")
    status = desk.decide("owner", "waive", 1, gate="drift", until="2027-01-10")
    assert (status.gates["drift"].status, status.failing) == ("waived", ("unmapped_exposure",))
    assert desk.status(2).failing == ("drift",)
    desk.decide("owner", "waive", 1, gate="unmapped_exposure")
    desk.decide("actuary", "submit", 1)
    desk.decide("validator", "approve", 1)
    desk.wait(9.9)
    assert not desk.status(1).blocked
    desk.wait(0.2)
    refused(desk, "drift fails", "owner", "promote", 1)


def test_integrity_cannot_be_waived():
    desk = Desk()
    refused(desk, "cannot be waived", "owner", "waive", desk.register(integrity="fail"), gate="integrity")
    assert desk.status(1).needs[0].action == "refresh"


def test_a_preview_is_barred_whatever_its_gates_say():
    desk = Desk()
    refused(desk, "preview", "actuary", "submit", desk.register(kind="preview"))


def test_an_imported_table_is_barred_once_any_table_has_been_live():
    desk = Desk()
    desk.register(kind="imported")
    desk.released()
    refused(desk, "never had a live table", "actuary", "submit", 1)


def test_an_owner_restores_the_previous_table_at_once_and_a_second_person_ratifies():
    desk = Desk(owners=["owner"])
    desk.released()
    refused(desk, "no previous live version", "owner", "rollback")
    desk.released()
    refused(desk, "an owner", "validator", "rollback")
    status = desk.decide("owner", "rollback")
    assert (status.version, status.state, status.needs[0].action) == (1, "live", "ratify")
    refused(desk, "no previous live version", "owner", "rollback")
    refused(desk, "It is retired", "owner", "promote", 2)
    refused(desk, "anyone but actuary and owner", "owner", "approve", 1)
    assert desk.decide("validator", "approve", 1).needs == ()
    assert [event.action for event in desk.events[-2:]] == ["rolled_back", "ratified"]


def test_a_retired_version_goes_live_again_only_with_a_new_approval():
    desk = Desk()
    for _ in range(3):
        desk.released()
    assert desk.decide("actuary", "submit", 1).state == "submitted"
    refused(desk, "0 of 1 approvals", "owner", "promote", 1)


def test_damaged_files_stop_a_promotion_and_a_rollback():
    desk = Desk()
    desk.released(), desk.released(), desk.approved()
    desk.damage = {1: "Files differ.", 3: "Files differ."}
    refused(desk, "Files differ", "owner", "rollback")
    refused(desk, "integrity fails", "owner", "promote", 3)


def test_review_falls_due_after_a_year_and_the_table_stays_live():
    desk = Desk()
    desk.released()
    desk.wait(366)
    assert (desk.status(1).state, summarise(desk.model, desk.now).overdue) == ("live", True)
    assert desk.decide("validator", "approve", 1).review_due == desk.now + timedelta(days=365)


def test_a_policy_can_require_that_someone_else_reproduces_the_fit():
    desk = Desk(require_reproduction=True)
    desk.decide("actuary", "submit", desk.register())
    desk.reproduce("actuary", 1, agrees=True)
    refused(desk, "first runs `reproduce`", "validator", "approve", 1)
    desk.reproduce("validator", 1, agrees=True)
    gates = desk.decide("validator", "approve", 1).gates
    assert (gates["drift"].basis, gates["unmapped_exposure"].basis) == ("reproduced", "attested")


def test_a_reproduction_that_disagrees_bars_an_approved_version():
    desk = Desk()
    desk.reproduce("validator", desk.approved(), agrees=False)
    desk.reproduce("actuary", 1, agrees=True)
    refused(desk, "reproduction by validator disagrees", "owner", "promote", 1)


def test_the_queue_says_what_waits_for_the_person_who_asks():
    desk = Desk(validators=["validator"], owners=["owner"])
    desk.decide("actuary", "submit", desk.register())
    desk.register()
    desk.register(drift="fail")

    def mine(user):
        items = waiting(desk.model, actor_of(user), desk.now, frozenset({"integrity"}))
        return [(item.version, item.need.action) for item in items if item.need.mine]

    assert [mine(user) for user in ("validator", "owner", "actuary")] == [[(1, "approve")], [(3, "waive")], []]


def test_submitting_a_version_gives_no_right_to_reject_it():
    desk = Desk(validators=["validator"], owners=["owner"])
    desk.decide("stranger", "submit", desk.register())
    refused(desk, "needs a validator or an owner", "stranger", "reject", 1)
    assert desk.decide("actuary", "reject", 1).state == "rejected"


def test_only_a_reviewer_can_reject_the_table_that_a_rollback_needs():
    desk = Desk(validators=["validator"], owners=["owner"])
    desk.released(), desk.released()
    desk.decide("actuary", "submit", 1)
    refused(desk, "needs a validator or an owner", "actuary", "reject", 1)
    assert "rollback" in desk.status(2, "owner").verbs
    desk.decide("validator", "reject", 1)
    assert "rollback" not in desk.status(2, "owner").verbs


def test_a_waiver_of_a_warning_does_not_cover_a_later_failure():
    desk = Desk()
    assert desk.decide("owner", "waive", desk.register(drift="warn"), gate="drift").gates["drift"].status == "waived"
    assert [item.need.action for item in waiting(desk.model, actor_of("owner"), desk.now, frozenset())] == ["submit"]
    desk.gates[1]["drift"] = "fail"
    refused(desk, "drift fails", "actuary", "submit", 1)
    desk.decide("owner", "waive", 1, gate="drift")
    assert desk.decide("actuary", "submit", 1).state == "submitted"


def test_evidence_that_is_registered_again_keeps_its_failed_reproduction():
    desk = Desk()
    desk.reproduce("validator", desk.register(evidence="the same"), agrees=False)
    refused(desk, "reproduction by validator disagrees", "actuary", "submit", desk.register(evidence="the same"))


def test_ratifying_a_rollback_is_not_the_review_of_its_table():
    desk = Desk()
    desk.released()
    due = desk.status(1).review_due
    desk.wait(400)
    desk.released()
    desk.decide("owner", "rollback")
    status = desk.decide("validator", "approve", 1)
    assert (status.review_due, [need.action for need in status.needs]) == (due, ["review"])
    assert desk.decide("validator", "approve", 1, "Reviewed.").needs == ()
