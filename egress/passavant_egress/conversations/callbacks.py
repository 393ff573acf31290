"""A caller's callback, sealed into a URL on the gateway. Any gateway can open it, with no stored state."""

import ipaddress
import os
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Iterator
from typing import Any

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCMSIV

from passavant_egress.directory import Directory
from passavant_egress.refusal import Reason, Refusal
from passavant_net import Reach
from passavant_policies.snapshot import Party
from passavant_protocol.aliases import Aliases
from passavant_protocol.errors import WireError
from passavant_protocol.urls import Url, is_loopback

PATH = "/push/"
LIFE_SECONDS = 90 * 86_400
_LONGEST = 4000  # sealed, it must still fit in a request line
_NONCE_BYTES = 12
# Not `is_private`, which also takes ranges that lead outside, such as Teredo's.
_INSIDE_NETWORKS = [*map(ipaddress.ip_network, ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7"))]
# Names that no public resolver answers, so that looking one up tells the outside nothing.
_INSIDE_NAMES = (".localhost", ".local", ".internal", ".svc", ".home.arpa")


class Callback(msgspec.Struct, array_like=True):
    url: str
    token: str | None
    authentication: dict[str, Any] | None

    @classmethod
    def take(cls, config: dict[str, Any]) -> "Callback":
        """Remove from a push configuration all that only the caller's side should know."""
        fields = [config["url"], config.pop("token", None), config.pop("authentication", None)]
        config["url"] = ""
        try:
            callback = msgspec.convert(fields, cls)
        except msgspec.ValidationError:
            raise WireError(
                "a callback's url or token is not a string, or its authentication no object"
            ) from None
        if len(msgspec.json.encode(callback)) > _LONGEST or not all(
            map(str.isprintable, callback.headers().values())
        ):
            raise WireError(f"a callback has control characters, or is over {_LONGEST} bytes")
        return callback

    def put_back(self, config: dict[str, Any]) -> None:
        config.update(
            {key: value for key, value in msgspec.structs.asdict(self).items() if value is not None}
        )

    def headers(self) -> dict[str, str]:
        headers = {"X-A2A-Notification-Token": self.token} if self.token else {}
        given = self.authentication or {}
        if given.get("credentials"):
            listed = given.get("schemes")
            scheme = given.get("scheme") or (listed[0] if listed and isinstance(listed, list) else "Bearer")
            headers["Authorization"] = f"{scheme} {given['credentials']}"
        return headers


class Sealed(msgspec.Struct, array_like=True):
    caller: str
    agent: str
    conversation: str  # empty if the registry keeps nothing of it
    task: str  # empty if it was not yet known
    until: int
    callback: Callback
    aliases: Aliases | None = None

    def url(self, base_url: str, key: bytes) -> str:
        nonce = os.urandom(_NONCE_BYTES)
        blob = nonce + AESGCMSIV(key).encrypt(nonce, msgspec.json.encode(self), None)
        return base_url + PATH + urlsafe_b64encode(blob).decode().rstrip("=")

    @classmethod
    def open(cls, url: str, key: bytes) -> "Sealed | None":
        try:
            blob = urlsafe_b64decode(url.rpartition(PATH)[2] + "==")
            plain = AESGCMSIV(key).decrypt(blob[:_NONCE_BYTES], blob[_NONCE_BYTES:], None)
            return msgspec.json.decode(plain, type=cls)
        except (ValueError, InvalidTag):
            return None


def sealed_configs(tree: Any, room: int = 6) -> Iterator[dict[str, Any]]:
    """The push configurations in a reply that hold one of the gateway's URLs."""
    if isinstance(tree, dict) and isinstance(tree.get("url"), str) and PATH in tree["url"]:
        yield tree
    elif room and isinstance(tree, dict | list):
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from sealed_configs(child, room - 1)


def destination(callback: Callback, caller: Party, directory: Directory) -> tuple[Url, Reach]:
    """Where the gateway may post for this caller. Anywhere else would be a way out for a local one."""
    try:
        url = Url.parse(callback.url)
    except WireError as error:
        raise Refusal(Reason.CALLBACK_REFUSED, f"the callback's address is unusable: {error}") from None
    for host in directory.push_hosts(caller):
        if (host.host, host.port) == (url.origin.host, url.origin.port):
            return url, Reach(host.allow_private)
    if (
        caller.zone == "local"
        and not directory.is_remote(url.origin)
        and (directory.is_local(url.origin) or _is_inside(url.origin.host))
    ):
        return url, Reach(allow_private=True)
    inside = "neither inside nor " if caller.zone == "local" else "not "
    raise Refusal(
        Reason.CALLBACK_REFUSED, f"the callback's host is {inside}one of {caller.name}'s push hosts"
    )


def _is_inside(host: str) -> bool:
    try:
        return is_loopback(host) or any(ipaddress.ip_address(host) in network for network in _INSIDE_NETWORKS)
    except ValueError:
        return "." not in host or host.endswith(_INSIDE_NAMES)
