"""Everything that an audit pack tells of a model, as it was read from the registry."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from mlflow_bym2.report.sections.history import Spell
from mlflow_bym2.report.subject import Subject
from mlflow_bym2.report.wording import day
from mlflow_bym2.schema.ledger import Event, Verification
from mlflow_bym2.schema.pack import PackContents
from mlflow_bym2.schema.policy import PolicyStatus
from mlflow_bym2.schema.status import VersionStatus


@dataclass(frozen=True)
class Dossier:
    contents: PackContents
    statuses: Sequence[VersionStatus]
    subject_of: Callable[[int], Subject]
    """Loads a version when it is needed, since a long history does not fit in memory."""
    events: Sequence[Event]
    """Those of the period."""
    spells: Sequence[Spell]
    """Those that overlap the period."""
    policy: PolicyStatus
    verification: Verification

    @property
    def period(self) -> str:
        since, until = self.contents.since, self.contents.until or self.contents.made_at
        return f"{day(since)} to {day(until)}" if since else f"From the start to {day(until)}"

    @property
    def signing(self) -> str:
        if self.contents.signed:
            return "This pack is signed. Check it against a public key that you were given separately."
        return "This pack is unsigned. Its hashes can show accidental damage, but not who made it or that it is unaltered."
