"""An aiohttp session that sends exactly what it is given, once, over checked sockets."""

import ssl
from typing import Any

import aiohttp
from aiohttp.client_proto import ResponseHandler

from passavant_net.errors import Cause, DialError, host_port, in_words
from passavant_net.reach import Reach
from passavant_net.sockets import Sockets

# Uvicorn and Node close a connection after 5 idle seconds. A request that met that close would be lost.
IDLE_SECONDS = 4.0


class _Connector(aiohttp.BaseConnector):
    """aiohttp's pool. Its own TCP connector would dial an address literal without asking anyone."""

    def __init__(self, sockets: Sockets, reach: Reach) -> None:
        super().__init__(limit=0, keepalive_timeout=IDLE_SECONDS)
        self._sockets = sockets
        self._reach = reach

    async def _create_connection(
        self, req: aiohttp.ClientRequest, traces: object, timeout: object
    ) -> ResponseHandler:
        host, port = req.url.raw_host or "", req.url.port or 0
        target = host_port(host, port)
        tls = self._reach.tls_context() if req.is_ssl() else None
        if not tls and not self._reach.allow_private:
            text = f"plain HTTP to {target} is refused (use https, or --allow-private)"
            raise DialError(Cause.ADDRESS_REFUSED, text)
        async with self._sockets.deadline(host, port):
            connection = await self._sockets.connect(host, port, self._reach)
            try:
                _, protocol = await self._loop.create_connection(
                    self._factory, sock=connection, ssl=tls, server_hostname=host.rstrip(".") if tls else None
                )
            except ssl.SSLCertVerificationError as error:
                text = f"the TLS certificate of {target} is not trusted: {in_words(error)}"
                raise DialError(Cause.TLS, text) from None
            except OSError as error:
                cause = Cause.TLS if tls else Cause.CONNECTION
                raise DialError(cause, f"the handshake with {target} failed: {in_words(error)}") from None
        return protocol


def new_session(sockets: Sockets, reach: Reach) -> aiohttp.ClientSession:
    session = aiohttp.ClientSession(
        connector=_Connector(sockets, reach),
        cookie_jar=aiohttp.DummyCookieJar(),
        skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
        auto_decompress=False,
        timeout=aiohttp.ClientTimeout(),
    )
    request = session._request

    def request_without_redirects(*arguments: Any, **options: Any) -> Any:
        options["allow_redirects"] = False
        return request(*arguments, **options)

    # aiohttp has no setting of a session for either, and both would send what was never decided on.
    session._request = request_without_redirects  # type: ignore[method-assign]
    session._retry_connection = False
    return session
