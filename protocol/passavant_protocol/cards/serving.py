"""The cards that callers get: whatever a card said about addresses, only approved ones are in it."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from passavant_protocol.cards.document import CardError, Object, content, fold
from passavant_protocol.cards.generations import endpoint_fields_0_3, endpoint_fields_1_0
from passavant_protocol.cards.interfaces import stated_addresses
from passavant_protocol.cards.spelling import respelled
from passavant_protocol.cards.strays import without_stray_addresses
from passavant_protocol.endpoints import Binding, Endpoint
from passavant_protocol.urls import Url

_ADDRESS_FIELDS = ("url", "preferredTransport", "additionalInterfaces", "supportedInterfaces", "signatures")
_REPLACED_FIELDS = {fold(name) for name in _ADDRESS_FIELDS}
_SLOT = re.compile(r"/~([2-9]|[1-9][0-9]{1,3})(?=/|\Z)")


def route_url(base_url: str, endpoints: Sequence[Endpoint], endpoint: Endpoint) -> str | None:
    """An endpoint's address at the routes door: the base for a binding's first URL, then /~2, /~3."""
    if endpoint.binding is Binding.GRPC:
        return None
    slot = _upstreams(endpoints, endpoint.binding).index(endpoint.url) + 1
    return base_url.removesuffix("/") + (f"/~{slot}" if slot > 1 else "")


def routed_endpoints(
    endpoints: Sequence[Endpoint], binding: Binding, rest: str
) -> tuple[tuple[Endpoint, ...], str]:
    """Undo `route_url`: the endpoints that a path after the base stands for, and what is left of the path."""
    match = _SLOT.match(rest)
    slot, left_over = (int(match[1]), rest[match.end() :]) if match else (1, rest)
    urls = _upstreams(endpoints, binding)[slot - 1 : slot]
    return tuple(each for each in endpoints if each.binding is binding and each.url in urls), left_over


def repoint(card: Object, endpoints: Sequence[Endpoint], base_url: str) -> Object:
    """The card for the routes door, unsigned. Nothing confines its callers but what the card tells them."""
    routed = [replace(each, url=url) for each in endpoints if (url := route_url(base_url, endpoints, each))]
    if not routed:
        raise CardError("this agent speaks only gRPC, which goes through the proxy door")
    return without_stray_addresses(with_endpoints(card, routed), endpoints)


def confine(card: Object, endpoints: Sequence[Endpoint]) -> Object:
    """The card for the proxy door, with the approved endpoints at their real addresses.

    One that names no others stays as it is, so that its signature holds.
    """
    dialled = as_dialled(endpoints)
    return card if _names_only(card, dialled) else with_endpoints(card, dialled)


def as_dialled(endpoints: Sequence[Endpoint]) -> list[Endpoint]:
    """gRPC clients take a bare host and port."""
    return [
        replace(each, url=Url.parse(each.url).origin.host_port) if each.binding is Binding.GRPC else each
        for each in endpoints
    ]


def _names_only(card: Object, endpoints: Sequence[Endpoint]) -> bool:
    respelt = (fold(key) in _REPLACED_FIELDS and key not in _ADDRESS_FIELDS for key in card)
    try:
        if any(respelt) or respelled(content(card), []) != content(card):
            return False
    except CardError:
        return False
    approved = {(each.url, each.binding, each.tenant) for each in endpoints}
    stated = stated_addresses(card)
    return bool(stated) and stated <= approved


def _upstreams(endpoints: Sequence[Endpoint], binding: Binding) -> list[str]:
    return list({each.url: None for each in endpoints if each.binding is binding})


def with_endpoints(card: Object, endpoints: Sequence[Endpoint]) -> Object:
    """The card keeps its shape, since a strict client refuses the other generation's fields."""
    stated = {fold(key) for key, value in card.items() if value}
    result = {key: value for key, value in card.items() if fold(key) not in _REPLACED_FIELDS}
    if "url" in stated:
        result |= endpoint_fields_0_3(endpoints)
    if "url" not in stated or fold("supportedInterfaces") in stated:
        result |= endpoint_fields_1_0(endpoints)
    return result
