"""The workflow on a chain in memory, with gates that say what the test tells them to."""

from datetime import UTC, datetime, timedelta

from mlflow_bym2.governance import policy, standing, workflow
from mlflow_bym2.governance.case import Case
from mlflow_bym2.governance.chain import Entry, link
from mlflow_bym2.governance.state import ModelState, apply
from mlflow_bym2.schema.ledger import Actor, Decision
from mlflow_bym2.schema.policy import Policy, PolicyChange
from mlflow_bym2.schema.record import Record
from mlflow_bym2.schema.verdict import GateResult

START = datetime(2027, 1, 1, tzinfo=UTC)


class Desk:
    def __init__(self, name="motor", **rules):
        self.model, self.events, self.now, self.gates, self.damage = ModelState(name=name), [], START, {}, {}
        self.append("admin", policy.adopt(Policy(**rules), "To begin with."))

    def append(self, user, entry):
        self.now += timedelta(seconds=1)
        self.events.append(link(self.model.name, self.model.head, entry, actor_of(user), self.now))
        self.model = apply(self.model, self.events[-1])

    def wait(self, days):
        self.now += timedelta(days=days)

    def register(self, author="actuary", kind="bym2", table=None, evidence=None, **gates):
        number = self.model.latest + 1
        self.gates[number] = {"integrity": "pass", "drift": "pass", "unmapped_exposure": "pass"} | gates
        hashes = {
            "model": f"model {number}",
            "evidence": evidence or f"evidence {number}",
            "table": table or f"table {number}",
        }
        facts = {"kind": kind, "fitted_kind": kind, "parent": None, "authors": [author], "gates": self._found(number)}
        self.append(author, Entry("registered", number, "A new version.", facts | hashes))
        return number

    def _found(self, number):
        gates = self.gates[number].items()
        return {gate: GateResult(status=status, message="Found.", basis="attested") for gate, status in gates}

    def case(self, number, user="actuary"):
        unwaivable = frozenset({"integrity"})
        return Case(
            self.model, number, actor_of(user), self.now, self._found(number), unwaivable, self.damage.get(number)
        )

    def status(self, number, user="actuary"):
        return standing.describe(self.case(number, user), Record(kind="bym2", created_at=START, author="actuary"), None)

    def decide(self, user, verb, version=None, reason="Because.", **options):
        decision = Decision(verb=verb, version=version, reason=reason, **options)
        number = workflow.subject(self.model, decision) or workflow.refuse_rollback(self.model)
        self.append(user, workflow.decide(self.case(number, user), decision))
        return self.status(number, user)

    def approved(self, **gates):
        number = self.register(**gates)
        self.decide("actuary", "submit", number)
        self.decide("validator", "approve", number)
        return number

    def released(self, **gates):
        return self.decide("owner", "promote", self.approved(**gates)).version

    def reproduce(self, user, number, agrees):
        self.append(user, Entry("reproduced", number, "Refitted.", {"agrees": agrees}))

    def change_policy(self, user, verb, **fields):
        if entry := policy.change_policy(
            self.model, actor_of(user), PolicyChange(verb=verb, reason="Because.", **fields)
        ):
            self.append(user, entry)
        return self.model.proposal


def actor_of(user):
    return Actor(name=user, authenticated=True, admin=user.startswith("admin"))
