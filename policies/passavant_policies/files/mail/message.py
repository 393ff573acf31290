"""A message and its parts, each with the function that writes it again."""

import base64
import quopri
import re
from collections.abc import Callable
from email import errors, message_from_bytes
from email.message import Message
from hashlib import sha256
from typing import cast

from passavant_policies.files.context import Context
from passavant_policies.files.mail.headers import decode_words, parameter, plain_value, written
from passavant_policies.files.reading import Reading, Texts, Unreadable
from passavant_policies.files.rendition import Rendition
from passavant_policies.files.text import Text, decode
from passavant_policies.pieces import Piece

MAX_HEADERS = 1_000  # a message that has passed many servers has about a hundred

_SHOWN = re.compile(r"from|to|cc|bcc|date|subject")
_TEXT_TYPES = ("text/html", "text/csv", "text/calendar", "text/xml", "application/json")
_NEXT_MESSAGE = re.compile(rb"(?<=\n)(?=From \S+ +\w{3} \w{3} )")
_LOSSY = (
    errors.FirstHeaderLineIsContinuationDefect,
    errors.MisplacedEnvelopeHeaderDefect,
    errors.InvalidHeaderDefect,
)

type Writer = Callable[[Texts], bytes]
type BodyWriter = Callable[[Texts], tuple[dict[str, str], bytes]]  # with the headers that change too


def read_mail(data: bytes, text: Text | None, context: Context) -> Reading:
    """`text` is given for a message saved as UTF-16, which has to be parsed as ASCII."""
    source = text.content.encode() if text else data.removeprefix(b"\xef\xbb\xbf")
    context.parse(source.count(b"\n"))
    mail = _Mail(Rendition(context), b"\r\n" if b"\r\n" in source[:1000] else b"\n")
    messages = _NEXT_MESSAGE.split(source) if source.startswith(b"From ") else [source]
    writers = [mail.entity(message_from_bytes(message)) for message in messages]

    def as_file(texts: Texts) -> bytes:
        file = b"".join(write(texts) for write in writers)
        return text.encode(file.decode(errors="replace")) if text else file

    return Reading(mail.out.pieces, mail.out.as_text, as_file, mail.out.text_only)


