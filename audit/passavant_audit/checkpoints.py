"""Signed checkpoints and their keys, in C2SP's signed-note, tlog-checkpoint and tlog-cosignature."""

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

_ED25519, _COSIGNATURE = b"\1", b"\4"
_PRIVATE = "PRIVATE+KEY+"  # as Go's sumdb/note spells a signing key
_BASE64 = "[A-Za-z0-9+/]"
_NAME = r"[^\s+\x00-\x1f\ud800-\udfff]+"
_LINE = r"[^\x00-\x1f\ud800-\udfff]+"
_KEY = re.compile(rf"({_NAME})\+([0-9a-f]{{8}})\+({_BASE64}{{44}})")
_SIGNATURE = re.compile(rf"— ({_NAME}) ((?:{_BASE64}{{4}})+(?:{_BASE64}{{2}}==|{_BASE64}{{3}}=)?)")
_TEXT = re.compile(rf"(?:{_LINE}\n)+")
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
        self.witness_id = sha256(name.encode() + b"\n" + _COSIGNATURE + typed[1:]).digest()[:4]

    @classmethod
    def parse(cls, vkey: str) -> Self:
        name, key = _read_key(vkey)
        verifier = cls(name, Ed25519PublicKey.from_public_bytes(key))
        if verifier.vkey != vkey.strip():
            raise ProofError("the key doesn't match its own id")
        return verifier

    def open(self, note: str) -> Checkpoint:
        """The checkpoint that this key signed. Other keys' signatures, such as witnesses', are ignored."""
        body = _CHECKPOINT.fullmatch(self.open_text(note, "the checkpoint"))
        if not body:
            raise ProofError("the checkpoint is not a signed note")
        if body[1] != self.name:
            raise ProofError("the checkpoint belongs to another log")
        return Checkpoint(body[1], int(body[2]), b64decode(body[3]))

    def open_text(self, note: str, subject: str) -> str:
        """The text of a note, if this key signed it and no line that claims this key is false."""
        text, ours = self._signatures(note, self.key_id, subject)
        if not ours:
            raise ProofError(f"{subject} is not signed by the key of {self.name}")
        for signature in ours:
            self._check(signature, text, f"{subject}'s signature")
        return text

    def witnessed(self, note: str) -> None:
        """Raise unless this key cosigned the checkpoint."""
        text, ours = self._signatures(note, self.witness_id, "the checkpoint")
        if not ours:
            raise ProofError(f"the checkpoint is not cosigned by {self.name}")
        for stamped in ours:
            self._check(stamped[8:], _cosigned(int.from_bytes(stamped[:8]), text), "the cosignature")

    def _signatures(self, note: str, key_id: bytes, subject: str) -> tuple[str, list[bytes]]:
        text, _, block = note.rpartition("\n\n")
        lines = [_SIGNATURE.fullmatch(line) for line in block[:-1].split("\n", _MAX_SIGNATURES)]
        if not _TEXT.fullmatch(text + "\n") or not block.endswith("\n") or not all(lines):
            raise ProofError(f"{subject} is not a signed note")
        named = [b64decode(line[2]) for line in lines if line and line[1] == self.name]
        return text + "\n", [signature[4:] for signature in named if signature.startswith(key_id)]

    def _check(self, signature: bytes, text: str, subject: str) -> None:
        try:
            self._key.verify(signature, text.encode())
        except InvalidSignature:
            raise ProofError(f"{subject} is false") from None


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
        return self.sign_text(f"{self.name}\n{tree.size}\n{b64encode(tree.root()).decode()}\n")

    def sign_text(self, text: str) -> str:
        return f"{text}\n{self._line(self.verifier.key_id + self._key.sign(text.encode()))}"

    def cosign(self, note: str, time: float) -> str:
        """The note with its log's signatures and ours, which says that we saw the log grow into this."""
        text, _, block = note.rpartition("\n\n")
        own = [line + "\n" for line in block.split("\n") if line.startswith(f"— {text.split()[0]} ")]
        signature = self._key.sign(_cosigned(int(time), text + "\n").encode())
        ours = self._line(self.verifier.witness_id + int(time).to_bytes(8) + signature)
        return f"{text}\n\n{''.join(own[: _MAX_SIGNATURES - 1])}{ours}"

    def _line(self, signature: bytes) -> str:
        return f"— {self.name} {b64encode(signature).decode()}\n"


def _cosigned(time: int, text: str) -> str:
    return f"cosignature/v1\ntime {time}\n{text}"


def _spell_key(name: str, key_id: bytes, typed: bytes) -> str:
    return f"{name}+{key_id.hex()}+{b64encode(typed).decode()}"


def _read_key(text: str) -> tuple[str, bytes]:
    match = _KEY.fullmatch(text.strip())
    if not match or not (typed := b64decode(match[3])).startswith(_ED25519):
        raise ProofError("the key is not an Ed25519 key of the form NAME+ID+KEY")
    return match[1], typed[1:]
