"""The format of an audit pack, a ZIP file, and how to check one with nothing but a public key.

The signature covers the manifest, and the manifest every other file. The ledger is whole, so its chain can be followed
from the first event, and its registration events hold the hash of each version's evidence.
"""

import hashlib
import io
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from lzma import LZMAError
from pathlib import Path
from typing import IO

from pydantic import BaseModel, ValidationError

from mlflow_bym2.errors import InputError
from mlflow_bym2.governance.chain import verify_chain
from mlflow_bym2.governance.history import audit_history
from mlflow_bym2.governance.signing import sign, signed_by
from mlflow_bym2.schema.evidence import MANIFEST, Manifest, sha256
from mlflow_bym2.schema.ledger import Event, Finding
from mlflow_bym2.schema.pack import PACK_FORMAT, PackContents, PackManifest, PackVerification

SIGNATURE = "manifest.sig"
LEDGER = "ledger.jsonl"

MOST_BYTES = 20 * 2**30
MOST_PARSED_BYTES = 2**30
"""Of a file that is read into memory: the ledger, or a manifest."""


def evidence_folder(version: int) -> str:
    return f"versions/{version}/evidence/"


def write_pack(path: Path, contents: PackContents, members: Iterable[tuple[str, bytes]], key: bytes) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive:
        hashes = {}
        for name, content in members:
            archive.writestr(name, content)
            hashes[name] = sha256(content)
        manifest = PackManifest(**dict(contents), files=hashes).model_dump_json(indent=1).encode()
        archive.writestr(MANIFEST, manifest)
        archive.writestr(SIGNATURE, sign(key, manifest))


def ledger_lines(events: Iterable[Event]) -> bytes:
    return "".join(f"{event.model_dump_json()}\n" for event in events).encode()


def check_pack(path: Path, public_key: bytes | None) -> PackVerification:
    with path.open("rb") as stream:
        try:
            archive = zipfile.ZipFile(stream)
        except (zipfile.BadZipFile, NotImplementedError, ValueError):
            raise InputError(f"{path} is not an audit pack: it cannot be opened as a ZIP file.") from None
        if MANIFEST not in archive.namelist():
            raise InputError(f"{path} is not an audit pack: it has no {MANIFEST}.")
        if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
            raise InputError(f"{path} unpacks to over {MOST_BYTES // 2**30} GiB, the limit. Pack a shorter period.")
        try:
            return _check(archive, public_key)
        except _DamageError as damage:
            nothing = {"events": 0, "versions": 0, "head": None, "intact": False, "authentic": False}
            return PackVerification(name=path.name, findings=(damage.finding,), **nothing)


class _DamageError(Exception):
    def __init__(self, place: str, problem: str) -> None:
        self.finding = Finding(place=place, problem=problem)


def _check(archive: zipfile.ZipFile, public_key: bytes | None) -> PackVerification:
    written = _read(archive, MANIFEST)
    manifest, events = _manifest(written), _events(archive)
    names = [member.filename for member in archive.infolist() if not member.is_dir()]
    hashes = {name: _hash(archive, name) for name in set(names) if name not in (MANIFEST, SIGNATURE)}
    damage = [
        *_file_faults(names, hashes, manifest),
        *_ledger_faults(events, manifest),
        *_evidence_faults(archive, hashes, events, manifest),
    ]
    doubts = list(_signature_faults(archive, written, public_key))
    inherited = [Finding(place=f"when packed, {f.place}", problem=f.problem) for f in manifest.findings]
    return PackVerification(
        name=manifest.name,
        events=len(events),
        versions=len(manifest.versions),
        head=manifest.head,
        unauthenticated=sum(not event.authenticated for event in events),
        findings=(*doubts, *damage, *inherited),
        intact=not damage,
        authentic=not damage and not doubts,
        contents=PackContents(**{field: getattr(manifest, field) for field in PackContents.model_fields}),
    )


@contextmanager
def _opened(archive: zipfile.ZipFile, name: str) -> Iterator[IO[bytes]]:
    try:
        with archive.open(name) as member:
            yield member
    except KeyError:
        raise _DamageError(name, "is missing") from None
    except (zipfile.BadZipFile, zlib.error, LZMAError, EOFError, OSError, RuntimeError, ValueError) as error:
        raise _DamageError(name, f"cannot be unpacked: {error}") from None


