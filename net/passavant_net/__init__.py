"""The one way to dial out: address rules, DNS, TLS and the corporate proxy."""

from passavant_net.connections import Connections, Reply
from passavant_net.dialler import Dialler, Fetched
from passavant_net.errors import DIAL_FAILURES, Cause, DialError, explain
from passavant_net.reach import Reach

__all__ = [
    "DIAL_FAILURES",
    "Cause",
    "Connections",
    "DialError",
    "Dialler",
    "Fetched",
    "Reach",
    "Reply",
    "explain",
]
