"""Ed25519 signatures, on checkpoints and on audit packs. Keys are PEM, as OpenSSL writes them."""

from collections.abc import Mapping
from datetime import datetime

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from mlflow_bym2.errors import InputError
from mlflow_bym2.governance.chain import canonical
from mlflow_bym2.schema.ledger import Checkpoint, Head


def new_key() -> tuple[bytes, bytes]:
    """A private key and its public key."""
    key, pem = Ed25519PrivateKey.generate(), serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return private, key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo)


def sign(private_pem: bytes, message: bytes) -> str:
    try:
        key = serialization.load_pem_private_key(private_pem, password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise InputError("--key is not an unencrypted Ed25519 private key in PEM. `audit keygen` makes one.")
    return key.sign(message).hex()


def signed_by(public_pem: bytes, message: bytes, signature: str) -> bool:
    try:
        key = serialization.load_pem_public_key(public_pem)
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise InputError("--key is not an Ed25519 public key in PEM. `audit keygen` writes it as NAME.pub.")
    try:
        key.verify(bytes.fromhex(signature), message)
    except (InvalidSignature, ValueError):
        return False
    return True


def sign_heads(private_pem: bytes, heads: Mapping[str, Head], at: datetime) -> Checkpoint:
    unsigned = Checkpoint(at=at, heads=dict(heads), signature="")
    return unsigned.model_copy(update={"signature": sign(private_pem, _message(unsigned))})


def is_genuine(checkpoint: Checkpoint, public_pem: bytes) -> bool:
    return signed_by(public_pem, _message(checkpoint), checkpoint.signature)


def _message(checkpoint: Checkpoint) -> bytes:
    return canonical(checkpoint.model_dump(mode="json", exclude={"signature"})).encode()
