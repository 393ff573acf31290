"""The registry's cookies: out of scripts' reach, and bound to its host when it is served over TLS."""

from dataclasses import dataclass

from starlette.requests import HTTPConnection
from starlette.responses import Response

from passavant_registry.people.settings import PeopleSettings
from passavant_registry.registry import Registry


@dataclass(frozen=True)
class Cookie:
    name: str
    secure: bool

    def read(self, request: HTTPConnection) -> str:
        return request.cookies.get(self.name, "")

    def set(self, response: Response, value: str, seconds: float) -> None:
        # Strict would drop it on the way back from the provider, and on a link from a chat message.
        response.set_cookie(self.name, value, int(seconds), secure=self.secure, httponly=True, samesite="lax")

    def clear(self, response: Response) -> None:
        self.set(response, "", 0)


def cookie(registry: Registry, settings: PeopleSettings, purpose: str) -> Cookie:
    # Browsers share cookies between ports, so two registries on one machine need different names.
    name = f"passavant-{purpose}-{registry.keys.digest('cookie', purpose)[:8]}"
    secure = settings.origin.scheme == "https"
    return Cookie(f"__Host-{name}" if secure else name, secure)
