"""A header's value as plain text, and its new text as a valid header again."""

import re
from email.header import Header, decode_header
from email.message import Message
from email.utils import collapse_rfc2231_value, encode_rfc2231, getaddresses, quote

from passavant_policies.files.reading import Unreadable
from passavant_policies.files.text import decode

MAX_HEADER_BYTES = 100_000  # the standard library is quadratic in a header's length

_HAS_ADDRESSES = re.compile(r"(resent-)?(from|sender|to|cc|bcc|reply-to)", re.IGNORECASE)
_HAS_IDS = re.compile(r"(resent-)?message-id|content-id|in-reply-to|references|return-path", re.IGNORECASE)
_HAS_PARAMETERS = re.compile(r"content-(type|disposition)", re.IGNORECASE)
_ENCODED_WORD = re.compile(r"=\?[^?\s]+\?[bq]\?[^?]*\?=(?:\s+(?==\?))?", re.IGNORECASE)
_PARAMETER = re.compile(r'([\w-]+)=(?:"((?:[^"\\]|\\.)*)"|([^;]*))')


def plain_value(name: str, raw: bytes) -> str:
    if len(raw) > MAX_HEADER_BYTES:
        raise Unreadable(f"an e-mail with a header of more than {MAX_HEADER_BYTES:,} bytes")
    value = re.sub(r"[\r\n]", "", decode(raw).content)
    if "*" in value and _HAS_PARAMETERS.fullmatch(name):
        value = _with_plain_parameters(name, value)
    return decode_words(value)


def written(name: str, value: str) -> str:
    """The header's line, folded with bare line feeds."""
    if _HAS_ADDRESSES.fullmatch(name):
        return f"{name}: {_addresses(value)}"
    if _HAS_PARAMETERS.fullmatch(name):
        return (
            f"{name}: {_PARAMETER.sub(lambda found: parameter(found[1], found[2] or found[3] or ''), value)}"
        )
    if _HAS_IDS.fullmatch(name):  # a placeholder is no valid id
        name = f"X-Original-{name}"
    return f"{name}: {_encode_words(value)}"


def parameter(name: str, value: str) -> str:
    plain = value.isascii() and value.isprintable()
    return f'{name}="{quote(value)}"' if plain else f"{name}*={encode_rfc2231(value, 'utf-8')}"


def decode_words(text: str) -> str:
    def decoded(word: re.Match[str]) -> str:
        data, charset = decode_header(word[0].strip())[0]
        return decode(data, charset or "").content if isinstance(data, bytes) else str(data)

    return _ENCODED_WORD.sub(decoded, text)


def _encode_words(text: str) -> str:
    text = " ".join(text.splitlines())
    return Header(text, "us-ascii" if text.isascii() else "utf-8").encode()


def _with_plain_parameters(name: str, value: str) -> str:
    """Join up and decode parameters that are split or encoded as RFC 2231 has it."""
    alone = Message()
    alone[name] = value
    (kind, _), *parameters = alone.get_params(header=name) or [("", "")]
    return "; ".join([kind, *(f'{key}="{quote(collapse_rfc2231_value(text))}"' for key, text in parameters)])


def _addresses(text: str) -> str:
    """A placeholder is no valid address, but it is a valid name for an empty group (RFC 6854)."""
    entries = []
    for entry in re.findall(r'(?:"[^"]*"|[^,])+', text):
        name, address = getaddresses([entry])[0]
        if not re.fullmatch(r"[\w.+'-]+@[\w.-]+", address, re.ASCII):
            name, address = entry.replace('"', "").strip(), ""
        phrase = f'"{quote(name)}"' if name.isascii() and name.isprintable() else _encode_words(name)
        entries.append(f"{phrase} <{address}>" if address else f"{phrase} :;")
    return ",\n ".join(entries)
