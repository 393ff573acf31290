"""A card as JSON, before any meaning is read into it."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from passavant_protocol.errors import PassavantError, WireError
from passavant_protocol.strict_json import loads_unambiguous

type Object = dict[str, Any]

MAX_CARD_BYTES = 1 << 20  # real cards stay under 100 KB
MAX_OBJECTS = 25_000  # each costs far more to check than the two bytes that it can take
MAX_PATH_CHARACTERS = 200  # else one long key would be copied into the path of everything under it

_PLAIN_KEY = re.compile(r"[A-Za-z0-9_$@-]+")


class CardError(PassavantError):
    """A card or a key that can't be used."""


class SignatureError(CardError):
    """No signature of the card holds under a trusted key."""


def parse_card(data: bytes) -> Object:
    return parse_object(data, "the card")


def parse_object(data: bytes, subject: str) -> Object:
    if len(data) > MAX_CARD_BYTES:
        raise CardError(f"{subject} is over {MAX_CARD_BYTES:,} bytes")
    try:
        document = loads_unambiguous(data)
    except WireError as error:
        raise CardError(f"{subject} can't be read: {error}") from None
    if not isinstance(document, dict):
        raise CardError(f"{subject} is not a JSON object")
    if _count_objects(document) > MAX_OBJECTS:
        raise CardError(f"{subject} has more than {MAX_OBJECTS:,} JSON objects")
    return document


def _count_objects(value: Any) -> int:
    if isinstance(value, dict):
        return 1 + sum(map(_count_objects, value.values()))
    return sum(map(_count_objects, as_list(value)))


def content(card: Object) -> Object:
    return {key: value for key, value in card.items() if key != "signatures"}


def digest(card: Object) -> str:
    """Approvals store this, so it must never change. RFC 8785 would not do: it rounds long integers."""
    exact = with_numbers(content(card), lambda number: number if number % 1 else int(Decimal(repr(number))))
    return hashlib.sha256(sorted_ascii(exact)).hexdigest()


def sorted_ascii(value: Any) -> bytes:
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def with_numbers(value: Any, convert: Callable[[float], float]) -> Any:
    if isinstance(value, dict):
        return {key: with_numbers(member, convert) for key, member in value.items()}
    if isinstance(value, list):
        return [with_numbers(element, convert) for element in value]
    return convert(value) if type(value) in (int, float) else value


def fold(key: str) -> str:
    """One spelling for all that a lenient parser may take for the same field."""
    return re.sub(r"[\s\0_-]", "", unicodedata.normalize("NFKC", key).casefold())


def member_path(path: str, key: str | int) -> str:
    is_plain = isinstance(key, str) and _PLAIN_KEY.fullmatch(key)
    path += f".{key}" if is_plain else f"[{key if isinstance(key, int) else json.dumps(key)}]"
    return path if len(path) <= MAX_PATH_CHARACTERS else f"{path[:MAX_PATH_CHARACTERS]}..."


def quoted(text: str) -> str:
    """A card's own text, short and harmless enough for a message."""
    return ascii(text[:80])


def as_object(value: Any) -> Object:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def as_texts(value: Any) -> tuple[str, ...]:
    return tuple(element for element in as_list(value) if isinstance(element, str))
