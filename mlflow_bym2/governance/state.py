"""What a model's events add up to. The ledger is the record, and this state can always be replayed from it.

An audit holds the stored state to that replay, so what an event does may never change. A new rule reads a new detail.
"""

from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from pydantic import AwareDatetime, Field

from mlflow_bym2.governance.chain import GENESIS
from mlflow_bym2.schema.base import Stored, defaults
from mlflow_bym2.schema.ledger import Event, Head
from mlflow_bym2.schema.policy import Policy, Proposal
from mlflow_bym2.schema.record import Kind
from mlflow_bym2.schema.status import Approval, Binding, Reproduction, State, VersionSummary, Waiver

YEAR = timedelta(days=365)


def same_person(one: str, other: str) -> bool:
    return one.casefold() == other.casefold()


class VersionState(Stored):
    phase: Literal["draft", "submitted", "rejected", "live", "retired"] = "draft"
    kind: Kind
    fitted_kind: Kind = Field(description="For a selection, the kind of the version that made its indicated table.")
    parent: int | None = Field(None, description="For a selection, that version.")
    model: str
    evidence: str
    table: str
    authors: tuple[str, ...]
    submitters: tuple[str, ...] = Field((), description="Those who are its authors only for having submitted it.")
    registered_at: AwareDatetime
    registered_seq: int
    moved_at: AwareDatetime
    authenticated: bool = True
    gates: dict[str, str] = Field({}, description="The status of each gate in the last recorded verdict.")
    verdict_seq: int = 0
    compared_with: int | None = None
    approvals: tuple[Approval, ...] = ()
    waivers: tuple[Waiver, ...] = ()
    reproductions: tuple[Reproduction, ...] = ()
    reviewed_at: AwareDatetime | None = None
    deployed_at: AwareDatetime | None = None

    @property
    def is_open(self) -> bool:
        return self.phase in ("draft", "submitted")

    def made_by(self, person: str) -> bool:
        return any(same_person(person, author) for author in self.authors)

    def approvals_at(self, now: datetime) -> tuple[Approval, ...]:
        return tuple(given for given in self.approvals if now < given.expires and not self.made_by(given.by))


class Spell(Stored):
    version: int
    since: AwareDatetime


class ModelState(Stored):
    name: str
    head: Head = GENESIS
    at: AwareDatetime = datetime(1970, 1, 1, tzinfo=UTC)
    policy: Policy = defaults(Policy)
    policy_digest: str = ""
    proposal: Proposal | None = None
    versions: dict[int, VersionState] = {}
    spells: tuple[Spell, ...] = ()
    restorable: int | None = Field(None, description="The version that a rollback would restore.")
    restored_by: str | None = Field(None, description="Who made a rollback that is not yet ratified.")
    authentication_required: bool = False

    @property
    def live(self) -> int | None:
        return self.spells[-1].version if self.spells else None

    @property
    def latest(self) -> int:
        return max(self.versions, default=0)

    @property
    def review_due(self) -> datetime | None:
        reviewed = self.versions[self.live].reviewed_at if self.live else None
        return reviewed and reviewed + timedelta(days=round(self.policy.review_months * 365.25 / 12))

    def live_at(self, moment: datetime) -> int | None:
        return next((spell.version for spell in reversed(self.spells) if spell.since <= moment), None)

    def baselines(self, number: int, now: datetime) -> dict[str, int]:
        """The versions with which one of this number is compared. The one before it stands in until one is live."""
        before = (n for n, other in self.versions.items() if n < number and other.kind != "preview")
        previous = None if self.live else max(before, default=None)
        roles = {"live": self.live, "year_ago": self.live_at(now - YEAR), "previous": previous}
        return {role: other for role, other in roles.items() if other}

    def disputes(self, number: int) -> tuple[str, ...]:
        """Who found that a refit disagrees with this version, or with any other that rests on the same fit."""
        kin = (version for n, version in self.versions.items() if self._fit(n) == self._fit(number))
        return tuple(dict.fromkeys(one.by for version in kin for one in version.reproductions if not one.agrees))

    def _fit(self, number: int) -> str:
        """Named by its evidence, which is the same when a model is registered again."""
        return self.versions[self.versions[number].parent or number].evidence

    def binding(self, number: int) -> Binding:
        live = self.versions[self.live].model if self.live else None
        return Binding(model=self.versions[number].model, policy=self.policy_digest, live=live)

    def state_of(self, number: int, now: datetime) -> State:
        version = self.versions[number]
        if version.phase == "submitted" and len(version.approvals_at(now)) >= self.policy.approvals:
            return "approved"
        return version.phase

    def summary(self, number: int, now: datetime) -> VersionSummary:
        version = self.versions[number]
        return VersionSummary(
            version=number,
            state=self.state_of(number, now),
            kind=version.kind,
            authors=version.authors,
            registered_at=version.registered_at,
            failing=tuple(gate for gate, status in version.gates.items() if status == "fail"),
        )


