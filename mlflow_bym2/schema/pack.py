"""An audit pack: what is asked for, what its manifest holds, and what checking it finds."""

from datetime import UTC, date, datetime
from pathlib import Path
from typing import Self

from pydantic import AwareDatetime, Field, model_validator

from mlflow_bym2.schema.base import Result, Settings, Source, Stored, source
from mlflow_bym2.schema.ledger import Finding, Head, Number, Verification

PACK_FORMAT = 1


class PackSettings(Settings):
    key: Source = source(
        "Private key from `audit keygen`. Default: a key made for this pack alone, whose public half goes to FILE.pub."
    )
    since: date | None = Field(None, description="First day covered, as YYYY-MM-DD in UTC. Default: from the start.")
    until: date | None = Field(None, description="Last day covered. Default: today.")
    version: Number | None = Field(
        None, description="The version that the PDF describes. Default: the one live on the last day, else the latest."
    )

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.since and self.until and self.since > self.until:
            raise ValueError(f"--since {self.since} is after --until {self.until}")
        return self

    def began_by(self, moment: datetime) -> bool:
        return not self.since or self.since <= moment.astimezone(UTC).date()

    def ended_by(self, moment: datetime) -> bool:
        return self.until is not None and self.until < moment.astimezone(UTC).date()


class PackContents(Stored):
    name: str
    made_at: AwareDatetime
    made_by: str
    since: date | None
    until: date | None
    version: int = Field(description="The version that the PDF describes.")
    versions: tuple[int, ...] = Field(description="Those whose evidence the pack holds.")
    head: Head = Field(description="The last event of the ledger, which the pack holds whole.")
    findings: tuple[Finding, ...] = Field(description="What verifying the registry found when the pack was made.")


class PackManifest(PackContents):
    format_version: int = PACK_FORMAT
    files: dict[str, str] = Field(description="SHA-256 of every file but the manifest and its signature.")


class Pack(PackContents, Result):
    path: Path
    public_key: Path | None = Field(description="Where the key was made for this pack alone.")

    @property
    def exit_status(self) -> int:
        return int(bool(self.findings))


class PackVerification(Verification):
    """A pack that is checked with no key has a finding that says so."""

    intact: bool = Field(description="Files, ledger and evidence agree with the manifest, whoever wrote it.")
    authentic: bool = Field(description="It is intact, and the holder of the given key signed it.")
    contents: PackContents | None = None
