"""How large a request's body may be. Pages set their own, smaller, limits."""

from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from passavant_audit.leaves import MAX_LEAF_BYTES
from passavant_registry.api import link
from passavant_registry.operations import API_PREFIX

MAX_BODY_BYTES = 8 << 20  # the largest card and keys, escaped
MAX_MANIFEST_BYTES = 128 << 20  # 10,000 agents with their cards
MAX_HOLD_BYTES = 96 << 20  # the largest message in base64, and the values found in it
MAX_BATCH_BYTES = 4_100 * MAX_LEAF_BYTES  # a batch that was refused would be sent for ever


class BodyLimits:
    def __init__(self, app: ASGIApp) -> None:
        limits = {
            f"{link.PREFIX}/logs/": MAX_BATCH_BYTES,
            f"{link.PREFIX}/holds/": MAX_HOLD_BYTES,
            f"{API_PREFIX}/apply": MAX_MANIFEST_BYTES,
            "": MAX_BODY_BYTES,
        }
        self._apps = {prefix: RequestBodyLimitMiddleware(app, limit) for prefix, limit in limits.items()}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "")
        await next(app for prefix, app in self._apps.items() if path.startswith(prefix))(scope, receive, send)
