"""Bytes to text, and back in the same encoding."""

import codecs
import re
import string
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from charset_normalizer import from_bytes

from passavant_policies.files.reading import Opaque, Reading, Texts
from passavant_policies.pieces import Piece

_BINARY = re.compile(r"[\x00-\x06\x0e-\x19]")  # logs and exports do hold bells, escapes and separators
_MARKS = {codecs.BOM_UTF8: "utf_8", codecs.BOM_UTF16_LE: "utf_16_le", codecs.BOM_UTF16_BE: "utf_16_be"}


@dataclass(frozen=True)
class Text:
    content: str
    encoding: str
    mark: bytes  # the byte order mark, if the file starts with one

    def encode(self, content: str) -> bytes:
        try:
            return self.mark + content.encode(_MARKS.get(self.mark, self.encoding))
        except UnicodeEncodeError:
            return content.encode("utf_8_sig", errors="replace")  # a mark outranks the old label

    def reading(self, pieces: list[Piece], as_text: Callable[[Texts], str]) -> Reading:
        return Reading(pieces, as_text, lambda texts: self.encode(as_text(texts)))


def decode(data: bytes, charset: str = "") -> Text:
    """Take the first encoding that fits: the library's own ranking can prefer mojibake to valid UTF-8."""
    order = ["utf_16", "utf_8", *_believable(charset), "cp1252"]
    fits = from_bytes(data, cp_isolation=order, threshold=float("inf"), preemptive_behaviour=False)
    fit = min(fits, key=lambda fit: order.index(fit.encoding), default=None)
    if fit is None or _BINARY.search(str(fit)):
        raise Opaque("a file of an unknown type")
    return Text(str(fit), fit.encoding, next(filter(data.startswith, _MARKS), b""))


def read_plain(text: Text) -> Reading:
    return text.reading([Piece(text.content)], "".join)


def _believable(charset: str) -> list[str]:
    """A label is believed only if it can't turn readable text into noise."""
    with suppress(LookupError, ValueError):
        if string.printable.encode().decode(charset) == string.printable:
            return [codecs.lookup(charset).name.replace("-", "_")]
    return []
