"""Bytes to text, and back in the same encoding."""

import codecs
import re
import string
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from charset_normalizer import from_bytes
from charset_normalizer.utils import iana_name

from passavant_policies.files.reading import Opaque, Reading, Texts
from passavant_policies.pieces import Piece

_BINARY = re.compile(r"[\x00-\x06\x0e-\x19]")  # logs and exports do hold bells, escapes and separators
_MAX_STRAYS = 8  # of those, as a database export leaves here and there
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
    order = ["utf_16", *_believable(charset, data), "cp1252"]
    fits = from_bytes(data, cp_isolation=order, threshold=float("inf"), preemptive_behaviour=False)
    fit = min(fits, key=lambda fit: min(map(order.index, fit.could_be_from_charset)), default=None)
    if fit is None or _is_binary(str(fit)):
        raise Opaque("a file of an unknown type, or text in an unknown encoding")
    return Text(str(fit), fit.encoding, next(filter(data.startswith, _MARKS), b""))


def read_plain(text: Text) -> Reading:
    return text.reading([Piece(text.content)], "".join)


def strings_in(data: bytes) -> str:
    """The legible runs in a binary record, such as printer settings or a signature's certificates."""
    spellings = (data.decode("latin_1"), *(data[skip:].decode("utf_16_le", "replace") for skip in (0, 1)))
    return "\n".join(dict.fromkeys(run for text in spellings for run in _WORDS.findall(text)))


def _is_binary(content: str) -> bool:
    allowed = min(_MAX_STRAYS, len(content) // 40)
    return any(islice(_BINARY.finditer(content), allowed, None))


def _believable(charset: str, data: bytes) -> list[str]:
    """UTF-8 and the label, in the order to try them. A label that could turn text into noise is ignored."""
    with suppress(LookupError, ValueError):
        name = iana_name(charset)
        if name in ("utf_16_le", "utf_16_be") and data.count(0) > len(data) / 3:
            return [name]
        # What claims to be Latin-1 is Windows-1252.
        if name != "latin_1" and string.printable.encode().decode(name) == string.printable:
            return ["utf_8", name]
    return ["utf_8"]
