"""How a card says that callers authenticate."""

import re
from collections.abc import Iterator
from typing import Any, Literal

import msgspec

from passavant_protocol.cards.document import Object, as_list, as_object, as_text, as_texts, fold
from passavant_protocol.cards.schemas import SCHEME_FIELDS

type Requirement = dict[str, tuple[str, ...]]  # scheme names, each with its scopes

_TOKEN = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]{1,128}")
# A credential passes unread, so a card may not claim a header that routes or frames the call.
_RESERVED_HEADER = re.compile(
    r"host|connection|keep-alive|upgrade|expect|te|trailer|transfer-encoding"
    r"|(content|proxy|grpc|passavant)-.*|(x-)?a2a-(version|extensions)",
    re.IGNORECASE,
)


class Credential(msgspec.Struct, frozen=True):
    place: Literal["header", "query", "cookie"]
    name: str


class Scheme(msgspec.Struct, frozen=True):
    name: str
    kind: str  # apiKey, http, oauth2, openIdConnect, mutualTLS, or empty if unknown
    summary: str
    credential: Credential | None = None
    urls: tuple[str, ...] = ()  # further addresses that a client may call


_AUTHORIZATION = Credential("header", "Authorization")


def read_schemes(card: Object) -> tuple[Scheme, ...]:
    return tuple(read_scheme(name, entry) for name, entry in as_object(card.get("securitySchemes")).items())


def read_scheme(name: str, entry: Any) -> Scheme:
    kind, fields = scheme_fields(entry)
    credential: Credential | None = _AUTHORIZATION
    match kind:
        case "apiKey":
            credential = _api_key(fields)
            place = f"the {credential.place} {credential.name}" if credential else "a place that is refused"
            summary = f"API key in {place}"
        case "http":
            summary = f"HTTP {as_text(fields.get('scheme')).capitalize()} authentication"
        case "oauth2":
            summary = "OAuth 2.0 access token"
        case "openIdConnect":
            summary = "OpenID Connect token"
        case "mutualTLS":
            summary, credential = "client certificate (mutual TLS)", None
        case _:
            summary, credential = "not understood", None
    return Scheme(name, kind, summary, credential, tuple(dict.fromkeys(_urls(entry))))


def scheme_fields(entry: Any) -> tuple[str, Object]:
    """The kind and the fields of a scheme in the shape of 1.0, of 0.3, or of the JavaScript SDK's types."""
    entry = as_object(entry)
    typed = as_object(entry.get("scheme"))
    for kind, field in SCHEME_FIELDS.items():
        if isinstance(entry.get(field), dict):
            return kind, entry[field]
        if typed.get("$case") == field:
            return kind, as_object(typed.get("value"))
    kind = as_text(entry.get("type"))
    return (kind, entry) if kind in SCHEME_FIELDS else ("", {})


def read_requirements(holder: Object) -> list[Requirement]:
    """The alternatives of a card or a skill, of which a caller meets one."""
    if current := as_list(holder.get("securityRequirements")):
        alternatives = (as_object(as_object(each).get("schemes")) for each in current)
        return [{name: as_texts(as_object(it).get("list")) for name, it in a.items()} for a in alternatives]
    alternatives = (as_object(each) for each in as_list(holder.get("security")))
    return [{name: as_texts(scopes) for name, scopes in each.items()} for each in alternatives]


def written_requirements(requirements: list[Requirement], field: str) -> list[Object]:
    """As the value of `field`: `security` in 0.3, `securityRequirements` in 1.0."""
    if field == "security":
        return [{name: list(scopes) for name, scopes in each.items()} for each in requirements]
    return [{"schemes": {name: {"list": list(it)} for name, it in each.items()}} for each in requirements]


def named_credential(card: Object) -> Credential | None:
    """That of the first scheme that the card requires, or else of the first that it lists."""
    credentials = {scheme.name: scheme.credential for scheme in read_schemes(card)}
    required = [name for requirement in read_requirements(card) for name in requirement]
    return next(filter(None, map(credentials.get, [*required, *credentials])), None)


def _api_key(fields: Object) -> Credential | None:
    place, name = as_text(fields.get("location") or fields.get("in")).lower(), as_text(fields.get("name"))
    if not _TOKEN.fullmatch(name) or (place == "header" and _RESERVED_HEADER.fullmatch(name)):
        return None
    match place:
        case "header" | "query" | "cookie":
            return Credential(place, name)
    return None


def _urls(value: Any) -> Iterator[str]:
    for key, member in as_object(value).items():
        if fold(key).endswith("url") and as_text(member):
            yield member
        yield from _urls(member)
