"""Agent cards: reading them, checking their signatures, and rewriting them for the two doors."""

from passavant_protocol.cards.card import Card, Extension, Skill, read_card
from passavant_protocol.cards.discovery import CARD_REQUEST_HEADERS, WELL_KNOWN_PATHS, card_urls
from passavant_protocol.cards.document import MAX_CARD_BYTES, CardError, SignatureError, parse_card
from passavant_protocol.cards.keys import new_signing_key, public_key, read_keys, thumbprint
from passavant_protocol.cards.security import Credential, Scheme
from passavant_protocol.cards.serving import confine, repoint, route_url, routed_endpoints
from passavant_protocol.cards.signatures import Result, Verification, verify_card
from passavant_protocol.cards.signing import sign_card

__all__ = [
    "CARD_REQUEST_HEADERS",
    "MAX_CARD_BYTES",
    "WELL_KNOWN_PATHS",
    "Card",
    "CardError",
    "Credential",
    "Extension",
    "Result",
    "Scheme",
    "SignatureError",
    "Skill",
    "Verification",
    "card_urls",
    "confine",
    "new_signing_key",
    "parse_card",
    "public_key",
    "read_card",
    "read_keys",
    "repoint",
    "route_url",
    "routed_endpoints",
    "sign_card",
    "thumbprint",
    "verify_card",
]
