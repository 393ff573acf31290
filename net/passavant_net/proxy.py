"""A corporate proxy, through which connections are tunnelled with CONNECT."""

import asyncio
import base64
import re
import socket
from collections.abc import Iterable
from ipaddress import IPv4Network, IPv6Network, ip_network
from urllib.parse import unquote_to_bytes, urlsplit

from passavant_net.addresses import literal
from passavant_net.errors import Cause, DialError

MAX_REPLY_BYTES = 16_384  # an answer to CONNECT is a status line and a few headers

_STATUS = re.compile(rb"HTTP/1\.[01] ([0-9]{3})")


class Proxy:
    def __init__(self, url: str, no_proxy: Iterable[str]) -> None:
        try:
            parts = urlsplit(url if "://" in url else f"http://{url}")
            self.host, self.port = parts.hostname or "", parts.port or 80
            if parts.scheme != "http" or not self.host or parts.path.strip("/") or parts.query:
                raise ValueError
        except ValueError:
            text = "the proxy must be given as http://[user:password@]host:port"
            raise DialError(Cause.SETTINGS, text) from None
        self.url = parts.geturl()
        self._authorization = ""
        if parts.username:
            secret = unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
            self._authorization = f"Proxy-Authorization: Basic {base64.b64encode(secret).decode()}\r\n"
        # To the proxy, loopback would mean its own machine.
        self._direct_names = ["localhost"]
        self._direct_networks: list[IPv4Network | IPv6Network] = []
        for entry in ("127.0.0.0/8", "::1", *filter(None, map(str.strip, no_proxy))):
            self._exempt(entry)

    def carries(self, host: str) -> bool:
        if address := literal(host):
            return not any(address in network for network in self._direct_networks)
        name = f".{host.lower().removesuffix('.')}"
        return not any(name.endswith(f".{direct}") for direct in self._direct_names)

    async def tunnel(self, connection: socket.socket, target: str) -> None:
        """Turn a connection to the proxy into one to `target`, a host and port."""
        loop = asyncio.get_running_loop()
        request = f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{self._authorization}\r\n"
        await loop.sock_sendall(connection, request.encode())
        reply = bytearray()
        # Byte by byte, because what follows the blank line is the target's.
        while not reply.endswith((b"\n\r\n", b"\n\n")):
            byte = await loop.sock_recv(connection, 1)
            if not byte or len(reply) > MAX_REPLY_BYTES:
                raise DialError(Cause.PROXY, f"the proxy gave no usable answer for {target}")
            reply += byte
        status = int(match[1]) if (match := _STATUS.match(reply)) else 0
        if status == 407:
            raise DialError(Cause.PROXY, "the proxy wants other credentials (status 407)")
        if not 200 <= status < 300:
            raise DialError(Cause.PROXY, f"the proxy refused a tunnel to {target} (status {status})")

    def _exempt(self, entry: str) -> None:
        try:
            self._direct_networks.append(ip_network(entry.strip("[]"), strict=False))
        except ValueError:
            name = entry.lower().removeprefix("*").strip(".")
            if not re.fullmatch(r"[a-z0-9_.-]+", name):
                text = f"the no-proxy entry {entry!r} is not a name, an address or a range"
                raise DialError(Cause.SETTINGS, text) from None
            self._direct_names.append(name)
