"""From a name to a connected socket: resolve once, check, and dial the address that was checked."""

import asyncio
import re
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from ipaddress import ip_address

import aiohappyeyeballs

from passavant_net.addresses import Address, family, literal, objection, reaches
from passavant_net.errors import Cause, DialError, host_port, in_words
from passavant_net.proxy import Proxy
from passavant_net.reach import Reach

type Resolver = Callable[[str], Awaitable[Sequence[str]]]

NEXT_ADDRESS_SECONDS = 0.25  # RFC 8305's wait before another address is tried as well
PROXIED_LOOKUP_SECONDS = 2.0  # behind a proxy, look-ups of outside names may never be answered

_HOST_NAME = re.compile(r"[A-Za-z0-9_.-]{1,254}")


async def system_resolver(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return [str(address[0]) for *_, address in found]


@dataclass(frozen=True)
class Sockets:
    resolver: Resolver
    proxy: Proxy | None
    own_listeners: set[tuple[str, int]]
    connect_timeout: float

    @asynccontextmanager
    async def deadline(self, host: str, port: int) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(self.connect_timeout):
                yield
        except TimeoutError:
            raise DialError(Cause.TIMEOUT, f"timed out connecting to {host_port(host, port)}") from None

    def proxy_for(self, host: str) -> Proxy | None:
        return self.proxy if self.proxy and self.proxy.carries(host) else None

    async def connect(self, host: str, port: int, reach: Reach) -> socket.socket:
        target = host_port(host, port)
        if not (proxy := self.proxy_for(host)):
            addresses = await self.allowed_addresses(host, port, reach)
            try:
                return await _dial(addresses, port)
            except OSError as error:
                raise DialError(Cause.CONNECTION, f"can't connect to {target}: {in_words(error)}") from None
        await self.check_for_proxy(host, port, reach)
        try:
            connection = await _dial(await self._proxy_addresses(proxy), proxy.port)
            try:
                await proxy.tunnel(connection, target)
            except BaseException:
                connection.close()
                raise
        except DialError:
            raise
        except OSError as error:
            raise DialError(Cause.PROXY, f"can't connect to the proxy: {in_words(error)}") from None
        return connection

    async def allowed_addresses(self, host: str, port: int, reach: Reach) -> list[Address]:
        refusals = {found: self._refusal(host, found, port, reach) for found in await self._resolve(host)}
        if allowed := [address for address, refusal in refusals.items() if not refusal]:
            return allowed
        raise next(filter(None, refusals.values()))

    async def check_for_proxy(self, host: str, port: int, reach: Reach) -> None:
        """The proxy picks the address, so all that we can see must pass. A name we can't see is its call."""
        addresses: list[Address] = []
        try:
            with suppress(TimeoutError):
                addresses = await asyncio.wait_for(self._resolve(host), PROXIED_LOOKUP_SECONDS)
        except DialError as error:
            if error.cause is not Cause.DNS:
                raise
        for address in addresses:
            if refusal := self._refusal(host, address, port, reach):
                raise refusal

    async def _proxy_addresses(self, proxy: Proxy) -> list[Address]:
        addresses = await self._resolve(proxy.host)
        if any(self._is_own(address, proxy.port) for address in addresses):
            raise DialError(Cause.SETTINGS, "the proxy setting points at passavant itself")
        return addresses

    async def _resolve(self, host: str) -> list[Address]:
        if "%" not in host and (address := literal(host)):
            return [address]
        if not _HOST_NAME.fullmatch(host):
            raise DialError(Cause.ADDRESS_REFUSED, "the host is not a plain name or address")
        with suppress(OSError, UnicodeError):
            if found := await self.resolver(host):
                return [ip_address(text) for text in found]
        raise DialError(Cause.DNS, f"the name {host} was not found in DNS")

    def _refusal(self, host: str, address: Address, port: int, reach: Reach) -> DialError | None:
        why = objection(address, allow_private=reach.allow_private)
        if not why and self._is_own(address, port):
            why = f"is passavant's own listener on port {port}"
        subject = host if literal(host) else f"{host} resolves to {address}, and that"
        return DialError(Cause.ADDRESS_REFUSED, f"{subject} {why}") if why else None

    def _is_own(self, address: Address, port: int) -> bool:
        return any(port == own_port and reaches(address, host) for host, own_port in self.own_listeners)


async def _dial(addresses: list[Address], port: int) -> socket.socket:
    return await aiohappyeyeballs.start_connection(
        [(family(to), socket.SOCK_STREAM, socket.IPPROTO_TCP, "", (str(to), port)) for to in addresses],
        happy_eyeballs_delay=NEXT_ADDRESS_SECONDS,
    )
