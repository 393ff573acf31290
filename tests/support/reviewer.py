"""The person who reviews held messages."""

from passavant_registry.actors import OWNER
from passavant_registry.holds import review
from passavant_registry.models import Reasoned
from tests.support.running import eventually

HOLD_EVERY_MESSAGE = """
@id("every-message-is-read")
forbid (principal, action == Action::"call", resource)
when { ["send", "stream"].contains(context.operation) && !context.reviewed };
"""
HOLD_EMAIL = """
@id("addresses-need-a-reviewer")
forbid (principal, action in Action::"cross", resource)
when { context.class == "EMAIL" && !context.reviewed };
@id("reviewed-addresses")
permit (principal, action == Action::"disclose", resource)
when { context.class == "EMAIL" && context.reviewed };
"""


def read(gateway, hold):
    return review.show_hold(gateway.registry, OWNER, hold)


def release(gateway, hold):
    review.release_hold(gateway.registry, OWNER, hold, review.Release(digest=read(gateway, hold).digest))


def send_on(gateway, hold):
    """Release it, and return its state once the gateway has tried to send it."""
    release(gateway, hold)
    eventually(lambda: read(gateway, hold).state not in ("released", "sending"))
    return read(gateway, hold).state


def reject(gateway, hold, reason=""):
    review.reject_hold(gateway.registry, OWNER, hold, Reasoned(reason=reason))
