"""Signed checkpoints and their keys, as C2SP signed-note and tlog-checkpoint define them."""

import re
import secrets
from base64 import b64decode, b64encode
from dataclasses import dataclass
from hashlib import sha256
from typing import Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from passavant_audit.errors import ProofError
from passavant_audit.tree import Tree

_ED25519 = b"\1"
_PRIVATE = "PRIVATE+KEY+"  # as Go's sumdb/note spells a signing key
_BASE64 = "[A-Za-z0-9+/]"
_NAME = r"[^\s+\x00-\x1f\ud800-\udfff]+"
_LINE = r"[^\x00-\x1f\ud800-\udfff]+"
_KEY = re.compile(rf"({_NAME})\+([0-9a-f]{{8}})\+({_BASE64}{{44}})")
_SIGNATURE = re.compile(rf"— ({_NAME}) ((?:{_BASE64}{{4}})+(?:{_BASE64}{{2}}==|{_BASE64}{{3}}=)?)")
_CHECKPOINT = re.compile(rf"({_LINE})\n(0|[1-9][0-9]{{0,17}})\n({_BASE64}{{43}}=)\n(?:{_LINE}\n)*")
_MAX_SIGNATURES = 100  # the format asks for at least 16; each one may cost a verification


@dataclass(frozen=True)
class Checkpoint:
    origin: str
    size: int
    root: bytes

    def describes(self, tree: Tree) -> bool:
        return (self.size, self.root) == (tree.size, tree.root())


class Verifier:
    """A log's name and public key."""

    def __init__(self, name: str, key: Ed25519PublicKey) -> None:
        self.name = name
        self._key = key
        typed = _ED25519 + key.public_bytes_raw()
        self.key_id = sha256(name.encode() + b"\n" + typed).digest()[:4]
        self.vkey = _spell_key(name, self.key_id, typed)

    @classmethod
    def parse(cls, vkey: str) -> Self:
        name, key = _read_key(vkey)
        verifier = cls(name, Ed25519PublicKey.from_public_bytes(key))
        if verifier.vkey != vkey.strip():
            raise ProofError("the key doesn't match its own id")
        return verifier

    def open(self, note: str) -> Checkpoint:
        """The checkpoint that this key signed. Other keys' signatures, such as witnesses', are ignored."""
        # 1. The note has the right form.
        text, _, block = note.rpartition("\n\n")
        text += "\n"
        body = _CHECKPOINT.fullmatch(text)
        lines = [_SIGNATURE.fullmatch(line) for line in block[:-1].split("\n", _MAX_SIGNATURES)]
        if not body or not block.endswith("\n") or not all(lines):
            raise ProofError("the checkpoint is not a signed note")
        # 2. This key signed it, and no line that claims this key is false.
        named = [b64decode(line[2]) for line in lines if line and line[1] == self.name]
        ours = [signature[4:] for signature in named if signature.startswith(self.key_id)]
        if not ours:
            raise ProofError("the checkpoint is not signed by the log's key")
        try:
            for signature in ours:
                self._key.verify(signature, text.encode())
        except InvalidSignature:
            raise ProofError("the checkpoint's signature is false") from None
        # 3. It speaks of this log.
        if body[1] != self.name:
            raise ProofError("the checkpoint belongs to another log")
        return Checkpoint(body[1], int(body[2]), b64decode(body[3]))


class Signer:
    """A log's name and private key."""

    def __init__(self, name: str, key: Ed25519PrivateKey) -> None:
        self.name = name
        self._key = key
        self.verifier = Verifier(name, key.public_key())
        self.vkey = self.verifier.vkey

    @classmethod
    def generate(cls, kind: str) -> Self:
        """A new key, under a name that no other log has."""
        return cls(f"{kind}-{secrets.token_hex(8)}", Ed25519PrivateKey.generate())

    @classmethod
    def parse(cls, text: str) -> Self:
        name, seed = _read_key(text.removeprefix(_PRIVATE))
        signer = cls(name, Ed25519PrivateKey.from_private_bytes(seed))
        if signer.to_text() != text.strip():
            raise ProofError("the signing key doesn't match its own id")
        return signer

    def to_text(self) -> str:
        typed = _ED25519 + self._key.private_bytes_raw()
        return _PRIVATE + _spell_key(self.name, self.verifier.key_id, typed)

    def sign(self, tree: Tree) -> str:
        text = f"{self.name}\n{tree.size}\n{b64encode(tree.root()).decode()}\n"
        signature = b64encode(self.verifier.key_id + self._key.sign(text.encode())).decode()
        return f"{text}\n— {self.name} {signature}\n"


def _spell_key(name: str, key_id: bytes, typed: bytes) -> str:
    return f"{name}+{key_id.hex()}+{b64encode(typed).decode()}"


def _read_key(text: str) -> tuple[str, bytes]:
    match = _KEY.fullmatch(text.strip())
    if not match or not (typed := b64decode(match[3])).startswith(_ED25519):
        raise ProofError("the key is not an Ed25519 key of the form NAME+ID+KEY")
    return match[1], typed[1:]