def apply(model: ModelState, event: Event) -> ModelState:
    changes = _model_changes(model, event) | {"head": Head(seq=event.seq, hash=event.hash), "at": event.at}
    versions = model.versions
    if event.action in ("promoted", "rolled_back", "policy_set"):
        # What every pending approval was bound to has changed.
        lapsed = (number for number, version in versions.items() if version.approvals and version.is_open)
        versions = versions | {n: _with(versions[n], approvals=()) for n in lapsed if n != event.version}
    if model.live and "spells" in changes:
        versions = versions | {model.live: _with(versions[model.live], phase="retired")}
    if event.version and event.action not in ("refused", "commented", "monitored", "compared"):
        version = _registered(event) if event.action == "registered" else versions[event.version]
        versions = versions | {event.version: _with(version, **_version_changes(version, event, model.live))}
    return model.model_copy(update=changes | {"versions": versions})


def _with(version: VersionState, **changes: Any) -> VersionState:
    return version.model_copy(update=changes)


def _registered(event: Event) -> VersionState:
    keys = "kind", "fitted_kind", "parent", "model", "evidence", "table", "authors"
    facts = {key: event.details[key] for key in keys}
    return VersionState.model_validate(
        facts | {"registered_at": event.at, "moved_at": event.at, "registered_seq": event.seq}
    )


def _model_changes(model: ModelState, event: Event) -> dict[str, Any]:
    details = event.details
    match event.action:
        case "policy_set":
            policy = Policy.model_validate(details["policy"])
            return {"policy": policy, "policy_digest": details["digest"], "proposal": None}
        case "policy_proposed":
            proposal = details | {"by": event.actor, "at": event.at, "reason": event.reason}
            return {"proposal": Proposal.model_validate(proposal)}
        case "policy_withdrawn":
            return {"proposal": None}
        case "promoted" | "rolled_back":
            promoted = event.action == "promoted"
            return {
                "spells": (*model.spells, Spell.model_validate({"version": event.version, "since": event.at})),
                "restorable": model.live if promoted else None,
                "restored_by": None if promoted else event.actor,
            }
        case "ratified":
            return {"restored_by": None}
        case "authentication_required":
            return {"authentication_required": True}
    return {}


def _version_changes(version: VersionState, event: Event, live: int | None) -> dict[str, Any]:
    details: dict[str, Any] = event.details
    changes: dict[str, Any] = {"authenticated": version.authenticated and event.authenticated}
    if "gates" in details and event.action not in ("reproduced", "deployed"):
        statuses = {gate: result["status"] for gate, result in details["gates"].items()}
        changes |= {"gates": statuses, "verdict_seq": event.seq, "compared_with": live, "moved_at": event.at}

    def signed[T: Stored](kind: type[T], *keys: str) -> T:
        signature = {"by": event.actor, "at": event.at, "reason": event.reason, "authenticated": event.authenticated}
        return kind.model_validate(signature | {key: details[key] for key in keys if key in details})

    match event.action:
        case "submitted":
            authors = version.authors if version.made_by(event.actor) else (*version.authors, event.actor)
            submitters = (*version.submitters, *details.get("joined", ()))
            changes |= {"phase": "submitted", "authors": authors, "submitters": submitters, "approvals": ()}
        case "approved":
            approvals = [given for given in version.approvals if not same_person(given.by, event.actor)]
            changes["approvals"] = (*approvals, signed(Approval, "acknowledged", "not_before", "expires"))
        case "revoked":
            changes["approvals"] = ()
        case "rejected":
            changes |= {"phase": "rejected", "approvals": ()}
        case "waived":
            waivers = [waiver for waiver in version.waivers if waiver.gate != details["gate"]]
            changes["waivers"] = (*waivers, signed(Waiver, "gate", "until", "found"))
        case "promoted":
            changes |= {"phase": "live", "reviewed_at": event.at, "deployed_at": None}
        case "rolled_back":
            changes |= {"phase": "live", "deployed_at": None}
        case "ratified" if not details.get("rollback"):
            changes["reviewed_at"] = event.at
        case "reproduced":
            attempts = [attempt for attempt in version.reproductions if not same_person(attempt.by, event.actor)]
            changes["reproductions"] = (*attempts, signed(Reproduction, "agrees"))
        case "deployed":
            changes["deployed_at"] = event.at if details["agrees"] else None
    return changes
