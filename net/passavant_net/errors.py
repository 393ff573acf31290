"""Why a connection or a reply failed, in words that are safe to show and to record."""

import os
import ssl
from enum import StrEnum

import aiohttp
from aiohttp.http import HttpProcessingError

DIAL_FAILURES = (aiohttp.ClientError, HttpProcessingError, OSError)


class Cause(StrEnum):
    ADDRESS_REFUSED = "address_refused"
    DNS = "dns"
    TLS = "tls"
    CONNECTION = "connection"
    PROXY = "proxy"
    TIMEOUT = "timeout"
    REDIRECT = "redirect"
    TOO_LARGE = "too_large"
    BROKEN_REPLY = "broken_reply"
    SETTINGS = "settings"


class DialError(OSError):
    """Its text names at most a host and a port: paths, queries and replies may hold secrets."""

    def __init__(self, cause: Cause, text: str, *, maybe_sent: bool = False) -> None:
        super().__init__(text)
        self.cause = cause
        self.maybe_sent = maybe_sent


def explain(error: BaseException) -> DialError:
    """Restate one of `DIAL_FAILURES`, since aiohttp's own texts quote URLs and replies.

    All that goes wrong before a request is written is a DialError already.
    """
    match error:
        case DialError():
            return error
        case TimeoutError():
            return DialError(Cause.TIMEOUT, "timed out waiting for the reply", maybe_sent=True)
        case aiohttp.ClientPayloadError() | HttpProcessingError():
            return DialError(Cause.BROKEN_REPLY, "the reply is cut short or is not HTTP", maybe_sent=True)
    # Under TLS 1.3 a server turns a client certificate down only after the handshake.
    if isinstance(tls := error.__cause__ or error, ssl.SSLError):
        return DialError(Cause.TLS, f"TLS failed: {in_words(tls)}", maybe_sent=True)
    return DialError(Cause.CONNECTION, "the connection closed before the reply was whole", maybe_sent=True)


def in_words(error: OSError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return error.verify_message
    if isinstance(error, ssl.SSLError):
        return (error.reason or "unreadable data").replace("_", " ").lower()
    return os.strerror(error.errno).lower() if error.errno else "the connection failed"


def host_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
