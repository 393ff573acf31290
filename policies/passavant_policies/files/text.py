"""Bytes to text, and back in the same encoding."""

import codecs
import re
import string
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from charset_normalizer import from_bytes
from charset_normalizer.utils import iana_name

from passavant_policies.files.reading import Opaque, Reading, Texts
from passavant_policies.pieces import Piece

_BINARY = re.compile(r"[\x00-\x06\x0e-\x19]")  # logs and exports do hold bells, escapes and separators
_WORDS = re.compile(r"[ -~]{6,}")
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
    fit = min(fits, key=lambda fit: min(map(order.index, fit.could_be_from_charset)), default=None)
    if fit is None or _BINARY.search(str(fit)):
        raise Opaque("a file of an unknown type")
    return Text(str(fit), fit.encoding, next(filter(data.startswith, _MARKS), b""))


def read_plain(text: Text) -> Reading:
    return text.reading([Piece(text.content)], "".join)


def strings_in(data: bytes) -> str:
    """The legible runs in a binary record, such as printer settings or a signature's certificates."""
    spellings = (data.decode("latin_1"), *(data[skip:].decode("utf_16_le", "replace") for skip in (0, 1)))
    return "\n".join(dict.fromkeys(run for text in spellings for run in _WORDS.findall(text)))


def _believable(charset: str) -> list[str]:
    """A label is believed only if it can't turn readable text into noise."""
    with suppress(LookupError, ValueError):
        if string.printable.encode().decode(charset) == string.printable:
            name = iana_name(charset)
            return [] if name == "latin_1" else [name]  # what claims to be Latin-1 is Windows-1252
    return []
