"""A card of any version from 0.1 to 1.0, as the registry and an approver need it."""

from collections.abc import Iterator, Sequence

import msgspec

from passavant_protocol.cards.approved import for_both_generations, usable_part, with_signatures_that_hold
from passavant_protocol.cards.document import (
    CardError,
    Object,
    as_list,
    as_object,
    as_text,
    as_texts,
    content,
    digest,
    parse_card,
    quoted,
)
from passavant_protocol.cards.interfaces import Origins, read_endpoints
from passavant_protocol.cards.security import Credential, Scheme, named_credential, read_schemes
from passavant_protocol.cards.serving import as_dialled, with_endpoints
from passavant_protocol.cards.signatures import Signed, Verification, signed_part
from passavant_protocol.cards.spelling import respelled
from passavant_protocol.endpoints import Endpoint

MAX_WARNINGS = 30  # past this an approver reads none

_CAPABILITIES = ("streaming", "pushNotifications", "extendedAgentCard", "stateTransitionHistory")


class Skill(msgspec.Struct, frozen=True):
    id: str
    name: str
    description: str
    tags: tuple[str, ...]
    examples: tuple[str, ...]


class Extension(msgspec.Struct, frozen=True):
    uri: str
    description: str
    required: bool


class Card(msgspec.Struct, frozen=True):
    name: str
    description: str
    version: str
    provider: str
    provider_url: str
    documentation_url: str
    protocol_versions: tuple[str, ...]
    endpoints: tuple[Endpoint, ...]
    skills: tuple[Skill, ...]
    schemes: tuple[Scheme, ...]
    credential: Credential | None
    capabilities: tuple[str, ...]
    extensions: tuple[Extension, ...]
    warnings: tuple[str, ...]
    digest: str
    verification: Verification | None
    approved: Object  # what callers get through the proxy door


def read_card(
    data: bytes,
    *,
    keys: Sequence[Object] | None,
    source_url: str = "",
    allow_plain: bool = False,
    real_endpoint: str = "",
) -> Card:
    """Read what a signature by one of `keys` covers, or all of the card if `keys` is None."""
    served = parse_card(data)
    signed = None if keys is None else signed_part(served, keys)
    warnings: list[str] = []
    card = respelled(usable_part(served, signed) if signed else content(served), warnings)
    _check_is_a_card(card, signed)
    endpoints, as_stated = read_endpoints(card, Origins(source_url, allow_plain, real_endpoint), warnings)
    if not as_stated:
        card = with_endpoints(card, as_dialled(endpoints))

    approved = for_both_generations(card, endpoints)
    if keys is not None:
        approved = with_signatures_that_hold(approved, served, keys)
    elif "signatures" in served and card == content(served):
        approved = approved | {"signatures": served["signatures"]}

    schemes = read_schemes(card)
    signed_credential = named_credential(card | _schemes_of(signed.covered)) if signed else None
    credential = signed_credential or named_credential(card)
    if signed and credential and not signed_credential:
        warnings.insert(0, f"the signature leaves out the credential, {credential.place} {credential.name}")
    warnings += _security_warnings(card, schemes)
    provider, capabilities = as_object(card.get("provider")), as_object(card.get("capabilities"))
    if card.get("supportsAuthenticatedExtendedCard") is True:
        capabilities = {"extendedAgentCard": True, **capabilities}
    return Card(
        name=card["name"],
        description=as_text(card.get("description")),
        version=as_text(card.get("version")),
        provider=as_text(provider.get("organization")),
        provider_url=as_text(provider.get("url")),
        documentation_url=as_text(card.get("documentationUrl")),
        protocol_versions=tuple({each.version: None for each in endpoints if each.version}),
        endpoints=endpoints,
        skills=tuple(map(_skill, as_list(card.get("skills")))),
        schemes=schemes,
        credential=credential,
        capabilities=tuple(name for name in _CAPABILITIES if capabilities.get(name) is True),
        extensions=tuple(_extension(as_object(each)) for each in as_list(capabilities.get("extensions"))),
        warnings=_shortened(warnings),
        digest=digest(served),
        verification=signed.verification if signed else None,
        approved=approved,
    )


def _check_is_a_card(card: Object, signed: Signed | None) -> None:
    if not as_text(card.get("name")).strip():
        raise CardError("not an agent card: it has no `name`")
    for index, skill in enumerate(as_list(card.get("skills"))):
        if not isinstance(skill, dict):
            raise CardError(f"not an agent card: skills[{index}] is not an object")
    if signed and not card.get("url") and not card.get("supportedInterfaces"):
        raise CardError("the signature holds but covers no endpoint, so anyone could have set the address")


def _schemes_of(card: Object) -> Object:
    return {"securitySchemes": card.get("securitySchemes")}


def _security_warnings(card: Object, schemes: Sequence[Scheme]) -> Iterator[str]:
    if card.get("authentication"):
        yield "the `authentication` field of 0.1 is not interpreted"
    for scheme in schemes:
        if not scheme.credential and scheme.kind != "mutualTLS":
            yield f"the security scheme {quoted(scheme.name)} can't be used: {scheme.summary}"


def _skill(skill: Object) -> Skill:
    identifier, name, description = (as_text(skill.get(field)) for field in ("id", "name", "description"))
    return Skill(identifier, name, description, as_texts(skill.get("tags")), as_texts(skill.get("examples")))


def _extension(entry: Object) -> Extension:
    return Extension(
        as_text(entry.get("uri")), as_text(entry.get("description")), entry.get("required") is True
    )


def _shortened(warnings: list[str]) -> tuple[str, ...]:
    more = len(warnings) - MAX_WARNINGS
    return (*warnings[:MAX_WARNINGS], f"and {more:,} more") if more > 0 else tuple(warnings)
