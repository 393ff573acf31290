"""Cards, keys and signers. None of it uses the code under test to make a payload."""

import json
from functools import cache

import jwt
import rfc8785
from a2a.types import AgentCard
from a2a.utils.signing import create_agent_card_signer
from google.protobuf.json_format import MessageToDict, ParseDict
from jwcrypto.common import base64url_encode
from jwcrypto.jwk import JWK

from passavant_protocol.cards import read_card, read_keys

UPSTREAM = "https://rates.example/a2a"
ELSEWHERE = "https://elsewhere.example/a2a"
DOOR = "https://gateway.example/agents/rates"
SKILL = {"id": "quote", "name": "Quote", "description": "Quotes a rate.", "tags": ["rates"]}
KINDS = {
    "ES256": {"kty": "EC", "crv": "P-256"},
    "RS256": {"kty": "RSA", "size": 2048},
    "PS256": {"kty": "RSA", "size": 2048},
    "EdDSA": {"kty": "OKP", "crv": "Ed25519"},
}
_COMMON = {
    "name": "Rates",
    "description": "Mortgage rates.",
    "version": "2.1",
    "capabilities": {"streaming": True},
    "defaultInputModes": ["text/plain"],
    "defaultOutputModes": ["text/plain"],
    "skills": [SKILL],
}


def interface(url=UPSTREAM, binding="JSONRPC", version="1.0", **more):
    return {"url": url, "protocolBinding": binding, "protocolVersion": version, **more}


def card_1_0(*interfaces, **fields):
    return {**_COMMON, "supportedInterfaces": list(interfaces or [interface()]), **fields}


def card_0_3(**fields):
    return {**_COMMON, "url": UPSTREAM, "protocolVersion": "0.3.0", **fields}


def without(card, *names):
    return {name: value for name, value in card.items() if name not in names}


def encoded(document):
    return json.dumps(document).encode()


def unsigned(card, **options):
    return read_card(encoded(card), keys=None, **options)


def urls(card):
    return [endpoint.url for endpoint in card.endpoints]


def key(algorithm="ES256", owner="partner"):
    """Each owner's key has the same kid."""
    return _key(algorithm, owner)


@cache
def _key(algorithm, _owner):
    return JWK.generate(kid=algorithm, alg=algorithm, **KINDS[algorithm])


def public(algorithm="ES256", owner="partner"):
    return key(algorithm, owner).export_public(as_dict=True)


@cache
def trusted():
    return read_keys(encoded({"keys": [public(algorithm) for algorithm in KINDS]}))


def checked(card):
    return read_card(encoded(card), keys=trusted())


def signature(payload, algorithm="ES256", signer=None, **header):
    protected = base64url_encode(json.dumps({"alg": algorithm, "kid": algorithm, **header}))
    pem = (signer or key(algorithm)).export_to_pem(private_key=True, password=None)
    method = jwt.get_algorithm_by_name(algorithm)
    value = method.sign(f"{protected}.{base64url_encode(payload)}".encode(), method.prepare_key(pem))
    return {"protected": protected, "signature": base64url_encode(value)}


def signed(card, payload=None, **options):
    """Over the whole card, unless another payload is given."""
    return {**card, "signatures": [signature(payload or rfc8785.dumps(card), **options)]}


def python_json(value):
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def signed_by_sdk(card, algorithm="ES256"):
    pem = key(algorithm).export_to_pem(private_key=True, password=None)
    sign = create_agent_card_signer(pem, {"alg": algorithm, "kid": algorithm})
    return MessageToDict(sign(ParseDict(card, AgentCard())))
