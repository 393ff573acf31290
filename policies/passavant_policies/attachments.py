"""Files inside a message: out of their base64 for reading, and back in when rewritten."""

import binascii
from base64 import b64decode, b64encode
from hashlib import sha256
from pathlib import PurePosixPath
from typing import Any

from passavant_policies.files import Reading, Unreadable, read_file
from passavant_policies.pieces import Piece
from passavant_policies.walk import Place

_TO_STANDARD = str.maketrans("-_", "+/", " \t\r\n")
_TYPE_KEYS = ("mediaType", "media_type", "mimeType", "mime_type")
_NAME_KEYS = ("filename", "name")
# Below this, text that only looks like base64 is likelier than a doubly encoded file.
_SHORTEST_INNER_FILE = 64


class Attachment:
    """`twice`: the dialect's Python SDK puts base64 where the bytes belong, so there may be two layers."""

    def __init__(self, place: Place, *, twice: bool) -> None:
        self.place = place
        self.cause = ""  # why it could not be read
        self.reading: Reading | None = None
        self._layers = 1
        text = place.node[place.key]
        try:
            data = _decode(text)
            place.node[place.key] = b64encode(data).decode()  # only what was decoded goes on
            self.reading = (twice and self._read_inner(data)) or self._read(data)
        except Unreadable as unreadable:
            self.cause = str(unreadable)
        # An unread file stands as one value, so that policy can have it replaced like any other.
        self.pieces = self.reading.pieces if self.reading else [Piece(sha256(text.encode()).hexdigest())]

    def rewrite(self, texts: list[str]) -> bool:
        """Put the new content in the message. True if the file has become plain text."""
        data = self.reading.rewrite(texts) if self.reading else texts[0].encode()
        for _ in range(self._layers):
            data = b64encode(data)
        node = self.place.node
        node[self.place.key] = data.decode()
        if self.reading and self.reading.in_place:
            return False
        unstated = "mediaType" if self.place.key == "raw" else "mimeType"
        node[next((key for key in _TYPE_KEYS if key in node), unstated)] = "text/plain"
        for key in _NAME_KEYS:
            if isinstance(node.get(key), str) and PurePosixPath(node[key]).suffix != ".txt":
                node[key] += ".txt"
        return True

    def _read(self, data: bytes) -> Reading:
        node = self.place.node
        return read_file(data, _first_text(node, _TYPE_KEYS), _first_text(node, _NAME_KEYS))

    def _read_inner(self, data: bytes) -> Reading | None:
        try:
            inner = _decode(data.decode("latin-1"), exactly=True)
        except Unreadable:
            return None
        try:
            reading = self._read(inner)
        except Unreadable:
            if len(data) < _SHORTEST_INNER_FILE:
                return None
            raise
        self._layers = 2
        return reading


def _decode(text: str, *, exactly: bool = False) -> bytes:
    if not exactly:  # servers take the URL-safe alphabet, line breaks and missing padding
        text = text.translate(_TO_STANDARD).rstrip("=")
        text += "=" * (-len(text) % 4)
    # A card number or an IBAN is valid base64 too, and would cross as it is.
    if len(text) >= 12 and text == text.upper():
        raise Unreadable("a file whose content is not base64")
    try:
        return b64decode(text, validate=True)
    except (binascii.Error, ValueError):
        raise Unreadable("a file whose content is not base64") from None


def _first_text(node: Any, keys: tuple[str, ...]) -> str:
    return next((node[key] for key in keys if isinstance(node.get(key), str)), "")
