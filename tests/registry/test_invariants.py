"""Random sequences of decisions, judged by a record of its own that knows only what was accepted."""

import itertools
from dataclasses import dataclass, field

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test
from mlflow import MlflowClient

from mlflow_bym2.errors import RefusedError
from mlflow_bym2.flavor import save_model
from mlflow_bym2.governance.chain import verify_chain
from mlflow_bym2.governance.history import audit_history
from mlflow_bym2.schema.policy import Policy, PolicyChange
from tests.assessment_factory import with_assessment
from tests.evidence_factory import make_evidence
from tests.ledger_factory import Desk

PEOPLE = ("actuary", "validator", "owner", "colleague")
GATE = "unmapped_exposure"
people, picks = st.sampled_from(PEOPLE), st.integers(0, 3)


@dataclass
class Known:
    authors: set
    failing: bool
    submitted: bool = False
    rejected: bool = False
    approved_on: dict = field(default_factory=dict)
    waived_on: float | None = None


class Workflow(RuleBasedStateMachine):
    def __init__(self, world):
        super().__init__()
        self.world, self.known, self.day, self.quorum = world, {}, 0, 1
        self.live = self.restorable = None
        self.reasons = (f"Reason {number}." for number in itertools.count())

    def accepted(self, user, verb, number=None, **options):
        try:
            self.world.decide(user, verb, number, reason=next(self.reasons), **options)
        except RefusedError:
            return False
        return True

    def version(self, pick):
        return max(1, len(self.known) - pick)

    def lapse(self):
        for known in self.known.values():
            known.approved_on = {}

    @initialize()
    def begin(self):
        self.register("actuary", False)

    @rule(user=people, failing=st.booleans())
    def register(self, user, failing):
        number = self.world.register(user, **({GATE: "fail"} if failing else {}))
        self.known[number] = Known({user}, failing)

    @rule(user=people, pick=picks)
    def submit(self, user, pick):
        known = self.known[self.version(pick)]
        if self.accepted(user, "submit", self.version(pick)):
            assert not known.rejected and self.version(pick) != self.live
            known.submitted, known.approved_on = True, {}
            known.authors.add(user)

    @rule(user=people, pick=picks)
    def approve(self, user, pick):
        number, known = self.version(pick), self.known[self.version(pick)]
        if self.accepted(user, "approve", number, acknowledge=self.world.status(number).warnings):
            assert user not in known.authors and (known.submitted or number == self.live)
            known.approved_on[user] = self.day

    @rule(user=people, pick=picks, verb=st.sampled_from(["reject", "revoke", "waive", "comment"]))
    def intervene(self, user, pick, verb):
        known = self.known[self.version(pick)]
        if not self.accepted(user, verb, self.version(pick), **({"gate": GATE} if verb == "waive" else {})):
            assert verb != "comment"
        elif verb == "waive":
            assert user not in known.authors
            known.waived_on = self.day
        elif verb != "comment":
            known.approved_on, known.rejected = {}, verb == "reject"

    @rule(user=people, pick=picks)
    def promote(self, user, pick):
        number, known = self.version(pick), self.known[self.version(pick)]
        approvers = [who for who, day in known.approved_on.items() if self.day - day < 90]
        clear = not known.failing or (known.waived_on is not None and self.day - known.waived_on < 90)
        due = known.submitted and not known.rejected and clear and len(approvers) >= self.quorum
        assert self.accepted(user, "promote", number) == due
        if due:
            self.live, self.restorable, known.submitted = number, self.live, False
            self.lapse()

    @rule(pick=picks, through=st.booleans())
    def review(self, pick, through):
        self.submit("actuary", pick)
        for user in PEOPLE[1:]:
            self.approve(user, pick)
        if through:
            self.promote("owner", pick)

    @rule(user=people)
    def rollback(self, user):
        due = self.restorable is not None and not self.known[self.restorable].rejected
        assert self.accepted(user, "rollback") == due
        if due:
            self.live, self.restorable = self.restorable, None
            self.known[self.live].submitted = False
            self.lapse()

    @rule(proposer=people, confirmer=st.sampled_from([*PEOPLE, "admin"]))
    def change_quorum(self, proposer, confirmer):
        digest = self.world.change_policy(proposer, "propose", policy=Policy(approvals=3 - self.quorum)).digest
        try:
            self.world.change_policy(confirmer, "confirm", digest=digest)
        except RefusedError:
            assert confirmer != "admin"
            return
        assert confirmer != proposer
        assert not any(
            confirmer in known.authors for known in self.known.values() if known.submitted and not known.rejected
        )
        self.quorum = 3 - self.quorum
        self.lapse()

    @rule(days=st.sampled_from([1.01, 50, 91]))
    def wait(self, days):
        self.day += days
        self.world.wait(days)

    @invariant()
    def only_what_was_released_is_live(self):
        assert self.world.live() == self.live

    def teardown(self):
        assert self.world.findings() == []


class InMemory(Desk):
    def live(self):
        return self.model.live

    def findings(self):
        model, irregular = audit_history("motor", self.events)
        assert model == self.model
        return verify_chain("motor", self.events) + irregular


def run(world, examples, steps):
    limits = {"max_examples": examples, "stateful_step_count": steps, "suppress_health_check": list(HealthCheck)}
    run_state_machine_as_test(
        lambda: Workflow(world()), settings=settings(derandomize=True, deadline=None, database=None, **limits)
    )


def test_no_sequence_of_decisions_breaks_the_rules():
    run(InMemory, examples=150, steps=50)


@pytest.fixture
def registry_uri(each_database):
    return each_database


def test_no_sequence_of_decisions_parts_the_alias_from_the_ledger(registry, decide, act_as, travel, tmp_path):
    client, names, folders = MlflowClient(), itertools.count(), {}

    def folder(author, failing):
        if (author, failing) not in folders:
            evidence = with_assessment(make_evidence(author=author))
            book = evidence.record.book.model_copy(update={"unmapped_exposure": 0.5 * failing})
            save_model(evidence.noting(book=book), tmp_path / f"{author} {failing}")
        return folders.setdefault((author, failing), str(tmp_path / f"{author} {failing}"))

    class Stored:
        def __init__(self):
            self.name = client.create_registered_model(f"motor {next(names)}").name

        def register(self, author, **gates):
            act_as(author)
            return int(client.create_model_version(self.name, folder(author, bool(gates))).version)

        def status(self, number):
            return registry.status(self.name, number)

        def decide(self, user, verb, number, **options):
            decide(user, verb, number, self.name, **options)

        def change_policy(self, user, verb, **fields):
            act_as(user)
            return registry.change_policy(self.name, PolicyChange(verb=verb, reason="Because.", **fields)).proposal

        def wait(self, days):
            travel(days=days)

        def live(self):
            return client.get_registered_model(self.name).aliases.get("production")

        def findings(self):
            return list(registry.verify(self.name).findings)

    run(Stored, examples=6, steps=25)
