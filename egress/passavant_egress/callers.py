"""Who is calling."""

from passavant_egress.directory import Directory
from passavant_egress.doors import Arrival, Door
from passavant_egress.refusal import Reason, Refusal
from passavant_policies.snapshot import ANONYMOUS, Party
from passavant_protocol.urls import is_loopback

_SET_BY_BROWSERS = frozenset({"origin", "sec-fetch-site"})
_SET_BY_INGRESSES = frozenset({"forwarded", "x-forwarded-for", "x-real-ip"})


def identify(arrival: Arrival, directory: Directory, *, anonymous: bool) -> Party:
    if arrival.token:
        if caller := directory.caller(arrival.token):
            return caller
        raise Refusal(Reason.UNAUTHENTICATED, "the caller's token is unknown, revoked or expired")
    headers = arrival.request.headers
    # Through an ingress on this machine, anyone would seem to be on loopback.
    if not anonymous or (arrival.door is Door.ROUTES and not _SET_BY_INGRESSES.isdisjoint(headers)):
        raise Refusal(Reason.UNAUTHENTICATED, "send a caller's token in the Passavant-Token header")
    # A page can reach loopback from the user's browser, also under its own name by DNS rebinding.
    if not _SET_BY_BROWSERS.isdisjoint(headers):
        raise Refusal(Reason.WEB_PAGE, "a web page can't call without a token")
    if arrival.door is Door.ROUTES and not _names_loopback(headers.get("host", "")):
        raise Refusal(Reason.WEB_PAGE, "without a token, the gateway must be called by a loopback address")
    return ANONYMOUS


def _names_loopback(authority: str) -> bool:
    host = authority if authority.endswith("]") else authority.rsplit(":", 1)[0]
    return is_loopback(host.strip("[]").lower())
