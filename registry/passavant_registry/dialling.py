"""The registry's own requests: for cards, for keys, and to webhooks."""

import asyncio
import threading
from collections.abc import Mapping

from passavant_net import DialError, Dialler, Fetched, Reach
from passavant_net.addresses import literal, objection
from passavant_protocol.urls import Url
from passavant_registry.errors import Invalid
from passavant_registry.settings import RegistrySettings

# Each request holds a thread. Hosts that never answer must leave some of the server's 40 for gateways.
MAX_OPEN_REQUESTS = 24
_turns = threading.BoundedSemaphore(MAX_OPEN_REQUESTS)


class FetchFailed(Invalid):
    pass


def check_address(url: str, allow_private: bool) -> None:
    """Refuse what can be told from the URL alone. What a name resolves to is checked on each dialling."""
    origin = Url.parse(url).origin
    address = literal("127.0.0.1" if within(origin.host, "localhost") else origin.host)
    if address and (problem := objection(address, allow_private=allow_private)):
        raise Invalid(f"{origin.host_port} {problem}")
    if origin.scheme == "http" and not allow_private:
        raise Invalid(f"{origin} is plain HTTP (--allow-private admits it)")


def within(host: str, *domains: str) -> bool:
    return any(host == domain or (host.endswith(f".{domain}") and not literal(host)) for domain in domains)


def dial(
    settings: RegistrySettings, url: str, reach: Reach, headers: Mapping[str, str], body: bytes | None = None
) -> Fetched:
    """GET, or POST if there is a body. Blocks, so not for a thread that runs an event loop."""
    check_address(url, reach.allow_private)

    async def request() -> Fetched:
        async with Dialler(proxy=settings.upstream_proxy, no_proxy=settings.upstream_no_proxy) as dialler:
            method = "GET" if body is None else "POST"
            return await dialler.fetch(url, reach, method=method, headers=headers, data=body)

    if not _turns.acquire(blocking=False):
        raise FetchFailed("the registry is waiting for too many other hosts: try again shortly")
    try:
        return asyncio.run(request())
    except DialError as error:
        raise FetchFailed(str(error)) from None
    finally:
        _turns.release()