class _Mail:
    def __init__(self, out: Rendition, line_end: bytes) -> None:
        self.out, self._line_end = out, line_end

    def entity(self, message: Message) -> Writer:
        """Read a message or one of its parts, and give the function that writes it again."""
        self.out.context.count(1)
        if len(message) > MAX_HEADERS:
            raise Unreadable(f"an e-mail with more than {MAX_HEADERS:,} headers")
        if any(isinstance(defect, _LOSSY) for defect in message.defects):
            self.out.leave_out("malformed headers")
        envelope = self._loose(
            message.get_unixfrom() and f"{message.get_unixfrom()}{self._line_end.decode()}"
        )
        headers = [(name, self._header(name, value)) for name, value in message.raw_items()]
        body = self._container(message) if message.is_multipart() else self._leaf(message)

        def write(texts: Texts) -> bytes:
            own, content = body(texts)
            replaced = {name.lower() for name in own}
            lines = [header(texts) for name, header in headers if name.lower() not in replaced]
            lines += (f"{name}: {value}".encode() for name, value in own.items())
            return envelope(texts) + self._line_end.join([*lines, b"", content])

        return write

    def _piece(self, text: str, fields: tuple[str, ...] = (), label: str = "") -> Callable[[Texts], str]:
        """Add a piece, and give the function that finds its new text."""
        if not text.strip():
            return lambda texts: text
        index = len(self.out.pieces)
        if label:
            self.out.show(text, fields, before=label)
        else:
            self.out.pieces.append(Piece(text, fields))
        return lambda texts: texts[index]

    def _loose(self, raw: str | None) -> Writer:
        """Text outside any part: an mbox's first line, a preamble or an epilogue."""
        data = _bytes(raw or "")
        text = decode(data)
        new = self._piece(text.content)
        return lambda texts: data if new(texts) == text.content else new(texts).encode()

    def _header(self, name: str, raw: str) -> Writer:
        kind, value = name.lower(), plain_value(name, _bytes(raw))
        new_name = self._piece(name if kind.startswith("x-") or not re.fullmatch("[a-z-]+", kind) else "")
        label = f"{kind.title()}: " if _SHOWN.fullmatch(kind) else ""
        new = self._piece(value, (name.removeprefix("X-"),), label)

        def write(texts: Texts) -> bytes:
            title = re.sub(r"[^!-9;-~]", "", new_name(texts)) or name
            if new(texts) == value:
                return _bytes(f"{title}: {raw}")
            return written(title, new(texts)).encode().replace(b"\n", self._line_end)

        return write

    def _container(self, message: Message) -> BodyWriter:
        if _transfer_encoding(message) in ("base64", "quoted-printable"):
            raise Unreadable("an e-mail with an encoded message inside")
        preamble = self._loose(message.preamble)
        parts = [self.entity(part) for part in cast(list[Message], message.get_payload())]
        epilogue = self._loose(message.epilogue)
        kind, end = self._piece(message.get_content_type()), self._line_end

        def write(texts: Texts) -> tuple[dict[str, str], bytes]:
            contents = [part(texts) for part in parts]
            if message.get_content_maintype() != "multipart":
                return {}, b"".join(contents)
            # The old boundary may have been redacted. A digest of the parts can't occur in them.
            boundary = "=_" + base64.b32encode(sha256(b"".join(contents)).digest()).decode()[:16].lower()
            mark = end + b"--" + boundary.encode()
            content = preamble(texts) + b"".join(mark + end + part for part in contents) + mark + b"--" + end
            return {"Content-Type": f'{kind(texts)}; boundary="{boundary}"'}, content + epilogue(texts)

        return write

    def _leaf(self, message: Message) -> BodyWriter:
        encoding = _transfer_encoding(message)
        data = cast(bytes, message.get_payload(decode=True))
        del message["Content-Transfer-Encoding"]
        raw = cast(bytes, message.get_payload(decode=True))
        if encoding not in ("", "7bit", "8bit", "binary", "quoted-printable", "base64"):
            raise Unreadable("an e-mail in an unknown transfer encoding")
        if encoding == "base64" and b"".join(raw.split()).rstrip(b"=") != base64.b64encode(data).rstrip(b"="):
            self.out.leave_out("damaged base64")
        name = decode_words(message.get_filename(""))
        shown = len(self.out.pieces)
        if name.strip():
            self.out.title("Attachment", name)
        else:
            self.out.write("\n")
        first = len(self.out.pieces)
        label = f"{message.get_content_type()}; charset={message.get_content_charset('')}"
        reading = self.out.attach(data, label, name)

        def write(texts: Texts) -> tuple[dict[str, str], bytes]:
            assert reading, "a message with an opaque part is never rewritten in place"
            new = list(texts[first : first + len(reading.pieces)])
            if new == [piece.text for piece in reading.pieces]:
                return {}, raw
            content, headers = reading.rewrite(new), {}
            if not reading.in_place:
                filename = "".join(texts[shown:first]) or "attachment"
                headers["Content-Type"] = "text/plain; charset=utf-8"
                headers["Content-Disposition"] = f"attachment; {parameter('filename', filename + '.txt')}"
            elif content.startswith(b"\xef\xbb\xbf") or (data.isascii() and not content.isascii()):
                kind = message.get_content_type()
                headers["Content-Type"] = f"{kind if kind in _TEXT_TYPES else 'text/plain'}; charset=utf-8"
            if encoding == "base64":
                content = base64.encodebytes(content).replace(b"\n", self._line_end)
            elif encoding == "quoted-printable" or (data.isascii() and not content.isascii()):
                headers["Content-Transfer-Encoding"] = "quoted-printable"
                content = quopri.encodestring(content)
            return headers, content

        return write


def _bytes(raw: str) -> bytes:
    return raw.encode("utf-8", "surrogateescape")


def _transfer_encoding(message: Message) -> str:
    encoding = str(message.get("Content-Transfer-Encoding", "")).strip().lower()
    if encoding:
        message.replace_header("Content-Transfer-Encoding", encoding)  # the library doesn't strip it
    return encoding
