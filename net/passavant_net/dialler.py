"""Every connection that passavant opens starts here."""

import asyncio
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple, Self

from yarl import URL

from passavant_net.connections import Connections, Reply
from passavant_net.errors import DIAL_FAILURES, Cause, DialError, explain
from passavant_net.proxy import Proxy
from passavant_net.reach import Reach
from passavant_net.sockets import Resolver, Sockets, system_resolver


class Fetched(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes


class Dialler:
    """To be used in one event loop. The proxy is never taken from HTTPS_PROXY, which may be passavant."""

    def __init__(
        self,
        *,
        proxy: str = "",
        no_proxy: Iterable[str] = (),
        own_listeners: Iterable[tuple[str, int]] = (),
        resolver: Resolver | None = None,
        connect_timeout: float = 10.0,
    ) -> None:
        corporate = Proxy(proxy, no_proxy) if proxy else None
        self._sockets = Sockets(resolver or system_resolver, corporate, set(own_listeners), connect_timeout)
        self.connections = Connections(self._sockets)

    def proxy_for(self, host: str) -> str | None:
        """The proxy's URL, with its credentials, if this host is reached through it."""
        proxy = self._sockets.proxy_for(host)
        return proxy.url if proxy else None

    async def address(self, host: str, port: int, reach: Reach) -> str:
        """What a client with sockets of its own may dial: a checked address, or the name if proxied."""
        async with self._sockets.deadline(host, port):
            if self._sockets.proxy_for(host):
                await self._sockets.check_for_proxy(host, port, reach)
                return host
            addresses = await self._sockets.allowed_addresses(host, port, reach)
        # With a single try IPv4 is the safer one: `localhost` lists ::1 first, and few servers bind it.
        return str(min(addresses, key=lambda address: address.version))

    async def open_tunnel(
        self, host: str, port: int, reach: Reach
    ) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        async with self._sockets.deadline(host, port):
            return await asyncio.open_connection(sock=await self._sockets.connect(host, port, reach))

    async def fetch(
        self,
        url: str,
        reach: Reach,
        *,
        method: str = "GET",
        headers: Mapping[str, str] | None = None,
        data: bytes | None = None,
        limit: int = 1 << 20,
        timeout: float = 15.0,
    ) -> Fetched:
        """One whole reply of at most `limit` bytes, with any status but a redirect."""
        headers = {"User-Agent": "passavant", "Accept-Encoding": "identity", **(headers or {})}
        try:
            address = URL(url)
            if (
                address.scheme not in ("http", "https")
                or not address.raw_host
                or not address.port
                or address.user
            ):
                raise DialError(Cause.ADDRESS_REFUSED, "the address is not a valid http(s) URL")
            origin, target = (address.scheme, address.raw_host, address.port), address.raw_path_qs
            async with asyncio.timeout(timeout):
                # Static hosts compress whatever was asked for. The limit counts inflated bytes.
                with await self.connections.request(
                    origin, reach, method, target, headers, data or b"", inflate=True
                ) as reply:
                    if 300 <= reply.status < 400:
                        raise _redirected(address, reply)
                    return Fetched(reply.status, reply.headers, await _read(reply, limit))
        except DIAL_FAILURES as error:
            raise explain(error) from None
        except ValueError:
            raise DialError(Cause.SETTINGS, "the URL or a header can't be sent as it is written") from None

    async def close(self) -> None:
        self.connections.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


async def _read(reply: Reply, limit: int) -> bytes:
    body = bytearray()
    async for chunk in reply.content.iter_any():
        body += chunk
        if len(body) > limit:
            raise DialError(Cause.TOO_LARGE, f"the reply is over {limit:,} bytes", maybe_sent=True)
    return bytes(body)


def _redirected(address: URL, reply: Reply) -> DialError:
    where = ""
    with suppress(KeyError, ValueError):
        where = f" to {str(address.join(URL(reply.headers['Location'])).origin())!a}"
    text = f"the reply is a redirect ({reply.status}){where}, which is never followed: give the final URL"
    return DialError(Cause.REDIRECT, text, maybe_sent=True)
