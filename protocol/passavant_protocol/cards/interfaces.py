"""Where a card says that its agent is called."""

import re
from collections.abc import Iterator
from ipaddress import ip_address
from typing import NamedTuple

from passavant_protocol.cards.document import CardError, Object, as_list, as_object, as_text, quoted
from passavant_protocol.endpoints import Binding, Endpoint
from passavant_protocol.errors import WireError
from passavant_protocol.urls import Url

MAX_INTERFACES = 100  # three bindings in two versions make six

_BINDINGS = {
    "JSONRPC": Binding.JSONRPC,
    "JSONRPC20": Binding.JSONRPC,
    "HTTPJSON": Binding.REST,
    "REST": Binding.REST,
    "GRPC": Binding.GRPC,
}
_GRPC_TARGET = re.compile(r"(?:dns:///|grpc://|(?P<tls>grpcs://))?(?P<authority>[^/]+:(?P<port>[0-9]+))/?")
_UNSPECIFIED = {str(ip_address(text)) for text in ("0.0.0.0", "::", "::ffff:0.0.0.0")}


class Origins(NamedTuple):
    """What the operator knows and the card does not say."""

    source_url: str = ""
    allow_plain: bool = False
    real_endpoint: str = ""


class _Interface(NamedTuple):
    path: str
    address: str
    binding: str
    version: str
    tenant: str = ""
    is_legacy: bool = False


def is_before_1_0(version: str) -> bool:
    return not version or version.startswith("0.")


def read_endpoints(card: Object, origins: Origins, warnings: list[str]) -> tuple[tuple[Endpoint, ...], bool]:
    """The endpoints, preferred first, and whether a client could take them from the card as it stands."""
    listed = list(_interfaces(card))
    if not listed:
        raise CardError("not an agent card: it has no `url` or `supportedInterfaces`")
    if len(listed) > MAX_INTERFACES:
        raise CardError(f"the card lists more than {MAX_INTERFACES} endpoints")
    unknown = [f"{it.path} has the unknown binding {quoted(it.binding)}" for it in listed if not _binding(it)]
    faults: list[str] = []
    located = _locate([each for each in listed if _binding(each)], origins, faults)
    if not located:
        raise CardError(f"the card has no usable endpoint: {(faults + unknown)[0]}")
    warnings += [f"{fault}, and is left out" for fault in faults + unknown]
    repairs = list(_repairs(located, origins))
    endpoints = _merged(located)
    warnings += [*repairs, *_oddities(card, located, endpoints)]
    return endpoints, not faults and not repairs


def stated_addresses(card: Object) -> set[tuple[str, Binding | None, str]]:
    """Each address as it is written, with its binding and tenant."""
    return {(each.address, _binding(each), each.tenant) for each in _interfaces(card)}


def _interfaces(card: Object) -> Iterator[_Interface]:
    for index, entry in enumerate(map(as_object, as_list(card.get("supportedInterfaces")))):
        fields = (
            as_text(entry.get(name)) for name in ("url", "protocolBinding", "protocolVersion", "tenant")
        )
        address, binding, version, tenant = fields
        # Drafts of 1.0 still called the binding `transport`.
        binding = binding or as_text(entry.get("transport"))
        yield _Interface(f"$.supportedInterfaces[{index}].url", address, binding, version, tenant)
    version = as_text(card.get("protocolVersion"))
    if address := as_text(card.get("url")):
        binding = as_text(card.get("preferredTransport")) or Binding.JSONRPC
        yield _Interface("$.url", address, binding, version, is_legacy=True)
    for index, entry in enumerate(map(as_object, as_list(card.get("additionalInterfaces")))):
        address, binding = as_text(entry.get("url")), as_text(entry.get("transport"))
        yield _Interface(f"$.additionalInterfaces[{index}].url", address, binding, version, is_legacy=True)


def _binding(interface: _Interface) -> Binding | None:
    return _BINDINGS.get(re.sub(r"[^A-Z0-9]", "", interface.binding.upper() or "JSONRPC"))


