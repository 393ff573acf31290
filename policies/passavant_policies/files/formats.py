"""Which reader a file goes to. Its bytes decide; a label only chooses among formats that are all text."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath

from passavant_policies.files.archive import read_members, unpack
from passavant_policies.files.context import Context
from passavant_policies.files.delimited import read_csv
from passavant_policies.files.json_file import read_json
from passavant_policies.files.markup import read_markup
from passavant_policies.files.pictures import read_picture
from passavant_policies.files.reading import Opaque, Reading, Unreadable
from passavant_policies.files.rendition import Rendition
from passavant_policies.files.text import Text, decode, read_plain
from passavant_protocol.errors import PassavantError

_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_COMPOUND = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_PDF = re.compile(rb"(?s).{0,1024}?%PDF-\d.{0,2000}?\d\s+obj\b|%PDF-")  # viewers skip a short prefix
_PICTURE = re.compile(rb"(?s)\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|RIFF....WEBP|BM....\0\0\0\0")
# Text to look at, but with content in escapes or pixels that the detector would not see through.
_ENCODED = re.compile(
    r"\{\\rtf|%!PS|P[1-3]\s+(#.*\s+)?\d+\s+\d+\s|/\* XPM|-----BEGIN PGP MESSAGE|begin \d{3} "
)
_HEADERS = re.compile(rb"(?:\xef\xbb\xbf)?(?:From .*\n)?(?:[!-9;-~]+:.*\n(?:[ \t].*\n)*+)++")
_MIME = re.compile(
    rb"(?im)^(?:mime-version|content-type|content-transfer-encoding|message-id):|=\?.{1,40}\?[bq]\?"
)
_CHARSET = re.compile(r'charset="?([\w.:-]+)')


def read_file(data: bytes, media_type: str = "", name: str = "") -> Reading:
    """Find all the text in a file, or raise `Unreadable`. Run it in a `Pool`: parsers can be slow."""
    return _read(data, media_type, name, Context(_read))


def _read(data: bytes, media_type: str, name: str, context: Context) -> Reading:
    if data.startswith(_ZIP):
        with _parsing("ZIP archive or Office document"):
            return _read_zip(data, context)
    if data.startswith(_COMPOUND):
        if "EncryptedPackage".encode("utf_16_le") in data:
            raise Unreadable("an encrypted Office document")
        raise Opaque("a binary Office file, such as DOC, XLS, MSG or a macro")
    if _PICTURE.match(data):
        return read_picture(data, context)
    label = f"{media_type} {PurePosixPath(name).suffix}".lower()
    if _is_mail(data, label):
        return _read_mail(data, context)
    if _PDF.match(data):
        from passavant_policies.files.pdf import read_pdf

        with _parsing("PDF"):
            return read_pdf(data, context)
    return _read_text(data, label, context)


def _read_zip(data: bytes, context: Context) -> Reading:
    out = Rendition(context)
    members = unpack(data, out)
    if any(name == "[Content_Types].xml" for name, _ in members):
        from passavant_policies.files.office import read_package

        read_package(members, out)
    else:
        read_members(members, out)
    return out.reading()


def _read_text(data: bytes, label: str, context: Context) -> Reading:
    text = decode(data, charset[1] if (charset := _CHARSET.search(label)) else "")
    start = text.content[:4096].lstrip()
    if _ENCODED.match(start):
        raise Opaque("a file in an encoded text format, such as RTF or PostScript")
    if text.encoding == "utf_16" and _is_mail(text.content.encode(), label):
        return _read_mail(data, context, text)
    reading = read_json(text, context) if start.startswith(("{", "[")) else None
    if not reading and (start.startswith("<") or re.search(r"html?\b|xml\b", label)):
        with _parsing("HTML or XML file"):
            reading = read_markup(text, context)
    if not reading and re.search(r"[ct]sv\b|-separated-values|ms-excel", label):
        reading = read_csv(text, context)
    return reading or read_plain(text)


def _is_mail(data: bytes, label: str) -> bool:
    headers = _HEADERS.match(data)
    return bool(headers and (_MIME.search(headers[0]) or re.search(r"rfc822|mbox|\.eml", label)))


def _read_mail(data: bytes, context: Context, text: Text | None = None) -> Reading:
    from passavant_policies.files.mail import read_mail

    with _parsing("e-mail"):
        return read_mail(data, text, context)


@contextmanager
def _parsing(kind: str) -> Iterator[None]:
    """Parsers meet damage with errors of every type, and quote the content in them."""
    try:
        yield
    except (PassavantError, MemoryError):
        raise
    except Exception as error:
        raise Unreadable(f"a damaged {kind}") from error
