"""Keyed digests, for ids that can't be stored in clear. A plain hash of a short id could be guessed."""

import hmac
import secrets
from pathlib import Path

from passavant_audit import disk
from passavant_audit.errors import ProofError

_KEY_FILE = "digest.key"
_KEY_BYTES = 32


def digest(key: bytes, text: str) -> str:
    return "hmac:" + hmac.digest(key, text.encode(errors="surrogatepass"), "sha256")[:16].hex()


def digest_key(logs: Path) -> bytes:
    """The key that all of a home's logs share, made on first use."""
    path = logs / _KEY_FILE
    key = disk.read_or_create(path, lambda: secrets.token_bytes(_KEY_BYTES))
    if len(key) != _KEY_BYTES:
        raise ProofError(f"{path} is damaged: restore it, or move it away to make a new key")
    return key
