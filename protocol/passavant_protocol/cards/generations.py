"""One card for clients of both 0.3 and 1.0, which look for the same facts in different fields."""

from collections.abc import Sequence
from typing import Any

from passavant_protocol.cards.document import Object, as_list, as_object
from passavant_protocol.cards.interfaces import is_before_1_0
from passavant_protocol.cards.schemas import SCHEME_FIELDS, json_type
from passavant_protocol.cards.security import read_requirements, scheme_fields, written_requirements
from passavant_protocol.cards.spelling import CARD_SHAPES, Shapes, inner_shapes, known_fields, required_fields
from passavant_protocol.endpoints import Endpoint

_SKILL_SHAPES = inner_shapes(known_fields(CARD_SHAPES)["skills"])
_FLOWS_BY_PREFERENCE = ("authorizationCode", "clientCredentials", "implicit", "password", "deviceCode")


def endpoint_fields_1_0(endpoints: Sequence[Endpoint]) -> Object:
    interfaces = (
        {
            "url": it.url,
            "protocolBinding": str(it.binding),
            "protocolVersion": it.version,
            "tenant": it.tenant,
        }
        for it in endpoints
    )
    return {"supportedInterfaces": [_stated(interface) for interface in interfaces]}


def endpoint_fields_0_3(endpoints: Sequence[Endpoint]) -> Object:
    first, *others = [each for each in endpoints if is_before_1_0(each.version)] or endpoints
    fields = {
        "url": first.url,
        "preferredTransport": str(first.binding),
        "protocolVersion": first.version,
        "additionalInterfaces": [{"url": each.url, "transport": str(each.binding)} for each in others],
    }
    return _stated(fields)


def with_0_3_fields(card: Object, endpoints: Sequence[Endpoint]) -> Object:
    """A 1.0 card that 0.3 clients can read too. A signature in a 1.0 form ignores all that is added."""
    capabilities = as_object(card.get("capabilities"))
    schemes = as_object(card.get("securitySchemes"))
    additions = {
        "securitySchemes": {name: _scheme_for_both(entry) for name, entry in schemes.items()},
        "skills": [_holder_for_both(skill, _SKILL_SHAPES) for skill in as_list(card.get("skills"))],
        "supportsAuthenticatedExtendedCard": capabilities.get("extendedAgentCard") is True,
    }
    return _holder_for_both(card, CARD_SHAPES) | _stated(additions) | endpoint_fields_0_3(endpoints)


def as_1_0_clients_read(card: Object) -> Object:
    """1.0 clients translate 0.3 fields first, and check the signature against the result."""
    read = _holder_as_1_0(card)
    read["skills"] = [_holder_as_1_0(as_object(skill)) for skill in as_list(card.get("skills"))]
    schemes = as_object(card.get("securitySchemes"))
    read["securitySchemes"] = {name: _scheme_as_1_0(entry) for name, entry in schemes.items()}
    if card.get("supportsAuthenticatedExtendedCard"):
        read["capabilities"] = {"extendedAgentCard": True, **as_object(card.get("capabilities"))}
    if "supportedInterfaces" not in card:
        main = {"url": card.get("url"), "transport": card.get("preferredTransport", "JSONRPC")}
        version = card.get("protocolVersion", "0.3.0")
        read["supportedInterfaces"] = [
            {"url": each.get("url"), "protocolBinding": each.get("transport"), "protocolVersion": version}
            for each in map(as_object, [main, *as_list(card.get("additionalInterfaces"))])
        ]
    return read


def _holder_for_both(holder: Object, shapes: Shapes) -> Object:
    """1.0 servers leave out a required field that is empty, and 0.3 clients insist on it."""
    blanks = {
        name: json_type(shape)() for name, shape in required_fields(shapes).items() if name not in holder
    }
    return (
        holder | blanks | _stated({"security": written_requirements(read_requirements(holder), "security")})
    )


def _holder_as_1_0(holder: Object) -> Object:
    field = "securityRequirements"
    return {field: written_requirements(read_requirements(holder), field), **holder}


def _scheme_for_both(entry: Any) -> Any:
    kind, fields = scheme_fields(entry)
    return {**entry, **_renamed(fields, "location", "in"), "type": kind} if kind else entry


def _scheme_as_1_0(entry: Any) -> Any:
    kind, fields = scheme_fields(entry)
    if not kind or "type" not in entry:
        return entry
    flows = as_object(fields.get("flows"))
    preferred = [(name, flows[name]) for name in _FLOWS_BY_PREFERENCE if flows.get(name) is not None]
    return {SCHEME_FIELDS[kind]: _renamed(fields, "in", "location") | {"flows": dict(preferred[:1])}}


def _renamed(fields: Object, old: str, new: str) -> Object:
    return {new if key == old else key: value for key, value in fields.items()}


def _stated(fields: Object) -> Object:
    return {name: value for name, value in fields.items() if value}