def _locate(interfaces: list[_Interface], origins: Origins, faults: list[str]) -> dict[_Interface, Url]:
    addresses = (origins.source_url, origins.real_endpoint, *(each.address for each in interfaces))
    plain = origins.allow_plain and not any(address.lower().startswith("https:") for address in addresses)
    located, unusable = {}, {}
    for interface in interfaces:
        try:
            located[interface] = _url(interface, origins.source_url, plain)
        except WireError as error:
            unusable[interface] = f"{interface.path}: {error}"
    if origins.real_endpoint and interfaces:
        located = _moved(interfaces, located, origins.real_endpoint, plain)
    faults += [fault for interface, fault in unusable.items() if interface not in located]
    for interface, url in located.items():
        if url.origin.host in _UNSPECIFIED:
            raise CardError(
                f"{interface.path} is {url.origin.host_port}, an address to listen on and not one to call: "
                "give the real one with --endpoint"
            )
    return located


def _url(interface: _Interface, source_url: str, plain: bool) -> Url:
    address = interface.address
    if _binding(interface) is Binding.GRPC and (target := _GRPC_TARGET.fullmatch(address)):
        # A bare address does not say whether it speaks TLS, so it goes the way of the card's others.
        scheme = "http" if plain and not target["tls"] and target["port"] != "443" else "https"
        return Url.parse(f"{scheme}://{target['authority']}")
    if address.startswith("/"):
        if not source_url:
            raise WireError("a relative URL, in a card that came from no address")
        address = f"{Url.parse(source_url).origin}{address}"
    return Url.parse(address)


def _moved(
    interfaces: list[_Interface], located: dict[_Interface, Url], real_endpoint: str, plain: bool
) -> dict[_Interface, Url]:
    """Put the operator's address in place of the preferred one, and take its neighbours along."""
    preferred = interfaces[0]
    try:
        real = _url(preferred._replace(address=real_endpoint), "", plain)
    except WireError as error:
        raise CardError(f"the endpoint given can't be used: {error}") from None
    stated = located.get(preferred)
    is_only_an_origin = real.path == "/" and not real.query and not real_endpoint.endswith("/")
    moved = {}
    for interface in interfaces:
        url = located.get(interface)
        if interface.address == preferred.address and not (url and is_only_an_origin):
            moved[interface] = real
        elif url and stated and url.origin == stated.origin:
            moved[interface] = url._replace(origin=real.origin)
        elif url and url.origin.host in _UNSPECIFIED:
            moved[interface] = url._replace(origin=url.origin._replace(host=real.origin.host))
        elif url:
            moved[interface] = url
    return moved


def _merged(located: dict[_Interface, Url]) -> tuple[Endpoint, ...]:
    endpoints: list[Endpoint] = []
    for interface, url in located.items():
        endpoint = Endpoint(str(url), Binding(_binding(interface) or ""), interface.version, interface.tenant)
        twins = [each for each in endpoints if (each.url, each.binding) == (endpoint.url, endpoint.binding)]
        # 0.3 fields have no place for a tenant, and must not open a tenant's URL to calls without one.
        is_echo = interface.is_legacy and any(
            twin.tenant or is_before_1_0(twin.version) or not is_before_1_0(endpoint.version)
            for twin in twins
        )
        if not is_echo and endpoint not in twins:
            endpoints.append(endpoint)
    return tuple(endpoints)


def _repairs(located: dict[_Interface, Url], origins: Origins) -> Iterator[str]:
    if origins.real_endpoint:
        yield f"the operator replaced the card's own address with {next(iter(located.values()))}"
    for interface, url in located.items():
        if interface.address.startswith("/"):
            yield f"{interface.path} is relative, and is read as {url}"
        if interface.binding != (binding := _binding(interface)):
            yield f"the binding {quoted(interface.binding)} of {interface.path} is read as {binding}"


def _oddities(card: Object, located: dict[_Interface, Url], endpoints: tuple[Endpoint, ...]) -> Iterator[str]:
    current = [each for each in located if not each.is_legacy]
    if not all(each.version for each in located):
        yield "the protocol version is not stated"
    if any(each.is_legacy and not is_before_1_0(each.version) for each in located):
        yield "the card claims version 1.0 or later, but gives its address as 0.3 does"
    serves_both = any(each.version.startswith("0.") for each in current)
    if current and not serves_both and (card.get("url") or card.get("security")):
        yield "the card mixes fields of 0.3 and 1.0; supportedInterfaces is preferred"
    hosts = {Url.parse(each.url).origin.host: None for each in endpoints if each.binding is not Binding.GRPC}
    if len(hosts) > 1:
        yield f"the endpoints are on several hosts: {', '.join(hosts)}"
    for host in hosts:
        if "_" in host and "." not in host:
            yield f"the host {host} looks like a placeholder"
