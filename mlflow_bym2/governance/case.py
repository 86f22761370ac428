"""One version before one person at one moment: its verdict, and who may do what."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from mlflow_bym2.governance.state import ModelState, VersionState, same_person
from mlflow_bym2.schema.ledger import Actor
from mlflow_bym2.schema.status import Approval, State, Waiver
from mlflow_bym2.schema.verdict import GateResult

_ABOUT_THE_BOOK = ("data_quality", "unmapped_exposure")
"""The evidence holds totals by area and not the book, so no refit can confirm these."""


@dataclass(frozen=True)
class Role:
    """The people named, or anyone if none is, less those barred."""

    title: str
    named: tuple[str, ...] = ()
    barred: tuple[str, ...] = ()

    def but(self, people: Iterable[str]) -> "Role":
        return Role(self.title, self.named, tuple(dict.fromkeys((*self.barred, *people))))

    def held_by(self, person: str) -> bool:
        return (not self.named or person in self.named) and not any(same_person(person, one) for one in self.barred)

    def __str__(self) -> str:
        if not self.named:
            return f"anyone but {' and '.join(self.barred)}" if self.barred else "anyone"
        eligible = " or ".join(filter(self.held_by, self.named))
        return f"{self.title} ({eligible or 'the policy names none who may'})"


def owners(model: ModelState) -> Role:
    return Role("an owner", model.policy.owners)


def reviewers(model: ModelState) -> Role:
    policy = model.policy
    return Role(
        "a validator or an owner", policy.validators and tuple(dict.fromkeys(policy.validators + policy.owners))
    )


@dataclass(frozen=True)
class Case:
    """`found` is what the gates found, before waivers. `damage` says how the model's files have changed, if at all."""

    model: ModelState
    number: int
    actor: Actor
    now: datetime
    found: Mapping[str, GateResult]
    unwaivable: frozenset[str]
    damage: str | None = None

    def __str__(self) -> str:
        return f"{self.model.name} version {self.number}"

    @property
    def version(self) -> VersionState:
        return self.model.versions[self.number]

    @cached_property
    def waivers(self) -> dict[str, Waiver]:
        independent = (waiver for waiver in self.version.waivers if not self.version.made_by(waiver.by))
        return {waiver.gate: waiver for waiver in independent if self.now < waiver.until}

    @cached_property
    def disputed_by(self) -> tuple[str, ...]:
        return self.model.disputes(self.number)

    @cached_property
    def reproduced(self) -> bool:
        return not self.disputed_by and any(not self.version.made_by(one.by) for one in self.version.reproductions)

    @property
    def awaits_reproduction(self) -> bool:
        return self.model.policy.require_reproduction and self.version.fitted_kind != "imported" and not self.reproduced

    @cached_property
    def gates(self) -> dict[str, GateResult]:
        gates = {gate: self._judged(gate, result) for gate, result in self.found.items()}
        if self.damage:
            gates["integrity"] = GateResult(status="fail", message=self.damage)
        return gates

    def _judged(self, gate: str, result: GateResult) -> GateResult:
        if result.basis == "attested" and self.reproduced and gate not in _ABOUT_THE_BOOK:
            result = result.model_copy(update={"basis": "reproduced"})
        waiver = self.waivers.get(gate)
        if waiver and result.status in ("warn", waiver.found) and gate not in self.unwaivable:
            message = f"{result.message} Waived by {waiver.by} until {waiver.until:%Y-%m-%d}."
            result = result.model_copy(update={"status": "waived", "message": message})
        return result

    def with_status(self, status: str) -> tuple[str, ...]:
        return tuple(gate for gate, result in self.gates.items() if result.status == status)

    @cached_property
    def bars(self) -> tuple[str, ...]:
        """What keeps the version from going live that no waiver can lift."""
        bars = [
            f"{gate} fails: {self.gates[gate].message}" for gate in self.with_status("fail") if gate in self.unwaivable
        ]
        if self.version.fitted_kind == "preview" and not bars:
            bars.append("A preview is approximate and can never go live.")
        if self.disputed_by:
            bars.append(f"The reproduction by {' and '.join(self.disputed_by)} disagrees with the evidence of its fit.")
        if self.version.fitted_kind == "imported" and self.model.spells and self.version.phase != "live":
            bars.append("An imported table is allowed only while the model has never had a live table.")
        return tuple(bars)

    @cached_property
    def waivable_failures(self) -> tuple[str, ...]:
        return tuple(gate for gate in self.with_status("fail") if gate not in self.unwaivable)

    @property
    def blocked(self) -> bool:
        return bool(self.bars or self.waivable_failures)

    @cached_property
    def approvals(self) -> tuple[Approval, ...]:
        """Those that stand. A warning that appeared after an approval voids it."""
        if not self.version.is_open:
            return self.version.approvals
        warnings = set(self.with_status("warn"))
        return tuple(given for given in self.version.approvals_at(self.now) if warnings <= set(given.acknowledged))

    @property
    def state(self) -> State:
        approved = self.version.phase == "submitted" and len(self.approvals) >= self.model.policy.approvals
        return "approved" if approved else self.version.phase

    @property
    def not_before(self) -> datetime | None:
        """The moment for which promotion still waits."""
        return max((a.not_before for a in self.approvals if a.not_before and a.not_before > self.now), default=None)

    @property
    def review_is_due(self) -> bool:
        due = self.model.review_due
        return self.version.phase == "live" and due is not None and due <= self.now

    @property
    def approvers(self) -> Role:
        if self.version.phase == "live":
            return reviewers(self.model).but([*self.version.authors, *filter(None, [self.model.restored_by])])
        validators = Role("a validator", self.model.policy.validators)
        return validators.but([*self.version.authors, *(given.by for given in self.approvals)])

    @property
    def waiver_givers(self) -> Role:
        return owners(self.model).but(self.version.authors)
