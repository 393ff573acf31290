"""Credentials that the gateway holds for agents, so that callers never see them."""

import asyncio
import time
from base64 import b64encode
from collections import defaultdict
from pathlib import Path
from urllib.parse import quote, quote_plus, urlencode

import msgspec

from passavant_egress.refusal import Reason, Refusal
from passavant_net import DialError, Dialler, Reach
from passavant_policies.references import resolve
from passavant_policies.snapshot import Agent, Credential, CredentialSlot
from passavant_protocol.errors import PassavantError
from passavant_protocol.http import Request

_REREAD_SECONDS = 2.0  # a rotated secret is in use this soon


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float = 300.0


class Credentials:
    def __init__(self, dialler: Dialler, own_files: Path) -> None:
        self._dialler = dialler
        self._own_files = own_files
        self._held: dict[Credential, tuple[str, float]] = {}
        self._turns: dict[Credential, asyncio.Lock] = defaultdict(asyncio.Lock)

    def reach(self, agent: Agent) -> Reach:
        if not agent.client_certificate:
            return Reach(agent.allow_private, agent.ca_pem)
        path = agent.client_certificate.removeprefix("file:")
        return Reach(agent.allow_private, agent.ca_pem, (path, path))

    async def held_for(self, agent: Agent, credential: Credential) -> str:
        async with self._turns[credential]:  # calls that come together share one token request
            value, until = self._held.get(credential, ("", 0.0))
            if time.monotonic() >= until:
                value, seconds = self._secret(agent, credential.secret), _REREAD_SECONDS
                if credential.kind == "oauth":
                    value, seconds = await self._access_token(agent, credential, value)
                self._held[credential] = value, time.monotonic() + seconds
        return value if credential.kind == "api-key" or agent.slot.place != "header" else f"Bearer {value}"

    def rejected(self, credential: Credential) -> None:
        self._held.pop(credential, None)

    def _secret(self, agent: Agent, reference: str) -> str:
        try:
            return resolve(reference, self._own_files)
        except PassavantError as error:
            raise _missing(agent, str(error)) from None

    async def _access_token(self, agent: Agent, credential: Credential, secret: str) -> tuple[str, float]:
        form = {"grant_type": "client_credentials"}
        if credential.scopes:
            form["scope"] = " ".join(credential.scopes)
        basic = b64encode(f"{quote_plus(credential.client_id)}:{quote_plus(secret)}".encode()).decode()
        headers = {"Authorization": f"Basic {basic}", "Content-Type": "application/x-www-form-urlencoded"}
        try:
            reply = await self._dialler.fetch(
                credential.token_url,
                self.reach(agent),
                method="POST",
                headers=headers,
                data=urlencode(form).encode(),
            )
            if reply.status != 200:
                raise _missing(agent, f"its token endpoint answered {reply.status}")
            grant = msgspec.json.decode(reply.body, type=_Grant, strict=False)
        except DialError as error:
            raise _missing(agent, f"its token endpoint failed: {error}") from None
        except msgspec.DecodeError:
            raise _missing(agent, "its token endpoint gave no access token") from None
        if not grant.access_token.isprintable():
            raise _missing(agent, "its access token is malformed")
        return grant.access_token, grant.expires_in * 0.9


def present(request: Request, slot: CredentialSlot, value: str) -> None:
    if slot.place == "query":
        request.query = "&".join(filter(None, (request.query, f"{quote(slot.name)}={quote(value, safe='')}")))
    elif slot.place == "cookie":
        request.headers["cookie"] = f"{slot.name}={value}"
    else:
        request.headers[slot.name.lower()] = value


def _missing(agent: Agent, cause: str) -> Refusal:
    return Refusal(Reason.NO_CREDENTIAL, f"the gateway has no credential for {agent.party.name}: {cause}")
