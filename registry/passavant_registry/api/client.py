"""Calling operations on a registry elsewhere, by the same table that its API is made from."""

import inspect
import ssl
from typing import Any
from urllib.parse import quote

import httpx
from pydantic import TypeAdapter, ValidationError

from passavant_protocol.urls import Url, is_loopback
from passavant_registry.errors import Invalid, RegistryError, Unavailable
from passavant_registry.models import Form
from passavant_registry.operations import API_PREFIX, ROUTES, Operation

TIMEOUT_SECONDS = 120  # the registry may have cards to fetch before it can answer
LONG_SECONDS = 4 * 3600  # an erasure opens all the evidence, and a manifest may name thousands of cards
_ERRORS = {kind.status: kind for kind in RegistryError.__subclasses__()}


class Client:
    def __init__(self, url: str, token: str) -> None:
        self._url = Url.parse(url)
        if self._url.origin.scheme == "http" and not is_loopback(self._url.origin.host):
            raise Invalid("the token would travel unencrypted: use https, or http on loopback")
        if not (token.isascii() and token.isprintable()):
            raise Invalid("this is not an API token")
        # Proxy variables are ignored: in a shell set up by `passavant env` they name the gateway.
        self._http = httpx.Client(
            base_url=f"{self._url.origin}{self._url.path.rstrip('/')}{API_PREFIX}",
            headers={"Authorization": f"Bearer {token}"},
            verify=ssl.create_default_context(),
            trust_env=False,
        )

    def __call__[**P, R](self, operation: Operation[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        route, signature = ROUTES[operation], inspect.signature(operation)
        path, query, body = route.path, {}, None
        for name, value in signature.bind(None, None, *args, **kwargs).arguments.items():
            if isinstance(value, Form):
                body = value.model_dump(mode="json", exclude_unset=True)
            elif f"{{{name}}}" in path:
                path = path.replace(f"{{{name}}}", _segment(value))
            elif value is not None:
                query[name] = str(value)
        reply = self._request(route.method, path, query, body)
        try:
            return TypeAdapter[R](signature.return_annotation).validate_json(reply.content or b"null")
        except ValidationError:
            raise Unavailable(f"{self._url} does not answer as a registry of this release does") from None

    def _request(self, method: str, path: str, query: dict[str, str], body: Any) -> httpx.Response:
        try:
            seconds = LONG_SECONDS if path.startswith(("/audit/", "/apply")) else TIMEOUT_SECONDS
            patience = httpx.Timeout(TIMEOUT_SECONDS, read=seconds)
            reply = self._http.request(method, path, params=query, json=body, timeout=patience)
        except httpx.HTTPError as error:
            raise Unavailable(f"the registry at {self._url} can't be reached: {error}") from None
        if reply.is_success:
            return reply
        try:
            detail = str(reply.json()["detail"])
        except (ValueError, LookupError, TypeError):
            detail = f"{self._url} answered {reply.status_code}"
        raise _ERRORS.get(reply.status_code, RegistryError)(detail)


def _segment(value: object) -> str:
    text = str(value)
    if not text.strip(".") or "/" in text:
        raise Invalid("a name can't be empty, be only dots, or hold a slash")
    return quote(text, safe="")
