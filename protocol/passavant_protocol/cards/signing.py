"""The registry's signature on a card that it serves."""

from collections.abc import Iterator
from typing import Any

from jwcrypto.common import base64url_encode
from jwcrypto.jwa import JWA
from jwcrypto.jwk import JWK

from passavant_protocol.cards.document import Object, as_object, content, sorted_ascii
from passavant_protocol.cards.forms import PY03, PY03_EARLY, PY1_OLD, RAW, SDK1
from passavant_protocol.cards.generations import as_1_0_clients_read


def sign_card(card: Object, key: Object) -> Object:
    """Sign with an ES256 JWK, once for each payload that an official SDK's verifier would rebuild."""
    body = content(card)
    protected = base64url_encode(sorted_ascii({"alg": "ES256", "kid": key["kid"], "typ": "JOSE"}))
    signer: Any = JWA.signing_alg("ES256")
    private = JWK(**key)
    signatures = [
        base64url_encode(signer.sign(private, f"{protected}.{base64url_encode(payload)}".encode()))
        for payload in dict.fromkeys(_payloads(body))
        if payload
    ]
    return {**body, "signatures": [{"protected": protected, "signature": each} for each in signatures]}


def _payloads(card: Object) -> Iterator[bytes | None]:
    """Never a form that can't see the card's endpoints: that signature would vouch for any address."""
    translated = as_1_0_clients_read(card)
    yield SDK1.payload(translated)
    if card.get("supportedInterfaces"):
        yield SDK1.payload(card)
    else:
        yield from map(SDK1.payload, _other_translations(translated))
    yield PY1_OLD.payload(translated)
    if card.get("url"):
        yield PY03.payload(card)
        yield PY03_EARLY.payload(card)
    yield RAW.payload(card)


def _other_translations(translated: Object) -> Iterator[Object]:
    # JavaScript's translator, and Python's for an extended card, give its version to the main address alone.
    main, *others = translated["supportedInterfaces"]
    card = translated | {
        "supportedInterfaces": [main, *(each | {"protocolVersion": "0.3"} for each in others)]
    }
    yield card
    # Over REST, JavaScript's goes by way of protobuf, which has no icon and no unset flag.
    flags = {"streaming": False, "pushNotifications": False, **as_object(card.get("capabilities"))}
    yield card | {"capabilities": flags, "iconUrl": None}