def _read(archive: zipfile.ZipFile, name: str) -> bytes:
    with _opened(archive, name) as member:
        if archive.getinfo(name).file_size > MOST_PARSED_BYTES:
            raise _DamageError(name, "is larger than any that mlflow-bym2 writes")
        return member.read(MOST_PARSED_BYTES)


def _hash(archive: zipfile.ZipFile, name: str) -> str:
    with _opened(archive, name) as member:
        return hashlib.file_digest(member, "sha256").hexdigest()  # type: ignore[call-overload]


class _Versioned(BaseModel):
    format_version: int


def _manifest(written: bytes) -> PackManifest:
    try:
        if (found := _Versioned.model_validate_json(written).format_version) > PACK_FORMAT:
            raise InputError(f"The pack is in format {found}. Upgrade mlflow-bym2 to check it.")
        return PackManifest.model_validate_json(written)
    except ValidationError:
        raise _DamageError(MANIFEST, "is not the manifest of an audit pack") from None


def _events(archive: zipfile.ZipFile) -> list[Event]:
    events = []
    for number, line in enumerate(io.BytesIO(_read(archive, LEDGER)), 1):
        try:
            events.append(Event.model_validate_json(line))
        except ValidationError:
            raise _DamageError(f"{LEDGER}, line {number}", "is not an event") from None
    return events


def _signature_faults(archive: zipfile.ZipFile, written: bytes, public_key: bytes | None) -> Iterator[Finding]:
    if SIGNATURE not in archive.namelist():
        yield Finding(place="signature", problem="has been removed, so anyone could have made or altered the pack")
    elif public_key is None:
        yield Finding(
            place="signature", problem="was not checked; give --key, a public key received apart from the pack"
        )
    elif not signed_by(public_key, written, _read(archive, SIGNATURE).decode(errors="replace")):
        yield Finding(place="signature", problem="was not made with this key, or the manifest has been changed")


def _file_faults(names: Sequence[str], hashes: dict[str, str], manifest: PackManifest) -> Iterator[Finding]:
    # Programs differ on which of two entries with one name they unpack.
    yield from (Finding(place=name, problem="stands twice") for name, times in Counter(names).items() if times > 1)
    yield from _differences(hashes, manifest.files, "the pack's manifest")


def _differences(found: dict[str, str], listed: dict[str, str], source: str) -> Iterator[Finding]:
    for name in sorted({name for name, _ in found.items() ^ listed.items()}):
        if name not in found:
            yield Finding(place=name, problem=f"is missing, though {source} lists it")
        else:
            yield Finding(place=name, problem=f"differs from {source}" if name in listed else f"is not in {source}")


def _ledger_faults(events: Sequence[Event], manifest: PackManifest) -> Iterator[Finding]:
    yield from verify_chain(manifest.name, events) or audit_history(manifest.name, events)[1]
    if not events or (events[-1].seq, events[-1].hash) != (manifest.head.seq, manifest.head.hash):
        yield Finding(place=LEDGER, problem=f"does not end with event {manifest.head.seq}, as the manifest says")


def _evidence_faults(
    archive: zipfile.ZipFile, hashes: dict[str, str], events: Sequence[Event], manifest: PackManifest
) -> Iterator[Finding]:
    registered = {event.version: event.details.get("evidence") for event in events if event.action == "registered"}
    for version in manifest.versions:
        folder = evidence_folder(version)
        if hashes.get(folder + MANIFEST, "") != registered.get(version):
            yield Finding(place=folder + MANIFEST, problem="is not the one that the ledger says was registered")
            continue
        try:
            listed = Manifest.model_validate_json(_read(archive, folder + MANIFEST)).files
        except ValidationError:
            raise _DamageError(folder + MANIFEST, "is not the manifest of evidence") from None
        held = {
            name: digest for name, digest in hashes.items() if name.startswith(folder) and name != folder + MANIFEST
        }
        yield from _differences(held, {folder + name: digest for name, digest in listed.items()}, "what was registered")
