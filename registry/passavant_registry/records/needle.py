"""Looking for one value in evidence, wherever it hides: behind escapes, in base64, inside a document."""

import asyncio
import binascii
import html
import re
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from itertools import permutations
from urllib.parse import unquote

from passavant_audit.spelling import fold, is_name, national_number, words_of
from passavant_policies.pool import Pool
from passavant_protocol.errors import PassavantError
from passavant_registry.errors import Invalid

SHORTEST = 4  # letters and digits: anything less would match, and erase, what is about someone else
_NAME_BYTES = 200
_DEPTH = 3  # of base64 within base64

_ESCAPE = re.compile(r"\\(?<!\\\\)\\*+(?:u([0-9a-fA-F]{4})|[nrtbf])")
_KEY = re.compile(r'"[^"]{1,64}"\s*:')
_BASE64 = re.compile(rb"[A-Za-z0-9+/_-]{12,}+(?:(?:\\r|\\n|\r|\n)++[A-Za-z0-9+/_-]{4,}+)*+")
_LINE_BREAK = re.compile(rb"\\[rn]|[\r\n]")
_URL_SAFE = bytes.maketrans(b"-_", b"+/")
_DOCUMENT = re.compile(rb"%PDF-|PK\x03\x04|\x89PNG\r\n|\xff\xd8\xff[\xdb\xe0-\xef]")
_BINARY = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_GAP = r"[\W_]*+"
_DIALLING = r"(?<![0-9])(?:(?:\+|00)[0-9]{1,3})?[018]?"  # what may touch the front of a national number


class Needle:
    """Close it: documents are read in a process of their own, as in a gateway."""

    def __init__(self, value: str) -> None:
        folded = fold(value).strip()
        words = words_of(folded)
        if len("".join(words)) < SHORTEST:
            raise Invalid(f"a value needs at least {SHORTEST} letters or digits")
        self._is_name, self._words = is_name(words) and "@" not in folded, set(words)
        if "@" in folded:
            address = "".join(folded.split()).removeprefix("mailto:").strip("<>.,;")
            forms = [list(map(re.escape, address))]
            gap, before, after = r"\s*+", r"(?<![a-z0-9].)(?<![a-z0-9][._+-].)", r"(?![a-z0-9]|[.-][a-z0-9])"
        else:
            orders = permutations(words) if self._is_name else [words]
            forms = [list(map(re.escape, "".join(order))) for order in orders]
            edge = "0-9" if "".join(words).isdigit() else "a-z0-9"
            gap, before, after = _GAP, rf"(?<![{edge}].)", rf"(?![{edge}])"
        # The check of what comes before follows the first character, which lets `re` skip ahead to it.
        whole = [f"{form[0]}{before}{gap}{gap.join(form[1:])}{after}" for form in forms]
        anywhere = [gap.join(form) for form in forms]
        if number := national_number(folded):
            whole.append(_DIALLING + gap.join(number) + after)
            anywhere.append(gap.join(number))
        self._whole, self._anywhere = re.compile("|".join(whole)), re.compile("|".join(anywhere))
        self._runner, self._pool = asyncio.Runner(), Pool(1)
        self.unread = 0  # documents and pictures that could not be searched

    def in_text(self, text: str, *, binary: bool = False) -> bool:
        """In binary framing, the byte beside a value may look like a letter."""
        pattern, texts = self._anywhere if binary else self._whole, [text]
        if "\\" in text:
            texts.append(_ESCAPE.sub(lambda escape: chr(int(escape[1] or "20", 16)), text))
        if "%" in text or "&" in text:
            texts.append(html.unescape(unquote(texts[-1])))
        if self._is_name and '"' in text:  # given name and surname in fields of their own
            texts.append(_KEY.sub("", texts[-1]))
        return any(pattern.search(fold(each)) for each in texts)

    def in_bytes(self, content: bytes, depth: int = 0) -> bool:
        if (document := _DOCUMENT.search(content)) and self._in_document(content[document.start() :]):
            return True
        wide = content.startswith((b"\xff\xfe", b"\xfe\xff"))
        binary = not wide and bool(_BINARY.search(content))
        if binary and depth:
            return False
        if self.in_text(_decoded(content, wide), binary=binary):
            return True
        for run in _BASE64.findall(content) if depth < _DEPTH else ():
            plain = _LINE_BREAK.sub(b"", run).translate(_URL_SAFE)
            with suppress(binascii.Error):
                if self.in_bytes(b64decode(plain + b"=="), depth + 1):
                    return True
        return False

    def in_record(self, record: object) -> bool:
        """Field by field: once encoded, a length or a type beside the value may pass for a letter."""
        fields = list(_fields(record))
        if self._is_name:  # its parts may have a field each
            short = (set(words_of(fold(_decoded(each, False)))) for each in fields if len(each) < _NAME_BYTES)
            if self._words == {word for words in short if words <= self._words for word in words}:
                return True
        return any(map(self.in_bytes, fields))

    def close(self) -> None:
        self._runner.run(self._pool.close())
        self._runner.close()

    def _in_document(self, content: bytes) -> bool:
        try:
            return self.in_text(self._runner.run(self._pool.run(text_of, content)))
        except PassavantError:
            self.unread += 1
            return False


def text_of(document: bytes) -> str:
    from passavant_policies.files import read_file

    return "".join(("" if piece.continues else "\n") + piece.text for piece in read_file(document).pieces)


def _fields(record: object) -> Iterator[bytes]:
    if isinstance(record, str | bytes):
        yield record.encode() if isinstance(record, str) else record
    elif isinstance(record, dict | list | tuple):
        for each in record.items() if isinstance(record, dict) else record:
            yield from _fields(each)


def _decoded(content: bytes, wide: bool) -> str:
    if wide:
        return content.decode("utf-16", "replace")
    # Bytes that are not UTF-8 count as Latin-1, the likeliest in an old file.
    return (
        content.decode(errors="surrogateescape").translate(_LATIN_1)
        if not content.isascii()
        else content.decode()
    )


_LATIN_1 = {0xDC00 + byte: byte for byte in range(0x80, 0x100)}
