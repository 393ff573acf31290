"""Which addresses may be dialled."""

import socket
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

type Address = IPv4Address | IPv6Address

_NEVER = {
    "unspecified": ("0.0.0.0/8", "::/128"),
    "link-local": ("169.254.0.0/16", "fe80::/10"),
    "multicast": ("224.0.0.0/4", "ff00::/8"),
    "a broadcast address": ("255.255.255.255/32",),
    # Those outside the link-local range: Alibaba, Azure, Oracle, AWS, Google.
    "a cloud metadata service": (
        *("100.100.100.200/32", "168.63.129.16/32", "192.0.0.192/32"),
        *("fd00:ec2::/32", "fd20:ce::254/128"),
    ),
}
_NEVER_NETWORKS = [(ip_network(text), kind) for kind, texts in _NEVER.items() for text in texts]
# The last 32 bits are an IPv4 address that is all that counts: mapped, and NAT64.
_STANDS_FOR_IPV4 = (ip_network("::ffff:0:0/96"), ip_network("64:ff9b::/96"))
# Likewise, but not public whatever they hold: compatible, translated, and a site's own NAT64.
_CARRIES_IPV4 = (ip_network("::/96"), ip_network("::ffff:0:0:0/96"), ip_network("64:ff9b:1::/48"))
_GLOBAL_UNICAST = ip_network("2000::/3")
# `is_global` has changed its mind on these between Python releases.
_NOT_PUBLIC = tuple(map(ip_network, ("192.0.0.0/24", "192.88.99.0/24", "2002::/16", "3fff::/20")))


def literal(host: str) -> Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None


def objection(address: Address, *, allow_private: bool) -> str | None:
    """Why this address may not be dialled, if it may not."""
    address = _unwrapped(address)
    for meaning in (address, *_carried(address)):
        for network, kind in _NEVER_NETWORKS:
            if meaning in network:
                return f"is {kind}, which is never dialled"
    if allow_private or _is_public(address):
        return None
    return "is not a public address (--allow-private admits it)"


def reaches(address: Address, listening_on: str) -> bool:
    """Whether dialling this address would arrive at a socket of ours that is bound to that host."""
    address, bound = _unwrapped(address), literal(listening_on)
    if bound and not bound.is_unspecified:
        return address == _unwrapped(bound)
    # Only an address of this machine can be bound. Nothing is sent.
    try:
        with socket.socket(family(address), socket.SOCK_DGRAM) as probe:
            probe.bind((str(address), 0))
    except OSError:
        return address.is_loopback
    return True


def family(address: Address) -> socket.AddressFamily:
    return socket.AF_INET if address.version == 4 else socket.AF_INET6


def _is_public(address: Address) -> bool:
    if address.version == 6 and address not in _GLOBAL_UNICAST:
        return False
    return address.is_global and not any(address in network for network in _NOT_PUBLIC)


def _unwrapped(address: Address) -> Address:
    if any(address in network for network in _STANDS_FOR_IPV4):
        return IPv4Address(address.packed[-4:])
    return address


def _carried(address: Address) -> tuple[IPv4Address, ...]:
    if isinstance(address, IPv4Address) or address.is_loopback:
        return ()
    if any(address in network for network in _CARRIES_IPV4):
        return (IPv4Address(address.packed[-4:]),)
    return (address.sixtofour,) if address.sixtofour else address.teredo or ()
