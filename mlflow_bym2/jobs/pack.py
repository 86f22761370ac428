"""Make an audit pack, and check one."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlflow_bym2.errors import InputError
from mlflow_bym2.files import replacing
from mlflow_bym2.governance.signing import new_key, sign
from mlflow_bym2.progress import stage
from mlflow_bym2.report import archive
from mlflow_bym2.schema.ledger import Head
from mlflow_bym2.schema.pack import Pack, PackContents, PackSettings, PackVerification

if TYPE_CHECKING:
    from mlflow_bym2.registry.interface import Registry
    from mlflow_bym2.report.dossier import Dossier


def audit_pack(name: str, to: str | Path, *, config: str | Path | None = None, **options: Any) -> Pack:
    """Write one signed ZIP file with the committee's PDF, the tables, the evidence and the ledger."""
    from mlflow_bym2.registry.client import connect

    asked, to = PackSettings.gather(config, **options), Path(to)
    if to.is_dir():
        raise InputError(f"--to {to} is a folder. Name a file, such as {to / 'pack.zip'}.")
    # A key that is made here is never stored, so nothing else can ever be signed with it.
    private, public = (Path(asked.key).read_bytes(), None) if asked.key else new_key()
    sign(private, b"")  # Refuses a wrong key before the work.
    key_path = to.with_name(f"{to.name}.pub") if public else None
    registry = connect()
    with stage("read", "Verifying the record"):
        dossier = _gather(registry, name, asked)
    with stage("pack", "Writing the pack"), replacing(to) as scratch:
        archive.write_pack(scratch, dossier.contents, _members(registry, dossier), private)
        if key_path and public:
            with replacing(key_path) as key_scratch:
                key_scratch.write_bytes(public)
    return Pack(**dict(dossier.contents), path=to, public_key=key_path)


def verify_pack(path: str | Path, *, key: str | Path | None = None) -> PackVerification:
    """Check a pack against a public key, with no server and no database."""
    return archive.check_pack(Path(path), Path(key).read_bytes() if key else None)


def _gather(registry: "Registry", name: str, asked: PackSettings) -> "Dossier":
    from mlflow_bym2.report.dossier import Dossier, Period
    from mlflow_bym2.report.subject import Subject

    ledger, verification = registry.events(name), registry.verify(name)
    period = Period.of(name, ledger, asked)
    evidence_of = lru_cache(maxsize=4)(partial(registry.evidence, name))
    subject = Subject.registered(registry.status(name, period.version), evidence_of, ledger)
    numbers = period.versions | ({subject.baseline.version} if subject.baseline else set())
    contents = PackContents(
        name=name,
        made_at=datetime.now(UTC),
        made_by=registry.actor.name,
        since=asked.since,
        until=asked.until,
        version=period.version,
        versions=sorted(numbers),
        head=Head(seq=ledger[-1].seq, hash=ledger[-1].hash),
        findings=verification.findings,
    )
    versions = [summary for summary in registry.versions(name) if summary.version in numbers]
    return Dossier(contents, ledger, period, subject, versions, evidence_of, registry.policy_status(name), verification)


def _members(registry: "Registry", dossier: "Dossier") -> Iterator[tuple[str, bytes]]:
    from mlflow_bym2.report import html, pdf, workbook

    subject, sections = dossier.subject, pdf.paper_sections(dossier)
    yield "report.pdf", pdf.render_pdf(dossier, sections)
    yield "report.html", html.render_report(subject.evidence, subject.status, subject.baseline).encode()
    yield "tables.xlsx", workbook.render_workbook(dossier, sections)
    yield archive.LEDGER, archive.ledger_lines(dossier.ledger)
    for number in dossier.contents.versions:
        for file, content in registry.evidence_files(dossier.contents.name, number).items():
            yield archive.evidence_folder(number) + file, content
