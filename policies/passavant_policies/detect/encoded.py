"""Base64 runs and `data:` URLs: text to scan again, a file that can't be read here, or just an id."""

import binascii
import re
from collections.abc import Iterator

from passavant_policies.classes import DataClass
from passavant_policies.detect.rules.rule import Rule

MAX_OPAQUE_BYTES = 4096  # above any hash, signature, certificate or page token

# Base64 of ASCII text keeps to these characters, position by position; few ids do so for three groups.
_OF_ASCII = "[CDI-Za-f][C-HS-Xi-nyz0-3][AEIMQUYcgkosw048BFJNRVZdhlptx159][A-Za-z0-9+/_-]"
_FILES = re.compile(
    rb"%PDF-|PK\x03\x04|\x1f\x8b\x08|\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|RIFF|\xd0\xcf\x11\xe0|BZh\d1AY"
    rb"|\xfd7zXZ|7z\xbc\xaf|\x28\xb5\x2f\xfd|Rar!|OggS|ID3[\2-\4]|....ftyp|SQLite f|PAR1|\x7fELF",
    re.S,
)
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x1f\ufffd]")
_STANDARD = bytes.maketrans(b"-_", b"+/")

RUNS = Rule(
    DataClass.UNINSPECTABLE,
    [
        rf"[^A-Za-z0-9]{_OF_ASCII * 3}",
        r"[^\w+/-][a-z\d+/_-]{0,9}[A-Z][\w+/]{3}[\w+/-]{28}",
        r"[A-Za-z0-9+/]{10}=",
        r";base64,",
    ],
    r"(?:(?P<url>data:[\w/+.;=-]{0,100};base64,)|(?<![A-Za-z\d]))"
    r"(?P<run>(?:[\w+/-]{60,76}+\r?\n(?=[\w+/-]{4}|[\w+/-]{2,3}=))*+[\w+/-]{2,}+)={0,2}(?<=[\w+/=\n-]{12})",
    before=64,
    after=84,
)


def _decode(run: bytes) -> bytes:
    digits = run.translate(_STANDARD, b"\r\n")
    return binascii.a2b_base64(digits[: len(digits) - (len(digits) % 4 == 1)] + b"==")


def _as_text(content: bytes) -> str | None:
    text = content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8", "replace")
    # A few stray bytes, such as the accents of a legacy encoding, don't make it binary.
    return text if _CONTROLS.subn("", text)[1] * 8 <= len(text) else None


def blobs(text: bytes, ends: list[int]) -> Iterator[tuple[int, int, str | None]]:
    """Where each blob is and its text, which is None for a file."""
    for match in RUNS.matches(text, ends):
        run = match["run"]
        content = _decode(run)
        if _FILES.match(content) and len(content) > 20:
            yield *match.span(), None
        elif (decoded := _as_text(content)) is not None:
            yield *match.span(), decoded
        elif match["url"] or (len(content) > MAX_OPAQUE_BYTES and len(set(run[:1000])) > 50):
            yield *match.span(), None
        else:  # it may follow a path or a prefix, whose separators are base64 digits too
            for part in re.finditer(rb"(?<=[/_-])[A-Za-z\d+]{16,}", run):
                if (decoded := _as_text(_decode(part[0]))) and not _CONTROLS.search(decoded):
                    yield match.start() + part.start(), match.start() + part.end(), decoded
