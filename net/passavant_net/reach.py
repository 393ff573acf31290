"""What the operator allowed for one destination."""

import ssl
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from passavant_net.errors import Cause, DialError, in_words


class Reach(NamedTuple):
    allow_private: bool = False  # also admits plain HTTP
    ca_pem: str = ""  # trusted besides the system's authorities
    client_certificate: tuple[str, str] | None = None  # paths of the chain and of the key

    def tls_context(self) -> ssl.SSLContext:
        """A renewed client certificate is picked up by the next connection."""
        try:
            versions = tuple(Path(path).stat().st_mtime_ns for path in self.client_certificate or ())
            return _tls_context(self, versions)
        except OSError as error:
            text = f"the CA or the client certificate can't be loaded: {in_words(error)}"
            raise DialError(Cause.SETTINGS, text) from None


@lru_cache(maxsize=256)
def _tls_context(reach: Reach, _file_versions: tuple[int, ...]) -> ssl.SSLContext:
    context = ssl.create_default_context()
    context.set_alpn_protocols(["http/1.1"])
    if reach.ca_pem:
        # OpenSSL takes only ASCII, and bundles carry comments that are not.
        context.load_verify_locations(cadata=reach.ca_pem.encode("ascii", "ignore").decode())
    if reach.client_certificate:
        # Without a password to try, OpenSSL would prompt for one on the terminal.
        context.load_cert_chain(*reach.client_certificate, password="")
    return context
