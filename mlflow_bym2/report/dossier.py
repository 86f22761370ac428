"""Everything that an audit pack tells of a model, as it was read from the registry."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from mlflow_bym2.errors import InputError
from mlflow_bym2.report.sections.history import Spell, spells
from mlflow_bym2.report.subject import Subject
from mlflow_bym2.report.wording import day
from mlflow_bym2.schema.evidence import Evidence
from mlflow_bym2.schema.ledger import Event, Verification
from mlflow_bym2.schema.pack import PackContents, PackSettings
from mlflow_bym2.schema.policy import PolicyStatus
from mlflow_bym2.schema.status import VersionSummary


@dataclass(frozen=True)
class Period:
    """The part of a model's ledger that falls in a range of days."""

    events: Sequence[Event]
    spells: Sequence[Spell]
    """Those that overlap the range."""
    version: int
    """The version that the PDF describes."""

    @classmethod
    def of(cls, name: str, ledger: Sequence[Event], asked: PackSettings) -> "Period":
        so_far = [event for event in ledger if not asked.ended_by(event.at)]
        known = [event.version for event in so_far if event.action == "registered" and event.version]
        if not known:
            raise InputError(f"{name} had no version by {asked.until}. Give a later --until.")
        if asked.version and asked.version not in known:
            raise InputError(f"{name} has no version {asked.version} in the period. Its latest is {known[-1]}.")
        live = [s for s in spells(ledger) if not asked.ended_by(s.start) and (not s.end or asked.began_by(s.end))]
        version = asked.version or (live[-1].version if live else known[-1])
        return cls([event for event in so_far if asked.began_by(event.at)], live, version)

    @property
    def versions(self) -> set[int]:
        """Those that were live in the period, or on which anyone acted."""
        acted_on = {event.version for event in self.events if event.version and event.action != "refused"}
        return {self.version, *acted_on, *(spell.version for spell in self.spells)}


@dataclass(frozen=True)
class Dossier:
    contents: PackContents
    ledger: Sequence[Event]
    period: Period
    subject: Subject
    versions: Sequence[VersionSummary]
    evidence_of: Callable[[int], Evidence]
    """Loads a version when it is needed, since a long history does not fit in memory."""
    policy: PolicyStatus
    verification: Verification

    @property
    def dates(self) -> str:
        since, until = self.contents.since, self.contents.until or self.contents.made_at
        return f"{day(since)} to {day(until)}" if since else f"from the first version to {day(until)}"

    @property
    def decisions(self) -> list[Event]:
        """What was done with the version described, whenever it was done."""
        number = self.contents.version
        return [
            event
            for event in self.ledger
            if (event.version == number and event.action not in ("refused", "monitored", "compared"))
            or (event.action == "rolled_back" and event.details.get("replaces") == number)
        ]
