"""Reading the ledger, checking it, and vouching for it with signed checkpoints."""

import os
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from mlflow_bym2.errors import InputError, IntegrityError
from mlflow_bym2.files import replacing
from mlflow_bym2.governance import signing
from mlflow_bym2.registry.client import connect
from mlflow_bym2.schema.ledger import MAX_REQUEST_BYTES, Checkpoint, KeyPair, Log, Reasoned, Verification

File = str | Path


def audit_verify(
    target: File | None = None, *, checkpoint: File | Sequence[File] = (), key: File | None = None
) -> Verification:
    """Check a model, or with no target every model, against its ledger. A pack's path checks that, with no registry."""
    if target and (Path(target).suffix.lower() == ".zip" or os.path.isfile(target)):  # noqa: PTH113 (any name is safe)
        from mlflow_bym2.jobs.pack import verify_pack

        if checkpoint:
            raise InputError("--checkpoint is for a model in a registry. A pack is checked with --key alone.")
        return verify_pack(Path(target), key=Path(key) if key else None)
    paths = [checkpoint] if isinstance(checkpoint, str | Path) else checkpoint
    if bool(paths) != bool(key):
        raise InputError("--checkpoint and --key, the public key that signed it, go together.")
    vouched = [_genuine(Path(path), _small_file(Path(key))).heads for path in paths if key]
    registry = connect()
    names = [str(target)] if target else sorted(set(registry.heads()).union(*vouched))
    if not names:
        raise InputError("The registry has no ledger to verify. Check MLFLOW_TRACKING_URI.")
    found = [registry.verify(name, [heads[name] for heads in vouched if name in heads]) for name in names]
    if target:
        return found[0]
    totals = {field: sum(getattr(one, field) for one in found) for field in ("events", "versions", "unauthenticated")}
    findings = tuple(finding for one in found for finding in one.findings)
    return Verification(name="The registry", head=None, checkpoints=len(vouched), findings=findings, **totals)


def audit_log(name: str, **where: Any) -> Log:
    """A model's events, oldest first. `where` takes version, action, actor, since, until and last."""
    return Log(events=tuple(connect().events(name, **where)))


def audit_repair(name: str, reason: str) -> Verification:
    """Restore the alias, tags, versions and files of a model to what its ledger says, and record having done so."""
    return connect().repair(name, Reasoned.gather(reason=reason).reason)


def audit_keygen(to: File) -> KeyPair:
    """Write a new Ed25519 private key, which only its owner can read, and its public key beside it."""
    pair = Path(to), Path(f"{to}.pub")
    for path in pair:
        _refuse_to_replace(path)
    for path, content, mode in zip(pair, signing.new_key(), (0o600, 0o644), strict=True):
        with replacing(path) as scratch:
            scratch.touch(mode)
            scratch.write_bytes(content)
    return KeyPair(private=str(pair[0]), public=str(pair[1]))


def audit_checkpoint(key: File, to: File) -> Checkpoint:
    """Sign the head of every chain that the caller may read. The key never leaves this machine."""
    _refuse_to_replace(Path(to))
    private = _small_file(Path(key))
    if not (heads := connect().heads()):
        raise InputError("The registry has no ledger to vouch for. Check MLFLOW_TRACKING_URI.")
    checkpoint = signing.sign_heads(private, heads, datetime.now(UTC))
    with replacing(Path(to)) as scratch:
        scratch.write_text(checkpoint.model_dump_json(indent=1), encoding="utf-8")
    return checkpoint


def _refuse_to_replace(path: Path) -> None:
    if path.exists():
        raise InputError(f"{path} exists, and could not be made again if it were replaced. Choose another name.")


def _small_file(path: Path) -> bytes:
    try:
        with path.open("rb") as stream:
            return stream.read(10 * MAX_REQUEST_BYTES).removeprefix(b"\xef\xbb\xbf")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None


def _genuine(path: Path, public_key: bytes) -> Checkpoint:
    try:
        checkpoint = Checkpoint.model_validate_json(_small_file(path))
    except ValidationError:
        raise InputError(f"{path} is not a checkpoint. `audit checkpoint` writes one.") from None
    if not signing.is_genuine(checkpoint, public_key):
        raise IntegrityError(f"{path} was not signed with this key, or was changed after it was signed.")
    return checkpoint
